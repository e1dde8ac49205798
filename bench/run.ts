// npm run bench [-- NAME…]: measures curfew beside what it is compared with, and prints a Markdown table.
import assert from "node:assert/strict";
import { cpus } from "node:os";
import type { ServerScript } from "../test/support/model-server.js";
import { type Actions, runActions, sessionActions } from "./actions.js";
import { bareRunOf, msPerBareTurn, msPerTurn, runOf, startUp, tableOf, withModel } from "./command.js";
import { hookPerCall } from "./hook.js";
import { bare, curfew, onGatedStage, peer, sideBySide } from "./stage.js";

type Row = [work: string, measured: string, target: string, met: boolean | undefined];
type Session = { ms: number; calls: number[]; transcriptBytes: number; historyBytes: number };
type FanOut = { ms: number; result: unknown; peakMb: number };

const KB16 = 16_384;
const WINDOW = 50;
const ROUNDS = Number(process.env.ROUNDS ?? 3);

const times = (ratio: number): string => `${ratio.toFixed(2)}×`;
const ms = (figure: number): string => `${figure.toFixed(figure < 100 ? 1 : 0)} ms`;
const s = (figure: number): string => `${(figure / 1000).toFixed(1)} s`;

function atMost(work: string, [ours, theirs]: [number, number], show: typeof ms, most: number): Row {
  return [
    work,
    `${times(ours / theirs)} (${show(ours)} to ${show(theirs)})`,
    `at most ${most}×`,
    ours / theirs <= most,
  ];
}

async function fanOut(count: number): Promise<FanOut> {
  const figures = await curfew<FanOut>("fanOut", { count, window: WINDOW });
  assert.deepEqual(figures.result, { done: count });
  return figures;
}

