// curfew's client and worker in one process, on a scripted model. It does its argument's work and prints the figures.
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { openLink } from "../../src/client/connection.js";
import { startRun, startSession } from "../../src/client/start.js";
import { HistoryReader } from "../../src/history/reader.js";
import { loadFile } from "../../src/spec/index.js";
import type { ScriptedReply, ScriptedRequest } from "../../src/testing/script.js";
import { scriptedModel } from "../../src/testing/scripted-model.js";
import { defineTool, toRunnable } from "../../src/tools/define.js";
import { startWorker } from "../../src/worker/curfew-worker.js";

const { address, home, work, input, cold } = JSON.parse(process.argv[2] ?? "{}");
const taskQueue = randomUUID();
let script: (request: ScriptedRequest) => ScriptedReply | string | Promise<ScriptedReply> = () => "done";
const model = scriptedModel((request) => {
  // The model would keep every request, which is no part of the worker's memory.
  model.requests.length = 0;
  return script(request);
});
const page = defineTool({
  name: "page",
  description: "Reads a page.",
  input: z.object({ n: z.number(), bytes: z.number(), denied: z.boolean().optional() }),
  readOnly: true,
  run: ({ bytes, denied }) => (denied ? "Permission denied" : randomBytes(bytes / 2).toString("hex")),
});

const link = await openLink({ address, namespace: "default" }, { home });
const { client } = link;
const reader = new HistoryReader(client);
const worker = await startWorker(link, {
  taskQueue,
  library: [toRunnable(page)],
  customModels: new Map([["scripted", model]]),
  models: input.url && { providers: { openai: { baseUrl: input.url, apiKey: "none" } } },
  warn: console.error,
});

async function timed(id: string, start: () => Promise<unknown>): Promise<{ ms: number; result: unknown }> {
  const began = performance.now();
  await start();
  const result = await client.workflow.getHandle(id).result();
  return { ms: performance.now() - began, result };
}

async function historyBytes(id: string): Promise<number> {
  let [bytes, runId]: [number, string | undefined] = [0, undefined];
  do {
    bytes += (await client.workflow.getHandle(id, runId).describe()).historySize ?? 0;
    runId = (await reader.start({ id, runId })).continues;
  } while (runId);
  return bytes;
}

async function session({ count, bytes }: { count: number; bytes: number }): Promise<object> {
  const id = randomUUID();
  const calls: number[] = [];
  let transcriptBytes = 0;
  script = ({ turn, results }) => {
    calls.push(performance.now());
    if (turn < count) return { calls: [{ tool: "page", args: { n: turn, bytes } }] };
    transcriptBytes = results.join("").length;
    return "done";
  };
  const limits = { max_agent_iterations: count + 10 };
  const { ms } = await timed(id, () =>
    startSession(client, { prompt: "Go.", model: "scripted", tools: ["page"], limits }, taskQueue, id),
  );
  return { ms, calls, transcriptBytes, historyBytes: await historyBytes(id) };
}

/** Serves a file that fans out over `count` items, and gives the function that starts it. */
async function fanOutFile(
  id: string,
  count: number,
  window: number,
  agent: object = {},
): Promise<() => Promise<unknown>> {
  const path = join(home, `${id}.yaml`);
  const group = {
    ...{ name: "each", type: "for_each", source: "workflow.input.items", as: "item" },
    ...{ max_concurrent: window, failure_mode: "continue_on_error" },
    agent: { name: "one", model: "scripted", prompt: "{{ item }}", ...agent },
  };
  const workflow = {
    name: id,
    entry_point: "each",
    runtime: { provider: "openai" },
    input: { items: { type: "array" } },
  };
  writeFileSync(
    path,
    JSON.stringify({ workflow, agents: [], for_each: [group], output: { done: "{{ each.outputs | length }}" } }),
  );
  const { served } = loadFile(path);
  await worker.serve(served);
  const inputs = new Map([["items", Array.from({ length: count }, (_, index) => index)]]);
  return () => startRun(client, { id, taskQueue, workflow: served.plan, inputs });
}

async function fanOut({ count, window }: { count: number; window: number }): Promise<object> {
  const id = randomUUID();
  script = () => "done";
  return { ...(await timed(id, await fanOutFile(id, count, window))), peakMb: process.resourceUsage().maxRSS / 1024 };
}

async function denied({ item }: { item?: number }): Promise<object> {
  const id = randomUUID();
  script = ({ prompt, turn }) => {
    const calls = [{ tool: "page", args: { n: turn, bytes: 64, denied: prompt === String(item) } }];
    return { delayMs: 1000, ...(turn < 6 ? { calls } : { text: "done" }) };
  };
  return timed(id, await fanOutFile(id, 10, 10));
}

/** How late each of `count` hung calls is aborted: after its session's deadline, or after the run is sent `cancel`. */
async function abort({ count, by }: { count: number; by: "deadline" | "cancel" }): Promise<object> {
  const id = randomUUID();
  const aborts = new Map<string, Promise<number>>();
  script = ({ prompt, signal }) => {
    aborts.set(prompt, once(signal, "abort").then(Date.now));
    return { hang: true };
  };
  await (await fanOutFile(id, count, count, { max_session_seconds: by === "deadline" ? 8 : 600 }))();
  while (aborts.size < count) await sleep(20);
  const dueOf = async (item: string): Promise<number> =>
    Date.parse((await client.workflow.getHandle(`${id}/each/${item}`).query<{ deadline: string }>("status")).deadline);
  const deadlines = await Promise.all([...aborts.keys()].map(dueOf));
  await sleep(1000);
  const sent = Date.now();
  if (by === "cancel") await client.workflow.getHandle(id).signal("cancel");
  const late = (await Promise.all(aborts.values())).map(
    (at, index) => at - (by === "cancel" ? sent : (deadlines[index] ?? 0)),
  );
  await reader.ending({ id });
  return { worstMs: Math.max(...late), closedMs: Date.now() - sent };
}

/** Starts `count` sessions at once, of one reply that takes `ms`. With `url`, that is a model over HTTP. */
async function crowd({ count, ms, url }: { count: number; ms: number; url?: string }): Promise<object> {
  script = ({ prompt }) => ({ text: prompt, delayMs: ms });
  const began = performance.now();
  const one = async (_: unknown, index: number): Promise<unknown> => {
    const [id, input] = [randomUUID(), { prompt: `${index}`, model: url ? "openai/gpt-4o-mini" : "scripted" }];
    const { result } = await timed(id, () => startSession(client, input, taskQueue, id));
    return (result as { output: unknown }).output;
  };
  const outputs = await Promise.all(Array.from({ length: count }, one));
  return { outputs, ms: performance.now() - began, peakMb: process.resourceUsage().maxRSS / 1024 };
}

const works = { session, fanOut, denied, abort, crowd };
if (!cold) await (work === "session" ? session({ count: 50, bytes: 16 }) : fanOut({ count: 100, window: 50 }));
console.log(JSON.stringify(await works[work as keyof typeof works](input)));
process.exit(0);
