// Temporal retries for ever a task whose payload cannot be read or stored, and no timer or cancel reaches its workflow.
import { setTimeout as sleep } from "node:timers/promises";
import { storeFaultIn } from "../core/errors.js";
import { msOf } from "../history/events.js";
import { listed, OUR_TYPES, roughly, taskFailureIn } from "../history/executions.js";
import type { Described, HistoryReader } from "../history/reader.js";
import { lastFault } from "../store/driver.js";
import { mapSome } from "../system/wait.js";

/** Long enough for a store's restart, or for another worker that has the payload. */
const PATIENCE_MS = 30_000;
const LOOK_MS = 1500;
/** The server makes no attempt that it cannot make before the deadline, and they are this far apart. */
const LAST_RETRY_MS = 5000;
/** Visibility lags, so a workflow that is stuck may not be listed at once. */
const WATCH_MS = 5 * LOOK_MS;

const STARTED = 2;

/** After a fault of the store, terminates the workflows of `taskQueue` that stay stuck on one, with its words. */
export async function watchStore(
  read: () => HistoryReader,
  taskQueue: string,
  warn: (message: string) => void,
  closed: AbortSignal,
): Promise<void> {
  let stuckSince = new Map<string, number>();
  const look = async (): Promise<void> => {
    const reader = read();
    const query = `${OUR_TYPES} AND ExecutionStatus = "Running" AND ${roughly("TaskQueue", taskQueue)}`;
    const ids = new Set<string>();
    for await (const { id, info } of listed(reader.client, query)) if (info.taskQueue === taskQueue) ids.add(id);
    const stuck = new Map<string, number>();
    await mapSome([...ids], async (id) => {
      const found = await reader.describe(id);
      const fault = found?.open && (await faultOf(reader, found).catch(() => undefined));
      if (!fault) return;
      stuck.set(id, stuckSince.get(id) ?? Date.now());
      // The activity's deadline would end the workflow with a message about time.
      const due = Math.min(
        (stuck.get(id) ?? 0) + PATIENCE_MS,
        (fault.deadline || Infinity) - LAST_RETRY_MS - 4 * LOOK_MS,
      );
      if (Date.now() < due) return;
      await reader.client.workflow.getHandle(id, found.runId).terminate(fault.message);
      warn(`"${id}" was terminated. ${fault.message}`);
    });
    stuckSince = stuck;
  };
  while (!closed.aborted) {
    if (stuckSince.size > 0 || Date.now() - lastFault.at < WATCH_MS) await look().catch(() => undefined);
    await sleep(LOOK_MS, undefined, { ref: false });
  }
}

async function faultOf(reader: HistoryReader, found: Described) {
  const message = storeFaultIn(await taskFailureIn(reader, found).then((failed) => failed?.error?.()));
  if (message) return { message };
  for (const { lastFailure, expirationTime, state, lastStartedTime } of found.pending.pendingActivities ?? []) {
    // A call that has been running for a while has got past the store.
    if (state === STARTED && Date.now() - msOf(lastStartedTime) > LOOK_MS) continue;
    const message = storeFaultIn(await reader.payloads.error(lastFailure, { id: found.id }));
    if (message) return { message, deadline: msOf(expirationTime) };
  }
  return undefined;
}
