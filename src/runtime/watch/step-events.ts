import type { HistoryEvent, HistoryReader } from "../../../activities/history/reader.js";
import type { Cut, ScriptOutcome, ScriptRun } from "../../core/activities.js";
import { type CurfewEvent, unfinishedEvent } from "../../core/events.js";
import { CANCELLED, type Failure } from "../../core/failure.js";
import { iso, msOf, summaryOf } from "./executions.js";

interface Step {
  id: string;
  /** The event that started its activity or its timer. */
  eventId: string;
  activityId?: string;
  slot?: string;
  /** Its activity was lost. That is its end, unless the workflow's next deed is to schedule it again. */
  failure?: Failure;
}

const INTERRUPTED: Failure = { type: "ExecutionError", message: "The script was interrupted.", reason: null };

/** Turns the history of a run or an item into its notices, and the steps that have no child: scripts and waits. */
export class StepEvents {
  /** A workflow runs one at a time. */
  private step?: Step;
  private readonly visits = new Map<string, number>();

  constructor(
    private readonly reader: HistoryReader,
    private readonly id: string,
  ) {}

  async read(event: HistoryEvent): Promise<CurfewEvent[]> {
    const { reader, id } = this;
    const scheduled = event.activityTaskScheduledEventAttributes;
    const name = scheduled?.activityType?.name;
    const activityId = scheduled?.activityId ?? "";
    if (name === "curfewScript") {
      const { slot = "" } = (await reader.value<ScriptRun>(scheduled?.input, id, activityId)) ?? {};
      const step = { eventId: String(event.eventId), activityId, slot };
      if (this.step?.slot !== slot) return this.start("script", slot.replace(/#\d+$/, ""), step, event);
      this.step = { id: this.step.id, ...step };
      return [];
    }
    if (event.timerStartedEventAttributes) {
      const [, waiter] = /^wait `([^`]*)`/.exec(await summaryOf(reader, event, id)) ?? [];
      if (waiter) return this.start("wait", waiter, { eventId: String(event.eventId) }, event);
    }
    const events = await this.ending(event);
    const record = name === "curfewRecord" && (await reader.value<object>(scheduled?.input, id, activityId));
    if (!record || !("notice" in record)) return events;
    return [...events, { type: "notice", id, at: iso(msOf(event.eventTime)), text: String(record.notice) }];
  }

  /** Ends the step in progress, if there is one. */
  abandon(at: number): CurfewEvent[] {
    return this.end(at, this.step?.failure ?? CANCELLED);
  }

  private start(kind: "script" | "wait", name: string, step: Omit<Step, "id">, event: HistoryEvent): CurfewEvent[] {
    const at = msOf(event.eventTime);
    const before = this.abandon(at);
    const visit = (this.visits.get(name) ?? 0) + 1;
    this.visits.set(name, visit);
    const id = `${this.id}/${name}${visit > 1 ? `~${visit}` : ""}`;
    this.step = { id, ...step };
    return [...before, { type: "started", id, at: iso(at), kind, name, parent: this.id }];
  }

  private async ending(event: HistoryEvent): Promise<CurfewEvent[]> {
    const { step, reader, id } = this;
    if (!step) return [];
    const at = msOf(event.eventTime);
    const {
      activityTaskCompletedEventAttributes: completed,
      activityTaskFailedEventAttributes: failed,
      activityTaskTimedOutEventAttributes: timedOut,
      timerFiredEventAttributes: fired,
    } = event;
    const goesOn =
      event.activityTaskScheduledEventAttributes ??
      event.startChildWorkflowExecutionInitiatedEventAttributes ??
      event.workflowPropertiesModifiedEventAttributes;
    if (step.failure && goesOn) return this.abandon(at);
    if (String(fired?.startedEventId ?? (completed ?? failed ?? timedOut)?.scheduledEventId) !== step.eventId)
      return [];
    if (failed || timedOut) {
      step.failure = failed ? await reader.failure(failed.failure, id) : INTERRUPTED;
      return [];
    }
    const outcome = await reader.value<ScriptOutcome | Cut>(completed?.result, id, step.activityId);
    return this.end(at, outcome?.kind === "cut" ? INTERRUPTED : undefined);
  }

  private end(at: number, failure: Failure | undefined): CurfewEvent[] {
    const { step } = this;
    this.step = undefined;
    if (!step) return [];
    return [
      { type: "ended", id: step.id, at: iso(at), ...(failure ? unfinishedEvent(failure) : { status: "completed" }) },
    ];
  }
}
