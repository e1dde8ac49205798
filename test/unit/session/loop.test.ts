// The loop alone: a list of replies stands for the model, and a function for the tools.
import { expect, test } from "vitest";
import { RULES_VERSION } from "../../../src/core/rules/index.js";
import { runLoop } from "../../../src/core/session/loop.js";
import { initialState, Session } from "../../../src/core/session/session.js";
import { NO_USAGE } from "../../../src/core/usage.js";

const usage = { ...NO_USAGE, input_tokens: 100 };
const use = (tool, args = "{}") => ({ id: tool, tool, args, effect: "once" });
const FINAL = { id: "final", tool: "final_result", args: "{}" };
const work = (...calls) => ({ calls });
const answer = (...calls) => ({ calls: [...calls, FINAL], answer: { json: "{}" } });
const silence = { fault: { kind: "no_answer", text: "Say something." } };
const fault = (kind, more = {}) => ({ kind: "fault", fault: kind, message: `A ${kind} fault.`, ...more });

async function play(replies, { limits = {}, rules = RULES_VERSION, ...own } = {}) {
  const input = { prompt: "Go.", tools: ["edit"], output: {}, limits, curfew: { rules } };
  let now = 0;
  const session = new Session(input, initialState(input, { id: "s", at: now, key: "k" }), {
    now: () => now,
    newId: () => "id",
  });
  const seen = { calls: [], ran: [], waits: [], shown: [], told: [] };
  const end = await runLoop(session, {
    async callModel(call) {
      const reply = typeof replies === "function" ? replies(seen.calls.length) : replies[seen.calls.length];
      seen.calls.push(call);
      seen.told.push(...(call.entries ?? []).map(({ text }) => text));
      const entry = { role: "assistant", n: call.transcript.count, id: "r", text: "", calls: reply.calls ?? [] };
      return reply.kind ? reply : { kind: "reply", entry, usage, answer: reply.answer, fault: reply.fault };
    },
    async runTool({ call, n }) {
      seen.ran.push(call.tool);
      const result = {
        miss: { text: "No match.", error: true },
        locked: { text: "touch: a: Read-only file system", error: true },
      };
      return {
        kind: "result",
        entry: { role: "tool", n, id: "t", call: call.id, tool: call.tool, text: call.args, ...result[call.tool] },
      };
    },
    async wait(ms, { excused }) {
      seen.waits.push(ms);
      session.clock.setRunning(!excused);
      now += ms;
      session.clock.setRunning(true);
    },
    outOfTime: () => new Error("out of time"),
    showWait: async (wait) => void seen.shown.push(wait),
    notice: async (text) => void seen.told.push(text),
    pauseAfterCut: async () => {},
    historyIsLong: () => false,
    random: () => 0,
    ...own,
  });
  return {
    ...seen,
    end: end.failure?.reason ?? end.failure?.type ?? end.kind,
    message: end.failure?.message,
    state: session.state,
  };
}

test("works, and ends with the answer", async () => {
  expect(await play([work(use("edit")), answer()])).toMatchObject({
    end: "answered",
    ran: ["edit"],
    state: { iterations: 2 },
  });
});

test.each([
  ["failed", use("miss")],
  ["never ran", { id: "x", tool: "unknown", args: "{}", problem: "No such tool." }],
])("an answer beside a call that %s is asked for again, though not under the rules of 0.1.0", async (_, call) => {
  const replies = [answer(call), answer()];
  const [today, released] = [await play(replies), await play(replies, { rules: 1 })];
  expect([today.calls.length, released.calls.length]).toEqual([2, 1]);
  expect(today.told.at(-1)).toContain("a call beside it failed");
});

test("a model that always answers beside a failure fails the session", async () => {
  const played = await play((turn) => answer(use("miss", `{"n":${turn}}`)), { limits: { repeat_detection: "off" } });
  expect([played.end, played.calls.length]).toEqual(["ProviderError", 9]);
});

test("silences that are spread over a long task do not add up, and the last chance is marked", async () => {
  const spread = (turn) => (turn === 40 ? answer() : turn % 2 ? silence : work(use("edit", `{"n":${turn}}`)));
  expect([(await play(spread)).end, (await play(spread, { rules: 1 })).end]).toEqual(["answered", "ProviderError"]);
  expect((await play(() => silence)).calls.map(({ last }) => last)).toEqual([...Array(8).fill(undefined), true]);
});

test("a read-only file system is a denial, though not under the rules of 0.1.0", async () => {
  const replies = (turn) => (turn < 6 ? work(use("locked", `{"n":${turn}}`)) : answer());
  expect([(await play(replies)).end, (await play(replies, { rules: 1 })).end]).toEqual([
    "max_consecutive_denials",
    "answered",
  ]);
});

test("faults are retried with growing pauses, and what they cost is counted", async () => {
  const played = await play([fault("transient", { usage }), fault("timeout"), fault("fatal", { usage })]);
  expect(played).toMatchObject({ end: "ProviderError", state: { usage: { input_tokens: 200 } } });
  expect(played.waits[1]).toBe(2 * played.waits[0]);
});

test("a wait for a rate limit spends time, and no attempt", async () => {
  await expect(play(() => ({ kind: "wait", ms: 400 }), { limits: { max_session_seconds: 2 } })).rejects.toThrow(
    "out of time",
  );
});

