import type { CurfewEvent } from "../core/events.js";
import { entriesIn } from "../history/entries.js";
import type { HistoryEvent } from "../history/events.js";
import { iso } from "../history/executions.js";
import { messageIn } from "./transcripts.js";

/** Turns a session's history into its progress, its warnings and, if wanted, its messages. */
export class SessionEvents {
  /** The entries that were last sent. A call that no worker took is scheduled again with the same. */
  private lastSent = "";

  constructor(
    private readonly id: string,
    private readonly withMessages: boolean,
  ) {}

  async read(event: HistoryEvent): Promise<CurfewEvent[]> {
    const wait = event.type === "memos_set" ? await event.memo("curfewProviderWait") : undefined;
    if (wait !== undefined) return [{ type: "provider_wait", id: this.id, at: iso(event.at), ...(wait && { wait }) }];
    const made = event.type === "activity_completed" && event.name !== "curfewLoadTranscript" && this.withMessages;
    if (event.type !== "activity_scheduled" && !made) return [];
    const base = { id: this.id, at: iso(event.at) };
    const entries = await entriesIn(event);
    const sent = entries.map(({ n, id }) => `${n}:${id}`).join();
    const events = (sent === this.lastSent ? [] : entries).flatMap((entry): CurfewEvent | [] => {
      if (entry.role === "warning") return { type: "warning", ...base, text: entry.text };
      const message = this.withMessages && !entry.given && messageIn(entry);
      return message ? { type: "message", ...base, message } : [];
    });
    this.lastSent = sent || this.lastSent;
    const call = event.type === "activity_scheduled" && event.name === "curfewModel" && (await event.input());
    return call ? [...events, { type: "progress", ...base, ...call.progress }] : events;
  }
}
