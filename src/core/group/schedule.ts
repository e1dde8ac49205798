// Which of a group's items may start, and how each has ended. Like the agent loop, it touches nothing outside.
import { rulesOf } from "../rules/index.js";
import type { Done, Failure, FailureMode, GroupState, ItemFailure, Setting } from "../stored/index.js";
import { addUsage, isOverBudget, NO_USAGE, spendsBudget, totalTokens } from "../usage.js";

/** A group's items, by index: what their failures mean for the rest, and what shapes the result. */
export interface ItemGroup {
  name: string;
  type: "for_each" | "parallel";
  total: number;
  /** How many items may run at once. */
  window: number;
  failureMode: FailureMode;
  maxFailures?: number;
  /** Only this many items are to start. */
  sample?: number;
  setting: Setting;
  /** Its outputs are a mapping, and not a list. */
  keyed: boolean;
  /** The indexes of the items whose key a later one has too. */
  shadowed: number[];
  /** By index, if the items have workspaces. */
  branches?: string[];
  key(index: number): string;
}

export class Schedule {
  /** The failure that says the run's money is spent. The items in flight then stop by themselves, at their next call. */
  spent?: ItemFailure;
  private readonly queued: Set<number>;
  /** The items that hold a place in the window. */
  private readonly open: Set<number>;
  /** The indexes in the order that they start. */
  private readonly order: number[];
  /** No item before this place in the order is queued. */
  private lowest = 0;
  /** An item has failed as all the later ones would. */
  private halted = false;

  /** `state` is changed in place. Once `isEnding` holds, as after a cancel, nothing more starts. An item that `wasStuck` goes last. */
  constructor(
    private readonly group: ItemGroup,
    readonly state: GroupState,
    private readonly isEnding: () => boolean,
    wasStuck: (index: number) => boolean = () => false,
  ) {
    const ranks = Array.from({ length: group.total }, (_, index) => Number(wasStuck(index)));
    this.order = [...ranks.keys()].sort((a, b) => Number(ranks[a]) - Number(ranks[b]));
    this.open = new Set(state.running);
    const ended = new Map<number, unknown>([...state.outputs, ...state.failures]);
    this.queued = new Set(this.order.filter((index) => !this.open.has(index) && !ended.has(index)));
  }

  isQueued(index: number): boolean {
    return this.queued.has(index);
  }

  get running(): number {
    return this.open.size;
  }

  get untaken(): number {
    return this.group.total - this.state.next;
  }

  get isOverBudget(): boolean {
    return isOverBudget(this.state.usage, this.group.setting.budgetLeft);
  }

  get isSampled(): boolean {
    return (this.state.sampled?.items ?? 0) >= (this.group.sample ?? Infinity);
  }

  /** Whether no more items may start. */
  get closed(): boolean {
    const { failures, left = 0 } = this.state;
    const capped = failures.length - left >= (this.group.maxFailures || Infinity);
    return this.isEnding() || Boolean(this.spent) || this.halted || this.isOverBudget || this.isSampled || capped;
  }

  /** After an item has ended in an outage, one at a time goes ahead to find the provider back. */
  get hasRoom(): boolean {
    return this.running < (this.state.outageUntil === undefined ? this.group.window : 1);
  }

  /** The item that may start at this time, if any may. */
  startable(now: number): number | undefined {
    if (this.closed || !this.hasRoom || now >= (this.state.outageUntil ?? Infinity)) return undefined;
    while (this.lowest < this.order.length && !this.isQueued(this.order[this.lowest] ?? -1)) this.lowest++;
    return this.order[this.lowest];
  }

  take(index: number): void {
    this.queued.delete(index);
    this.state.next++;
  }

  start(index: number): void {
    this.open.add(index);
  }

  complete(index: number, { output, ...done }: Done): void {
    const { lineage } = this.group.setting;
    this.state.outputs.push([index, output]);
    if (totalTokens(done.usage) > 0 && rulesOf(lineage.rules).provesProviders) {
      this.state.outageUntil = undefined;
      lineage.proven = true;
    }
    this.end(index, done);
  }

  /** Gives whether the failure ends the whole group at once. */
  fail(
    index: number,
    { type, message, reason, budget, halts, outageUntil, usage = NO_USAGE, wrote }: Failure,
  ): boolean {
    const { group, state } = this;
    const { lineage } = group.setting;
    const failure = { type, message, reason, budget, halts };
    state.failures.push([index, failure]);
    if (reason === "cancelled" && rulesOf(lineage.rules).excusesCancels) state.left = (state.left ?? 0) + 1;
    this.halted ||= halts === true && group.type === "for_each";
    if (outageUntil) state.outageUntil = Math.min(outageUntil, state.outageUntil ?? outageUntil);
    this.end(index, { usage, wrote, flawed: true });
    if (!spendsBudget(failure, lineage)) return group.failureMode === "fail_fast";
    this.spent ??= failure;
    return false;
  }

  /** The item does not run, and its failure stops no other. */
  skip(index: number, failure: ItemFailure): void {
    this.state.failures.push([index, failure]);
    this.state.left = (this.state.left ?? 0) + 1;
    this.end(index, { usage: NO_USAGE, flawed: true });
  }

  end(index: number, { usage, wrote, flawed = false }: Omit<Done, "output">): void {
    this.open.delete(index);
    this.state.usage = addUsage(this.state.usage, usage);
    this.state.flawed ||= flawed;
    this.state.wrote ??= wrote;
  }

  /** What a new schedule goes on from. Take it only while the group is not `closed`, and each item that was taken has started or ended. */
  snapshot(): GroupState {
    return { ...this.state, running: [...this.open] };
  }
}
