import { match } from "../match.js";
import { CURRENT_RULES, type Rules } from "../rules/index.js";
import type { GuardState, Limits } from "../stored/index.js";
import { wasInterrupted } from "../transcript.js";
import { countDenial, denialStop, NO_DENIALS } from "./denials.js";
import { callKey, describe, outcomeOf } from "./fingerprint.js";
import { isDenial } from "./refusal.js";
import { afterCompaction, afterReply, countRepeat, lastOutcome, NO_REPEATS } from "./repeats.js";
import { GO, type GuardEvent, type Judged, type ObservedCall, type TriedCall } from "./types.js";

export { denialStop } from "./denials.js";
export { isDenial } from "./refusal.js";
export { GO, type GuardEvent, type GuardStop, type ObservedCall, type Verdict } from "./types.js";

type Guarded = Judged<GuardState>;
type ResultEvent = Extract<GuardEvent, { type: "result" }>;

/** A runaway reply counts as one call that always fails in one way, and leaves the denials as they are. */
const RUNAWAY: ResultEvent = {
  type: "result",
  call: { tool: "reply", args: "", readOnly: true },
  result: { text: "It repeated itself without end, and was cut.", error: true },
  delegated: true,
};

export function initialGuards(): GuardState {
  return { repeats: NO_REPEATS, denials: NO_DENIALS };
}

/**
 * Judges one event, and leaves `state` as it was. A `call` that may go changes nothing: it is counted with its
 * `result`. So a recording can be replayed from its results alone.
 */
export function guard(state: GuardState, event: GuardEvent, limits: Limits, rules: Rules = CURRENT_RULES): Guarded {
  const go = (changes: Partial<GuardState>): Guarded => ({ state: { ...state, ...changes }, verdict: GO });
  return match(event, "type", {
    call: ({ call }) => beforeCall(state, call, limits, rules),
    result(event) {
      const { excused = 0 } = state;
      if ((event.result.excused || wasInterrupted(event.result)) && excused < rules.excusedInterruptions)
        return go({ excused: excused + 1 });
      return afterCall(state, event, limits, rules);
    },
    reply: () => go({ repeats: afterReply(state.repeats), denials: { ...state.denials, inReply: undefined } }),
    runaway: () => afterCall(state, RUNAWAY, limits, rules),
    compacted: () => go({ repeats: afterCompaction(state.repeats, !!rules.seesThroughSummaries) }),
    user: () => ({ state: initialGuards(), verdict: GO }),
  });
}

/** The numbers to show beside `max_repeats` and `max_consecutive_denials`. */
export function guardCounters(state: GuardState): { repeats: number; consecutive_denials: number } {
  return { repeats: state.repeats.level, consecutive_denials: state.denials.inRow };
}

/** Withholds a call that would earn a warning if it ended as it did last time, and counts it as if it had. */
function beforeCall(state: GuardState, call: ObservedCall, limits: Limits, rules: Rules): Guarded {
  const v1 = !rules.sparesHealthyWork;
  const outcome = call.readOnly ? undefined : lastOutcome(state.repeats, callKey(call));
  // The call's last two results differed, so nobody can say what the next will be.
  if (outcome === undefined || (outcome.changed && limits.repeat_detection === "progress"))
    return { state, verdict: GO };
  return count(state, { call, outcome, withheld: true, shown: describe(call), v1 }, limits, rules);
}

function afterCall(state: GuardState, { call, result, delegated }: ResultEvent, limits: Limits, rules: Rules): Guarded {
  const v1 = !rules.sparesHealthyWork;
  const outcome = outcomeOf(call, result, !delegated && isDenial(result, limits.denial_patterns, rules), v1);
  return count(state, { call, outcome, withheld: false, shown: describe(call, result), v1 }, limits, rules, delegated);
}

function count(state: GuardState, tried: TriedCall, limits: Limits, rules: Rules, delegated = false): Guarded {
  const { call, outcome, withheld } = tried;
  const { state: repeats, verdict } = countRepeat(state.repeats, tried, limits);
  if (withheld && verdict.kind === "go") return { state, verdict };
  if (delegated || (withheld && outcome.ended !== "denied")) return { state: { ...state, repeats }, verdict };
  // The model has read none of one reply's denials yet, so they are not that many tries.
  const mostInReply = rules.groupsDenials ? Math.max(1, Math.floor(limits.max_consecutive_denials / 2)) : undefined;
  const shown = withheld ? `${tried.shown} → withheld, denied before` : tried.shown;
  const denials = countDenial(state.denials, call.tool, outcome.ended, shown, mostInReply);
  const stop = outcome.ended === "denied" ? denialStop(denials, limits) : undefined;
  return { state: { ...state, repeats, denials }, verdict: stop ?? verdict };
}
