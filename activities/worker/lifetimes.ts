import { setTimeout as sleep } from "node:timers/promises";
import { activityInfo } from "@temporalio/activity";
import type { LongCall } from "../../src/core/activities.js";
import { describe } from "../../src/history/executions.js";
import type { HistoryReader } from "../../src/history/reader.js";
import type { Owner } from "../../src/tools/types.js";

/** The pause between two rounds of asking the server, for workflows that close elsewhere or are terminated. */
const ROUND_MS = 1000;

/** The workflow whose activity this is. */
export const callerId = (): string => activityInfo().workflowExecution?.workflowId ?? "";

/** The item that a call is within, or else its run or its outermost session. What the call starts ends with that. */
export const ownerOf = ({ item, root }: LongCall): string => item ?? root ?? callerId();

/** Ends what workflows have left running on this worker, when they close. */
export class Lifetimes {
  private readonly enders = new Map<string, Set<() => unknown>>();
  private watching = false;

  constructor(
    private readonly reader: () => HistoryReader,
    private readonly stopped: AbortSignal,
  ) {}

  whenClosed(id: string, end: () => unknown): void {
    this.enders.set(id, (this.enders.get(id) ?? new Set()).add(end));
    if (!this.watching) void this.watch();
  }

  ownerOf(call: LongCall): Owner {
    const id = ownerOf(call);
    return { id, whenClosed: (end) => this.whenClosed(id, end) };
  }

  async closed(id: string): Promise<void> {
    const enders = [...(this.enders.get(id) ?? [])];
    this.enders.delete(id);
    await Promise.allSettled(enders.map(async (end) => end()));
  }

  /** One request at a time, so that a wide fan-out does not crowd the server. */
  private async watch(): Promise<void> {
    this.watching = true;
    while (this.enders.size > 0 && !this.stopped.aborted) {
      await sleep(ROUND_MS, undefined, { ref: false });
      for (const id of this.enders.keys()) {
        if (this.stopped.aborted) break;
        const found = await describe(this.reader(), id).catch(() => ({ open: true }));
        if (!found?.open) void this.closed(id);
      }
    }
    this.watching = false;
  }
}
