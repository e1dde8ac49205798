import type { Limits } from "../limits.js";
import { describe, type Outcome } from "./fingerprint.js";
import type { GuardedCall, Verdict } from "./types.js";

export interface RepeatState {
  calls: (Outcome & { times: number })[];
  sightings: string[];
  inRow: number;
  level: number;
  warning: "none" | "given" | "read";
}

export const NO_REPEATS: RepeatState = { calls: [], sightings: [], inRow: 0, level: 0, warning: "none" };

export function lastOutcome(state: RepeatState, key: string): Outcome | undefined {
  return state.calls.find((each) => each.key === key);
}

export function afterReply(state: RepeatState): RepeatState {
  return state.warning === "given" ? { ...state, warning: "read" } : state;
}

export function afterCompaction(state: RepeatState, limits: Limits): RepeatState {
  return limits.repeat_detection === "progress" ? NO_REPEATS : state;
}

export function countRepeat(
  state: RepeatState,
  { call, outcome }: { call: GuardedCall; outcome: Outcome; withheld: boolean },
  limits: Limits,
): { state: RepeatState; verdict: Verdict } {
  const mode = limits.repeat_detection;
  if (mode === "off" || (outcome.ended === "ok" && limits.polling_tools.includes(call.tool))) {
    return { state, verdict: { kind: "go" } };
  }
  const times = (state.calls.find((each) => each.key === outcome.key)?.times ?? 0) + 1;
  const inRow = state.calls.at(-1)?.key === outcome.key ? state.inRow + 1 : 1;
  const known = state.calls.some((each) => each.print === outcome.print);
  const sightings = [...(known ? state.sightings : []), outcome.print].slice(-100);
  const same = sightings.filter((print) => print === outcome.print).length;
  const stale = Math.max(same, sightings.length - 4, call.readOnly ? 0 : inRow);
  const level = { any: times, consecutive: inRow, progress: stale }[mode];
  const calls = [...state.calls.filter((each) => each.key !== outcome.key), { ...outcome, times }].slice(-100);
  const next = { calls, sightings, inRow, level, warning: state.warning };
  if (level < limits.warn_repeats) return { state: next, verdict: { kind: "go" } };
  if (level >= limits.max_repeats && (state.warning === "read" || limits.warn_repeats === limits.max_repeats)) {
    const message = `The agent repeated ${describe(call)} (max_repeats: ${limits.max_repeats}).`;
    return { state: next, verdict: { kind: "stop", reason: "max_repeats", message } };
  }
  return {
    state: { ...next, warning: state.warning === "read" ? "read" : "given" },
    verdict: { kind: "warn", text: `You have repeated ${describe(call)}. Try another approach.` },
  };
}
