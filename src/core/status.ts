import type { Limits } from "./limits.js";
import type { Question } from "./questions.js";
import type { Counters } from "./session.js";
import type { Usage } from "./usage.js";

/** What a session answers to the `status` query. */
export interface SessionStatus {
  kind: "session";
  counters: Counters;
  limits: Limits;
  /** In ISO 8601. Null while a person is awaited, since the clock stands still. */
  deadline: string | null;
  /** What the session is doing, in a few words each. */
  in_flight: string[];
  questions: Question[];
  usage: Usage;
  last_warning: string | null;
}

/** What a run or a sub-workflow answers. Its usage is that of the nodes that have ended. */
export interface RunStatus {
  kind: "run";
  workflow: string;
  node: string | null;
  counters: { iterations: number };
  limits: { max_iterations: number; timeout_seconds: number | null; max_run_usd: number | null };
  deadline: string | null;
  questions: Question[];
  usage: Usage;
}

/** What a group answers. Its usage is that of the items that have ended. */
export interface GroupStatus {
  kind: "group";
  counters: { items: number; running: number; completed: number; failed: number };
  limits: { max_concurrent: number; max_failures: number | null };
  usage: Usage;
}

/** Keys of the memos that let a reader with no worker see what a workflow waits for and what it spent. */
export const MEMO = {
  /** `ChildMemo`. */
  child: "curfew",
  /** `Question[]`, while any is open. */
  questions: "curfewQuestions",
  /** `RunSummary`, once a run has ended. */
  summary: "curfewSummary",
  /** `GroupTotals`, once a group has ended. */
  totals: "curfewTotals",
} as const;

/** Items that a resume reused, or that could not be rendered, count too. No child shows those. */
export interface GroupTotals {
  completed: number;
  failed: number;
}

export interface RunSummary {
  usage: Usage;
  /** Some item failed, so a resume has work to do. */
  flawed: boolean;
}
