import { hostname } from "node:os";
import type { Client } from "@temporalio/client";
import { msOf } from "../../history/events.js";

/** A live worker polls at least once a minute, and the server remembers one for five. */
const POLLED_WITHIN_MS = 75_000;

/** Whether a live worker polls `taskQueue`. In doubt it says yes. */
export async function isPolled(client: Client, taskQueue: string): Promise<boolean> {
  const request = { namespace: client.options.namespace, taskQueue: { name: taskQueue } };
  const queue = await client.workflowService.describeTaskQueue(request).catch(() => undefined);
  const since = Date.now() - POLLED_WITHIN_MS;
  return (
    queue?.pollers.some(({ lastAccessTime, identity }) => msOf(lastAccessTime) >= since && !hasDied(identity)) ?? true
  );
}

/** A worker's identity is `pid@host`, so the end of one on this machine shows at once. */
function hasDied(identity: string | null | undefined): boolean {
  const [, pid, host] = /^(\d+)@(.*)$/.exec(identity ?? "") ?? [];
  if (host !== hostname()) return false;
  try {
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
