// A bare client and worker in one process. It runs its argument's workflow after any warm-up, and prints the time.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Connection } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";

const { address, bundle, type, input, warmUp, real } = JSON.parse(process.argv[2]);
const taskQueue = randomUUID();

async function request(url, messages = []) {
  const sent = httpRequest(`${url}/chat/completions`, { method: "POST" });
  const [reply] = await once(sent.end(JSON.stringify({ model: "none", messages })), "response");
  return json(reply);
}

/** One conversation with a model over HTTP and an MCP server, which is kept in memory alone. */
function realActivities({ url, mcp }) {
  const messages = [{ role: "user", content: "Go." }];
  const server = spawn(mcp.command, mcp.args);
  const lines = createInterface(server.stdout);
  return {
    async model() {
      messages.push((await request(url, messages)).choices[0].message);
    },
    async tool() {
      const [call] = messages.at(-1).tool_calls ?? [];
      if (!call) return;
      const params = { name: "page", arguments: JSON.parse(call.function.arguments) };
      server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: call.id, method: "tools/call", params })}\n`);
      const [line] = await once(lines, "line");
      messages.push({ role: "tool", tool_call_id: call.id, content: JSON.parse(line).result.content[0].text });
    },
  };
}

Runtime.install({ logger: new DefaultLogger("ERROR") });
const [connection, native] = await Promise.all([
  Connection.connect({ address }),
  NativeConnection.connect({ address, grpcCompression: { codec: "none" } }),
]);
const client = new Client({ connection });
let hung;
const model = async () => hung && new Promise((resolve) => hung.push(resolve));
const activities = real ? realActivities(real) : { model, tool: async () => {}, request };
const worker = await Worker.create({ connection: native, taskQueue, activities, workflowBundle: { codePath: bundle } });
const run = (args) => client.workflow.execute(type, { workflowId: randomUUID(), taskQueue, args: [args] });

/** Cancels the workflow once each of its children has a call that hangs. */
async function cancelled() {
  hung = [];
  const handle = await client.workflow.start(type, { workflowId: randomUUID(), taskQueue, args: [input] });
  while (hung.length < input.count) await sleep(20);
  await sleep(1000);
  const began = performance.now();
  await handle.cancel();
  return { began, result: handle.result() };
}

await worker.runUntil(async () => {
  if (warmUp) await run(warmUp);
  const { result, began } = await (type === "allAtOnce"
    ? cancelled()
    : { began: performance.now(), result: run(input) });
  await result;
  console.log(JSON.stringify({ ms: performance.now() - began, sinceStartMs: performance.now() }));
  process.exit(0);
});
