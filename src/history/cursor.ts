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

  /** Reads what there is by now. With `toEnd`, it long-polls until the workflow closes. */
  async read(signal: AbortSignal, toEnd = false): Promise<void> {
    const { runId } = this;
    await throughOutage(this.reader.client, signal, async () => {
      for await (const page of this.pages(toEnd)) {
        await this.hand(page);
        signal.throwIfAborted();
      }
    });
    if (this.runId !== runId) await this.read(signal, toEnd);
  }

  private async *pages(toEnd: boolean): AsyncGenerator<RawEvent[]> {
    const execution = { id: this.execution.id, runId: this.runId };
    if (toEnd || this.last === 0) return yield* this.reader.pages(execution, toEnd);
    // Only a long poll can go forward from a given event.
    const tail: RawEvent[] = [];
    for await (const event of this.reader.rawBackwards(execution)) {
      if (Number(event.eventId) <= this.last) break;
      tail.push(event);
    }
    yield tail.reverse();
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
