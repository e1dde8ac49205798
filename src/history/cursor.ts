import type { Execution } from "../core/stored/index.js";
import { throughOutage } from "../system/outage.js";
import { EventDecoder, type HistoryEvent, isProvisional } from "./events.js";
import type { RawEvent } from "./payloads.js";
import type { HistoryReader } from "./reader.js";

type Take = (events: HistoryEvent[]) => Promise<void>;

/** A place in a workflow's history. It hands each event over once, through continue-as-new and failed requests. */
export class HistoryCursor {
  private readonly decoder: EventDecoder;
  private runId?: string;
  private last = 0;

  constructor(
    private readonly reader: HistoryReader,
    private readonly execution: Execution,
    private readonly take: Take,
  ) {
    this.decoder = new EventDecoder(reader.payloads, execution.id);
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
      const tail: RawEvent[] = [];
      for await (const event of this.reader.rawBackwards(execution)) {
        if (Number(event.eventId) <= this.last) break;
        tail.push(event);
      }
      await this.hand(tail.reverse());
    });
  }

  private async eachRun(signal: AbortSignal, read: (execution: Execution) => Promise<void>): Promise<void> {
    for (let continued = true; continued; )
      continued = await throughOutage(this.reader.client, signal, async () => {
        const { runId } = this;
        await read({ id: this.execution.id, runId });
        return this.runId !== runId;
      });
  }

  private async hand(page: RawEvent[]): Promise<void> {
    const fresh = page.filter((raw) => Number(raw.eventId) > this.last && !isProvisional(raw));
    if (fresh.length === 0) return;
    const events = fresh.flatMap((raw) => this.decoder.decode(raw) ?? []);
    const next = events.find((event) => event.type === "continued")?.runId;
    this.last = next ? 0 : Number(fresh.at(-1)?.eventId);
    this.runId = next ?? this.runId;
    await this.take(events);
  }
}
