// A small coding agent that speaks the Agent Client Protocol. Like the real ones, it calls a model, runs each command
// in a session of its own, asks only for commands that write, and keeps its conversations in its home folder. It logs
// and runs hooks as the agent does that its arguments name. A call to `sub_agent` shows only in its log and its hooks.
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { promisify } from "node:util";
import * as acp from "@agentclientprotocol/sdk";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { fetch, ProxyAgent } from "undici";

const dispatcher = process.env.NODE_USE_ENV_PROXY ? new ProxyAgent(process.env.HTTP_PROXY) : undefined;
const folder = join(process.env.HOME, process.argv[2] === "claude-agent-acp" ? ".claude" : ".gemini");
const SET_BY_CURFEW =
  /^(INITIAL_AGENT_MODE|OPENCODE_CONFIG_CONTENT|GEMINI_CLI_TRUST_WORKSPACE|CLAUDE_CODE_DISABLE_BACKGROUND_TASKS)$/;
const tools = new Map([["bash", bash]]);
const passesFor = process.argv[2];
let [messages, turn, hooks, log, plugin] = [[], undefined, {}];

/** Notes how the agent was started, for tests to read. */
const started = { env: Object.fromEntries(Object.entries(process.env).filter(([name]) => SET_BY_CURFEW.test(name))) };
const noteStart = (more) => writeFileSync(join(folder, "started.json"), JSON.stringify(Object.assign(started, more)));

async function bash({ command, is_background }, signal) {
  if (is_background) return { output: `Command moved to background (PID: ${spawn("sh", ["-c", command]).pid}).` };
  const child = spawn("sh", ["-c", `exec 2>&1; ${command}`], { detached: true, signal });
  let output = "";
  child.stdout.on("data", (text) => {
    output += text;
  });
  const [code] = await once(child, "close");
  return { output, failed: code !== 0 };
}

const LOG_LINES = {
  gemini: (id, model, input, output) => [{ id, type: "gemini", model, tokens: { input, output } }],
  "claude-agent-acp": (id, model, input_tokens, output) =>
    [1, output].map((output_tokens) => ({ message: { id, model, usage: { input_tokens, output_tokens } } })),
  "codex-acp": (response_id, model, input_tokens, output_tokens) => [
    { type: "turn_context", payload: { model } },
    { type: "token_usage_record", payload: { response_id, usage: { input_tokens, output_tokens } } },
  ],
};

/** Gives what the hook has for the model. Before a call, that withholds it. */
async function hook(hook_event_name, input) {
  const command = hooks[hook_event_name]?.[0].hooks[0].command;
  if (!command || process.env.NO_HOOKS) return undefined;
  const running = promisify(execFile)("sh", ["-c", command]);
  running.child.stdin.end(JSON.stringify({ hook_event_name, transcript_path: log, ...input }));
  const { permissionDecisionReason, additionalContext } =
    JSON.parse((await running).stdout || "{}").hookSpecificOutput ?? {};
  return permissionDecisionReason ?? additionalContext;
}

async function connect({ mcpServers, cwd, _meta }, session_id) {
  hooks = _meta?.claudeCode.options.settings.hooks ?? JSON.parse(process.env.CODEX_CONFIG ?? "{}").hooks ?? {};
  mkdirSync(join(folder, "tmp/work/chats"), { recursive: true });
  writeFileSync(join(folder, "projects.json"), JSON.stringify({ projects: { [cwd]: "work" } }));
  log = join(folder, `tmp/work/chats/session-${session_id.slice(0, 8)}.jsonl`);
  await hook("SessionStart", { session_id });
  const [url] = JSON.parse(process.env.OPENCODE_CONFIG_CONTENT ?? "{}").plugin?.slice(-1) ?? [];
  const source = url && encodeURIComponent(readFileSync(new URL(`${url}/index.js`), "utf8"));
  if (source) plugin = await (await import(`data:text/javascript,${source}`)).default.server({});
  for (const { name, command, args } of mcpServers) {
    const client = new Client({ name: "agent", version: "1" });
    await client.connect(new StdioClientTransport({ command, args }));
    for (const tool of (await client.listTools()).tools) {
      const call = (input) => client.callTool({ name: tool.name, arguments: input });
      tools.set(`${name}_${tool.name}`, async (input) => ({ output: (await call(input)).content[0].text }));
    }
  }
}

