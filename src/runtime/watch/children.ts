import type { HistoryEvent, HistoryReader } from "../../../activities/history/reader.js";
import type { Activities } from "../../core/activities.js";
import { CANCELLED, type Failure } from "../../core/failure.js";
import { isObject } from "../../core/json.js";
import type { ChildMemo, Execution } from "../../core/run.js";
import type { Counters } from "../../core/session.js";
import { MEMO } from "../../core/status.js";
import type { Usage } from "../../core/usage.js";
import { eventsFrom, KINDS, type Kind, msOf } from "./executions.js";

type Initiated = NonNullable<HistoryEvent["startChildWorkflowExecutionInitiatedEventAttributes"]>;
type ChildEnding = Awaited<ReturnType<Activities["curfewAwaitChild"]>>;

/** How a workflow closed, less its output. */
export interface Close {
  failure?: Failure;
  usage?: Usage;
  counters?: Counters;
  /** It failed, or something within it did. */
  flawed: boolean;
}

/** A child workflow, as its parent's history shows it. `runId` is that of its first run. */
export interface Child extends Execution, Partial<Pick<ChildMemo, "node" | "item" | "total">> {
  kind: Kind;
  startedAt: number;
  /** It has curfew's search attributes. */
  indexed: boolean;
  close?: Close;
}

/** A file's output may have any keys, so pass no `result` for a `curfewRun`. */
export function closeOf(ending: { result?: unknown } | { failure: Failure }): Close {
  if ("failure" in ending) {
    const { output: _, ...failure } = ending.failure;
    return { failure, usage: failure.usage, counters: failure.counters, flawed: true };
  }
  const { usage, counters, flawed } = (isObject(ending.result) ? ending.result : {}) as Partial<Close>;
  return { usage, counters, flawed: flawed === true };
}

/** Picks a workflow's children out of its events, through continue-as-new. */
export class Children {
  private readonly open = new Map<string, Child>();
  private readonly initiated = new Map<string, Initiated>();
  /** The children that `curfewAwaitChild` activities wait for, by the event that scheduled each. */
  private readonly awaited = new Map<string, string>();

  constructor(
    private readonly reader: HistoryReader,
    private readonly id: string,
  ) {}

  /** The child that `event` starts or, if it has a `close`, ends. */
  async read(event: HistoryEvent): Promise<Child | undefined> {
    const {
      startChildWorkflowExecutionInitiatedEventAttributes: initiated,
      childWorkflowExecutionStartedEventAttributes: started,
      activityTaskScheduledEventAttributes: scheduled,
    } = event;
    if (event.workflowExecutionStartedEventAttributes) this.awaited.clear();
    if (initiated) this.initiated.set(initiated.workflowId ?? "", initiated);
    if (scheduled?.activityType?.name === "curfewAwaitChild") {
      this.awaited.set(String(event.eventId), scheduled.activityId ?? "");
    }
    if (started) return this.started(started.workflowExecution ?? {}, msOf(event.eventTime));
    const [id = "", ending] = (await this.endingIn(event)) ?? [];
    const child = this.open.get(id);
    if (!child || !ending) return undefined;
    this.open.delete(id);
    child.close = closeOf(ending);
    return child;
  }

  private async started(
    { workflowId, runId }: { workflowId?: string | null; runId?: string | null },
    startedAt: number,
  ): Promise<Child | undefined> {
    const id = workflowId ?? "";
    const initiated = this.initiated.get(id);
    this.initiated.delete(id);
    const kind = KINDS.get(initiated?.workflowType?.name ?? "");
    if (!kind) return undefined;
    const { node, item, total } = (await this.reader.memo<ChildMemo>(initiated?.memo, MEMO.child, id)) ?? {};
    const indexed = Boolean(initiated?.searchAttributes?.indexedFields?.CurfewFile);
    const child = { id, runId: runId ?? undefined, kind, node, item, total, startedAt, indexed };
    this.open.set(id, child);
    return child;
  }

  private async endingIn(event: HistoryEvent): Promise<[id: string, ending: ChildEnding | undefined] | undefined> {
    const { reader } = this;
    const {
      activityTaskCompletedEventAttributes: done,
      childWorkflowExecutionCompletedEventAttributes: completed,
      childWorkflowExecutionFailedEventAttributes: failed,
      childWorkflowExecutionCanceledEventAttributes: cancelled,
      childWorkflowExecutionTerminatedEventAttributes: terminated,
      childWorkflowExecutionTimedOutEventAttributes: timedOut,
    } = event;
    const awaited = done && this.awaited.get(String(done.scheduledEventId));
    if (awaited) return [awaited, await reader.value<ChildEnding>(done.result, this.id, awaited)];
    const id = (completed ?? failed ?? cancelled ?? terminated ?? timedOut)?.workflowExecution?.workflowId;
    if (!id) return undefined;
    if (completed) return [id, { result: (await reader.value(completed.result, id)) ?? null }];
    if (failed) return [id, { failure: await reader.failure(failed.failure, id) }];
    if (cancelled) return [id, { failure: CANCELLED }];
    const [type, message] = terminated
      ? ["TerminatedError", "Terminated in Temporal."]
      : ["TimeoutError", "Temporal timed it out."];
    return [id, { failure: { type, message, reason: null } }];
  }
}

/** The children of `execution` and of its later runs, in the order that it asked for them. */
export async function childrenOf(
  reader: HistoryReader,
  execution: Execution,
  also?: (event: HistoryEvent) => Promise<void>,
): Promise<Child[]> {
  const children = new Children(reader, execution.id);
  // The server starts children side by side, and reports them in any order.
  const found = new Map<string, Child | undefined>();
  for await (const event of eventsFrom(reader, execution)) {
    const child = await children.read(event);
    const asked = event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowId;
    if (asked) found.set(asked, undefined);
    if (child) found.set(child.id, child);
    await also?.(event);
  }
  return [...found.values()].filter((child) => child !== undefined);
}
