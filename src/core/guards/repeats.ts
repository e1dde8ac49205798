import { defined } from "../json.js";
import type { Limits, RememberedCall, RepeatState } from "../stored/index.js";
import { succeeded } from "./fingerprint.js";
import { onlyTalks, onlyWaits, waits } from "./intent.js";
import { type CountedCall, forgetSuccesses, isKnown, NO_PROGRESS, PROGRESS, REMEMBERED } from "./progress.js";
import { type LoopSign, repeatStop, repeatWarning } from "./repeat-texts.js";
import { GO, type Judged, type TriedCall } from "./types.js";
import { PROGRESS_V1 } from "./v1.js";

export const NO_REPEATS: RepeatState = {
  calls: [],
  inRow: 0,
  progress: NO_PROGRESS,
  trail: [],
  level: 0,
  warning: "none",
};

/** `any` promises to see matches whatever lies between, so it gets a longer memory. */
const REMEMBERED_FOR_ANY = 1000;
const TRAIL_LENGTH = 12;
/** A few known results in a row are normal when work is checked over, so a cycle gets this many calls more. */
const CYCLE_GRACE = 3;

export function lastOutcome(state: RepeatState, key: string): RememberedCall | undefined {
  return state.calls.find((each) => each.key === key);
}

export function afterReply(state: RepeatState): RepeatState {
  return { ...state, warning: state.warning === "given" ? "read" : state.warning, inReply: undefined };
}

/** To read again after one summary is healthy. To do nothing else until the next is the start of a loop. */
export function afterCompaction(state: RepeatState, remembers: boolean): RepeatState {
  const { progress, summarised } = state;
  if (summarised?.idle) return { ...state, summarised: { ...summarised, again: true } };
  const whole = summarised?.whole ?? progress;
  return { ...state, progress: forgetSuccesses(progress), summarised: remembers ? { whole, idle: true } : undefined };
}

function advanced({ progress, summarised }: RepeatState, attempt: TriedCall, step: CountedCall) {
  const { advance } = ruleOf(attempt);
  const whole = summarised && advance(summarised.whole, step);
  return {
    progress: advance(progress, step),
    summarised: whole && (whole.known ? { ...summarised, whole } : { whole }),
  };
}

export function countRepeat(before: RepeatState, attempt: TriedCall, limits: Limits): Judged<RepeatState> {
  if (limits.repeat_detection === "off") return { state: NO_REPEATS, verdict: GO };
  if (isPoll(attempt, limits)) return { state: notePoll(before, attempt, limits), verdict: GO };
  const { call, outcome } = attempt;
  const inRow = before.calls.at(-1)?.key === outcome.key ? before.inRow + 1 : 1;
  const last = lastOutcome(before, outcome.key);
  const step = { outcome, readOnly: call.readOnly, talks: onlyTalks(call), inRow, last };
  const state = note(before, attempt, step, limits);
  const sibling = !attempt.v1 && !step.last && state.progress.known > 0 && limits.repeat_detection === "progress";
  // New calls in one reply are one try, however many they are: the model has read none of their results.
  if (sibling && before.inReply) return { state: { ...before, calls: state.calls, inRow: 1 }, verdict: GO };
  if (sibling) state.inReply = true;
  const findings = findingsOf(state, attempt, step, limits);
  const level = Math.max(...findings.map((each) => each.count - each.stopAt)) + limits.max_repeats;
  const warned = findings.find((each) => each.count >= each.warnAt);
  if (warned === undefined) {
    const warning = isOutOfLoop(state, limits) ? "none" : state.warning;
    return { state: { ...state, level, warning }, verdict: GO };
  }
  const stopped = findings.find((each) => each.count >= each.stopAt);
  if (stopped && (state.warning === "read" || limits.warn_repeats >= limits.max_repeats))
    return { state: { ...state, level }, verdict: repeatStop(stopped, state.trail, limits) };
  return {
    state: { ...state, level, warning: state.warning === "read" ? "read" : "given" },
    verdict: { kind: "warn", text: repeatWarning(warned, state.trail, attempt) },
  };
}

const ruleOf = ({ v1 }: TriedCall) => (v1 ? PROGRESS_V1 : PROGRESS);

