// Real processes, killed with SIGKILL: the worker, the server, or both.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../src/server/ports.js";
import { startScratchServer } from "../../src/server/scratch.js";
import { commandWorld } from "../support/command.js";
import { until } from "../support/scratch.js";

type World = Awaited<ReturnType<typeof commandWorld>>;

const call = (tool: string, args: object) => ({ calls: [{ tool: `t__${tool}`, args }] });
const agent = (more = {}) => ({
  agents: [{ name: "worker", prompt: "Go.", ...more }],
  output: { said: "{{ worker.output.result }}" },
});
const eachOf = (items: string[], step: object) => ({
  workflow: { input: { items: { type: "array", default: items } } },
  for_each: [
    {
      name: "each",
      type: "for_each",
      source: "workflow.input.items",
      as: "item",
      failure_mode: "continue_on_error",
      agent: { name: "one", ...step },
    },
  ],
  output: { outputs: "{{ each.outputs | json }}", errors: "{{ each.errors | json }}" },
});
const run = (world: World, env = {}) => world.start(["run", "flow.yaml", "--id", world.id], { env });
const lines = (path: string) => (existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : []);

function alive(pid: number) {
  try {
    return !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

async function crash(running: ReturnType<typeof run>) {
  running.crash();
  await running.done;
}

test("the counters outlast the worker, and only the call in flight is made again", async () => {
  let hang = true;
  const world = await commandWorld(({ turn }) => (turn === 4 && hang ? { hang } : call("echo", { text: "same" })));
  world.define(agent());
  const first = run(world);
  await until("the fifth call", () => world.model.requests.length === 5);
  await crash(first);
  hang = false;

  const { code, stderr } = await run(world).done;
  expect(stderr).toContain("max_repeats");
  expect(code).toBe(1);
  expect(world.model.requests.map(({ turn }) => turn)).toEqual([0, 1, 2, 3, 4, 4, 5, 6]);
  // The new worker had only the history to make this conversation from.
  expect(world.model.requests[5]?.body.messages).toEqual(world.model.requests[4]?.body.messages);
});

test("nothing runs after a deadline that passed while the worker was down", async () => {
  const world = await commandWorld(() => ({ hang: true }));
  world.define(agent({ max_session_seconds: 5, tools: [] }));
  const first = run(world);
  const { at } = await until("the call", () => world.model.requests[0]);
  await crash(first);
  await sleep(at + 5000 - Date.now());

  const { code, stderr } = await run(world).done;
  expect(stderr).toContain("max_session_seconds: 5");
  expect(code).toBe(1);
  expect(world.model.requests).toHaveLength(1);
});

test("a tool with side effects runs at most once, and the others run again", async () => {
  const world = await commandWorld(({ prompt, results }) => results[0] ?? call(prompt, { text: "it", ms: 4000 }));
  world.define(eachOf(["charge", "put", "slow_read"], { prompt: "{{ item }}" }));
  const first = run(world);
  const [{ pid }] = await until("three tool calls", () => world.toolCalls().length === 3 && world.toolCalls());
  await crash(first);
  await until("the MCP server to end", () => !alive(pid));

  const { json } = await run(world).done;
  expect(json.outputs).toEqual([
    { result: expect.stringMatching(/interrupted.*outcome is unknown/) },
    { result: "put it" },
    { result: "read it" },
  ]);
  const tools = world.toolCalls().map(({ tool }) => tool);
  expect(tools.sort()).toEqual(["charge", "put", "put", "slow_read", "slow_read"]);
});

test("a script runs at most once unless it is idempotent, and does not outlive its worker", async () => {
  const world = await commandWorld([]);
  // The first time, it leaves a grandchild and waits for it.
  const script = (name: string, idempotent: boolean) => ({
    ...{ name, idempotent, type: "script", command: "sh" },
    args: ["-c", `if [ -f ${name} ]; then echo again >> ${name}; else sleep 600 & echo $! > ${name}; wait; fi`],
  });
  world.define({
    workflow: { entry_point: "both" },
    agents: [script("once", false), script("safe", true)],
    parallel: [{ name: "both", agents: ["once", "safe"], failure_mode: "continue_on_error" }],
    output: { ran: "{{ both.outputs | list | json }}", error: "{{ both.errors.once.message }}" },
  });
  const logs = () => ["once", "safe"].map((name) => lines(join(world.dir, name)));
  const first = run(world);
  await until("both scripts", () => logs().flat().length === 2);
  const pids = logs().flat().map(Number);
  expect(pids.every(alive)).toBe(true);
  await crash(first);
  await until("the grandchildren to end", () => !pids.some(alive));

  const { json } = await run(world).done;
  expect(json).toEqual({ ran: ["safe"], error: expect.stringContaining("interrupted") });
  expect(logs().map((log) => log.length)).toEqual([1, 2]);
});

test("calls that finish while the server is down are not made again", async () => {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const world = await commandWorld(async ({ prompt, results }) => {
    if (prompt === "think") return released.then(() => "thought");
    return results[0] ?? call("charge", { text: "card", ms: 3000 });
  });
  world.define(eachOf(["think", "pay"], { prompt: "{{ item }}" }));
  const settings = { database: join(world.dir, "temporal.db"), port: await freePort() };
  let server = await startScratchServer(settings);
  onTestFinished(() => server.stop());
  const running = run(world, { TEMPORAL_ADDRESS: server.address });
  await until("both calls", () => world.toolCalls().length === 1 && world.model.requests.length === 2);

  process.kill(server.pid, "SIGKILL");
  release();
  // Longer than any heartbeat timeout, so that the server gives up on both activities when it is back.
  await sleep(12_000);
  server = await startScratchServer(settings);

  expect((await running.done).json).toEqual({
    outputs: [{ result: "thought" }, { result: "charged card" }],
    errors: {},
  });
  expect(world.toolCalls()).toHaveLength(1);
  expect(world.model.requests).toHaveLength(3);
});

test("a worker that misses its heartbeats loses no healthy call", async () => {
  const world = await commandWorld(({ results }) => results[0] ?? call("charge", { text: "card", ms: 13_000 }));
  world.define(agent());
  const running = run(world);
  await until("the charge", () => world.toolCalls().length);
  running.signal("SIGSTOP");
  await sleep(10_000);
  running.signal("SIGCONT");

  expect((await running.done).json).toEqual({ said: "charged card" });
  expect(world.toolCalls()).toHaveLength(1);
});
