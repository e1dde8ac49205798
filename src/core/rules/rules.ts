import type { Result } from "../stored/index.js";

/**
 * All that workflows, guards and templates do in more than one way, by the version that the work started under.
 * A switch is off in each version that does not name it.
 */
export interface Rules {
  /** With this many replies left, the model is told to finish. */
  lastReplies: number;
  /** Whether a result, though no denial, voids an answer that was written beside its call. */
  voidsAnswer(result: Result): boolean;
  /** Whether a reply that works gives the model its corrections back. */
  renewsCorrections?: true;
  /** A sub-agent's answer, as its parent reads it. */
  cutAnswer(text: string, maxChars: number): string;
  /** Whether the history carries what only its readers need: counters with each call and question, and a wait's name. */
  tellsReaders?: true;
  /** Whether a model call is told that it is the last. */
  marksLastReply?: true;
  /** Whether an approved call carries what the person was shown. */
  pinsApprovals?: true;
  /** Whether a resume runs scripts again after a write. */
  tracksWrites?: true;
  /** Whether a resume runs a sub-workflow again whose old passes lead to its failure. */
  retriesDeadEnds?: true;
  /** Whether a parent finds out what a cancelled or terminated child spent. */
  recoversChildren?: true;
  /** Whether a workflow takes up its children after a reset. */
  survivesResets?: true;
  /** Whether a run's cost is its budget's final total, which has the calls that were lost or in flight. */
  totalsSpending?: true;
  /** Whether two items with one key both keep their results. */
  keepsTwins?: true;
  /** Whether a `terminate` step fails as itself though the output cannot be rendered. */
  terminatesPlainly?: true;
  /** Whether `max_outage_seconds` and `session_clock` have defaults. A session with neither has 0.1.0's waits and clock. */
  outlastsOutages?: true;
  /** Whether an item that has completed shows the later ones that the providers' addresses are right. */
  provesProviders?: true;
  /** Whether a call that has waited for its host is given the session's deadline anew, on a wall clock too. */
  renewsDeadlines?: true;
  /** Whether an item's calls name it, so that what they start can end with it. */
  namesItems?: true;
  /** Whether results say how the items within them ended. */
  countsItems?: true;
  /** Whether the notice of a run's end counts its items, by their latest attempts. */
  notifiesOfItems?: true;
  /** Whether repeats are counted as docs/guards.md says. Otherwise it is as in `guards/v1.ts`, with coarser fingerprints. */
  sparesHealthyWork?: true;
  /** Whether the denials of one reply count for at most half of the limit. */
  groupsDenials?: true;
  /** Whether a reply that repeats itself without end is cut. */
  cutsRunaways?: true;
  /** Whether a limit on tokens is refused for a coding agent that does not report them as it works. */
  metersAgents?: true;
  /** How many interrupted calls the guards overlook. Past that, it may be the call that brings its worker down. */
  excusedInterruptions: number;
  /** Whether a worker may hand a call back, for another worker or for the user's own activity, and may lower the limits. */
  heedsWorkers?: true;
  /** Whether a tool's result may have attachments. */
  takesAttachments?: true;
  /** Whether a worker may tell a budget of small payments late, so that the run makes up what its total lacks. */
  defersPayments?: true;
  /** The time between heartbeats that a call allows for until a worker has told its own. */
  heartbeatMs: number;
  /** The longest slice of a wait for a host that has been away so long. Each slice adds to the history. */
  hostSliceMs(awayMs: number): number;
  /** Words of the system's that mean "Permission denied". */
  denialSynonyms: readonly string[];
  /** The work that one template may do. A step is about a tenth of a microsecond. */
  templateSteps: number;
  /** Whether a session tallies its calls, so that a step which was denied and got nowhere needs review. */
  reviewsDenied?: true;
  /** Whether items, and agents with a check, may give up. */
  allowsGivingUp?: true;
  /** Whether the guards forget what was read only if something new has come since they last did. */
  seesThroughSummaries?: true;
  /** Whether a stop for tokens says how many of them were read from the cache. */
  namesCacheReads?: true;
  /** Whether a step's `timeout_seconds` lifts the default of `max_session_seconds`. */
  followsStepTimeout?: true;
  /** Whether a model call is told how often in a row it has failed. */
  countsFailures?: true;
  /** Whether a provider's wait that is too long to sit out halts the groups around the session. */
  haltsForQuotas?: true;
  /** Whether a script's exit code can fail its step. */
  failsOnExit?: true;
  /** Whether an answer that its validator has not passed needs review. */
  holdsToValidators?: true;
  /** Whether cancelled items are left out of `max_failures`. */
  excusesCancels?: true;
  /** Whether a group fails at its start if two items have one key. */
  refusesTwins?: true;
  /** Whether a text that has its type is passed on as it is, and never read as another value. */
  keepsStrings?: true;
  /** Whether a session's result has all the digits of its answer's long integers. */
  keepsDigits?: true;
  /** What all items of a `for_each` read is stored once, if it is large. */
  sharesScopes?: true;
  /** Whether a change of limits is checked against what the worker can measure, before any model has replied too. */
  checksChanges?: true;
  /** Whether a session's calls go to the worker that holds its own MCP servers. */
  staysWithServers?: true;
  /** A `budget_usd` also stops a `for_each` between items, and a sub-workflow between nodes. */
  handsDownBudgets?: true;
  /** A resume is refused if an item that has a worktree and no key has moved in its list. */
  keepsBranches?: true;
  /** Whether a refused credential, and a refusal that comes as the body of a result, count as denials. */
  readsCredentials?: true;
  /** Whether an item with a worktree is judged by what it commits. */
  judgesCommits?: true;
}
