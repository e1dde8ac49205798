// The rules of 0.1.0. Never change a value: open runs replay by them.
import type { Result } from "../stored/index.js";
import { clip } from "../text.js";

export const V1 = {
  /** With this many replies left, the model is told to finish. */
  lastReplies: 3,
  /** Whether a result, though no denial, voids an answer that was written beside its call. */
  voidsAnswer: (_result: Result): boolean => false,
  /** A sub-agent's answer, as its parent reads it. */
  cutAnswer: (text: string, maxChars: number) =>
    `${clip(text, maxChars)}\n\n[Output truncated: these are the first ${maxChars} of ${text.length} characters.]`,
  /** How many interrupted calls the guards overlook. Past that, it may be the call that brings its worker down. */
  excusedInterruptions: 0,
  /** The time between heartbeats that a call allows for until a worker has told its own. */
  heartbeatMs: 0,
  /** The longest slice of a wait for a host that has been away so long. Each slice adds to the history. */
  hostSliceMs: (_awayMs: number) => 10_000,
  /** Words of the system's that mean "Permission denied". */
  denialSynonyms: [] as readonly string[],
};

/** 0.1.0 names a wait step only in its timer's summary, which clips a long name. */
export function waitNamedIn(summary: string): string | undefined {
  return /^wait `([^`]*)`/.exec(summary)?.[1];
}
