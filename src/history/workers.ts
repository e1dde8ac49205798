// Whether there is a worker. Commands, the library and workers all ask here.
import { hostname } from "node:os";
import type { Client } from "@temporalio/client";
import { getOrAdd } from "../core/cached.js";
import { codeOf } from "../core/errors.js";
import { grpcFailure } from "../system/outage.js";
import { msOf } from "./events.js";
import type { Described } from "./reader.js";

/** A live worker polls at least once a minute, and the server remembers one for five. */
const POLLED_WITHIN_MS = 75_000;
/** A worker takes a task within milliseconds, unless it is overloaded or gone. */
const UNCLAIMED_MS = 5000;
/** A killed worker's sticky queue holds the first task for 2 s, and a live worker may be busy. */
const PROBE_MS = 7000;
/** How a query fails with no worker. RESOURCE_EXHAUSTED is for one that finds another still waiting. */
const UNANSWERED = { CANCELLED: 1, DEADLINE_EXCEEDED: 4, RESOURCE_EXHAUSTED: 8, FAILED_PRECONDITION: 9 };
const QUEUE_TYPES = { workflows: 1, activities: 2 };
const SCHEDULED = 1;

/** The workers as they are now. The server is asked once about each queue, so make a new one to look again. */
export class Workers {
  private readonly polled = new Map<string, Promise<boolean>>();

  constructor(private readonly client: Client) {}

  /** The identities of the live workers that poll a task queue. */
  async on(name: string, tasks: keyof typeof QUEUE_TYPES = "workflows"): Promise<string[]> {
    const { options, workflowService } = this.client;
    const request = { namespace: options.namespace, taskQueue: { name }, taskQueueType: QUEUE_TYPES[tasks] };
    const { pollers } = await workflowService.describeTaskQueue(request);
    const recent = pollers.filter(({ lastAccessTime }) => Date.now() - msOf(lastAccessTime) < POLLED_WITHIN_MS);
    return recent.map(({ identity }) => identity ?? "").filter((identity) => !hasDied(identity));
  }

  /** Whether a worker polls this open workflow's queue, and leaves none of its tasks waiting. In doubt it says yes. */
  async attend({ taskQueue, pending }: Pick<Described, "taskQueue"> & Partial<Described>): Promise<boolean> {
    const { pendingWorkflowTask: task, pendingActivities } = pending ?? {};
    const waiting = [
      ...(task?.state === SCHEDULED ? [task.originalScheduledTime ?? task.scheduledTime] : []),
      ...(pendingActivities ?? []).filter(({ state }) => state === SCHEDULED).map((each) => each.scheduledTime),
    ];
    if (waiting.some((time) => time && Date.now() - msOf(time) > UNCLAIMED_MS)) return false;
    return getOrAdd(
      this.polled,
      taskQueue,
      async () => (await this.on(taskQueue).catch(() => undefined))?.length !== 0,
    );
  }

  /**
   * Has a worker prove that it is there, since the server goes on listing one that has died elsewhere. It asks with a
   * query, which leaves nothing behind. An update would wait on the server for the next worker.
   */
  async answerFor(id: string): Promise<boolean> {
    const { client } = this;
    const target = { namespace: client.options.namespace, execution: { workflowId: id } };
    const ask = () => client.workflowService.queryWorkflow({ ...target, query: { queryType: "status" } });
    try {
      await client.withDeadline(Date.now() + PROBE_MS, ask);
      return true;
    } catch (error) {
      // A query that fails in any other way has reached a worker, or the next request will say what is wrong.
      return !Object.values(UNANSWERED).includes(grpcFailure(error)?.code ?? 0);
    }
  }
}

/** A worker's identity is `pid@host`, so the end of one on this machine shows at once. */
function hasDied(identity: string): boolean {
  const [, pid, host] = /^(\d+)@(.*)$/.exec(identity) ?? [];
  if (host !== hostname()) return false;
  try {
    return !process.kill(Number(pid), 0);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}
