import { type Client, isGrpcServiceError } from "@temporalio/client";
import type { LoadedDataConverter, Payload, SerializationContext } from "@temporalio/common";
import {
  decodeExternalStorageReferences,
  decodeOptionalFailureToOptionalError,
  externalStorageRetrieveVisitOptions,
  limit,
  visit,
  walkGetWorkflowExecutionHistoryResponse as walk,
} from "@temporalio/common/internal/internal-non-workflow";
import type { temporal } from "@temporalio/proto";
import { CANCELLED, type Failure, failureOf } from "../../src/core/failure.js";
import type { Json } from "../../src/core/json.js";
import type { Execution } from "../../src/core/run.js";

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;
export type Started = temporal.api.history.v1.IWorkflowExecutionStartedEventAttributes;
export type Payloads = temporal.api.common.v1.IPayloads | null | undefined;

/** How a workflow closed. `text` is its result as the JSON that was stored. */
export type Ending = { result: Json; text: string } | { failure: Failure };

/** The server has no such execution: it never was, or its retention has run out. */
export class MissingHistory extends Error {
  constructor(readonly execution: Execution) {
    super(`There is no history of "${execution.id}": it is unknown to this server, or has expired.`);
  }
}

const GRPC_INVALID_ARGUMENT = 3;
const GRPC_NOT_FOUND = 5;
const CLOSE_EVENT_ONLY = 2;
const CONTINUED_BY_WORKFLOW = 1;

/** The run that this one goes on from. A retry or a cron's next run names an earlier one too, but starts afresh. */
export function continuedRun({ continuedExecutionRunId, initiator }: Started): string | undefined {
  return (initiator === CONTINUED_BY_WORKFLOW && continuedExecutionRunId) || undefined;
}

export function isNotFound(error: unknown): boolean {
  return isGrpcServiceError(error) && error.code === GRPC_NOT_FOUND;
}

/** Whether no workflow has the id that was asked for. One that is too long to be anybody's is called invalid. */
export function isUnknownId(error: unknown): boolean {
  return isNotFound(error) || (isGrpcServiceError(error) && error.code === GRPC_INVALID_ARGUMENT);
}

/**
 * Reads histories page by page, with no worker. Payloads are decoded only on demand, through the client's data
 * converter: codecs and external storage included. The SDK has no public way to do that for a single event, so this
 * file is the one user of its internal helpers, and the SDK's version is pinned for it.
 */
export class HistoryReader {
  private readonly converter: LoadedDataConverter;
  private readonly namespace: string;
  private readonly storeLimit = limit(16);

  constructor(readonly client: Client) {
    this.converter = client.workflow.options.loadedDataConverter;
    this.namespace = client.options.namespace;
  }

  /** The events of one run, newest first. */
  async *backwards(execution: Execution): AsyncGenerator<HistoryEvent> {
    let nextPageToken: Uint8Array | undefined;
    do {
      // Most callers want only the last turn, so the first page is small.
      const request = { ...this.target(execution), maximumPageSize: nextPageToken ? 256 : 16, nextPageToken };
      const page = await this.call(execution, this.client.workflowService.getWorkflowExecutionHistoryReverse(request));
      yield* page.history?.events ?? [];
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
  }

  /** The events of one run, oldest first and a page at a time. With `follow`, it waits for more until the run closes. */
  async *pages(execution: Execution, follow = false): AsyncGenerator<HistoryEvent[]> {
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { ...this.target(execution), waitNewEvent: follow, nextPageToken };
      const page = await this.call(execution, this.client.workflowService.getWorkflowExecutionHistory(request));
      yield page.history?.events ?? [];
      nextPageToken = page.nextPageToken;
    } while (nextPageToken?.length);
  }

  /** How a run was started. */
  async start(execution: Execution): Promise<Started> {
    const request = { ...this.target(execution), maximumPageSize: 1 };
    const page = await this.call(execution, this.client.workflowService.getWorkflowExecutionHistory(request));
    return page.history?.events?.[0]?.workflowExecutionStartedEventAttributes ?? {};
  }