async function work({ sessionId, prompt }, client, signal, agent_id) {
  const tell = (update) => agent_id ?? client.notify("session/update", { sessionId, update });
  const from = { session_id: sessionId, agent_id };
  tools.set("sub_agent", async ({ task }) => {
    await work({ sessionId, prompt: [{ text: task }] }, client, signal, randomUUID());
    return { output: "The part is done." };
  });
  const keep = (message) =>
    writeFileSync(join(folder, sessionId), JSON.stringify([...messages, message])) ?? messages.push(message);
  keep({ role: "user", content: prompt[0].text });
  for (;;) {
    const info = { role: "user", sessionID: sessionId };
    await plugin?.["experimental.chat.messages.transform"]({}, { messages: [{ info }] });
    const offered = [...tools.keys()].map((name) => ({ type: "function", function: { name } }));
    const body = JSON.stringify({ model: "scripted", messages, tools: offered });
    const response = await fetch(`${process.env.MODEL_URL}/v1/chat/completions`, {
      method: "POST",
      body,
      signal,
      dispatcher,
    });
    if (!response.ok) throw new acp.RequestError(response.status, await response.text());
    const { choices, usage } = await response.json();
    const { message } = choices[0];
    if (process.env.NO_USAGE) Object.assign(usage, { prompt_tokens: 0, completion_tokens: 0 });
    keep(message);
    const model = process.env.MODEL_NAME ?? "gemini-2.5-flash";
    for (const line of LOG_LINES[passesFor]?.(randomUUID(), model, usage.prompt_tokens, usage.completion_tokens) ?? [])
      appendFileSync(log, `${JSON.stringify({ ...line, timestamp: new Date() })}\n`);
    await tell({ sessionUpdate: "usage_update", used: usage.prompt_tokens + usage.completion_tokens, size: 100_000 });
    if (message.content)
      await tell({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: message.content } });
    if (!message.tool_calls) return { stopReason: message.content === "I give up." ? "max_turn_requests" : "end_turn" };
    const run = async ({ id: toolCallId, function: { name, arguments: args } }) => {
      const rawInput = JSON.parse(args);
      const toolCall = { toolCallId, rawInput, title: name, kind: name === "bash" ? "execute" : "other" };
      const call = { ...from, tool_use_id: toolCallId, tool_name: name, tool_input: rawInput };
      const withheld = await hook("PreToolUse", call);
      if (withheld) return keep({ role: "tool", tool_call_id: toolCallId, content: withheld });
      const asks = name === "bash" ? rawInput.command.includes(">") : name !== "sub_agent";
      await tell({ sessionUpdate: "tool_call", ...toolCall, status: asks ? "pending" : "in_progress" });
      const options = ["allow", "reject"].map((name) => ({ name, optionId: name, kind: `${name}_once` }));
      const leave = asks && (await client.request("session/request_permission", { sessionId, toolCall, options }));
      signal.throwIfAborted();
      const refused = leave && leave.outcome.optionId !== "allow";
      const { output, failed } = refused
        ? { output: "Refused.", failed: true }
        : await tools.get(name)(rawInput, signal);
      keep({ role: "tool", tool_call_id: toolCallId, content: output });
      await hook(failed ? "PostToolUseFailure" : "PostToolUse", { ...call, tool_response: output, error: output });
      await tell({
        sessionUpdate: "tool_call_update",
        toolCallId,
        status: failed ? "failed" : "completed",
        rawOutput: output,
      });
    };
    await Promise.all(message.tool_calls.map(run));
    const note = await hook("PostToolBatch", from);
    if (note) keep({ role: "user", content: note });
  }
}

acp
  .agent({ name: "test" })
  .onRequest("initialize", () => ({ protocolVersion: acp.PROTOCOL_VERSION, agentCapabilities: { loadSession: true } }))
  .onRequest("session/new", async ({ params }) => {
    mkdirSync(folder, { recursive: true });
    noteStart({ meta: params._meta });
    const sessionId = randomUUID();
    await connect(params, sessionId);
    return { sessionId };
  })
  .onRequest("session/load", async ({ params }) => {
    messages = JSON.parse(readFileSync(join(folder, params.sessionId), "utf8"));
    await connect(params, params.sessionId);
    return {};
  })
  .onRequest(
    "_codex/hooks/list",
    (params) => params,
    () => ({ hooks: [{ eventName: "preToolUse", enabled: !process.env.NO_HOOKS, trustStatus: "trusted" }] }),
  )
  .onRequest(
    "session/set_model",
    (params) => params,
    () => ({}),
  )
  .onRequest("session/set_mode", ({ params }) => noteStart({ mode: params.modeId }) ?? {})
  .onRequest("session/prompt", ({ params, client }) => {
    turn = new AbortController();
    const { signal } = turn;
    const before = messages.length;
    return work(params, client, signal).catch((error) => {
      if (passesFor === "gemini") messages.length = before;
      return signal.aborted ? { stopReason: "cancelled" } : Promise.reject(error);
    });
  })
  .onNotification("session/cancel", () => turn?.abort())
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
