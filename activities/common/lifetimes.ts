import { setTimeout as sleep } from "node:timers/promises";
import { activityInfo } from "@temporalio/activity";
import type { LongCall } from "../../src/core/stored/index.js";
import type { HistoryReader } from "../../src/history/reader.js";
import type { Owner } from "../../src/tools/types.js";

/** The pause between two rounds of asking the server, for workflows that close elsewhere or are terminated. */
const ROUND_MS = 1000;
const GAP_MS = 10;
const ANSWER_MS = 3000;

/** The workflow whose activity this is. */
export const callerId = (): string => activityInfo().workflowExecution?.workflowId ?? "";
export const callerRun = () => ({ id: callerId(), runId: activityInfo().workflowExecution?.runId });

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

  /** Gives the function that takes `end` back. */
  whenClosed(id: string, end: () => unknown): () => void {
    const enders = this.enders.get(id) ?? new Set();
    this.enders.set(id, enders.add(end));
    if (!this.watching) void this.watch();
    return () => {
      enders.delete(end);
      if (enders.size === 0 && this.enders.get(id) === enders) this.enders.delete(id);
    };
  }

  ownerOf(call: LongCall): Owner {
    const id = ownerOf(call);
    return { id, whenClosed: (end) => void this.whenClosed(id, end) };
  }

  async closed(id: string): Promise<void> {
    const enders = [...(this.enders.get(id) ?? [])];
    this.enders.delete(id);
    await Promise.allSettled(enders.map(async (end) => end()));
  }

  /** True if the server does not say. */
  async isOpen(id: string, runId?: string): Promise<boolean> {
    const reader = this.reader();
    const asking = reader.client.withDeadline(Date.now() + ANSWER_MS, () => reader.describe(id, runId));
    return (await asking.catch(() => ({ open: true })))?.open ?? false;
  }

  /** One request at a time, so that a wide fan-out does not crowd the server. Unlike heartbeats, these are not billed. */
  private async watch(): Promise<void> {
    this.watching = true;
    while (this.enders.size > 0 && !this.stopped.aborted) {
      // What has been taken back within the pause costs no request.
      const round = [...this.enders];
      await sleep(ROUND_MS, undefined, { ref: false });
      for (const [id, enders] of round) {
        if (this.stopped.aborted || this.enders.get(id) !== enders) continue;
        if (!(await this.isOpen(id))) void this.closed(id);
        await sleep(GAP_MS, undefined, { ref: false });
      }
    }
    this.watching = false;
  }
}
