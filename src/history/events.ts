// What a history says, in curfew's terms. Only this file knows Temporal's events. A payload is decoded when it is asked for.
import { CANCELLED, failure, failureOf } from "../core/failure.js";
import type { Json } from "../core/json.js";
import { LIMITS_SIGNAL, REPORT_SIGNAL, SET_LIMITS } from "../core/status.js";
import type { Activities } from "../core/stored/activities.js";
import type { Limits } from "../core/stored/limits.js";
import type { LimitsChange, Memos, SubAgentReport } from "../core/stored/memos.js";
import type { Failure } from "../core/stored/outcomes.js";
import type { ChildMemo } from "../core/stored/run.js";
import { oneLine } from "../core/text.js";
import { TRACE_HEADER } from "../core/tracing.js";
import type { PayloadDecoder, PayloadOwner, RawEvent } from "./payloads.js";

type Lazy<Value> = () => Promise<Value | undefined>;

/** How a workflow closed. `text` is its result as the JSON that was stored. */
export type Ending = { result: Json; text: string } | { failure: Failure };

type Activity<More extends "input" | "result"> = {
  [Name in keyof Activities]: { name: Name } & Pick<
    { input: Lazy<Parameters<Activities[Name]>[0]>; result: Lazy<Awaited<ReturnType<Activities[Name]>>> },
    "input" | More
  >;
}[keyof Activities];

/** What the Web UI calls the activity, timer or child. It is Markdown, and only to be shown. */
type Opens = { summary: Lazy<string> };
/** The number of the event that opened what this one ends. */
type Ends = { opened: number };
type Request = { memo: Lazy<ChildMemo>; input: Lazy<unknown> };

type Happening =
  /** `continues`: the run that this one goes on from. A retry or a cron's next run starts afresh, and has none. */
  | { type: "started"; continues?: string; traceHeader?: Uint8Array; input<Input>(): Promise<Input | null | undefined> }
  | { type: "continued"; runId: string }
  | { type: "closed"; ending(): Promise<Ending> }
  /** With `bug`, the workflow's code failed, and the workflow is blocked until a later task ends with none. */
  | { type: "task_ended"; error?: Lazy<Error>; bug?: () => Promise<string> }
  | { type: "limits_set"; limits: Lazy<Partial<Limits>> }
  /** The workflow follows a later version of the rules than 0.1.0's. */
  | { type: "rules_marked"; version: number }
  | { type: "reported"; report: Lazy<SubAgentReport> }
  | { type: "memos_set"; memo<Key extends keyof Memos>(key: Key): Promise<Memos[Key] | undefined> }
  | ({ type: "activity_scheduled" } & Opens & Activity<"input">)
  | ({ type: "activity_completed" } & Ends & Activity<"result">)
  /** With no `failure`, it timed out. */
  | ({ type: "activity_failed"; failure?: () => Promise<Failure> } & Ends & Activity<"input">)
  | ({ type: "timer_started" } & Opens)
  | ({ type: "timer_fired" | "cancelled" } & Ends)
  | ({ type: "child_requested"; id: string; workflowType: string; indexed: boolean } & Opens & Request)
  | { type: "child_started"; id: string; runId?: string }
  | ({ type: "child_refused"; id: string } & Ends)
  | ({ type: "child_ended"; id: string; ending(): Promise<Ending> } & Ends);

/** `at` is in ms since 1970. */
export type HistoryEvent = { number: number; at: number } & Happening;
export type EventOf<Type extends HistoryEvent["type"]> = Extract<HistoryEvent, { type: Type }>;

const CONTINUED_BY_WORKFLOW = 1;
/** The ways to close, as in the names of a workflow's events and of its parent's. */
const ENDS = ["Completed", "Failed", "Canceled", "TimedOut", "Terminated"] as const;
/** The causes of a failed task that are the workflow's code: an error that it threw, and a replay that went another way. */
const FAULTS_OF_CODE = [14, 24];

export function msOf(time: RawEvent["eventTime"]): number {
  return Number(time?.seconds ?? 0) * 1000 + Math.floor((time?.nanos ?? 0) / 1e6);
}

