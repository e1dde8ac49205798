// Runs one workflow file again and again while workers and the server are killed or paused at seeded moments.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { type ServerRequest, type ServerScript, startModelServer } from "../test/support/model-server.js";
import { Cluster } from "./cluster.js";
import { type NightReport, SPARE, Weather } from "./night.js";

const MCP_SERVER = fileURLToPath(new URL("../test/support/mcp-server.mjs", import.meta.url));
const ITEMS = 12;
const DENIED_ITEM = 3;
const FAULTS = ["worker", "server", "both", "pausedWorker", "pausedServer"] as const;
/** Long enough for Temporal to give a call up, and for the model to make it again. */
const PAUSE_MS = 12_000;
const READ = Array.from({ length: ITEMS }, (_, item) => `read a${item},read b${item},read c${item}`).toSpliced(
  DENIED_ITEM,
  1,
);

export interface ChaosReport {
  kills: Record<(typeof FAULTS)[number], number>;
  /** The first run after the calm one goes through a bad night. */
  night: NightReport;
  runs: number;
  /** Runs whose result is not that of a run with no kill. */
  wrongResults: string[];
  /** Side effects that were made more than once. */
  madeTwice: string[];
  /** Side effects that were never made. */
  neverMade: string[];
  /** Sessions that asked the model for a turn which they had already passed. */
  wentBack: string[];
  sideEffects: number;
  /** Calls with side effects that the model was told were interrupted. */
  interrupted: number;
  modelCalls: number;
  /** Those that were in flight at a kill. */
  modelCallsRepeated: number;
}

/** mulberry32. */
function randomFrom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/**
 * Each item reads, pays, reads two things at once, and answers with what it read. One is denied everything. Told that
 * a payment was interrupted, the model looks in the ledger, and pays again if it is not there.
 */
const scriptFor =
  (log: string, weather: Weather): ServerScript =>
  (request) => {
    const refusal = weather.meet(request);
    if (refusal) return refusal;
    const { prompt, turn, results } = request;
    const item = Number(prompt.split(" ")[1]);
    const read = (text: string) => ({ tool: "t__slow_read", args: { text, ms: 150 } });
    const reads = results.filter((text) => text.startsWith("read "));
    const unpaid =
      results.length === 1 || (/interrupted/.test(results.at(-1) ?? "") && !chargesIn(log).includes(prompt));
    const calls = () => {
      if (item === DENIED_ITEM) return [{ tool: "t__echo", args: { text: "Permission denied", error: true, turn } }];
      if (turn === 0) return [read(`a${item}`)];
      if (unpaid) return [{ tool: "t__charge", args: { text: prompt, ms: 150 } }];
      return reads.length === 1 ? [read(`b${item}`), read(`c${item}`)] : undefined;
    };
    return { delayMs: 150, ...(calls() ? { calls: calls() } : { answer: { read: reads.join() } }) };
  };

function chargesIn(log: string): string[] {
  const calls = readFileSync(log, "utf8").trim().split("\n");
  return calls.map((line) => JSON.parse(line)).flatMap(({ tool, args }) => (tool === "charge" ? args.text : []));
}

function workflowFile(url: string, log: string): object {
  const provider = { name: "openai", base_url: url, api_key: "none" };
  const runtime = {
    provider,
    fallback_models: [SPARE],
    mcp_servers: { t: { command: process.execPath, args: [MCP_SERVER, log] } },
  };
  const list = JSON.stringify({ items: Array.from({ length: ITEMS }, (_, index) => index) });
  const agent = { name: "one", prompt: "{{ workflow.input.run }} {{ item }}", output: { read: { type: "string" } } };
  return {
    workflow: { name: "chaos", entry_point: "list", runtime, input: { run: { type: "string" } } },
    agents: [
      { name: "list", type: "script", command: "echo", args: [list], idempotent: true, routes: [{ to: "each" }] },
    ],
    for_each: [
      {
        ...{ name: "each", type: "for_each", source: "list.output.items", as: "item" },
        ...{ max_concurrent: 4, failure_mode: "continue_on_error", agent },
      },
    ],
    output: {
      read: "{{ each.outputs | map(attribute='read') | list | json }}",
      failed: "{% for key, error in each.errors.items() %}{{ key }}: {{ error.reason }};{% endfor %}",
    },
  };
}

