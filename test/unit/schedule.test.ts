import fc from "fast-check";
import { expect, test } from "vitest";
import { CANCELLED, failure } from "../../src/core/failure.js";
import { verdictOn } from "../../src/core/group/results.js";
import { Schedule } from "../../src/core/group/schedule.js";
import { RULES_VERSION } from "../../src/core/rules/index.js";
import { NO_USAGE } from "../../src/core/usage.js";

const DONE = { output: "1", usage: NO_USAGE };
const BROKE = failure("ExecutionError", "It broke.");
const paid = (cost_usd) => ({ output: "1", usage: { ...NO_USAGE, input_tokens: 1, cost_usd } });

function groupOf({ setting, ...more } = {}) {
  const lineage = { root: "run", rules: RULES_VERSION, budgets: [{ id: "budget", usd: 1 }] };
  const shape = { name: "all", type: "for_each", total: 5, window: 2, failureMode: "continue_on_error", key: String };
  return { ...shape, setting: { lineage, inItem: true, ...setting }, ...more };
}

const fresh = () => ({ next: 0, running: [], outputs: [], failures: [], usage: NO_USAGE, flawed: false });
const scheduleOf = (group, isEnding = () => false) => new Schedule(group, fresh(), isEnding);

/** Starts all that may start, and gives their indexes. */
function fill(schedule, now = 0) {
  const started = [];
  for (let index = schedule.startable(now); index !== undefined; index = schedule.startable(now)) {
    schedule.take(index);
    schedule.start(index);
    started.push(index);
  }
  return started;
}

test("an item starts as soon as one ends, in the list's order", () => {
  const schedule = scheduleOf(groupOf());
  expect(fill(schedule)).toEqual([0, 1]);
  schedule.complete(1, DONE);
  expect([0, 1, 2].map((index) => schedule.isQueued(index))).toEqual([false, false, true]);
  expect(fill(schedule)).toEqual([2]);
});

test("max_failures counts neither a cancelled item nor a skipped one", () => {
  const group = groupOf({ maxFailures: 1, window: 3 });
  const schedule = scheduleOf(group);
  fill(schedule);
  schedule.fail(0, CANCELLED);
  schedule.skip(1, CANCELLED);
  expect(schedule.closed).toBe(false);
  schedule.fail(2, BROKE);
  expect(fill(schedule)).toEqual([]);
  expect(verdictOn(group, schedule)).toMatchObject({ reason: "max_failures" });
});

test("after an outage one item goes ahead until the provider is back, and none after the outage's limit", () => {
  const schedule = scheduleOf(groupOf({ total: 9 }));
  for (const index of fill(schedule)) schedule.fail(index, { ...BROKE, outageUntil: 100 });
  expect(fill(schedule, 100)).toEqual([]);
  expect(fill(schedule, 99)).toEqual([2]);
  schedule.complete(2, paid(0));
  expect(fill(schedule, 200)).toEqual([3, 4]);
});

test.for([
  ["a failure that every item would meet", (schedule) => schedule.fail(0, { ...BROKE, halts: true })],
  ["a spent max_run_usd", (schedule) => schedule.fail(0, { ...BROKE, budget: "budget" })],
  ["a spent budget_usd", (schedule) => schedule.complete(0, paid(3))],
])("%s starts no more items", ([, end]) => {
  const schedule = scheduleOf(groupOf({ setting: { budgetLeft: 2 } }));
  fill(schedule);
  end(schedule);
  expect(fill(schedule)).toEqual([]);
  expect(schedule.untaken).toBe(3);
});

test("under fail_fast a failure ends the group, but a spent budget lets the items in flight stop by themselves", () => {
  const schedule = scheduleOf(groupOf({ failureMode: "fail_fast" }));
  fill(schedule);
  expect(schedule.fail(0, { ...BROKE, budget: "budget" })).toBe(false);
  expect(schedule.fail(1, BROKE)).toBe(true);
});

const EVENTS = ["start", "start", "reuse", "skip", "complete", "fail", "cancel", "continue"];

test("any order of endings, cancels and continuations starts each item once", () => {
  const shapes = fc.record({ total: fc.nat(30), window: fc.integer({ min: 1, max: 6 }) });
  const events = fc.array(fc.tuple(fc.constantFrom(...EVENTS), fc.nat()), { maxLength: 200, size: "max" });
  const property = fc.property(shapes, events, fc.option(fc.nat(200)), (shape, script, cancelAt) => {
    const group = groupOf(shape);
    let ending = false;
    let schedule = scheduleOf(group, () => ending);
    const [taken, working] = [[], []];
    const play = (event, pick) => {
      const next = ["start", "reuse", "skip"].includes(event) ? schedule.startable(0) : undefined;
      if (next !== undefined) {
        expect(ending).toBe(false);
        taken.push(next);
        schedule.take(next);
        if (event === "start") schedule.start(next);
        if (event === "start") working.push(next);
        if (event === "reuse") schedule.complete(next, DONE);
        if (event === "skip") schedule.skip(next, CANCELLED);
      }
      if (["complete", "fail", "cancel"].includes(event) && working.length > 0) {
        const [index] = working.splice(pick % working.length, 1);
        if (event === "complete") schedule.complete(index, DONE);
        else schedule.fail(index, event === "fail" ? BROKE : CANCELLED);
      }
      if (event === "continue" && !schedule.closed)
        schedule = new Schedule(group, JSON.parse(JSON.stringify(schedule.snapshot())), () => ending);
      expect(schedule.running).toBe(working.length);
      expect(schedule.running).toBeLessThanOrEqual(group.window);
    };
    for (const [at, [event, pick]] of script.entries()) {
      ending ||= at === cancelAt;
      play(event, pick);
    }
    for (let round = 0; round < group.total; round++) for (const event of ["start", "complete"]) play(event, 0);

    const { outputs, failures } = schedule.state;
    expect(taken).toEqual([...Array(ending ? taken.length : group.total).keys()]);
    expect([...outputs, ...failures].map(([index]) => index).sort((a, b) => a - b)).toEqual(taken);
    expect(schedule.untaken).toBe(group.total - taken.length);
  });
  fc.assert(property, { seed: 26, numRuns: 300 });
});
