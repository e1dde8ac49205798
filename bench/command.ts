// Benchmarks of the built command, on a model over HTTP and a real MCP server.
import assert from "node:assert/strict";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type ModelServer, type ServerScript, startModelServer } from "../test/support/model-server.js";
import { bare, bareBundle, cpuMs, exec, here, onStage, type Stage, side, sideBySide } from "./stage.js";

const BIN = here("../dist/src/cli/main.js");

export async function withModel<Result>(
  script: ServerScript,
  work: (model: ModelServer) => Promise<Result>,
): Promise<Result> {
  const model = await startModelServer(script, { forget: true });
  try {
    return await work(model);
  } finally {
    await model.stop();
  }
}

export function run(
  { address, home }: Omit<Stage, "pid">,
  url: string,
  { runtime, input, limits, ...nodes }: Record<string, object>,
  ...flags: string[]
): Promise<unknown> {
  const provider = { name: "openai", base_url: url, api_key: "none" };
  const workflow = { name: "bench", entry_point: "work", runtime: { provider, ...runtime }, input, limits };
  writeFileSync(join(home, "flow.yaml"), JSON.stringify({ workflow, agents: [], ...nodes }));
  const env = { ...process.env, TEMPORAL_ADDRESS: address, CURFEW_HOME: home };
  return exec(process.execPath, [BIN, "run", "flow.yaml", ...flags], { cwd: home, env, maxBuffer: 2 ** 28 });
}

/** From the start of the process to its first request, in ms: ours, and a bare worker's. */
export async function startUp(rounds: number): Promise<[number, number]> {
  const bundle = await bareBundle();
  const untilRequest = (start: (url: string) => Promise<unknown>) => () =>
    withModel(["done"], async (model) => {
      const began = Date.now();
      await start(model.url);
      return (model.requests[0]?.at ?? Number.NaN) - began;
    });
  return onStage((stage) => {
    const spec = (url: string): string => JSON.stringify({ ...stage, bundle, type: "firstRequest", input: { url } });
    return sideBySide(
      rounds,
      untilRequest((url) => run(stage, url, { agents: [{ name: "work", prompt: "Go." }] })),
      untilRequest((url) => exec(process.execPath, [here("sides/bare.mjs"), spec(url)])),
    );
  });
}

const MCP_SERVER = { command: process.execPath, args: [here("../test/support/mcp-server.mjs")] };
const WARM_UP = 50;

/** Calls a tool `turns` times, and then answers. */
const working =
  (turns: number): ServerScript =>
  ({ turn }) =>
    turn < turns ? { calls: [{ tool: "t__page", args: { text: `${turn}` } }] } : "done";

/** A file that has `count` agents each take `turns` turns, `window` at a time. */
function fileOf({ count, window, turns }: Shape, limits: object = {}): Record<string, object> {
  const agent = { name: "one", prompt: "{{ item }}", max_agent_iterations: turns + 10 };
  return {
    runtime: turns > 0 ? { mcp_servers: { t: MCP_SERVER } } : {},
    limits,
    input: { items: { type: "array", default: Array.from({ length: count }, (_, index) => index) } },
    for_each: [
      { name: "work", type: "for_each", source: "workflow.input.items", as: "item", max_concurrent: window, agent },
    ],
  };
}

export interface Shape {
  count: number;
  window: number;
  turns: number;
}

/** From one request to the next, after a warm-up. `work` makes the requests. */
function betweenRequests(
  count: number,
  work: (stage: Stage, url: string) => Promise<unknown>,
  on = onStage,
): Promise<number> {
  return on((stage) =>
    withModel(working(WARM_UP + count), async ({ url, requests }) => {
      await work(stage, url);
      return ((requests[WARM_UP + count]?.at ?? Number.NaN) - (requests[WARM_UP]?.at ?? 0)) / count;
    }),
  );
}

export function msPerTurn(count: number, on = onStage): Promise<number> {
  const agents = [{ name: "work", prompt: "Go.", max_agent_iterations: WARM_UP + count + 10 }];
  return betweenRequests(
    count,
    (stage, url) => run(stage, url, { runtime: { mcp_servers: { t: MCP_SERVER } }, agents }),
    on,
  );
}

/** A bare workflow whose two activities make the same requests to the model and the MCP server as ours do. */
export async function msPerBareTurn(count: number): Promise<number> {
  const bundle = await bareBundle();
  return betweenRequests(count, (stage, url) => {
    const input = { count: WARM_UP + count + 1 };
    return side([here("sides/bare.mjs")], { ...stage, bundle, type: "turns", input, real: { url, mcp: MCP_SERVER } });
  });
}

/** The whole command, from its start to its exit: the time, and the processor time of it and the server together. */
export function runOf(shape: Shape, limits?: object): Promise<{ ms: number; cpuMs: number }> {
  return onStage((stage) =>
    withModel(working(shape.turns), async ({ url, requests }) => {
      const used = (): number => cpuMs(stage.pid).own + cpuMs(process.pid).children;
      const [began, before] = [performance.now(), used()];
      await run(stage, url, fileOf(shape, limits));
      assert.equal(requests.length, shape.count * (shape.turns + 1));
      return { ms: performance.now() - began, cpuMs: used() - before };
    }),
  );
}

/** From a CSV file of `count` rows to the report's: the time, and the bytes of the database and the payload store. */
export function tableOf(count: number, window: number): Promise<{ ms: number; bytes: number }> {
  const words = (seed: unknown) => `${seed} ${"of a vendor, ".repeat(20)}`;
  const script: ServerScript = ({ prompt }) => words(prompt);
  return onStage((stage) =>
    withModel(script, async ({ url }) => {
      const { home, address } = stage;
      const sizes = () =>
        readdirSync(home, { recursive: true, encoding: "utf8" }).filter((name) =>
          /^(temporal\.db$|payloads)/.test(name),
        );
      const bytes = () => sizes().reduce((sum, name) => sum + statSync(join(home, name)).size, 0);
      const rows = Array.from({ length: count }, (_, index) => `${index},"${words(index)}"\n`);
      writeFileSync(join(home, "rows.csv"), `id,notes\n${rows.join("")}`);
      const { for_each } = fileOf({ count: 0, window, turns: 0 });
      const [began, before] = [performance.now(), bytes()];
      const file = { input: { items: { type: "array" } }, for_each: for_each ?? [] };
      await run(stage, url, file, "--input-file", "items=rows.csv");
      const env = { ...process.env, TEMPORAL_ADDRESS: address, CURFEW_HOME: home };
      const { stdout } = await exec(process.execPath, [BIN, "report", "last", "--csv"], { env, maxBuffer: 2 ** 28 });
      assert.equal(stdout.match(/,completed,/g)?.length, count);
      return { ms: performance.now() - began, bytes: bytes() - before };
    }),
  );
}

/** A bare fan-out's whole process, from its start to the result. */
export async function bareRunOf({ count, window }: Shape): Promise<number> {
  return (await bare("fanOut", { count, window })).sinceStartMs;
}
