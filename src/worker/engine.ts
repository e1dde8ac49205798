import { EventEmitter, once } from "node:events";
import { type Stats, unwatchFile, watchFile } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker, type WorkerOptions } from "@temporalio/worker";
import type { WorkflowInfo } from "@temporalio/workflow";
import { createActivities } from "../../activities/index.js";
import { defaultModelSettings } from "../../activities/model/index.js";
import { endAllProcesses } from "../../activities/process/groups.js";
import { createResources, type ResourceOptions, type Runner } from "../../activities/worker/resources.js";
import { lazily } from "../core/cached.js";
import { CurfewError } from "../core/errors.js";
import { ownQueue } from "../core/ids.js";
import type { Host } from "../core/stored/index.js";
import { clip } from "../core/text.js";
import type { WorkflowClosing } from "../core/tracing.js";
import { portsInUse } from "../server/boot.js";
import { serverPaths } from "../server/protocol.js";
import type { ProviderName } from "../settings/served.js";
import { hostName } from "../system/home.js";
import type { TracingSetting } from "./options.js";
import { watchStore } from "./store-watch.js";

export interface EngineOptions extends ResourceOptions {
  /** The worker polls its host's queue though it holds nothing that is tied to the host. */
  needsHost?: boolean;
  /** By default, as CURFEW_TRACING says. */
  tracing?: TracingSetting;
}

/** The part of a `Runner` that differs between curfew's own worker and an application's. */
type EngineRunner = Pick<Runner, "client" | "indexed" | "temporal" | "taskQueue" | "home" | "embedded" | "apiKey">;

/** How curfew's activities need a worker to be set. */
export const ACTIVITY_TUNING = {
  // Calls mostly wait. A fan-out of 1,000 needs a slot for each, and more for what cancels them.
  maxConcurrentActivityTaskExecutions: 5000,
  // The activities pace their own heartbeats.
  maxHeartbeatThrottleInterval: 100,
} satisfies Partial<WorkerOptions>;

/** Child processes are the process's, not one engine's. */
let openEngines = 0;

export type Engine = Awaited<ReturnType<typeof openEngine>>;

