// What the server says of a workflow, with no worker.
import type { temporal } from "@temporalio/proto";
import {
  continuedRun,
  type HistoryEvent,
  type HistoryReader,
  isUnknownId,
  MissingHistory,
} from "../../../activities/history/reader.js";
import { CurfewError } from "../../core/errors.js";
import type { Question } from "../../core/questions.js";
import type { ChildMemo, Execution, RunInput } from "../../core/run.js";
import { MEMO } from "../../core/status.js";
import { clip } from "../../core/text.js";

export type Kind = "run" | "group" | "session" | "item";

/** The workflow types that people see. A budget's keeper is not one of them. */
export const KINDS: ReadonlyMap<string, Kind> = new Map([
  ["curfewRun", "run"],
  ["curfewSubworkflow", "run"],
  ["curfewGroup", "group"],
  ["curfewItem", "item"],
  ["agentSession", "session"],
]);

export interface Described extends Execution {
  type: string;
  open: boolean;
  info: temporal.api.workflow.v1.IWorkflowExecutionInfo;
  pending: temporal.api.workflowservice.v1.IDescribeWorkflowExecutionResponse;
}

export type Found = Described & { kind: Kind };

const AT_ONCE = 16;

/** A timestamp in ms since 1970. */
export function msOf(time: HistoryEvent["eventTime"]): number {
  return Number(time?.seconds ?? 0) * 1000 + Math.floor((time?.nanos ?? 0) / 1e6);
}

export const iso = (ms: number): string => new Date(ms).toISOString();

/** That run of the workflow, by default its latest, if there is one. */
export async function describe({ client }: HistoryReader, id: string, run?: string): Promise<Described | undefined> {
  const request = { namespace: client.options.namespace, execution: { workflowId: id, runId: run } };
  const pending = await client.workflowService.describeWorkflowExecution(request).catch((error) => {
    if (!isUnknownId(error)) throw error;
  });
  const info = pending?.workflowExecutionInfo;
  if (!pending || !info) return undefined;
  const runId = info.execution?.runId ?? undefined;
  return { id, runId, type: info.type?.name ?? "", open: !info.closeTime, info, pending };
}

/** Throws unless the id is that of one of curfew's workflows. */
export async function find(reader: HistoryReader, id: string): Promise<Found> {
  const described = await describe(reader, id);
  if (!described) {
    throw new CurfewError(
      `There is no run or session "${clip(id, 300)}": it is unknown to this server, or has expired. ` +
        "`curfew list` shows what there is.",
    );
  }
  const kind = KINDS.get(described.type);
  if (!kind) throw new CurfewError(`"${id}" is a workflow of the type ${described.type}, not a run or a session.`);
  return { ...described, kind };
}

/** The workflow's own open questions. */
export async function questionsIn(reader: HistoryReader, { id, open, info }: Described): Promise<Question[]> {
  return (open && (await reader.memo<Question[]>(info.memo, MEMO.questions, id))) || [];
}

/** Its place in its parent or, for a run, its file's name. */
export async function placeOf(
  reader: HistoryReader,
  found: Described,
): Promise<Partial<Pick<ChildMemo, "node" | "item" | "total">>> {
  const { id, type, info } = found;
  if (type === "curfewRun") {
    const input = await reader.value<Partial<RunInput> | null>((await reader.start(found)).input, id);
    return typeof input?.workflow === "string" ? { node: input.workflow } : {};
  }
  const { node, item, total } = (await reader.memo<ChildMemo>(info.memo, MEMO.child, id)) ?? {};
  return { node, item, total };
}

/** The earliest run that is still kept of those that `execution` has continued from. */
export async function firstRun(reader: HistoryReader, execution: Execution): Promise<Execution> {
  const { id } = execution;
  let { runId } = execution;
  for (let started = await reader.start(execution); ; ) {
    const earlier = continuedRun(started);
    const start = earlier && (await unlessMissing(reader.start({ id, runId: earlier })));
    if (!start) return { id, runId };
    [runId, started] = [earlier, start];
  }
}

/** When the workflow started, which after continue-as-new is not when its latest run did. */
export async function startOf(reader: HistoryReader, { id, runId, info }: Described): Promise<number> {
  if (!info.firstRunId || info.firstRunId === runId) return msOf(info.startTime);
  const first = await describe(reader, id, info.firstRunId);
  return msOf((first?.info ?? info).startTime);
}

/** The events so far of `execution` and of the runs that it has continued as. */
export async function* eventsFrom(reader: HistoryReader, { id, runId }: Execution): AsyncGenerator<HistoryEvent> {
  let next: string | undefined;
  for await (const page of reader.pages({ id, runId })) {
    yield* page;
    next ??= page.at(-1)?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? undefined;
  }
  if (next) yield* eventsFrom(reader, { id, runId: next });
}

/** What the Web UI calls the activity, timer or child that `event` starts. It is Markdown. */
export async function summaryOf(reader: HistoryReader, event: HistoryEvent, id: string): Promise<string> {
  const payload = event.userMetadata?.summary;
  const activityId = event.activityTaskScheduledEventAttributes?.activityId ?? undefined;
  return (payload && (await reader.value<string>({ payloads: [payload] }, id, activityId))) || "";
}

export function unlessMissing<Value>(reading: Promise<Value>): Promise<Value | undefined> {
  return reading.catch((error) => {
    if (!(error instanceof MissingHistory)) throw error;
    return undefined;
  });
}

/** Maps `items` in order, a few at a time. */
export async function mapSome<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  const lane = async (): Promise<void> => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: Math.min(AT_ONCE, items.length) }, lane));
  return results;
}