/** The number of the event that scheduled the activity whose result `raw` holds. */
export const resultFor = (raw: RawEvent): number | undefined =>
  Number(raw.activityTaskCompletedEventAttributes?.scheduledEventId) || undefined;

/** The server shows a workflow task before it is stored, and may give its numbers to other events. */
export const isProvisional = (raw: RawEvent): boolean =>
  Boolean(raw.workflowTaskScheduledEventAttributes ?? raw.workflowTaskStartedEventAttributes);

/** Decodes one workflow's events. It must be given an activity's result after the event that scheduled it. */
export class EventDecoder {
  private readonly scheduled = new Map<number, NonNullable<RawEvent["activityTaskScheduledEventAttributes"]>>();

  constructor(
    private readonly payloads: PayloadDecoder,
    private readonly id: string,
  ) {}

  /** Undefined for an event that no reader needs. */
  decode(raw: RawEvent): HistoryEvent | undefined {
    const happening = this.ofWorkflow(raw) ?? this.ofActivity(raw) ?? this.ofTimer(raw) ?? this.ofChild(raw);
    return happening && { ...happening, number: Number(raw.eventId), at: msOf(raw.eventTime) };
  }

  private ofWorkflow(raw: RawEvent): Happening | undefined {
    const { payloads, id } = this;
    const owner = { id };
    const {
      workflowExecutionStartedEventAttributes: started,
      workflowExecutionContinuedAsNewEventAttributes: continued,
      workflowExecutionSignaledEventAttributes: signal,
      workflowPropertiesModifiedEventAttributes: modified,
      workflowTaskFailedEventAttributes: failedTask,
    } = raw;
    if (started) {
      const continues = (started.initiator === CONTINUED_BY_WORKFLOW && started.continuedExecutionRunId) || undefined;
      const traceHeader = started.header?.fields?.[TRACE_HEADER]?.data ?? undefined;
      return { type: "started", continues, traceHeader, input: () => payloads.value(started.input, owner) };
    }
    if (continued) return { type: "continued", runId: continued.newExecutionRunId ?? "" };
    if (modified) return { type: "memos_set", memo: (key) => payloads.memo(modified.upsertedMemo, key, id) };
    if (signal?.signalName === REPORT_SIGNAL)
      return { type: "reported", report: () => payloads.value(signal.input, owner, 1) };
    if (signal?.signalName === LIMITS_SIGNAL) {
      const limits = async () => (await payloads.value<LimitsChange>(signal.input, owner))?.limits;
      return { type: "limits_set", limits };
    }
    const patch = raw.markerRecordedEventAttributes?.details?.["patch-data"]?.payloads?.[0]?.data;
    const version = patch && /"curfew-rules-(\d+)"/.exec(Buffer.from(patch).toString())?.[1];
    if (version) return { type: "rules_marked", version: Number(version) };
    const update = raw.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input;
    if (update?.name === SET_LIMITS) return { type: "limits_set", limits: () => payloads.value(update.args, owner) };
    if (raw.workflowTaskCompletedEventAttributes) return { type: "task_ended" };
    if (failedTask?.failure) {
      const error = () => payloads.error(failedTask.failure, owner);
      const bug = async () => oneLine((await error())?.message ?? "", 1000);
      return { type: "task_ended", error, bug: FAULTS_OF_CODE.includes(failedTask.cause ?? 0) ? bug : undefined };
    }
    const ending = this.endingOf(raw, "workflow", id);
    return ending && { type: "closed", ending };
  }

