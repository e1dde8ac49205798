// Whatever a worker or a client puts into a history it writes to the store afresh, so a run's payloads are no older
// than the run. The exception is what the server copies by itself: the input of a retry, a cron run or a child that
// started late, and the past of a run that was reset. The first event of the history gives those away.

import type { Payload } from "@temporalio/common";
import type { temporal } from "@temporalio/proto";
import { CurfewError } from "../../core/errors.js";
import { isObject, tryParseJson } from "../../core/json.js";
import { GRPC, grpcFailure } from "../../system/outage.js";
import type { Link } from "../connection.js";
import { DRIVER_NAME, dayIn, dayOf, prefixOf } from "./format.js";

const DAY_MS = 86_400_000;
/** Covers a payload written just before its run began, a list of runs that lags, and clocks that disagree. */
const MARGIN_MS = DAY_MS;

export interface PruneOptions {
  /** Also keep whatever is younger than this, such as for histories that were archived or exported. */
  olderThanDays?: number;
}

export interface Pruned {
  store: string;
  removed: number;
  bytes: number;
  kept: number;
}

type RawExecution = temporal.api.common.v1.IWorkflowExecution;

const millis = (time?: { seconds?: unknown } | null) => Number(time?.seconds ?? 0) * 1000;

/** When the oldest retained run began, and the runs that no retained parent answers for. */
async function retainedRuns({ client, namespace }: Link): Promise<{ oldest: number; roots: RawExecution[] }> {
  const runs = new Map<string, { execution: RawExecution; parent: string }>();
  let oldest = Date.now();
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await client.workflowService.listWorkflowExecutions({ namespace, nextPageToken });
    for (const { execution, parentExecution, startTime } of page.executions) {
      oldest = Math.min(oldest, millis(startTime));
      if (execution?.runId) runs.set(execution.runId, { execution, parent: parentExecution?.runId ?? "" });
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return { oldest, roots: [...runs.values()].flatMap(({ execution, parent }) => (runs.has(parent) ? [] : execution)) };
}

async function firstEvent({ client, namespace }: Link, execution: RawExecution) {
  try {
    const request = { namespace, execution, maximumPageSize: 1 };
    return (await client.workflowService.getWorkflowExecutionHistory(request)).history?.events?.[0];
  } catch (error) {
    // It has expired since it was listed.
    if (grpcFailure(error)?.code === GRPC.notFound) return undefined;
    throw error;
  }
}

/** The references to stored payloads anywhere in a message. */
function referencesIn(value: unknown): Payload[] {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return [];
  if ((value as Payload).externalPayloads?.length) return [value];
  return Object.values(value).flatMap(referencesIn);
}

/** The key that a reference names, if it is ours. The SDK writes references as plain JSON, whatever the codecs. */
function keyIn({ data }: Payload, { workflowId }: RawExecution): unknown {
  const reference = tryParseJson(Buffer.from(data ?? []).toString());
  if (!isObject(reference) || !isObject(reference.claimData)) {
    throw new CurfewError(`Nothing was pruned: cannot tell which stored payload is the input of ${workflowId}.`);
  }
  return reference.driverName === DRIVER_NAME ? reference.claimData.key : undefined;
}

/** What the runs brought with them from before they began: the keys of their inputs, and the time of their past. */
async function inheritance(link: Link, runs: RawExecution[]): Promise<{ oldest: number; keys: Set<unknown> }> {
  const keys = new Set<unknown>();
  let oldest = Date.now();
  for (const run of runs) {
    const event = await firstEvent(link, run);
    if (event) oldest = Math.min(oldest, millis(event.eventTime));
    for (const reference of referencesIn(event)) keys.add(keyIn(reference, run));
  }
  return { oldest, keys };
}

/** Removes the payloads of this namespace that no open run and no retained history can refer to. */
export async function prunePayloads(link: Link, { olderThanDays = 0 }: PruneOptions = {}): Promise<Pruned> {
  if (!(olderThanDays >= 0 && olderThanDays <= 36_500)) {
    throw new CurfewError(`The age to prune from must be between 0 and 36500 days, not ${olderThanDays}.`);
  }
  const { blobs, scope } = link.store;
  const stored: { key: string; size: number }[] = [];
  for await (const entry of blobs.list(prefixOf(scope))) stored.push(entry);
  const before = (time: number) => {
    const limit = dayOf(Math.max(0, time - MARGIN_MS));
    return ({ key }: { key: string }) => (dayIn(key) ?? limit) < limit;
  };

  // Each step asks more of the server than the last, and is taken only if something may still go.
  let unwanted = stored.filter(before(Date.now() - Math.max(0, olderThanDays * DAY_MS - MARGIN_MS)));
  if (unwanted.length > 0) {
    const { oldest, roots } = await retainedRuns(link);
    unwanted = unwanted.filter(before(oldest));
    const inherited = await inheritance(link, unwanted.length > 0 ? roots : []);
    unwanted = unwanted.filter(before(inherited.oldest)).filter(({ key }) => !inherited.keys.has(key));
  }
  for (const { key } of unwanted) await blobs.remove(key);
  const bytes = unwanted.reduce((sum, { size }) => sum + size, 0);
  return { store: blobs.location, removed: unwanted.length, bytes, kept: stored.length - unwanted.length };
}
