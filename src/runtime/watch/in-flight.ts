import { TIMERS } from "../../core/status.js";
import { type HistoryEvent, msOf } from "../../history/events.js";
import { type Described, iso } from "../../history/executions.js";

/** A call, a wait or a child that has not ended. */
export interface InFlight {
  what: string;
  /** In ISO 8601. */
  since: string;
}

const SCHEDULED = 1;
/** A worker takes a task within milliseconds, unless it is overloaded or gone. */
const UNCLAIMED_MS = 5000;

/** Keeps the events of one workflow that started something that has not ended. */
export class InFlightEvents {
  private readonly open = new Map<number, Extract<HistoryEvent, { summary: unknown }>>();

  read(event: HistoryEvent): void {
    if (event.type === "started") this.open.clear();
    if (event.type === "child_requested" && event.workflowType === "curfewBudget") return;
    if ("summary" in event) this.open.set(event.number, event);
    if ("opened" in event) this.open.delete(event.opened);
  }

  /** In the words of the Web UI's summaries. */
  async list(): Promise<InFlight[]> {
    const all = [...this.open.values()].map(async ({ summary, at }) => ({
      what: (await summary()) ?? "",
      since: iso(at),
    }));
    const shown = (await Promise.all(all)).filter(({ what }) => what && !Object.values(TIMERS).includes(what));
    return shown.map(({ what, since }) => ({ what: what.replaceAll("`", ""), since }));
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
