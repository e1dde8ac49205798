import type { Json, JsonObject } from "../json.js";
import type { Limits, RunLimits, Terms } from "./limits.js";
import type { Host, Lineage } from "./lineage.js";
import type { Failure, ItemTally, Usage } from "./outcomes.js";
import type { JsonText, Plan } from "./plan.js";

/** The input of the `curfewRun` workflow. */
export interface RunInput {
  /** The `workflow.name` of a file that the worker serves. */
  workflow: string;
  inputs?: JsonObject;
  /** Limits that win over the file's. */
  limits?: RunLimits;
}

/** What the command and the library add to a run's input. It is no part of the public contract. */
export interface RunExtras {
  /** The starter's own compilation of the file. Absent: the worker's. */
  plan?: Plan;
  /** In place of `inputs`, with nothing lost. */
  inputs?: JsonText;
  /** The names of those that a resume has from the last attempt. */
  keptInputs?: string[];
  skipGates?: boolean;
  /** A person is at the terminal, and is offered more iterations at the limit. */
  interactive?: boolean;
  /** The closed execution whose finished work is reused. */
  previous?: Execution;
  /** Another run, whose results stand for the items that have not changed. */
  reuse?: Previous;
  /** The first `for_each` starts this many items, and the run ends there. */
  sample?: number;
  /** Stopped sessions start again, and do not go on. */
  fresh?: boolean;
  retry?: Retrial;
  /** Limits for where the files give none. */
  defaults?: Partial<Limits>;
  /** A hash of the rest, which shows that curfew wrote it. */
  seal?: string;
  /** How the file was loaded, so that `curfew resume` loads it the same way. The workflow does not read it. */
  launch?: {
    cwd: string;
    host?: string;
    builtinTools?: string[];
    instructions?: string[];
    metadata?: Record<string, string>;
  };
}

/** What a person asks of a resume. */
export interface Retrial {
  /** Only these items are tried again. The rest of their groups stay as they ended. */
  only?: { group: string; key: string; accept?: true }[];
  /** What is done stands, though it has changed. Once something has run, later steps may depend on it, so only `items` do. */
  failed?: "all" | "items";
  /** For the agents that are tried again. */
  message?: string;
  /** Within an item that was chosen. With `finished`, it had completed, and none of its work is reused. */
  chosen?: "unfinished" | "finished";
  /** Within an item that was accepted: answers that needed review stand. */
  accept?: true;
}

export interface Execution {
  id: string;
  /** Absent: the latest. */
  runId?: string;
}

/** The child that a new one takes over from. */
export interface Previous extends Execution, Pick<JournalEntry, "borrowed"> {
  /** Its parent's. */
  changedAt?: number;
  /** Its answer that did not count, and why. */
  refused?: { answer: JsonText; message: string };
}

/** All that a step needs to know of the run around it. */
export interface Setting extends Pick<RunExtras, "skipGates" | "interactive" | "fresh" | "retry" | "sample"> {
  lineage: Lineage;
  plan: Plan;
  /** An index into `plan.files`. */
  file: number;
  /** How many sub-workflows deep. */
  depth: number;
  /** The instructions of this file and its callers. */
  instructions: string[];
  inherited: Partial<Limits>;
  /** Limits that win over the files'. */
  overrides: Partial<Limits>;
  /** What a change of limits must fit, as the worker told it when the run began. */
  terms?: Terms;
  /** Within an item of a `for_each`, at any depth. */
  inItem?: boolean;
  /** The innermost of those items, if it has a check, which reads it. */
  item?: JsonText;
  /** The keys of those items, outermost first, where the plan has worktrees. */
  keys?: string[];
  /** Where the plan has worktrees, this tells the run, through all its resumes, from others with its id. */
  origin?: string;
  /** The visits, by depth, that came after a step which may have changed files. A worktree's base is read anew for each. */
  basis?: string[];
  /** What the tightest `budget_usd` around the node had left when the node began. */
  budgetLeft?: number;
}

/** The result of a group, a sub-workflow or an item. */
export interface Done {
  output: JsonText;
  usage: Usage;
  /** Some item within it failed, so a resume has work to do there. */
  flawed?: boolean;
  /** The work may have changed files. */
  wrote?: true;
  items?: ItemTally;
}

/** What a piece of work is known by when its run is resumed. */
export interface Mark {
  /** The work's place: the node, the visit and the item. */
  slot: string;
  /** A hash of the work's definition and rendered input. */
  hash: string;
  /** For an item with a key: a hash of the item, which tells a changed item from a changed definition. */
  value?: string;
}

/** The memo `curfew` of a child workflow. */
export interface ChildMemo extends Mark {
  node: string;
  /** For a node's own child: the number in its id, from 1. */
  visit?: number;
  /** For an item: its key, or a member's name. */
  item?: string;
  /** For a group: how many items it has. */
  total?: number;
  /** The child does finished work again, whose result no longer stands. */
  redoes?: true;
}

export type ItemFailure = Pick<Failure, "type" | "message" | "reason" | "budget" | "halts" | "answer">;

export interface JournalEntry extends Mark {
  /** The child workflow that did the work, if one did. */
  id?: string;
  /** Present if the work finished with nothing left to do. */
  result?: Json;
  /** Otherwise how it ended, for a resume that leaves it so. */
  left?: { result: Json } | { failure: ItemFailure };
  /** When it was started, in ms since 1970. */
  at?: number;
  /** The same for the latest attempt at it that may have changed files. */
  wroteAt?: number;
  /** The work is another run's, which lends only its finished items. */
  borrowed?: true;
  /** How many runs in a row have borrowed it without using it. */
  unused?: number;
}

/** The items of a `for_each` that earlier results stand for. If those are `borrowed`, they are its own from then on. */
export interface ReusedItems extends Pick<JournalEntry, "borrowed"> {
  reused: [index: number, entry: JournalEntry][];
}

/** What the history of a closed run, group or item says was done, oldest first. */
export interface Journal {
  entries: JournalEntry[];
  /** The highest number that each node's children have had in their ids. */
  visits: [node: string, last: number][];
  /** In US dollars, over every earlier attempt. */
  spent: number;
  /** Where its work was tied, and so where the files that it made are. */
  host?: Host;
  /** As in `Setting`. It is empty for a run that 0.2.0 began. */
  origin?: string;
}