const BENCHMARKS: Record<string, () => Promise<Row[]>> = {
  async long() {
    const { ms: took, historyBytes, transcriptBytes } = await curfew<Session>("session", { count: 1000, bytes: KB16 });
    assert.equal(transcriptBytes, 1000 * KB16);
    const ratio = historyBytes / transcriptBytes;
    return [
      ["History to transcript, 1,000 turns of 16 KB", `${times(ratio)}, in ${s(took)}`, "at most 1.25×", ratio <= 1.25],
    ];
  },

  async turn() {
    const count = 200;
    const pair = await sideBySide(
      2 * ROUNDS + 1,
      async () => (await curfew<Session>("session", { count, bytes: 16 })).ms / count,
      async () => (await bare("turns", { count }, { count: 50 })).ms / count,
    );
    return [atMost("A turn, to a bare workflow's", pair, ms, 1.25)];
  },

  async peer() {
    const input = { count: 76, bytes: KB16 };
    const perTurn = ({ calls }: { calls: number[] }): number => ((calls[75] ?? Number.NaN) - (calls[50] ?? 0)) / 25;
    const [ours, theirs] = await sideBySide(
      ROUNDS,
      async () => perTurn(await curfew<Session>("session", input)),
      async () => perTurn(await peer(input)),
    );
    const measured = `${times(theirs / ours)} as fast (${ms(ours)} to ${ms(theirs)})`;
    return [["Turns 50 to 75 of 16 KB, to `@temporalio/openai-agents`", measured, "at least 2×", theirs / ours >= 2]];
  },

  async items() {
    const pair = await sideBySide(
      ROUNDS,
      async () => (await fanOut(1000)).ms,
      async () => (await bare("fanOut", { count: 1000, window: WINDOW }, { count: 100, window: WINDOW })).ms,
    );
    return [atMost("1,000 items, to a bare fan-out", pair, s, 1.3)];
  },

  async wide() {
    const [before, wide, after] = [await fanOut(1000), await fanOut(10_000), await fanOut(1000)];
    return [
      atMost("10,000 items, to 1,000", [wide.ms, (before.ms + after.ms) / 2], s, 11),
      ["The worker's peak memory for 10,000 items", `${wide.peakMb.toFixed(0)} MB`, "under 1 GB", wide.peakMb < 1000],
    ];
  },

  async table() {
    const [before, wide, after] = [
      await tableOf(1000, WINDOW),
      await tableOf(10_000, WINDOW),
      await tableOf(1000, WINDOW),
    ];
    const mb = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;
    return [
      atMost("10,000 rows from CSV to CSV, to 1,000: time", [wide.ms, (before.ms + after.ms) / 2], s, 11),
      atMost("The same: bytes stored", [wide.bytes, (before.bytes + after.bytes) / 2], mb, 11),
    ];
  },

  async denied() {
    const time = (item: number | undefined, done: number) => async () => {
      const { ms: took, result } = await curfew<FanOut>("denied", { item });
      assert.deepEqual(result, { done });
      return took;
    };
    return [
      atMost("One denied item in ten, to none", await sideBySide(ROUNDS, time(3, 9), time(undefined, 10)), s, 1.05),
    ];
  },

  async abort() {
    const rows: Row[] = [];
    for (const [by, most] of [
      ["deadline", 100],
      ["cancel", 500],
    ] as const) {
      for (const count of [1, 100]) {
        const { worstMs } = await curfew<{ worstMs: number }>("abort", { count, by });
        const work = `Lateness of an abort, on ${by}, ${count === 1 ? "one call" : `worst of ${count} calls`}`;
        rows.push([work, `${worstMs} ms`, `under ${most} ms`, worstMs < most]);
      }
    }
    return rows;
  },

  async cancel() {
    const input = { count: 100, by: "cancel" };
    const [ours, theirs] = await sideBySide(
      ROUNDS,
      async () => (await curfew<{ closedMs: number }>("abort", input)).closedMs,
      async () => (await bare("allAtOnce", input, input)).ms,
    );
    const measured = `${ms(ours)}: ${times(ours / theirs)} a bare fan-out's ${ms(theirs)}`;
    return [["Until a cancelled run of 100 items has closed", measured, "at most 1 s", ours <= 1000]];
  },

  async start() {
    return [atMost("The command's start to its first request, to a bare worker's", await startUp(3 * ROUNDS), ms, 1.3)];
  },

  async hook() {
    const [ours, theirs] = await hookPerCall(10 * ROUNDS);
    const measured = `${times(ours / theirs)} (${ms(ours)} to ${ms(theirs)}), ${ms(ours - theirs)} more`;
    return [
      [
        "A call's three hooks in Claude Code, to three of a bare `node`",
        measured,
        "under 100 ms more",
        ours - theirs < 100,
      ],
    ];
  },

  async "command-turn"() {
    const count = 200;
    const [ours, empty, real] = await sideBySide(
      2 * ROUNDS + 1,
      () => msPerTurn(count),
      async () => (await bare("turns", { count }, { count: 50 })).ms / count,
      () => msPerBareTurn(count),
    );
    return [
      atMost("A turn through `curfew run`, with HTTP and MCP, to a bare workflow's", [ours, empty], ms, 1.25),
      atMost("The same, to a bare workflow that makes those HTTP and MCP calls", [ours, real], ms, 1.25),
    ];
  },

  async gate() {
    const pair = await sideBySide(
      2 * ROUNDS + 1,
      () => msPerTurn(200, onGatedStage),
      () => msPerTurn(200),
    );
    return [atMost("A turn through the embedded server's gate, to one without", pair, ms, 1.1)];
  },

  async "command-items"() {
    const shape = { count: 1000, window: WINDOW, turns: 0 };
    const pair = await sideBySide(
      ROUNDS,
      async () => (await runOf(shape)).ms,
      () => bareRunOf(shape),
    );
    return [atMost("1,000 items through `curfew run`, to a bare fan-out", pair, s, 1.1)];
  },

  async budget() {
    const rows: Row[] = [];
    for (const [work, shape] of [
      ["100 items of 5 calls", { count: 100, window: WINDOW, turns: 4 }],
      ["one session of 300 calls", { count: 1, window: 1, turns: 299 }],
    ] as const) {
      const cpu = (limits?: object) => async () => (await runOf(shape, limits)).cpuMs;
      const pair = await sideBySide(ROUNDS, cpu({ max_run_usd: 1000 }), cpu());
      rows.push(atMost(`CPU of worker and server under \`max_run_usd\`, to without: ${work}`, pair, s, 1.2));
    }
    return rows;
  },

  async actions() {
    const row = (work: string, actions: Actions, most?: number): Row => {
      const total = Object.values(actions).reduce((sum, count) => sum + count, 0);
      assert.ok(total > 0, "The server has counted no action.");
      const kinds = Object.entries(actions).map(([type, count]) => `${count} ${type}`);
      return [work, `${total} (${kinds.join(", ")})`, most ? `at most ${most}` : "", most ? total <= most : undefined];
    };
    return [
      row("Billable actions for a session of one model call of 10 s", await sessionActions(10_000), 8),
      row("The same call as a whole `curfew run`", await runActions(10_000)),
    ];
  },

  async crowd() {
    const count = 1000;
    const script: ServerScript = ({ prompt }) => ({ text: prompt, delayMs: 10_000 });
    return withModel(script, async ({ url, requests }) => {
      const { outputs, peakMb, ms: took } = await curfew<FanOut & { outputs: string[] }>("crowd", { count, url });
      const lost = outputs.filter((output, index) => output !== `${index}`).length;
      const twice = requests.length - new Set(requests.map(({ prompt }) => prompt)).size;
      const measured = `${lost} lost, ${twice} made twice, in ${s(took)}`;
      return [
        ["1,000 sessions at once, with replies of 10 s", measured, "none of either", lost + twice === 0],
        ["The worker's peak memory for them", `${peakMb.toFixed(0)} MB`, "under 1.5 GB", peakMb < 1500],
      ];
    });
  },
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". They are: ${Object.keys(BENCHMARKS).join(", ")}.`);
  process.exit(2);
}
console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.versions.node}\n`);
console.log("| Work | Measured | Target | Met |\n|---|---|---|---|");
for (const name of names) {
  for (const [work, measured, target, met] of (await BENCHMARKS[name]?.()) ?? []) {
    console.log(`| ${work} | ${measured} | ${target} | ${met === undefined ? "" : met ? "yes" : "no"} |`);
  }
}
