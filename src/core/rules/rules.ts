import type { Result } from "../transcript.js";

/** All that workflows, guards and templates do in more than one way, by the version that the work started under. */
export interface Rules {
  /** With this many replies left, the model is told to finish. */
  lastReplies: number;
  /** Whether a result, though no denial, voids an answer that was written beside its call. */
  voidsAnswer(result: Result): boolean;
  /** Whether a reply that works gives the model its corrections back. */
  renewsCorrections: boolean;
  /** A sub-agent's answer, as its parent reads it. */
  cutAnswer(text: string, maxChars: number): string;
  /** Whether the history carries what only its readers need: counters with each call and question, and a wait's name. */
  tellsReaders: boolean;
  /** Whether a model call is told that it is the last. */
  marksLastReply: boolean;
  /** Words of the system's that mean "Permission denied". */
  denialSynonyms: readonly string[];
  /** The work that one template may do. A step is about a tenth of a microsecond. */
  templateSteps: number;
}
