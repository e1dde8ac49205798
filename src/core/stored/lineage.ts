import type { JsonText } from "./plan.js";

/** Which served file's providers and tools to use. The path only tells apart files of one name. */
export interface FileRef {
  name: string;
  path: string;
}

/** Templates that the worker holds, and the values to render them with. */
export interface HeldCall {
  digest: string;
  values: JsonText;
  /** The rest of the values, which all items of a `for_each` have: the id of the group whose input holds them, and their hash. */
  shared?: { group: string; hash: string };
  /** Nothing reads it, but released histories have it. */
  rules?: number;
}

/** A machine, and the task queue that only its workers poll. */
export interface Host {
  name: string;
  queue: string;
}

/** A `max_run_usd`, and the workflow that keeps its total. */
export interface Budget {
  id: string;
  usd: number;
  /** When the run opened that workflow. It opens one under the same id after a resume or a continue-as-new. */
  opened?: number;
}

/** What a workflow hands down to all that it starts. */
export interface Lineage {
  /** The id of the outermost curfew workflow. */
  root: string;
  /** The version of the rules. Absent: 0.1.0's. */
  rules?: number;
  /** The input came from outside with parts that nothing has checked, so an error is its fault and no bug of ours. */
  unchecked?: boolean;
  /** This workflow or one above it has been reset, so its children may exist already. */
  reset?: true;
  /** Whether curfew's search attributes are registered. */
  indexed?: boolean;
  /** The time between the heartbeats of the worker that answered first. */
  heartbeatMs?: number;
  /** Where the activities must run. */
  host?: Host;
  /** How long to wait for that host. */
  hostSeconds?: number;
  budgets?: Budget[];
  /** How many sessions may be running side by side. */
  crowd?: number;
  /** The id of the innermost item of a `for_each` around this workflow, or its own. */
  item?: string;
  /** The branch of the worktree that it works in. */
  branch?: string;
  /** An earlier item has completed, so the providers' addresses are right. */
  proven?: true;
  /** The file whose `notify` is to be told of questions, stops and the end. */
  notify?: FileRef;
}