  /** Waits until the workflow closes, following it through continue-as-new. */
  async ending(execution: Execution): Promise<Ending> {
    for (let { runId } = execution; ; ) {
      const target = this.target({ id: execution.id, runId });
      const request = { ...target, waitNewEvent: true, historyEventFilterType: CLOSE_EVENT_ONLY };
      const page = await this.call(execution, this.client.workflowService.getWorkflowExecutionHistory(request));
      const event = page.history?.events?.[0];
      const ending = event && (await this.endingIn(event, execution.id));
      if (ending) return ending;
      runId = event?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? runId;
    }
  }

  /** How the workflow closed, if `event` closes it for good. */
  async endingIn(event: HistoryEvent, workflowId: string): Promise<Ending | undefined> {
    const { workflowExecutionCompletedEventAttributes: completed, workflowExecutionFailedEventAttributes: failed } =
      event;
    if (completed) {
      const [payload] = await this.open(completed.result, this.contextOf(workflowId));
      const result = payload ? this.converter.payloadConverter.fromPayload<Json>(payload) : null;
      const plain = Buffer.from(payload?.metadata?.encoding ?? []).toString() === "json/plain";
      return { result, text: plain ? Buffer.from(payload?.data ?? []).toString() : JSON.stringify(result ?? null) };
    }
    if (failed) return { failure: await this.failure(failed.failure, workflowId) };
    if (event.workflowExecutionCanceledEventAttributes) return { failure: CANCELLED };
    if (event.workflowExecutionTimedOutEventAttributes) {
      return {
        failure: { type: "TimeoutError", message: "It met the timeout that its starter gave Temporal.", reason: null },
      };
    }
    const terminated = event.workflowExecutionTerminatedEventAttributes;
    if (!terminated) return undefined;
    const message = `Terminated in Temporal: ${terminated.reason || "no reason was given"}`;
    return { failure: { type: "TerminatedError", message, reason: null } };
  }

  /** The first of `payloads`, which belong to that workflow or, with `activityId`, to that activity of it. */
  async value<Value>(payloads: Payloads, workflowId: string, activityId?: string): Promise<Value | undefined> {
    const context = this.contextOf(workflowId, activityId);
    const [payload] = await this.open(payloads, context);
    return payload && this.converter.payloadConverter.fromPayload<Value>(payload, context);
  }

  memo<Value>(
    memo: temporal.api.common.v1.IMemo | null | undefined,
    key: string,
    workflowId: string,
  ): Promise<Value | undefined> {
    const payload = memo?.fields?.[key];
    return this.value<Value>({ payloads: payload ? [payload] : [] }, workflowId);
  }

  async failure(failure: temporal.api.failure.v1.IFailure | null | undefined, workflowId: string): Promise<Failure> {
    const context = this.contextOf(workflowId);
    await this.retrieve({ workflowExecutionFailedEventAttributes: { failure } }, context);
    return failureOf(await decodeOptionalFailureToOptionalError(this.converter, failure, context));
  }

  /** Payloads as the payload converter would get them. */
  private async open(payloads: Payloads, context: SerializationContext): Promise<Payload[]> {
    const result = { payloads: [...(payloads?.payloads ?? [])] };
    await this.retrieve({ workflowExecutionCompletedEventAttributes: { result } }, context);
    let opened = result.payloads;
    for (const codec of this.converter.payloadCodecs.toReversed()) opened = await codec.decode(opened, context);
    return opened;
  }

  /** Replaces, in place, references to the payload store by what they name. */
  private async retrieve(event: HistoryEvent, initialContext: SerializationContext): Promise<void> {
    const page = { history: { events: [event] } };
    const { externalStorage } = this.converter;
    await decodeExternalStorageReferences(page, walk, this.converter, { initialContext });
    const options = { externalStorage, payloadCache: false as const, driverOperationLimit: this.storeLimit };
    await visit(page, walk, externalStorageRetrieveVisitOptions(options));
  }

  private contextOf(workflowId: string, activityId?: string): SerializationContext {
    const { namespace } = this;
    return activityId === undefined
      ? { type: "workflow", namespace, workflowId }
      : { type: "activity", namespace, workflowId, activityId, isLocal: false };
  }

  private target({ id, runId }: Execution): {
    namespace: string;
    execution: temporal.api.common.v1.IWorkflowExecution;
  } {
    return { namespace: this.namespace, execution: { workflowId: id, runId } };
  }

  private async call<Page>(execution: Execution, request: Promise<Page>): Promise<Page> {
    try {
      return await request;
    } catch (error) {
      throw isNotFound(error) ? new MissingHistory(execution) : error;
    }
  }
}
