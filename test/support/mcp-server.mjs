// A small MCP server over stdio, for tests:  node mcp-server.mjs [LOG] [--stubborn] [--page-size=N]
//
// Each call is appended to LOG when it arrives, as one line of JSON: { tool, args, pid }. A call that the client
// cancels adds { cancelled: tool, pid }. `--stubborn` ignores SIGTERM and the end of input; `--page-size` pages the list.
// `--also=JSON` adds those entries to the list as they are. `--flood=LINE` writes that line without end.
//
//   Tool        Kind         Arguments        Result
//   echo        read-only    text, error      `text`, with the error flag if `error` is true
//   page        read-only    text, bytes      exactly `bytes` characters (default 64), which differ for each `text`
//   slow_read   read-only    text, ms         "read <text>" after `ms`
//   put         idempotent   text, ms         "put <text>" after `ms`
//   charge      side effect  text, ms         "charged <text>" after `ms`
//   exit        side effect                   none: the server exits with code 3
//   flaky_read  read-only    text, times      exits like `exit` for the first `times` calls in LOG, then "read <text>"
//   about       read-only                     JSON: the server's { pid, cwd, env }
//   raw         read-only    result, rpcError `result` as the whole MCP result, or the protocol error `rpcError`
//   learn       side effect  text             adds a tool named `text`, which works as `echo`, and announces it
import { createHash } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    stubborn: { type: "boolean" },
    "page-size": { type: "string", default: "100" },
    also: { type: "string" },
    flood: { type: "string" },
  },
});
const [logFile] = positionals;
const running = new Map();

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const log = (entry) => logFile && appendFileSync(logFile, `${JSON.stringify({ ...entry, pid: process.pid })}\n`);
const says = (text, isError = false) => ({ content: [{ type: "text", text }], isError });
const slowly =
  (verb) =>
  ({ text = "", ms = 0 }, signal) =>
    sleep(ms, says(`${verb} ${text}`), { signal });

function page({ text = "", bytes = 64 }) {
  const filler = createHash("shake256", { outputLength: Math.ceil(bytes / 2) }).update(text);
  return says(filler.digest("hex").slice(0, bytes));
}

function flakyRead({ text = "", times = 1 }) {
  const calls = readFileSync(logFile, "utf8").split('{"tool":"flaky_read"').length - 1;
  return calls <= times ? process.exit(3) : says(`read ${text}`);
}

function raw({ result, rpcError }) {
  if (rpcError) throw new Error(rpcError);
  return result;
}

function learn({ text }) {
  tools.set(text, tools.get("echo"));
  send({ method: "notifications/tools/list_changed" });
  return says(`learnt ${text}`);
}

const READ = { readOnlyHint: true };
const tools = new Map([
  ["echo", [READ, { text: "string", error: "boolean" }, ({ text = "", error }) => says(text, error === true)]],
  ["page", [READ, { text: "string", bytes: "integer" }, page]],
  ["slow_read", [READ, { text: "string", ms: "integer" }, slowly("read")]],
  ["put", [{ idempotentHint: true }, { text: "string", ms: "integer" }, slowly("put")]],
  ["charge", [undefined, { text: "string", ms: "integer" }, slowly("charged")]],
  ["exit", [undefined, {}, () => process.exit(3)]],
  ["flaky_read", [READ, { text: "string", times: "integer" }, flakyRead]],
  ["about", [READ, {}, () => says(JSON.stringify({ pid: process.pid, cwd: process.cwd(), env: process.env }))]],
  ["raw", [READ, { result: "object", rpcError: "string" }, raw]],
  ["learn", [undefined, { text: "string" }, learn]],
]);

function list({ cursor = "0" }) {
  const end = Number(cursor) + Number(flags["page-size"]);
  const listed = [...tools].slice(Number(cursor), end).map(([name, [annotations, fields]]) => {
    const properties = Object.fromEntries(Object.entries(fields).map(([field, type]) => [field, { type }]));
    return { name, description: `The test tool ${name}.`, inputSchema: { type: "object", properties }, annotations };
  });
  return {
    tools: [...JSON.parse(flags.also ?? "[]"), ...listed],
    nextCursor: end < tools.size ? String(end) : undefined,
  };
}

function call({ name, arguments: args = {} }, signal) {
  log({ tool: name, args });
  if (!tools.has(name)) throw new Error(`Unknown tool: ${name}`);
  return tools.get(name)[2](args, signal);
}

function initialize({ protocolVersion }) {
  return {
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "test", version: "1" },
  };
}

async function answer(id, method, params) {
  const handler = { initialize, ping: () => ({}), "tools/list": list, "tools/call": call }[method];
  if (!handler) return send({ id, error: { code: -32601, message: "Method not found" } });
  const abort = new AbortController();
  running.set(id, { abort, tool: params.name });
  try {
    send({ id, result: await handler(params, abort.signal) });
  } catch (error) {
    if (!abort.signal.aborted) send({ id, error: { code: -32603, message: error.message } });
  }
  running.delete(id);
}

const input = createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params = {} } = JSON.parse(line);
  if (id !== undefined) return answer(id, method, params);
  const cancelled = method === "notifications/cancelled" && running.get(params.requestId);
  if (!cancelled) return;
  log({ cancelled: cancelled.tool });
  cancelled.abort.abort();
});

const flood = () => process.stdout.write(`${flags.flood}\n`.repeat(2000), () => setImmediate(flood));
if (flags.flood) flood();

if (flags.stubborn) {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
} else {
  input.on("close", () => process.exit(0));
}
