// How work ended, and what it used and changed.
import type { JsonText } from "./plan.js";
/**
 * The key of the limit that ended a session, a group or a run. `guard` is one of the worker's own guards, and
 * `sample` a run that was asked for only some items. The last four are answers that do not count as done.
 */
export type StopReason =
  | "max_session_seconds"
  | "max_agent_iterations"
  | "max_consecutive_denials"
  | "max_repeats"
  | "max_checks"
  | "max_session_tokens"
  | "max_session_usd"
  | "max_conversation_usd"
  | "max_run_usd"
  | "timeout_seconds"
  | "max_iterations"
  | "max_failures"
  | "budget_usd"
  | "guard"
  | "sample"
  | "gave_up"
  | "needs_review"
  | "unchanged"
  | "secret";

/** The first of a failure's `details`. */
export interface FailureDetails {
  reason: StopReason | "cancelled" | null;
  usage?: Usage;
  counters?: Counters;
  last_text?: string;
  last_calls?: { tool: string; args: string; result?: string }[];
}

/** What our workflows add to the details for each other. It is no part of the public contract. */
export interface InnerDetails extends FailureDetails {
  /** What a failed group had gathered, or what a `terminate` step gave. */
  output?: JsonText;
  /** With `needs_review`, `unchanged` or `secret`: the output that the work would have had, had it counted as done. */
  answer?: JsonText;
  /** With `max_run_usd`: the id of the budget that was spent. */
  budget?: string;
  /** How the items within it ended. */
  items?: ItemTally;
  /** The work may have changed files. */
  wrote?: true;
  /** The work ended while its provider was away. This is when the limit on that outage runs out, in ms since 1970. */
  outageUntil?: number;
  /** All later work would fail in the same way, as on a spent account. A `for_each` starts no more items, and fails. */
  halts?: true;
}

export interface Failure extends InnerDetails {
  type: string;
  message: string;
}

/** How the items of a run's `for_each` groups ended. What lies within an item is not counted. */
export interface ItemTally {
  completed: number;
  stopped: number;
  failed: number;
  cancelled: number;
  /** Never started. */
  queued: number;
}

/** What model calls consumed. */
export interface Usage {
  /** All input tokens, those read from or written to a prompt cache included. */
  input_tokens: number;
  /** All output tokens, reasoning included. */
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  /** US dollars. A model with no known price adds nothing. */
  cost_usd: number;
  /** A server reported no usage, so some of these figures are estimates from the length of the text. */
  estimated?: true;
  /** What each model's share is, of the sessions that have `fallback_models`. */
  models?: Record<string, Omit<Usage, "models">>;
}

/** How a branch differs from where it left its base. */
export interface Change {
  branch: string;
  commit: string;
  /** The commit that the branch leaves from. 0.2.0 gave none. */
  base?: string;
  /** The first 20,000. */
  files: string[];
  file_count: number;
  insertions: number;
  deletions: number;
  /** Each file's patch, in the order of `files`. One that was cut ends with a line that starts with `\ `. 0.2.0 cut the whole. */
  diff: string;
  /** Where the worktree still is, if it holds what no branch can. */
  kept?: string;
  /** What that is, in words. */
  holds?: string;
  /** What the item wrote that git ignores, and so is on no branch. A folder ends with a slash. */
  ignored?: string[];
  /** The refs, in the user's repository, that hold the other branches and the stash that the item left. */
  aside?: string[];
  /** The files whose changes stay off the branch, since they hold a secret. */
  secrets?: string[];
}

export interface Counters {
  /** Model calls. */
  iterations: number;
  tool_calls: number;
  /** The count that `max_repeats` bounds. */
  repeats: number;
  consecutive_denials: number;
  /** Denied calls in all, its sub-agents' included. A session that began before 0.3.0 has no such count. */
  denials?: number;
  warnings: number;
  /** The time that `max_session_seconds` bounds. */
  seconds: number;
  /** How often its `check` has run, if it has one. */
  checks?: number;
}
