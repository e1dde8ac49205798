import type { HistoryEvent, HistoryReader } from "../../../activities/history/reader.js";
import type { ModelCall } from "../../core/activities.js";
import type { CurfewEvent } from "../../core/events.js";
import type { Entry } from "../../core/transcript.js";
import { iso, msOf } from "./executions.js";
import { messageIn } from "./transcripts.js";

/** Turns a session's history into its progress, its warnings and, if wanted, its messages. */
export class SessionEvents {
  /** The ids of the activities whose results hold an entry, by the event that scheduled each. */
  private readonly makers = new Map<string, string>();
  /** A call that no worker took is scheduled again, with the same entries. */
  private lastSent = "";

  constructor(
    private readonly reader: HistoryReader,
    private readonly id: string,
    private readonly withMessages: boolean,
  ) {}

  async read(event: HistoryEvent): Promise<CurfewEvent[]> {
    const { reader, id } = this;
    const { activityTaskScheduledEventAttributes: scheduled, activityTaskCompletedEventAttributes: completed } = event;
    if (event.workflowExecutionStartedEventAttributes) this.makers.clear();
    const maker = completed && this.makers.get(String(completed.scheduledEventId));
    if (maker) {
      const { entry } = (await reader.value<{ entry?: Entry }>(completed.result, id, maker)) ?? {};
      return this.told(entry ? [entry] : [], event);
    }
    const name = scheduled?.activityType?.name;
    const activityId = scheduled?.activityId ?? "";
    if (this.withMessages && (name === "curfewModel" || name === "curfewTool")) {
      this.makers.set(String(event.eventId), activityId);
    }
    if (name !== "curfewModel" && name !== "curfewRecord") return [];
    const { entries = [], progress } = (await reader.value<Partial<ModelCall>>(scheduled?.input, id, activityId)) ?? {};
    const sent = entries.map(({ n }) => n).join();
    const events = sent === this.lastSent ? [] : this.told(entries, event);
    this.lastSent = sent;
    return progress ? [...events, { type: "progress", id, at: iso(msOf(event.eventTime)), ...progress }] : events;
  }

  private told(entries: Entry[], event: HistoryEvent): CurfewEvent[] {
    const base = { id: this.id, at: iso(msOf(event.eventTime)) };
    return entries.flatMap((entry): CurfewEvent | [] => {
      if (entry.role === "warning") return { type: "warning", ...base, text: entry.text };
      const message = this.withMessages && messageIn(entry);
      return message ? { type: "message", ...base, message } : [];
    });
  }
}
