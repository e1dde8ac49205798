// A session or a run keeps the rules that it started with. docs/architecture.md says how to change them.
import { V1 } from "./v1.js";
import { V2 } from "./v2.js";

/** What the next release changes. */
const V3 = {
  /** Whether a session tallies its calls, so that a step which was denied and got nowhere needs review. */
  reviewsDenied: true,
  /** Whether items, and agents with a check, may give up. */
  allowsGivingUp: true,
  /** Whether the guards forget what was read only if something new has come since they last did. */
  seesThroughSummaries: true,
  /** Whether a stop for tokens says how many of them were read from the cache. */
  namesCacheReads: true,
  /** Whether a step's `timeout_seconds` lifts the default of `max_session_seconds`. */
  followsStepTimeout: true,
  /** Whether a model call is told how often in a row it has failed. */
  countsFailures: true,
  /** Whether a provider's wait that is too long to sit out halts the groups around the session. */
  haltsForQuotas: true,
  /** Whether a script's exit code can fail its step. */
  failsOnExit: true,
  /** Whether an answer that its validator has not passed needs review. */
  holdsToValidators: true,
  /** Whether cancelled items are left out of `max_failures`. */
  excusesCancels: true,
  /** Whether a group fails at its start if two items have one key. */
  refusesTwins: true,
  /** Whether a text that has its type is passed on as it is, and never read as another value. */
  keepsStrings: true,
  /** Whether a session's result has all the digits of its answer's long integers. */
  keepsDigits: true,
  /** Whether the notice of a run's end counts its items, by their latest attempts. */
  notifiesOfItems: true,
  /** What all items of a `for_each` read is stored once, if it is large. */
  sharesScopes: true,
  /** Whether a change of limits is checked against what the worker can measure, before any model has replied too. */
  checksChanges: true,
  /** Whether a session's calls go to the worker that holds its own MCP servers. */
  staysWithServers: true,
  /** A `budget_usd` also stops a `for_each` between items, and a sub-workflow between nodes. */
  handsDownBudgets: true,
  /** A resume is refused if an item that has a worktree and no key has moved in its list. */
  keepsBranches: true,
  /** Whether a refused credential, and a refusal that comes as the body of a result, count as denials. */
  readsCredentials: true,
  /** Whether an item with a worktree is judged by what it commits. */
  judgesCommits: true,
  /** Whether a coding agent's model calls are counted as its worker tells them, up to the moment of its stop. */
  countsAgents: true,
  /** Whether a command that checks an answer reads the item, the answer and the calls. */
  feedsChecks: true,
  /** Whether a resumed `for_each` takes all finished items at once, and starts those that were stuck last. */
  sortsItems: true,
} as const;

/**
 * All that workflows and guards do in more than one way, by the version that the work started under.
 * `V1` has each value. Any other field is a switch, which is off before the version that names it.
 */
export type Rules = typeof V1 & Partial<Omit<typeof V2 & typeof V3, keyof typeof V1>>;

export const CURRENT_RULES: Rules = { ...V1, ...V2, ...V3 };

const VERSIONS: Rules[] = [V1, { ...V1, ...V2 }, CURRENT_RULES];

export const RULES_VERSION = VERSIONS.length;

/** What 0.1.0 stored has no version. */
export function rulesOf(version = 1): Rules {
  return VERSIONS[version - 1] ?? CURRENT_RULES;
}