/** curfew's activities and all that they hold, for a Temporal worker to run. It adds the workers that they need. */
export async function openEngine(options: EngineOptions, runner: EngineRunner) {
  const { home, taskQueue } = runner;
  const [draining, closed] = [new AbortController(), new AbortController()];
  const drained = once(draining.signal, "abort");
  /** The run of each Temporal worker that has the engine's activities. The engine outlasts them all. */
  const runs: Promise<unknown>[] = [];
  /** The worker that runs the workflows. No activity runs before it does. */
  let first: Worker;
  let host: Host | undefined;
  const stops = new EventEmitter();

  const tracer = await openTracing(options, runner.client);
  const resources = createResources(options, {
    ...runner,
    tracer,
    poll,
    draining: draining.signal,
    closed: closed.signal,
    host: () => host,
    identity: () => first.options.identity,
    temporal: () => [
      ...runner.temporal(),
      ...[7233, 8233, ...Object.values(portsInUse(serverPaths(home).ports))].map((port) => `127.0.0.1:${port}`),
    ],
  });
  const { calls, budgets, agents, registry, lifetimes, reader } = resources;
  const activities = createActivities(resources);
  const fn = (info: WorkflowInfo, closing: WorkflowClosing): void => {
    void lifetimes.closed(info.workflowId);
    tracer?.closing(info, closing);
  };
  void watchStore(reader, taskQueue, options.warn, closed.signal);
  // A run's own worker ends with its run, which keeps the file as it was.
  if (!taskQueue.startsWith(ownQueue("")))
    for (const path of new Set(options.files?.flatMap(({ paths }) => paths))) warnOfChanges(path, options, drained);
  openEngines++;

  /** Takes charge of a running Temporal worker that has the engine's activities. */
  function adopt(worker: Worker, run: Promise<void>): void {
    first ??= worker;
    runs.push(run.catch(() => undefined));
    void drained.then(() => worker.getState() === "RUNNING" && worker.shutdown());
    void whenStopping(worker).then(() => stops.emit("stop", run));
  }

  /** Runs one more worker, like the first, for calls that are tied to this host or this process. */
  function poll(taskQueue: string): Promise<void> {
    const { connection, namespace, identity, dataConverter, interceptors, shutdownGraceTimeMs: grace } = first.options;
    const like = { connection, namespace, identity, dataConverter, interceptors, shutdownGraceTime: grace };
    const creating = Worker.create({ ...ACTIVITY_TUNING, ...like, taskQueue, activities });
    const started = creating.then((worker) => adopt(worker, worker.run()));
    runs.push(started.catch(() => stops.emit("stop", started)));
    return started;
  }

  const pollHost = lazily(() => {
    const name = hostName(home);
    host = { name, queue: `${taskQueue}@${name}` };
    return poll(host.queue);
  });

  const windUp = lazily(async () => {
    for (const run of runs) await run;
    calls.close();
    await budgets.close();
    closed.abort();
    const closing = [...agents.values()].map(({ conversation }) => conversation.close());
    await Promise.all([...closing, registry.close(), tracer?.close()]);
    if (--openEngines === 0) await endAllProcesses();
  });

  return {
    activities,
    /** For the worker that runs the workflows. */
    sinks: { curfew: { closing: { fn } } },
    resources,
    adopt,
    first: (): Worker | undefined => first,
    /** Gives the run of the first worker that begins to shut down, or cannot start. */
    stopping: once(stops, "stop") as Promise<[run: Promise<void>]>,
    /** Polls the task queue that only this machine's workers do, if some of the work is tied to the machine. */
    async pollHostIfNeeded(): Promise<void> {
      if (options.needsHost || registry.usesHost) await pollHost();
    },
    /** Takes no more work, gives the calls in flight `graceMs` to finish, and ends all that it started. */
    close(graceMs: number): Promise<void> {
      draining.abort();
      setTimeout(() => calls.close(), graceMs).unref();
      return windUp();
    },
  };
}

function warnOfChanges(path: string, options: EngineOptions, until: Promise<unknown>): void {
  const advice = "This worker serves the file as it was. Start the worker again to serve it as it is now.";
  const warn = (now: Stats, was: Stats) =>
    now.mtimeMs !== was.mtimeMs && options.warn(`${path} has changed on disk. ${advice}`);
  watchFile(path, { persistent: false, interval: 1000 }, warn);
  void until.then(() => unwatchFile(path, warn));
}

/** A worker does not say when it is asked to shut down, so its state is looked at this often. */
const LOOK_MS = 100;

async function whenStopping(worker: Worker): Promise<void> {
  while (["INITIALIZED", "RUNNING"].includes(worker.getState())) await sleep(LOOK_MS);
}

/** The first provider that has a key in the environment. */
export const defaultProvider = (): ProviderName => defaultModelSettings(process.env).provider;

/** OpenTelemetry is loaded only when tracing is on. */
async function openTracing(options: EngineOptions, client: Runner["client"]) {
  const setting = options.tracing ?? askedByEnvironment();
  if (!setting) return undefined;
  const [{ Tracing }, { openSpans }] = await Promise.all([
    import("./tracing/tracing.js"),
    import("./tracing/spans.js"),
  ]);
  const spans = await openSpans(setting === true ? undefined : setting.exporter, options.warn);
  return new Tracing(spans, client, options.customModels);
}

function askedByEnvironment(): boolean {
  const value = process.env.CURFEW_TRACING?.trim() ?? "";
  if (/^(1|true|on)$/i.test(value)) return true;
  if (/^(0|false|off|)$/i.test(value)) return false;
  throw new CurfewError(
    `CURFEW_TRACING must be 1 or 0, not "${clip(value, 80)}". The collector's address goes in OTEL_EXPORTER_OTLP_ENDPOINT.`,
  );
}
