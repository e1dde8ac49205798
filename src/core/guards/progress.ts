// The counts behind `repeat_detection: progress`.
import type { CallFingerprint, Limits, Progress, Seen } from "../stored/index.js";
import { succeeded } from "./fingerprint.js";
import type { LoopSign } from "./repeat-texts.js";

export const NO_PROGRESS: Progress = { seen: [], known: 0, deadEnds: 0, circling: false, hunt: 0 };

/** One call, as a rule sees it. */
export interface CountedCall {
  outcome: CallFingerprint;
  readOnly: boolean;
  /** The call only prints the model's own words. */
  talks?: boolean;
  /** How often in a row the call has been made. */
  inRow: number;
  /** How the call ended the last time, if it has been made before. */
  last?: CallFingerprint;
}

/** How calls are counted under `repeat_detection: progress`. */
export interface ProgressRule {
  advance(progress: Progress, step: CountedCall): Progress;
  /** The counts that this step has added to, besides those of equal results and of cycles. */
  findings(progress: Progress, step: CountedCall, limits: Limits): LoopSign[];
}

/** How many fingerprints are remembered, and so the longest cycle that is found. */
export const REMEMBERED = 100;
const LINES_REMEMBERED = 200;
/** Four dead ends in a row are normal in healthy work, whatever the limits. */
const FEWEST_DEAD_ENDS = 5;
/** One error that comes back is normal in troubleshooting. */
const FEWEST_RELAPSES = 2;
/** A counter that only creeps may well be real work, so it gets this many times the calls. */
const CREEP = { warn: 4, stop: 6 };
/** A hunt for a way round an error may be real work too, and gets this many times the calls. */
const HUNT = { warn: 3, stop: 2 };

export function isKnown(progress: Progress, outcome: CallFingerprint): boolean {
  return progress.seen.some((each) => each.print === outcome.print);
}

/** Counts in a fingerprint. */
export function sighted(progress: Progress, { print, ended }: CallFingerprint): Progress {
  const before = progress.seen.find((each) => each.print === print);
  const others = before ? progress.seen.filter((each) => each !== before) : progress.seen.map(uncounted);
  const latest: Seen = { print, count: (before?.count ?? 0) + 1, ...(!succeeded(ended) && { failed: true }) };
  return { ...progress, seen: [...others, latest].slice(-REMEMBERED), known: before ? progress.known + 1 : 0 };
}

function uncounted(seen: Seen): Seen {
  if (seen.count === undefined) return seen;
  return seen.failed ? { print: seen.print, failed: true } : { print: seen.print };
}

export function deadEnds({ deadEnds: count }: Progress, limits: Limits): LoopSign {
  const warnAt = Math.max(limits.warn_repeats, FEWEST_DEAD_ENDS);
  const stopAt = Math.max(limits.max_repeats, FEWEST_DEAD_ENDS);
  return { kind: "dead ends", count, warnAt, stopAt };
}

/** A summary has replaced what the model read, so it may read it again. What failed will still fail, and what was just done is done. */
export function forgetSuccesses(progress: Progress): Progress {
  const seen = progress.seen.filter((each, at, all) => each.failed || (progress.acted && at === all.length - 1));
  return { ...progress, seen, known: 0, lines: undefined };
}

/** A call that has acted again and changed something has made progress, even to where it has been before. */
function withChange(before: Progress, { outcome, readOnly, inRow, last }: CountedCall): Progress {
  const again = isKnown(before, outcome);
  const next = sighted(before, outcome);
  if (inRow < 2) return again ? next : { ...next, creeping: undefined };
  if (readOnly || outcome.ended !== "ok" || last?.print === outcome.print) return next;
  const creeps = again || (outcome.shape !== undefined && outcome.shape === last?.shape);
  return {
    ...next,
    known: 0,
    seen: [...next.seen.slice(0, -1).map(uncounted), { print: outcome.print, count: 1 }],
    creeping: creeps ? (before.creeping ?? 1) + 1 : undefined,
  };
}

/** A new look that brings only lines that are known has brought nothing new. */
function withLines(next: Progress, before: Progress, outcome: CallFingerprint): Progress {
  const again = isKnown(before, outcome);
  if (!outcome.lines) return again ? next : { ...next, lines: undefined };
  const had = new Set(before.lines);
  const known = !again && outcome.lines.every((line) => had.has(line)) ? before.known + 1 : next.known;
  return { ...next, known, lines: [...new Set([...had, ...outcome.lines])].slice(-LINES_REMEMBERED) };
}

/** Dead ends begin with a failure, and end with a success that is news. Denials have a guard of their own. */
function withDeadEnds(next: Progress, again: boolean, { outcome: { ended }, talks }: CountedCall): Progress {
  if (ended === "ok")
    return next.known > 0 || talks ? next : { ...next, deadEnds: 0, circling: false, hunt: 0, relapses: undefined };
  if (ended === "denied" || (ended !== "failed" && next.deadEnds === 0)) return next;
  const relapses = (next.relapses ?? 0) + Number(again);
  const hunt = next.hunt + Number(ended !== "failed");
  return { ...next, deadEnds: next.deadEnds + 1, hunt, relapses, circling: relapses >= FEWEST_RELAPSES };
}

export const PROGRESS: ProgressRule = {
  advance(before, step) {
    const next = withLines(withChange(before, step), before, step.outcome);
    return withDeadEnds({ ...next, acted: !step.readOnly }, isKnown(before, step.outcome), step);
  },
  findings(progress, { outcome, inRow }, limits) {
    const slowly = (by: { warn: number; stop: number }) => ({
      warnAt: limits.warn_repeats * by.warn,
      stopAt: limits.max_repeats * by.stop,
    });
    const creeping: LoopSign = { kind: "creeping", count: inRow > 1 ? (progress.creeping ?? 0) : 0, ...slowly(CREEP) };
    if (outcome.ended === "ok" || outcome.ended === "denied") return [creeping];
    if (progress.circling) return [creeping, deadEnds(progress, limits)];
    if (progress.hunt < FEWEST_DEAD_ENDS) return [creeping];
    return [creeping, { kind: "dead ends", count: progress.deadEnds, ...slowly(HUNT) }];
  },
};
