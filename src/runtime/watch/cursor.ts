import type { HistoryEvent, HistoryReader } from "../../../activities/history/reader.js";
import type { Execution } from "../../core/run.js";
import { persist } from "./requests.js";

type Take = (events: HistoryEvent[]) => Promise<void>;

/** A place in a workflow's history. It hands each event over once, through continue-as-new and failed requests. */
export class Cursor {
  private readonly id: string;
  private runId?: string;
  private last = 0;

  constructor(
    private readonly reader: HistoryReader,
    execution: Execution,
    private readonly take: Take,
  ) {
    this.id = execution.id;
    this.runId = execution.runId;
  }

  /** Long-polls until the workflow closes. `between` may hold back the next request. */
  async toEnd(signal: AbortSignal, between?: () => Promise<void>): Promise<void> {
    await this.eachRun(signal, async (execution) => {
      for await (const page of this.reader.pages(execution, true)) {
        await this.hand(page);
        await between?.();
        signal.throwIfAborted();
      }
    });
  }

  /** Reads what there is by now. */
  async catchUp(signal: AbortSignal): Promise<void> {
    await this.eachRun(signal, async (execution) => {
      if (this.last === 0) {
        for await (const page of this.reader.pages(execution)) await this.hand(page);
        return;
      }
      // Only a long poll can go forward from a given event.
      const tail: HistoryEvent[] = [];
      for await (const event of this.reader.backwards(execution)) {
        if (Number(event.eventId) <= this.last) break;
        tail.push(event);
      }
      await this.hand(tail.reverse());
    });
  }

  private async eachRun(signal: AbortSignal, read: (execution: Execution) => Promise<void>): Promise<void> {
    for (let continued = true; continued; ) {
      continued = await persist(this.reader, signal, async () => {
        const { id, runId } = this;
        await read({ id, runId });
        return this.runId !== runId;
      });
    }
  }

  private async hand(page: HistoryEvent[]): Promise<void> {
    // The server shows a workflow task before it is stored, and may give its numbers to other events.
    const events = page.filter(
      (event) =>
        Number(event.eventId) > this.last &&
        !event.workflowTaskScheduledEventAttributes &&
        !event.workflowTaskStartedEventAttributes,
    );
    const latest = events.at(-1);
    if (!latest) return;
    const next = latest.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    this.last = next ? 0 : Number(latest.eventId);
    this.runId = next || this.runId;
    await this.take(events);
  }
}
