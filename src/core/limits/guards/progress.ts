// The counts behind `repeat_detection: progress`.

import { type CallFingerprint, succeeded } from "./fingerprint.js";

interface Seen {
  print: string;
  failed?: true;
  /** Sightings since the last new fingerprint. Left out if there are none. */
  count?: number;
}

export interface Progress {
  /** The last distinct fingerprints, the latest last. */
  seen: Seen[];
  /** Known fingerprints in a row. */
  known: number;
  /** Failures and fruitless searches in a row. */
  deadEnds: number;
  /** Whether those dead ends go over old ground. Errors that are all different may be getting somewhere. */
  circling: boolean;
  /** For how many more successes an empty search counts as a hunt for a way round the last error. */
  hunt: number;
}

export const NO_PROGRESS: Progress = { seen: [], known: 0, deadEnds: 0, circling: false, hunt: 0 };

/** How many fingerprints are remembered, and so the longest cycle that is found. */
export const REMEMBERED = 100;
const HUNT_LENGTH = 10;

export function isKnown(progress: Progress, outcome: CallFingerprint): boolean {
  return progress.seen.some((each) => each.print === outcome.print);
}

/** How often the latest fingerprint has come since the last new one. */
export function sightings(progress: Progress): number {
  return progress.seen.at(-1)?.count ?? 0;
}

export function isDeadEnd(progress: Progress, { ended }: CallFingerprint): boolean {
  return ended === "failed" || ((ended === "empty" || ended === "silent") && progress.hunt > 0);
}

export function advance(progress: Progress, outcome: CallFingerprint): Progress {
  const { print, ended } = outcome;
  const before = progress.seen.find((each) => each.print === print);
  const others = before ? progress.seen.filter((each) => each !== before) : progress.seen.map(uncounted);
  const latest: Seen = { print, count: (before?.count ?? 0) + 1, ...(!succeeded(ended) && { failed: true }) };
  const next = { ...progress, seen: [...others, latest].slice(-REMEMBERED), known: before ? progress.known + 1 : 0 };
  if (ended === "ok") return { ...next, deadEnds: 0, circling: false, hunt: Math.max(0, progress.hunt - 1) };
  // Denials have a guard and a limit of their own.
  if (!isDeadEnd(progress, outcome)) return next;
  return {
    ...next,
    deadEnds: progress.deadEnds + 1,
    circling: progress.circling || before !== undefined || ended !== "failed",
    hunt: ended === "failed" ? HUNT_LENGTH : progress.hunt,
  };
}

function uncounted(seen: Seen): Seen {
  if (seen.count === undefined) return seen;
  return seen.failed ? { print: seen.print, failed: true } : { print: seen.print };
}

/** A summary has replaced what the model read, so it may read it again. What failed will still fail. */
export function forgetSuccesses(progress: Progress): Progress {
  return { ...progress, seen: progress.seen.filter((each) => each.failed), known: 0 };
}
