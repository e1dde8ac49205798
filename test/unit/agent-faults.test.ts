import { expect, test } from "vitest";
import { outcomeOfTrouble } from "../../activities/agents/faults.js";

const now = new Date(2026, 0, 10, 22, 0).getTime();
const MINUTE = 60_000;
const outcome = (words, outage = { waits: true, proven: false }) =>
  outcomeOfTrouble({ title: "Agent", words, since: now }, outage, now);

test.each([
  [`Claude AI usage limit reached|${now / 1000 + 3600}`, 60],
  ["You've hit your limit · resets 11pm", 61],
  ["You've hit your usage limit. Try again at 2:30 AM.", 271],
  ["Usage limit reached, resets 12am", 121],
])("%s is waited out", (words, minutes) => {
  expect(outcome(words)).toMatchObject({ kind: "wait", ms: minutes * MINUTE, away: { named: true } });
});

test("a reset that has just passed is not taken for tomorrow's", () => {
  expect(outcome("Usage limit reached, resets 9:45pm")).toMatchObject({ kind: "wait", ms: 2000 });
});

test.each([
  ["429 insufficient_quota", "fatal"],
  ["Invalid API key. Please run /login", "fatal"],
  ["connect ECONNREFUSED", "transient"],
])("%s is not waited out", (words, fault) => {
  expect(outcome(words)).toMatchObject({ kind: "fault", fault });
});
