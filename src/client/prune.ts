// Whatever a worker or a client puts into a history it writes to the store afresh, so a run's payloads are no older
// than the run. The exception is what the server copies by itself: the input of a retry, a cron run or a child that
// started late, and the past of a run that was reset. The first event of the history gives those away.
import type { Payload } from "@temporalio/common";
import { CurfewError } from "../core/errors.js";
import { isObject, tryParseJson } from "../core/json.js";
import type { Execution } from "../core/stored/index.js";
import { msOf } from "../history/events.js";
import { listed } from "../history/executions.js";
import { HistoryReader, unlessMissing } from "../history/reader.js";
import { DRIVER_NAME, dayIn, dayOf, indexOf, listedBy, prefixOf } from "../store/format.js";
import { mapSome } from "../system/wait.js";
import type { Link } from "./connection.js";

const DAY_MS = 86_400_000;
/** Covers a payload written just before its run began, a list of runs that lags, and clocks that disagree. */
const MARGIN_MS = DAY_MS;

/** When the oldest retained run began, and the runs that no retained parent answers for. */
async function retainedRuns({ client }: Link): Promise<{ oldest: number; roots: Execution[] }> {
  const runs = new Map<string, Execution & { parent: string }>();
  let oldest = Date.now();
  for await (const { id, info } of listed(client, "")) {
    const runId = info.execution?.runId ?? "";
    oldest = Math.min(oldest, msOf(info.startTime));
    runs.set(runId, { id, runId, parent: info.parentExecution?.runId ?? "" });
  }
  return { oldest, roots: [...runs.values()].filter(({ parent }) => !runs.has(parent)) };
}

/** The keys of our stored payloads anywhere in a message. The SDK writes references as plain JSON, whatever the codecs. */
function keysIn(message: unknown, id: string): unknown[] {
  if (typeof message !== "object" || message === null || ArrayBuffer.isView(message)) return [];
  const { externalPayloads, data }: Payload = message;
  if (!externalPayloads?.length) return Object.values(message).flatMap((part) => keysIn(part, id));
  const reference = tryParseJson(Buffer.from(data ?? []).toString());
  if (!isObject(reference) || !isObject(reference.claimData))
    throw new CurfewError(`Nothing was pruned: cannot tell which stored payload is the input of ${id}.`);
  return reference.driverName === DRIVER_NAME ? [reference.claimData.key] : [];
}

async function scheduledInputs({ client, namespace }: Link): Promise<Set<unknown>> {
  const keys = new Set<unknown>();
  for await (const { scheduleId } of client.schedule.list()) {
    const { schedule } = await client.workflowService.describeSchedule({ namespace, scheduleId });
    for (const key of keysIn(schedule, scheduleId)) keys.add(key);
  }
  return keys;
}

/** What the runs brought with them from before they began: the keys of their inputs, and the time of their past. */
async function inheritance(link: Link, runs: Execution[]): Promise<{ oldest: number; keys: Set<unknown> }> {
  const [keys, reader] = [await scheduledInputs(link), new HistoryReader(link.client)];
  let oldest = Date.now();
  for (const run of runs) {
    const event = await unlessMissing(reader.rawFirst(run, { maximumPageSize: 1 }));
    if (event) oldest = Math.min(oldest, msOf(event.eventTime));
    for (const key of keysIn(event, run.id)) keys.add(key);
  }
  return { oldest, keys };
}

/**
 * Removes the payloads of this namespace that no open run and no retained history can refer to. Those younger than
 * `olderThanDays` stay too, such as for histories that were archived or exported.
 */
export async function prunePayloads(link: Link, { olderThanDays = 0 } = {}) {
  if (!(olderThanDays >= 0 && olderThanDays <= 36_500))
    throw new CurfewError(`The age to prune from must be between 0 and 36500 days, not ${olderThanDays}.`);
  const { blobs, scope } = link.store;
  const stored: { key: string; size: number }[] = [];
  for await (const entry of blobs.list(prefixOf(scope))) stored.push(entry);
  const before = (time: number) => {
    const limit = dayOf(Math.max(0, time - MARGIN_MS));
    return ({ key }: { key: string }) => (dayIn(listedBy(key)) ?? limit) < limit;
  };

  // Each step asks more of the server than the last, and is taken only if something may still go.
  let unwanted = stored.filter(before(Date.now() - Math.max(0, olderThanDays * DAY_MS - MARGIN_MS)));
  if (unwanted.length > 0) {
    const { oldest, roots } = await retainedRuns(link);
    unwanted = unwanted.filter(before(oldest));
    const inherited = await inheritance(link, unwanted.length > 0 ? roots : []);
    unwanted = unwanted.filter(before(inherited.oldest)).filter(({ key }) => !inherited.keys.has(listedBy(key)));
  }
  for (const { key } of unwanted) await blobs.remove(key);
  const bytes = unwanted.reduce((sum, { size }) => sum + size, 0);
  const count = (entries: typeof stored) => entries.filter(({ key }) => key === listedBy(key)).length;
  return { store: blobs.location, removed: count(unwanted), bytes, kept: count(stored) - count(unwanted) };
}

/** Removes what was stored for the workflow. A Schedule's input is stored under the id that it gives its runs, and stays. */
export async function removePayloads(link: Link, id: string, root = id): Promise<void> {
  const { blobs, scope } = link.store;
  const entries: string[] = [];
  for await (const { key } of blobs.list(indexOf(scope, id))) entries.push(key);
  // Another run may have taken the id of a child that had ended.
  if (entries.length === 0 || ((await link.store.rootOf?.(id)) ?? root) !== root) return;
  const kept = id === root ? await scheduledInputs(link) : undefined;
  const unwanted = entries.filter((entry) => !kept?.has(listedBy(entry)));
  await mapSome(unwanted, (entry) => blobs.remove(listedBy(entry)).then(() => blobs.remove(entry)));
}
