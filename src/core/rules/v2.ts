// What 0.2.0 changed. Never change a value: open runs replay by them.
import type { Result } from "../stored/index.js";
import { cutMiddle } from "../text.js";

export const V2 = {
  voidsAnswer: ({ error }: Result) => error === true,
  cutAnswer: cutMiddle,
  excusedInterruptions: 5,
  heartbeatMs: 3000,
  hostSliceMs: (awayMs: number) => Math.max(10_000, awayMs / 10),
  denialSynonyms: ["Read-only file system", "read-only file system"],
  /** Whether a reply that works gives the model its corrections back. */
  renewsCorrections: true,
  /** Whether the history carries what only its readers need: counters with each call and question, and a wait's name. */
  tellsReaders: true,
  /** Whether a model call is told that it is the last. */
  marksLastReply: true,
  /** Whether an approved call carries what the person was shown. */
  pinsApprovals: true,
  /** Whether a resume runs scripts again after a write. */
  tracksWrites: true,
  /** Whether a resume runs a sub-workflow again whose old passes lead to its failure. */
  retriesDeadEnds: true,
  /** Whether a parent finds out what a cancelled or terminated child spent. */
  recoversChildren: true,
  /** Whether a workflow takes up its children after a reset. */
  survivesResets: true,
  /** Whether a run's cost is its budget's final total, which has the calls that were lost or in flight. */
  totalsSpending: true,
  /** Whether two items with one key both keep their results. */
  keepsTwins: true,
  /** Whether a `terminate` step fails as itself though the output cannot be rendered. */
  terminatesPlainly: true,
  /** Whether `max_outage_seconds` and `session_clock` have defaults. A session with neither has 0.1.0's waits and clock. */
  outlastsOutages: true,
  /** Whether an item that has completed shows the later ones that the providers' addresses are right. */
  provesProviders: true,
  /** Whether a call that has waited for its host is given the session's deadline anew, on a wall clock too. */
  renewsDeadlines: true,
  /** Whether an item's calls name it, so that what they start can end with it. */
  namesItems: true,
  /** Whether results say how the items within them ended. */
  countsItems: true,
  /** Whether repeats are counted as docs/guards.md says. Otherwise it is as in `guards/v1.ts`, with coarser fingerprints. */
  sparesHealthyWork: true,
  /** Whether the denials of one reply count for at most half of the limit. */
  groupsDenials: true,
  /** Whether a reply that repeats itself without end is cut. */
  cutsRunaways: true,
  /** Whether a limit on tokens is refused for a coding agent that does not report them as it works. */
  metersAgents: true,
  /** Whether a worker may hand a call back, for another worker or for the user's own activity, and may lower the limits. */
  heedsWorkers: true,
  /** Whether a tool's result may have attachments. */
  takesAttachments: true,
  /** Whether a worker may tell a budget of small payments late, so that the run makes up what its total lacks. */
  defersPayments: true,
} as const;
