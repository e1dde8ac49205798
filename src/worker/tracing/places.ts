import type { Client } from "@temporalio/client";
import { optionalTsToDate } from "@temporalio/common";
import type { WorkflowInfo } from "@temporalio/workflow";
import { LRUCache } from "lru-cache";
import { getOrTry } from "../../core/cached.js";
import { HistoryReader } from "../../history/reader.js";
import { sha256 } from "../../store/format.js";

const KEPT = 10_000;
const TIME_ALLOWED_MS = 3000;
const TRACEPARENT = /"traceparent":\s*"[\da-f]{2}-(?!0+-)([\da-f]{32})-(?!0+-)([\da-f]{16})-/;

type WorkflowRun = Pick<WorkflowInfo, "workflowId" | "runId">;

/** A workflow's span: where it lies in its trace, and when it began. */
export interface SpanPlace {
  traceId: string;
  spanId: string;
  parentId?: string;
  startTime?: Date;
}

const digest = (runId: string, digits: number): string => sha256(`${digits}:${runId}`).slice(0, digits);

const rootAt = (runId: string): SpanPlace => ({ traceId: digest(runId, 32), spanId: digest(runId, 16) });

/** The span that was active where the workflow was started. Any client can write the header, so it is only searched. */
async function callerOf(client: Client, { workflowId: id, runId }: WorkflowRun): Promise<SpanPlace | undefined> {
  const reading = () => new HistoryReader(client).start({ id, runId });
  const { traceHeader } = await client.withDeadline(Date.now() + TIME_ALLOWED_MS, reading);
  const [, traceId, spanId] = TRACEPARENT.exec(new TextDecoder().decode(traceHeader)) ?? [];
  return traceId && spanId ? { traceId, spanId } : undefined;
}

/**
 * Works out the ids of workflows' spans from their first run ids, and from the span that started the topmost. So every
 * worker finds the same ones, through crashes and continue-as-new, though no workflow passes a trace context on.
 */
export class Places {
  private readonly known = new LRUCache<string, Promise<SpanPlace | undefined>>({ max: KEPT });

  constructor(private readonly client: () => Client) {}

  /** Never rejects: if the server cannot say, the span gets a trace of its own. */
  async of(run: WorkflowRun): Promise<SpanPlace> {
    return (await this.find(run).catch(() => undefined)) ?? rootAt(run.runId);
  }

  /** Undefined for a workflow that is not curfew's. */
  private find(run: WorkflowRun): Promise<SpanPlace | undefined> {
    return getOrTry(this.known, run.runId, () => this.look(run));
  }

  private async look({ workflowId, runId }: WorkflowRun): Promise<SpanPlace | undefined> {
    const client = this.client();
    const describing = () => new HistoryReader(client).describe(workflowId, runId);
    const { info, type = "" } = (await client.withDeadline(Date.now() + TIME_ALLOWED_MS, describing)) ?? {};
    if (!info || !/^(agentSession$|curfew)/.test(type)) return undefined;
    if (info.firstRunId && info.firstRunId !== runId) return this.find({ workflowId, runId: info.firstRunId });
    const { workflowId: parentId, runId: parentRun } = info.parentExecution ?? {};
    const above = parentId && parentRun ? await this.find({ workflowId: parentId, runId: parentRun }) : undefined;
    const parent = above ?? (await callerOf(client, { workflowId, runId }));
    return {
      ...rootAt(runId),
      ...(parent && { traceId: parent.traceId, parentId: parent.spanId }),
      startTime: optionalTsToDate(info.startTime),
    };
  }
}