test("the model is urged to finish, and is stopped at its limit", async () => {
  const played = await play((turn) => work(use("edit", `{"n":${turn}}`)), { limits: { max_agent_iterations: 5 } });
  expect([played.end, played.told.map((text) => text.slice(0, 17))]).toEqual([
    "max_agent_iterations",
    ["You have 3 replie", "You have 2 replie", "This is your last"],
  ]);
});

test("a stuck agent is stopped, unless a person puts it on another path", async () => {
  const replies = (turn) => (turn < 8 ? work(use("miss")) : answer());
  expect(await play(replies)).toMatchObject({ end: "max_repeats", ran: ["miss", "miss"] });
  const helped = await play(replies, { limits: { on_stuck: "ask" }, ask: async () => "Look elsewhere." });
  expect([helped.end, helped.told.includes("Look elsewhere.")]).toEqual(["answered", true]);
});

test("a call with side effects that is cut is not made again", async () => {
  let runs = 0;
  const played = await play([work(use("edit")), answer()], { runTool: async () => ({ kind: "cut", runs: runs++ }) });
  expect([runs, played.told]).toEqual([1, [expect.stringContaining("interrupted")]]);
});

const HOUR = 3600_000;
const away = (cause, ms, more = {}) => ({ kind: "wait", ms, away: { cause, message: "Not now.", ...more } });
const working = { session_clock: "working", max_outage_seconds: 1800, max_session_seconds: 60 };
const wall = { ...working, session_clock: "wall" };

test("an outage is waited out off the working clock, and fails at its limit in the provider's words", async () => {
  const outage = (length) => (turn) => (turn < length ? away("outage", 25_000, { tookMs: 5000 }) : answer());
  const [short, long] = [await play(outage(59), { limits: working }), await play(outage(99), { limits: working })];
  expect([short.end, short.shown[0], short.shown.at(-1)]).toMatchObject([
    "answered",
    { cause: "outage", named: false, until: "1970-01-01T00:29:55.000Z" },
    undefined,
  ]);
  expect([long.calls.length, long.message]).toEqual([61, expect.stringMatching(/max_outage_seconds: 1800.*Not now/)]);
  await expect(play(outage(59), { limits: wall })).rejects.toThrow("out of time");
});

test.each([
  ["within the limit on outages", { ...working, max_outage_seconds: 21_600 }, "answered"],
  ["past the limit on outages", working, "ProviderError"],
  ["within a long deadline", { ...wall, max_session_seconds: 21_600 }, "answered"],
  ["past the deadline", wall, "max_session_seconds"],
  ["past a limit that was set", { ...wall, max_session_seconds: 21_600, max_outage_seconds: 60 }, "ProviderError"],
])("a named wait of five hours that is %s", async (_, limits, end) => {
  const played = await play([away("rate_limit", 5 * HOUR, { named: true }), answer()], { limits });
  expect([played.end, played.waits]).toEqual([end, end === "answered" ? [5 * HOUR] : []]);
  if (end !== "answered") expect(played.message).toMatch(/a wait of 5h00m.*Not now/);
});

test("a rate limit that never lifts ends the session on either clock, with any limit", async () => {
  for (const limits of [working, wall, { ...working, max_outage_seconds: 0 }]) {
    const ended = await play(() => away("rate_limit", 30_000), { limits }).then(({ message }) => message, String);
    expect(ended).toMatch(/max_outage_seconds|out of time/);
  }
});

test("waiting for a command is no repeat, and waiting for one that does not exist is", async () => {
  const wait = { ...use("shell", '{"job":7}'), waits: true };
  const result = (more) => ({
    limits: { repeat_detection: "any" },
    runTool: async ({ n }) => ({ kind: "result", entry: { role: "tool", n, id: "t", text: "…", ...more } }),
  });
  const replies = (turn) => (turn < 20 ? work(wait) : answer());
  expect((await play(replies, result({ pending: true }))).state.warnings).toBe(0);
  expect((await play(replies, result({ error: true }))).end).toBe("max_repeats");
});

test("a reply that repeats itself counts as a repeat, and is cut only under today's progress rule", async () => {
  const runaway = { fault: { kind: "runaway", text: "It was cut." } };
  const played = await play(() => runaway);
  expect([played.end, played.calls.length, played.state.warnings]).toEqual(["max_repeats", 7, 4]);
  expect(await play([runaway, answer()])).toMatchObject({ end: "answered", told: ["It was cut."] });
  const cuts = async (options) => (await play([answer()], options)).calls[0].cutsRunaway;
  const asked = [{}, { rules: 1 }, { limits: { repeat_detection: "off" } }];
  expect(await Promise.all(asked.map(cuts))).toEqual([true, undefined, undefined]);
});

test("a cap on tokens says how many were cache reads, though not under the rules of 0.2.0", async () => {
  const entry = { role: "assistant", n: 0, id: "r", text: "", calls: [use("edit")] };
  const cached = () => ({ kind: "reply", entry, usage: { ...usage, cache_read_tokens: 90 } });
  const said = async (rules) => (await play(cached, { limits: { max_session_tokens: 200 }, rules })).message;
  expect(await said(RULES_VERSION)).toContain("200 tokens, of which 180 were cache reads");
  expect(await said(2)).not.toContain("cache");
});
