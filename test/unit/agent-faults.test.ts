import { expect, test } from "vitest";
import { outcomeOfFailure } from "../../activities/agents/running-agent.js";

const now = new Date(2026, 0, 10, 22, 0).getTime();
const MINUTE = 60_000;
const outcome = (words, outage = { waits: true, proven: false }) =>
  outcomeOfFailure({ title: "Agent", words, since: now }, outage, now);

test.each([
  [`Claude AI usage limit reached|${now / 1000 + 3600}`, 60],
  ["You've hit your limit · resets 11pm", 61],
  ["You've hit your usage limit. Try again at 2:30 AM.", 271],
  ["Usage limit reached, resets 12am", 121],
  ["You've hit your weekly limit · resets Jan 12, 9am (Europe/Paris)", 35 * 60 + 1],
  ["You've hit your session limit · resets Jan 11 at 1:30am", 211],
  ["You're out of extra usage · resets 11pm", 61],
  ["You’ve hit your usage limit. Try again at Jan 11th, 2026 2:05 AM.", 246],
  ["You have exhausted your capacity on this model. Your quota will reset after 5h3m0s.", 303],
  ["Weekly usage limit reached. It will reset in 2 days 3 hours.", 51 * 60],
])("%s is waited out", (words, minutes) => {
  expect(outcome(words)).toMatchObject({ kind: "wait", ms: minutes * MINUTE, away: { named: true } });
});

test("a day in January that is named in December is next year's", () => {
  const december = new Date(2026, 11, 31, 22, 0).getTime();
  const failure = { title: "Agent", words: "You've hit your weekly limit · resets Jan 1, 1am", since: december };
  expect(outcomeOfFailure(failure, undefined, december)).toMatchObject({ ms: 181 * MINUTE });
});

test.each([
  "You're out of usage credits. Run /usage-credits to keep using it.",
  "Credit balance is too low",
  "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
  "Quota exceeded. Check your plan and billing details.",
  "You have exhausted your daily quota on this model.",
  "Free usage exceeded, subscribe to Go",
])("%s halts", (words) => {
  expect(outcome(words)).toMatchObject({ kind: "fault", halts: true });
});

test.each([
  "Repeated 529 Overloaded errors",
  "Opus is experiencing high load. Switch to Sonnet.",
  "We’re currently experiencing high demand, which may cause temporary errors.",
  "No capacity available for model gemini-2.5-pro on the server",
  "Provider is overloaded",
])("%s is an outage", (words) => {
  expect(outcome(words)).toMatchObject({ kind: "wait", away: { cause: "outage" } });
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

test.each([
  ["Prompt is too long: 131,502 tokens", false, { kind: "fault", fault: "fatal" }],
  ["API Error: 500 Internal server error", true, { kind: "wait", away: { cause: "outage" } }],
  ["API Error: 500 Internal server error", false, { kind: "fault", fault: "transient" }],
  ["unexpected status 520: no words", true, { kind: "wait", away: { cause: "outage" } }],
  ["Selected model is at capacity", false, { kind: "wait", away: { cause: "outage" } }],
  ["stream disconnected before completion", true, { kind: "wait", away: { cause: "outage" } }],
  ["Your workspace is out of credits.", true, { kind: "fault", halts: true }],
  ["Not logged in", true, { kind: "fault", halts: true, message: expect.stringContaining("Sign in") }],
  ["Usage limit reached. Try again at Jan 11th, 2026 2:05 AM", true, { kind: "wait", ms: 246 * MINUTE }],
])("%s, where the provider has answered: %s", (words, proven, expected) => {
  expect(outcome(words, { waits: true, proven })).toMatchObject(expected);
});