  private ofActivity(raw: RawEvent): Happening | undefined {
    const { payloads, id, scheduled } = this;
    const {
      activityTaskScheduledEventAttributes: start,
      activityTaskCompletedEventAttributes: completed,
      activityTaskFailedEventAttributes: failed,
      activityTaskTimedOutEventAttributes: timedOut,
      activityTaskCancelRequestedEventAttributes: cancelled,
    } = raw;
    if (cancelled) return { type: "cancelled", opened: Number(cancelled.scheduledEventId) };
    const opened = Number(start ? raw.eventId : (completed ?? failed ?? timedOut)?.scheduledEventId);
    const activity = start ?? scheduled.get(opened);
    if (start) scheduled.set(opened, start);
    else scheduled.delete(opened);
    if (!activity) return undefined;
    const owner = { id, activityId: activity.activityId ?? "" };
    const call = { name: activity.activityType?.name, input: () => payloads.value(activity.input, owner) };
    if (start && call.name === "curfewAwaitChild") return { type: "child_started", id: owner.activityId };
    if (start) return { type: "activity_scheduled", summary: this.summaryOf(raw, owner), ...call } as Happening;
    if (!completed) {
      const cause = async () => failureOf(await payloads.error(failed?.failure, { id }));
      return { type: "activity_failed", opened, ...call, failure: failed ? cause : undefined } as Happening;
    }
    const result = () => payloads.value(completed.result, owner);
    if (call.name !== "curfewAwaitChild") return { type: "activity_completed", opened, ...call, result } as Happening;
    // This is how a group follows the children of its earlier runs.
    const ending = async (): Promise<Ending> => {
      const ended = (await result()) as Awaited<ReturnType<Activities["curfewAwaitChild"]>>;
      return "failure" in ended ? ended : { ...ended, text: JSON.stringify(ended.result) };
    };
    return { type: "child_ended", id: owner.activityId, opened, ending };
  }

  private ofTimer(raw: RawEvent): Happening | undefined {
    const { timerFiredEventAttributes: fired, timerCanceledEventAttributes: cancelled } = raw;
    if (raw.timerStartedEventAttributes)
      return { type: "timer_started", summary: this.summaryOf(raw, { id: this.id }) };
    if (!fired && !cancelled) return undefined;
    return { type: fired ? "timer_fired" : "cancelled", opened: Number((fired ?? cancelled)?.startedEventId) };
  }

  private ofChild(raw: RawEvent): Happening | undefined {
    const {
      startChildWorkflowExecutionInitiatedEventAttributes: requested,
      startChildWorkflowExecutionFailedEventAttributes: refused,
      childWorkflowExecutionStartedEventAttributes: started,
    } = raw;
    const end = ENDS.map((how) => raw[`childWorkflowExecution${how}EventAttributes`]).find(Boolean);
    const id = (requested ?? refused ?? (started ?? end)?.workflowExecution)?.workflowId ?? "";
    if (started) return { type: "child_started", id, runId: started.workflowExecution?.runId ?? undefined };
    if (refused) return { type: "child_refused", id, opened: Number(refused.initiatedEventId) };
    if (requested) {
      return {
        type: "child_requested",
        id,
        workflowType: requested.workflowType?.name ?? "",
        indexed: Boolean(requested.searchAttributes?.indexedFields?.CurfewFile),
        memo: () => this.payloads.memo(requested.memo, "curfew", id),
        input: () => this.payloads.value(requested.input, { id }),
        summary: this.summaryOf(raw, { id }),
      };
    }
    const ending = this.endingOf(raw, "childWorkflow", id);
    return ending && { type: "child_ended", id, opened: Number(end?.initiatedEventId), ending };
  }

  private endingOf(raw: RawEvent, whose: "workflow" | "childWorkflow", id: string) {
    const { payloads } = this;
    const end = <How extends (typeof ENDS)[number]>(how: How) => raw[`${whose}Execution${how}EventAttributes`];
    const [completed, failed] = [end("Completed"), end("Failed")];
    const failing = (cause: Failure) => async () => ({ failure: cause });
    if (completed) return () => payloads.result(completed.result, { id });
    if (failed) return async () => ({ failure: failureOf(await payloads.error(failed.failure, { id })) });
    if (end("Canceled")) return failing(CANCELLED);
    if (end("TimedOut")) return failing(failure("TimeoutError", "It met the timeout that its starter gave Temporal."));
    if (!end("Terminated")) return undefined;
    // A parent's history does not hold the reason.
    const reason = raw.workflowExecutionTerminatedEventAttributes?.reason;
    const why = reason === undefined ? "." : `: ${reason || "no reason was given"}`;
    return failing({ type: "TerminatedError", message: `Terminated in Temporal${why}`, reason: null });
  }

  private summaryOf({ userMetadata }: RawEvent, owner: PayloadOwner): Lazy<string> {
    return () => this.payloads.value({ payloads: userMetadata?.summary ? [userMetadata.summary] : [] }, owner);
  }
}
