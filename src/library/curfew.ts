import { connect, type Link } from "../client/connection.js";
import { DEFAULT_TASK_QUEUE } from "../client/request.js";
import { SERVER_OPTIONS } from "../client/server-options.js";
import { CurfewError, failAfter } from "../core/errors.js";
import { defined } from "../core/json.js";
import type { Limits } from "../core/stored/index.js";
import { amount, checkOptions, pick } from "../settings/options.js";
import { LONGEST_TIMER_MS } from "../system/wait.js";
import type { AnyContext } from "../tools/policy.js";
import { GRACE_SECONDS, warnerOf } from "../worker/options.js";
import { beginForEach } from "./for-each.js";
import { SharedConnection } from "./handle.js";
import { CONNECT_OPTIONS, type ConnectOptions, START_OPTIONS, type StartOptions } from "./options.js";
import { beginRun, LibraryRun, resume } from "./runs.js";
import { beginSession, LibrarySession } from "./sessions.js";
import type { Curfew, ForEachOptions, SessionOptions, WithTools } from "./types.js";

function curfewOn(connection: SharedConnection): Curfew {
  const { link, taskQueue, worker } = connection;
  let closing: Promise<void> | undefined;
  const curfew: Curfew = {
    client: link.client,
    taskQueue,
    startSession: (options: WithTools<SessionOptions, AnyContext>) => beginSession(connection, options),
    startForEach: (options) => beginForEach(connection, options as ForEachOptions) as never,
    startWorkflow: (workflow, options) => beginRun(connection, workflow, options),
    resume: (id, options) => resume(connection, id, options),
    session: (id: string, options?: { output?: unknown }) => new LibrarySession(connection, id, options?.output),
    run: (id) => new LibraryRun(connection, id),
    async close(options = {}) {
      checkOptions("close", { graceSeconds: amount }, options);
      const advice = "Work that was open carries on with the next worker, and a new handle on its id finds it.";
      connection.end(new CurfewError(`This Curfew was closed. ${advice}`));
      const graceMs = Math.min((options.graceSeconds ?? GRACE_SECONDS) * 1000, LONGEST_TIMER_MS);
      closing ??= Promise.resolve(worker?.close(graceMs)).finally(() => link.close());
      return closing;
    },
  };
  // So that logging it prints neither the connection nor its key.
  return Object.defineProperty(curfew, "client", { enumerable: false });
}

function linkFor(options: ConnectOptions): Promise<Link> {
  const server = pick(SERVER_OPTIONS, options);
  return connect({ ...server, interceptors: options.interceptors?.client, notify: warnerOf(options) });
}

export async function connectCurfew(options: ConnectOptions = {}): Promise<Curfew> {
  checkOptions("Curfew.connect", CONNECT_OPTIONS, options);
  return curfewOn(new SharedConnection(await linkFor(options), options.taskQueue ?? DEFAULT_TASK_QUEUE));
}

export async function startCurfew(options: StartOptions = {}): Promise<Curfew> {
  checkOptions("Curfew.start", START_OPTIONS, options);
  return startOn(linkFor, options);
}

/** Starts a worker on the link that `open` gives, once the options have proved usable. */
export async function startOn(
  open: (options: StartOptions) => Promise<Link>,
  options: StartOptions,
  defaults?: Partial<Limits>,
): Promise<Curfew> {
  const { taskQueue = DEFAULT_TASK_QUEUE, deployment, interceptors } = options;
  const { maxConcurrentActivityTaskExecutions, maxConcurrentWorkflowTaskExecutions } = options;
  const temporal = defined({ interceptors, maxConcurrentActivityTaskExecutions, maxConcurrentWorkflowTaskExecutions });
  const held = await (await import("../worker/engine-options.js")).engineOptions(options);
  const loading = import("../worker/curfew-worker.js");
  // A failure to load shows again below.
  loading.catch(() => undefined);
  const link = await open(options);
  const settings = { ...held, taskQueue, deployment, temporal };
  const worker = await loading.then(({ startWorker }) => startWorker(link, settings)).catch(failAfter(link.close));
  const connection = new SharedConnection(link, taskQueue, worker, defaults);
  worker.failed.catch((error: Error) => {
    held.warn(error.message);
    connection.end(error);
    options.onWorkerFailure?.(error);
  });
  return curfewOn(connection);
}
