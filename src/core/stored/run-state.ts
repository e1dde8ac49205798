// The inputs and the states of runs, groups and items, as histories hold them.
import type { RunLimits } from "./limits.js";
import type { HeldCall } from "./lineage.js";
import type { ItemOrder } from "./memos.js";
import type { ForEachGroup, JsonText, Member, ParallelGroup } from "./plan.js";
import type { Done, ItemFailure, Journal, JournalEntry, Previous, RunExtras, RunInput, Setting } from "./run.js";
import type { Setup } from "./transcript.js";

/** What the nodes of one workflow have added up to in this attempt. */
export interface RunTotals extends Omit<Done, "output"> {
  /** Something failed and the run went on, so a resume has work to do. */
  flawed: boolean;
  /** When a step before this point last may have changed files, in any attempt. What scripts gave before then is not reused. */
  changedAt?: number;
}

/** All that a run or a sub-workflow remembers between two nodes. It travels through continue-as-new. */
export interface RunState extends RunTotals, Pick<Journal, "visits"> {
  setting: Setting;
  inputs: JsonText;
  nodes: JsonText;
  history: string[];
  /** The node to run. */
  next: string;
  /** `limits.max_iterations`, and what a person has added. */
  allowed: number;
  precedents: JournalEntry[];
  maxRunUsd?: number;
  /** Against `maxRunUsd`, earlier attempts included. */
  spent: number;
  /** In US dollars, by earlier attempts. `usage` is this attempt's alone. */
  spentBefore: number;
  /** What its callers' `budget_usd` had left when it began. */
  budgetAbove?: number;
  warnedOfBudget?: boolean;
  /** What a person has changed since the run started. */
  changedLimits?: RunLimits;
  startedAt: number;
  asked: number;
}

export type StoredRunInput = RunInput & { curfew?: RunExtras & { state?: RunState } };

export interface SubworkflowInput {
  setting: Setting;
  inputs: JsonText;
  /** The inputs whose values are the workflow's further arguments. The payload store keeps one copy of equal ones. */
  apart?: string[];
  previous?: Previous;
  state?: RunState;
}

/** What a member's templates read; or why it fails, since an entry of its `input` has no value. */
export type MemberScope = JsonText | { missing: string };

export interface GroupInput {
  setting: Setting;
  group: ParallelGroup | ForEachGroup;
  /** A `for_each` has one member. */
  scopes: MemberScope[];
  items?: JsonText;
  previous?: Previous;
  state?: GroupState;
}

/** All that a group remembers. It travels through continue-as-new. */
export interface GroupState extends RunTotals {
  /** How many items have been taken from the queue. */
  next: number;
  /** Indexes of the items whose children are open. */
  running: number[];
  /** In the order that they ended. */
  outputs: [index: number, output: JsonText][];
  failures: [index: number, failure: ItemFailure][];
  reused?: number;
  /** For a sample: how many items have been started, and the time that those have taken. */
  sampled?: { items: number; ms: number };
  /** How many of the failures stop no other item: those that were cancelled, or left as an earlier attempt ended them. */
  left?: number;
  /** What a person has said of items that have not started. */
  orders?: ItemOrder[];
  /** An item has ended in an outage, and none has completed since. This is when the limit on that outage runs out. */
  outageUntil?: number;
  precedents: JournalEntry[];
}

/** A model step, rendered. */
export interface RenderedAgent
  extends Pick<Setup, "system" | "model" | "effort" | "output" | "tools" | "folder" | "check"> {
  prompt: string;
  /** The session does an item's own work, as a validator does not. */
  forItem?: boolean;
}

/** What a member needs of its scope. `value` is a `set`'s value, or a sub-workflow's inputs. */
export interface Prepared {
  agent?: RenderedAgent;
  script?: HeldCall;
  value?: JsonText;
}

export interface ItemInput {
  setting: Setting;
  step: Member;
  scope: JsonText;
  /** In place of a scope that is too large to give to each item. */
  prepared?: Prepared;
  /** The worktree's branch is in the lineage. `ticket` is the item's own text, for the commit's message. */
  worktree?: { held: HeldCall; key: string; ticket?: string };
  previous?: Previous;
}
