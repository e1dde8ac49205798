// Many callers of one provider, on a clock that the test moves.
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Availability } from "../../../activities/model/availability.js";
import { classify, HttpError } from "../../../activities/model/faults.js";
import { askInOrder } from "../../../activities/session/fallbacks.js";
import { NO_USAGE } from "../../../src/core/usage.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());

const http = (status, message = "No.", headers = {}) =>
  new HttpError(status, JSON.stringify({ error: { message } }), headers);
const refused = Object.assign(new Error("connect"), { code: "ECONNREFUSED" });
const later = (ms) => vi.setSystemTime(Date.now() + ms);

function provider(id, error) {
  return { id, error, requests: 0, availability: new Availability() };
}

function ask(models, outage = {}) {
  return askInOrder(models, {
    call: { outage: { waits: true, leftMs: 1800_000, proven: false, ...outage } },
    signal: new AbortController().signal,
    async ask(model) {
      model.requests++;
      if (model.error) return classify(model.error, model.id, []);
      model.availability.replied();
      return { kind: "reply", entry: {}, usage: { ...NO_USAGE, cost_usd: 1 } };
    },
  });
}

test("a hundred callers send a few probes in an hour's outage, and all go on within one", async () => {
  const model = provider("a", http(529));
  const round = async () => Promise.all(Array.from({ length: 100 }, () => ask([model])));
  for (const end = Date.now() + 3600_000; Date.now() < end; ) later(Math.min(...(await round()).map(({ ms }) => ms)));
  expect(model.requests).toBeLessThan(100 + 140);
  model.error = undefined;
  expect(new Set((await round()).map(({ kind }) => kind))).toEqual(new Set(["reply"]));
});

test.each([
  ["502", http(502), {}, "wait"],
  ["504", http(504), {}, "wait"],
  ["an overload within a stream", { type: "overloaded_error", message: "Overloaded" }, {}, "wait"],
  ["500", http(500), {}, "transient"],
  ["503, for a session that does not wait", http(503), { waits: false }, "transient"],
  ["an address that has never answered", refused, {}, "transient"],
  ["an address that has", refused, { proven: true }, "wait"],
  ["a bad key", http(401), { proven: true }, "fatal"],
  ["a spent quota", http(429, "insufficient_quota"), {}, "fatal"],
  ["a spent quota that resets", http(429, "insufficient_quota. Try again in 2h5m."), {}, "wait"],
])("%s", async (_, error, outage, expected) => {
  const outcome = await ask([provider("a", error)], outage);
  expect(outcome.fault ?? outcome.kind).toBe(expected);
});

test("the next model takes over after a few seconds of an outage, and the first is tried again later", async () => {
  const [first, second] = [provider("a", http(529, "Overloaded")), provider("b")];
  expect((await ask([first, second])).kind).toBe("wait");
  later(6000);
  expect(await ask([first, second])).toMatchObject({
    entry: { model: "b" },
    usage: { models: { b: { cost_usd: 1 } } },
    passedOver: expect.stringContaining("Overloaded"),
  });
  first.error = undefined;
  later(30_000);
  expect(await ask([first, second])).toMatchObject({ entry: { model: "a" }, passedOver: undefined });
});

test.each([
  ["a spent quota", http(402), {}, "b"],
  ["a model that is gone", http(404, "The model a has been retired."), {}, "b"],
  ["an outage that the session cannot bear", http(503), { waits: false, leftMs: 0 }, "b"],
  ["a bad key", http(401), {}, undefined],
])("with a fallback, %s", async (_, error, outage, answering) => {
  expect((await ask([provider("a", error), provider("b")], outage)).entry?.model).toBe(answering);
});

test("when all are away, the session waits for the one that may come back, and is told of each", async () => {
  const outcome = await ask([provider("a", http(402, "Spent.")), provider("b", http(503, "Down."))]);
  expect(outcome).toMatchObject({
    kind: "wait",
    away: { cause: "outage", message: expect.stringMatching(/Spent.*Down/) },
  });
});
