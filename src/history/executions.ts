// What the server says of a workflow, with no worker.
import { type Client, defaultPayloadConverter } from "@temporalio/client";
import { layerLimits } from "../core/limits/settings.js";
import type { Execution, Question, RunLimits } from "../core/stored/index.js";
import { clip } from "../core/text.js";
import { type EventOf, msOf } from "./events.js";
import { type Described, type HistoryReader, paged, unlessMissing } from "./reader.js";

export type WorkflowKind = "run" | "group" | "session" | "item";

/** The workflow types that people see. A budget is not one of them. */
export const KINDS: ReadonlyMap<string, WorkflowKind> = new Map([
  ["curfewRun", "run"],
  ["agentForEach", "run"],
  ["curfewSubworkflow", "run"],
  ["curfewGroup", "group"],
  ["curfewItem", "item"],
  ["agentSession", "session"],
]);

/** The part of a query that picks those types. */
export const OUR_TYPES = `WorkflowType IN (${[...KINDS.keys()].map((type) => `"${type}"`).join(", ")})`;

/** Whether a workflow of this type is a whole run, and no part of one. */
export const isRun = (type?: string): boolean => type === "curfewRun" || type === "agentForEach";

export type OwnWorkflow = Described & { kind: WorkflowKind };

export const iso = (ms: number): string => new Date(ms).toISOString();

/** The workflows that match a query. The SDK's own list decodes each memo, and so fails at another application's. */
export async function* listed(client: Client, query: string, pageSize = 1000) {
  const request = { namespace: client.options.namespace, query, pageSize };
  const pages = paged((nextPageToken) => client.workflowService.listWorkflowExecutions({ ...request, nextPageToken }));
  for await (const page of pages)
    yield* page.executions.map((info) => ({ id: info.execution?.workflowId ?? "", info }));
}

/** The ids of the runs and sessions that nothing else started, the latest start first. `name` passes over other files'. */
export async function latestIds(client: Client, name?: string): Promise<string[]> {
  const query = `${OUR_TYPES} AND ParentWorkflowId IS NULL${name ? ' AND WorkflowType != "agentSession"' : ""}`;
  const found: [id: string, at: number][] = [];
  for await (const { id, info } of listed(client, `${query} AND ExecutionStatus != "ContinuedAsNew"`)) {
    const file = info.searchAttributes?.indexedFields?.CurfewFile;
    const isOther = name && file && String(defaultPayloadConverter.fromPayload(file)) !== clip(name, 80);
    if (!isOther) found.push([id, msOf(info.startTime)]);
  }
  return [...new Set(found.sort(([, a], [, b]) => b - a).map(([id]) => id))];
}

/** A query for `value` that may find more. On SQL the server cannot find a quote or a backslash, however it is written. */
export function roughly(attribute: string, value: string): string {
  const [start] = value.split(/["\\\p{Cc}]/u);
  return start ? `${attribute} ${start === value ? "=" : "STARTS_WITH"} "${start}"` : `${attribute} IS NOT NULL`;
}

/** The workflow's own open questions. */
export async function questionsIn({ open, memo }: Described): Promise<Question[]> {
  return (open && (await memo("curfewQuestions"))) || [];
}

/** How the workflow's task failed, if it keeps failing. */
export async function taskFailureIn(
  reader: HistoryReader,
  described: Described,
): Promise<EventOf<"task_ended"> | undefined> {
  if (!described.open || (described.pending.pendingWorkflowTask?.attempt ?? 1) < 2) return undefined;
  for await (const event of reader.backwards(described)) if (event.type === "task_ended") return event;
  return undefined;
}

/** The earliest run that is still kept of those that `execution` has continued from. */
export async function firstRun(reader: HistoryReader, { id, runId }: Execution): Promise<Execution> {
  for (let { continues } = await reader.start({ id, runId }); ; ) {
    const start = continues && (await unlessMissing(reader.start({ id, runId: continues })));
    if (!start) return { id, runId };
    [runId, continues] = [continues, start.continues];
  }
}

/** The limits that a run was started with, under those that it has been given since. */
export async function limitsNow({ memo }: Pick<Described, "memo">, started: RunLimits | undefined): Promise<RunLimits> {
  return layerLimits(started, await memo("curfewLimits"));
}
