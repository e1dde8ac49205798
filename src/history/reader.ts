import type { Client } from "@temporalio/client";
import type { temporal } from "@temporalio/proto";
import type { Execution, Memos } from "../core/stored/index.js";
import { GRPC, grpcFailure } from "../system/outage.js";
import { type Ending, EventDecoder, type EventOf, type HistoryEvent, resultFor } from "./events.js";
import { PayloadDecoder, type RawEvent } from "./payloads.js";

/** The server has no such execution: it never was, or its retention has run out. */
export class MissingHistory extends Error {
  constructor(readonly execution: Execution) {
    super(`There is no history of "${execution.id}": it is unknown to this server, or has expired.`);
  }
}

export function unlessMissing<Value>(reading: Promise<Value>): Promise<Value | undefined> {
  return reading.catch((error) => (error instanceof MissingHistory ? undefined : Promise.reject(error)));
}

/** Each page of a list that the server gives in parts. */
export async function* paged<Page extends { nextPageToken: Uint8Array }>(ask: (token?: Uint8Array) => Promise<Page>) {
  let page = await ask();
  for (yield page; page.nextPageToken?.length; yield page) page = await ask(page.nextPageToken);
}

const CLOSE_EVENT_ONLY = 2;
const STATUS_CANCELED: temporal.api.enums.v1.WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_CANCELED = 4;

export type Described = NonNullable<Awaited<ReturnType<HistoryReader["describe"]>>>;

/** Describes workflows and reads their histories, with no worker. */
export class HistoryReader {
  readonly payloads: PayloadDecoder;

  constructor(readonly client: Client) {
    this.payloads = new PayloadDecoder(client);
  }

  /** Describes the `run` of a workflow, by default its latest, if there is one. */
  async describe(id: string, run?: string) {
    const { client, payloads } = this;
    const request = { namespace: client.options.namespace, execution: { workflowId: id, runId: run } };
    const pending = await client.workflowService.describeWorkflowExecution(request).catch((error) => {
      // An id that is too long to be anybody's is called invalid.
      if (![GRPC.notFound, GRPC.invalidArgument].includes(grpcFailure(error)?.code ?? 0)) throw error;
    });
    const info = pending?.workflowExecutionInfo;
    if (!pending || !info) return undefined;
    const runId = info.execution?.runId ?? undefined;
    return {
      id,
      runId,
      type: info.type?.name ?? "",
      open: !info.closeTime,
      cancelled: info.status === STATUS_CANCELED,
      taskQueue: info.taskQueue ?? "",
      info,
      pending,
      memo: <Key extends keyof Memos>(key: Key) => payloads.memo(info.memo, key, id),
      input: async <Input>() => (await this.start({ id, runId })).input<Input>(),
    };
  }

  /** The events so far of `execution` and of the runs that it has continued as. */
  async *events({ id, runId }: Execution): AsyncGenerator<HistoryEvent> {
    const decoder = new EventDecoder(this.payloads, id);
    for await (const page of this.pages({ id, runId })) {
      for (const event of page.flatMap((raw) => decoder.decode(raw) ?? [])) {
        yield event;
        if (event.type === "continued") yield* this.events({ id, runId: event.runId });
      }
    }
  }

  /** The events of one run, newest first. An activity's result comes just before the event that scheduled it. */
  async *backwards(execution: Execution): AsyncGenerator<HistoryEvent> {
    const results = new Map<number, RawEvent>();
    for await (const raw of this.rawBackwards(execution)) {
      const scheduled = resultFor(raw);
      if (scheduled) results.set(scheduled, raw);
      const decoder = new EventDecoder(this.payloads, execution.id);
      const pair = [raw, results.get(Number(raw.eventId))];
      results.delete(Number(raw.eventId));
      yield* pair.flatMap((each) => (each && decoder.decode(each)) ?? []).reverse();
    }
  }

  async start(execution: Execution): Promise<EventOf<"started">> {
    const event = await this.first(execution, { maximumPageSize: 1 });
    if (event?.type !== "started") throw new MissingHistory(execution);
    return event;
  }

  /** Waits until the workflow closes, following it through continue-as-new. */
  async ending({ id, runId }: Execution): Promise<Ending> {
    for (;;) {
      const event = await this.first({ id, runId }, { waitNewEvent: true, historyEventFilterType: CLOSE_EVENT_ONLY });
      if (event?.type === "closed") return event.ending();
      if (event?.type === "continued") runId = event.runId;
    }
  }

  /** One run's raw events, oldest first. With `follow`, it waits for more until the run closes. */
  async *pages(execution: Execution, follow = false): AsyncGenerator<RawEvent[]> {
    const ask = (nextPageToken?: Uint8Array) =>
      this.request("getWorkflowExecutionHistory", execution, { waitNewEvent: follow, nextPageToken });
    for await (const { history } of paged(ask)) yield history?.events ?? [];
  }

  async *rawBackwards(execution: Execution): AsyncGenerator<RawEvent> {
    // Most callers want only the last turn, so the first page is small.
    const paging = (nextPageToken?: Uint8Array) => ({ maximumPageSize: nextPageToken ? 256 : 16, nextPageToken });
    const pages = paged((token) => this.request("getWorkflowExecutionHistoryReverse", execution, paging(token)));
    for await (const { history } of pages) yield* history?.events ?? [];
  }

  async rawFirst(execution: Execution, options: object): Promise<RawEvent | undefined> {
    return (await this.request("getWorkflowExecutionHistory", execution, options)).history?.events?.[0];
  }

  private async first(execution: Execution, options: object): Promise<HistoryEvent | undefined> {
    const raw = await this.rawFirst(execution, options);
    return raw && new EventDecoder(this.payloads, execution.id).decode(raw);
  }

  private async request(method: `getWorkflowExecutionHistory${"" | "Reverse"}`, execution: Execution, options: object) {
    const { client } = this;
    const { id: workflowId, runId } = execution;
    const target = { namespace: client.options.namespace, execution: { workflowId, runId } };
    return client.workflowService[method]({ ...target, ...options }).catch((error: unknown) => {
      throw grpcFailure(error)?.code === GRPC.notFound ? new MissingHistory(execution) : error;
    });
  }
}
