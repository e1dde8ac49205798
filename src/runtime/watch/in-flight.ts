import type { HistoryEvent, HistoryReader } from "../../../activities/history/reader.js";
import { type Described, iso, msOf, summaryOf } from "./executions.js";

/** A call, a wait or a child that has not ended. */
export interface InFlight {
  what: string;
  /** In ISO 8601. */
  since: string;
}

/** Timers that only bound something else. */
const BOUNDS = ["deadline", "the run's timeout", "time to answer", ""];
const SCHEDULED = 1;
/** A worker takes a task within milliseconds, unless it is overloaded or gone. */
const UNCLAIMED_MS = 5000;

/** Keeps the events of one workflow that started something that has not ended. */
export class Underway {
  private readonly open = new Map<string, HistoryEvent>();

  read(event: HistoryEvent): void {
    if (event.workflowExecutionStartedEventAttributes) this.open.clear();
    const child = event.startChildWorkflowExecutionInitiatedEventAttributes;
    const starts = event.activityTaskScheduledEventAttributes ?? event.timerStartedEventAttributes ?? child;
    if (starts && child?.workflowType?.name !== "curfewBudget") this.open.set(String(event.eventId), event);
    const activity =
      event.activityTaskCompletedEventAttributes ??
      event.activityTaskFailedEventAttributes ??
      event.activityTaskTimedOutEventAttributes ??
      event.activityTaskCancelRequestedEventAttributes;
    const timer = event.timerFiredEventAttributes ?? event.timerCanceledEventAttributes;
    const ended =
      event.startChildWorkflowExecutionFailedEventAttributes ??
      event.childWorkflowExecutionCompletedEventAttributes ??
      event.childWorkflowExecutionFailedEventAttributes ??
      event.childWorkflowExecutionCanceledEventAttributes ??
      event.childWorkflowExecutionTerminatedEventAttributes ??
      event.childWorkflowExecutionTimedOutEventAttributes;
    this.open.delete(String(activity?.scheduledEventId ?? timer?.startedEventId ?? ended?.initiatedEventId));
  }

  /** In the words of the Web UI's summaries. */
  async list(reader: HistoryReader, id: string): Promise<InFlight[]> {
    const flights: InFlight[] = [];
    for (const event of this.open.values()) {
      const owner = event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowId ?? id;
      const summary = await summaryOf(reader, event, owner);
      if (BOUNDS.includes(summary)) continue;
      flights.push({ what: summary.replaceAll("`", ""), since: iso(msOf(event.eventTime)) });
    }
    return flights;
  }
}

/** Whether the workflow has had a task for some seconds that no worker has taken. */
export function isUnattended({ pending: { pendingWorkflowTask: task, pendingActivities }, open }: Described): boolean {
  const times = [
    ...(task?.state === SCHEDULED ? [task.originalScheduledTime ?? task.scheduledTime] : []),
    ...(pendingActivities ?? []).filter(({ state }) => state === SCHEDULED).map((each) => each.scheduledTime),
  ];
  return open && times.some((time) => time && Date.now() - msOf(time) > UNCLAIMED_MS);
}