export async function chaos({ kills, seed }: { kills: number; seed: number }): Promise<ChaosReport> {
  const folder = mkdtempSync(join(tmpdir(), "curfew-chaos-"));
  const log = join(folder, "tool-calls.jsonl");
  const weather = new Weather();
  const model = await startModelServer(scriptFor(log, weather));
  writeFileSync(join(folder, "flow.yaml"), JSON.stringify(workflowFile(model.url, log)));
  const cluster = await Cluster.start(folder, 2);
  try {
    const expected = await cluster.run("chaos", "calm");
    assert.deepEqual(expected, { read: READ, failed: `${DENIED_ITEM}: max_consecutive_denials;` });
    const calm = model.requests.length;
    const results: unknown[] = [];
    let killing = true;
    const running = (async () => {
      while (killing) results.push(await cluster.run("chaos", `run-${results.length}`));
    })();
    await weather.night(cluster);
    const made = await wreck(cluster, kills, randomFrom(seed), () => model.requests.length);
    killing = false;
    await running;
    return {
      kills: made,
      night: weather.report,
      runs: results.length,
      wrongResults: results
        .filter((result) => !isDeepStrictEqual(result, expected))
        .map((result) => JSON.stringify(result)),
      ...judge(model.requests.slice(calm), log, weather.report),
    };
  } finally {
    await cluster.stop();
    await model.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Each kill waits for work to be going on again, and then for a seeded while. */
async function wreck(
  cluster: Cluster,
  kills: number,
  random: () => number,
  progress: () => number,
): Promise<ChaosReport["kills"]> {
  const made = { worker: 0, server: 0, both: 0, pausedWorker: 0, pausedServer: 0 };
  for (let kill = 0; kill < kills; kill++) {
    const [before, giveUp] = [progress(), Date.now() + 120_000];
    while (progress() === before) {
      if (Date.now() > giveUp) throw new Error(`No model call came for two minutes after kill ${kill}.`);
      await sleep(20);
    }
    await sleep(random() * 1500);
    const victim = FAULTS[kill < FAULTS.length ? kill : Math.floor(random() * FAULTS.length)] ?? "worker";
    made[victim]++;
    if (victim === "pausedWorker" || victim === "pausedServer") {
      await cluster.pause(victim === "pausedServer" ? "server" : Math.floor(random() * 2), PAUSE_MS);
      continue;
    }
    const workers = victim === "server" ? [] : victim === "both" ? [0, 1] : [Math.floor(random() * 2)];
    await cluster.killAndRestart({ workers, server: victim !== "worker" });
  }
  return made;
}

function judge(
  requests: ServerRequest[],
  log: string,
  { refused }: NightReport,
): Omit<ChaosReport, "kills" | "night" | "runs" | "wrongResults"> {
  const charges = chargesIn(log).filter((text) => !text.startsWith("calm"));
  const told = new Map(
    requests.filter(({ turn }) => turn >= 2).map(({ prompt, results }) => [prompt, results[1] ?? ""]),
  );
  const furthest = new Map<string, number>();
  const wentBack = requests.filter(({ prompt, turn }) => {
    furthest.set(prompt, Math.max(turn, furthest.get(prompt) ?? 0));
    return turn < (furthest.get(prompt) ?? 0);
  });
  return {
    madeTwice: charges.filter((charge, at) => charges.indexOf(charge) < at),
    neverMade: [...told.keys()].filter((prompt) => !prompt.endsWith(` ${DENIED_ITEM}`) && !charges.includes(prompt)),
    wentBack: wentBack.map(({ prompt, turn }) => `${prompt}, turn ${turn}`),
    sideEffects: charges.length,
    interrupted: [...told.values()].filter((text) => text.includes("interrupted")).length,
    modelCalls: requests.length - refused,
    modelCallsRepeated:
      requests.length - refused - new Set(requests.map(({ prompt, turn }) => `${prompt} ${turn}`)).size,
  };
}