function isPoll({ call, outcome }: TriedCall, limits: Limits): boolean {
  if (!succeeded(outcome.ended)) return false;
  return limits.polling_tools.includes(call.tool) || (limits.repeat_detection === "progress" && waits(call));
}

function withCall(state: RepeatState, { outcome, v1 }: TriedCall, added: number, limits: Limits): RepeatState["calls"] {
  const before = lastOutcome(state, outcome.key);
  const { key, print, ended, shape } = outcome;
  const changed = !v1 && before !== undefined && before.print !== print;
  const times = (before?.times ?? 0) + added;
  const latest = { key, print, ended, times, ...defined({ shape, changed: changed || undefined }) };
  const room = limits.repeat_detection === "any" ? REMEMBERED_FOR_ANY : REMEMBERED;
  return [...state.calls.filter((each) => each !== before), latest].slice(-room);
}

/** Every mode's counts are kept, since the mode can change on a live session. */
function note(state: RepeatState, attempt: TriedCall, step: CountedCall, limits: Limits): RepeatState {
  const { outcome, shown, withheld } = attempt;
  const { inRow } = step;
  const { progress, summarised } = advanced(state, attempt, step);
  // A withheld call has no result of its own to show.
  const earlier = withheld ? state.trail.findLast((each) => each.key === outcome.key) : undefined;
  const trail = progress.known > 0 || progress.deadEnds > 1 || inRow > 1 ? state.trail : [];
  const longer = [...trail, earlier ?? { key: outcome.key, text: shown }].slice(-TRAIL_LENGTH);
  return { ...state, calls: withCall(state, attempt, 1, limits), inRow, progress, summarised, trail: longer };
}

/** A poll adds to no count. If it brings something new, that is progress; waiting for a different time is not. */
function notePoll(state: RepeatState, attempt: TriedCall, limits: Limits): RepeatState {
  const { call, outcome } = attempt;
  const noted = { ...state, calls: withCall(state, attempt, 0, limits), inRow: 0 };
  const last = lastOutcome(state, outcome.key);
  const isIdle = last ? last.print === outcome.print : onlyWaits(call);
  if (isIdle || isKnown(state.progress, outcome)) return noted;
  const step: CountedCall = { outcome: { ...outcome, ended: "ok" }, readOnly: true, inRow: 0 };
  return { ...noted, ...advanced(state, attempt, step), trail: [], level: 0, warning: "none" };
}

/** The counts that this attempt adds to, the most telling first. */
function findingsOf(state: RepeatState, attempt: TriedCall, step: CountedCall, limits: Limits): LoopSign[] {
  const { warn_repeats: warnAt, max_repeats: stopAt, repeat_detection: mode } = limits;
  const inRow: LoopSign = { kind: "in a row", count: state.inRow, warnAt, stopAt };
  if (mode === "consecutive") return [inRow];
  if (mode === "any") return [{ kind: "anywhere", count: state.calls.at(-1)?.times ?? 0, warnAt, stopAt }];

  const { progress, summarised } = state;
  const { ended } = step.outcome;
  const same = ended === "failed" || ended === "denied" ? "same error" : "same result";
  const cycle = summarised?.again && succeeded(ended) ? "rereading" : "cycle";
  // One error under new arguments is a fair try, and gets one more before the warning.
  const grace = Number(!attempt.v1 && !step.last && warnAt + 1 < stopAt);
  return [
    { kind: same, count: progress.seen.at(-1)?.count ?? 0, warnAt: warnAt + grace, stopAt },
    { kind: cycle, count: progress.known, warnAt: warnAt + CYCLE_GRACE, stopAt: stopAt + CYCLE_GRACE },
    ...ruleOf(attempt).findings(progress, step, limits),
  ];
}

/** Once the model is out of a loop, the next one earns a warning of its own. */
function isOutOfLoop({ progress, inRow, calls }: RepeatState, limits: Limits): boolean {
  if (limits.repeat_detection === "consecutive") return inRow === 1;
  if (limits.repeat_detection === "any") return calls.every((each) => each.times < limits.warn_repeats);
  return progress.known === 0 && !progress.circling && !progress.creeping;
}
