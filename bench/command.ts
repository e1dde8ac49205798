// Benchmarks of the built command, on a model over HTTP and a real MCP server.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type ModelServer, type ServerScript, startModelServer } from "../test/support/model-server.js";
import { bareBundle, exec, here, onStage, type Stage, sideBySide } from "./stage.js";

const BIN = here("../dist/src/cli/main.js");

async function withModel<Result>(script: ServerScript, work: (model: ModelServer) => Promise<Result>): Promise<Result> {
  const model = await startModelServer(script, { forget: true });
  try {
    return await work(model);
  } finally {
    await model.stop();
  }
}

function run(
  { address, home }: Stage,
  url: string,
  { runtime, input, ...nodes }: Record<string, object>,
): Promise<unknown> {
  const provider = { name: "openai", base_url: url, api_key: "none" };
  const workflow = { name: "bench", entry_point: "work", runtime: { provider, ...runtime }, input };
  writeFileSync(join(home, "flow.yaml"), JSON.stringify({ workflow, agents: [], ...nodes }));
  const env = { ...process.env, TEMPORAL_ADDRESS: address, CURFEW_HOME: home };
  return exec(process.execPath, [BIN, "run", "flow.yaml"], { cwd: home, env, maxBuffer: 2 ** 28 });
}

const span = ({ requests }: ModelServer): number => (requests.at(-1)?.at ?? 0) - (requests[0]?.at ?? 0);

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

export function msPerTurn(count: number): Promise<number> {
  const script: ServerScript = ({ turn }) =>
    turn < count ? { calls: [{ tool: "t__page", args: { text: `${turn}` } }] } : "done";
  const t = { command: process.execPath, args: [here("../test/support/mcp-server.mjs")] };
  const file = {
    runtime: { mcp_servers: { t } },
    agents: [{ name: "work", prompt: "Go.", max_agent_iterations: count + 10 }],
  };
  return onStage((stage) => withModel(script, (model) => run(stage, model.url, file).then(() => span(model) / count)));
}

export function itemsPerSecond(count: number, window: number): Promise<number> {
  const agent = { name: "one", prompt: "{{ item }}" };
  const file = {
    input: { items: { type: "array", default: Array.from({ length: count }, (_, index) => index) } },
    for_each: [
      { name: "work", type: "for_each", source: "workflow.input.items", as: "item", max_concurrent: window, agent },
    ],
  };
  return onStage((stage) =>
    withModel(["done"], async (model) => {
      const began = Date.now();
      await run(stage, model.url, file);
      return count / ((Date.now() - began) / 1000);
    }),
  );
}
