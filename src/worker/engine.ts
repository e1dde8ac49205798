import { once } from "node:events";
import { type Stats, unwatchFile, watchFile } from "node:fs";
import type { Client } from "@temporalio/client";
import { type InjectedSinks, Worker, type WorkerOptions } from "@temporalio/worker";
import type { WorkflowInfo } from "@temporalio/workflow";
import { createActivities } from "../../activities/index.js";
import { defaultModelSettings } from "../../activities/model/index.js";
import { endAllProcesses } from "../../activities/process/groups.js";
import type { ResourceOptions, Resources, Runner } from "../../activities/worker/resources.js";
import { createResources } from "../../activities/worker/resources.js";
import { CurfewError } from "../core/errors.js";
import { ownQueue } from "../core/ids.js";
import type { Activities, Host } from "../core/stored/index.js";
import { clip } from "../core/text.js";
import type { WorkflowClosing } from "../core/tracing.js";
import { portsInUse } from "../server/boot.js";
import { serverPaths } from "../server/protocol.js";
import type { ProviderName } from "../settings/served.js";
import { hostName } from "../system/home.js";
import type { TracingSetting } from "./options.js";
import { watchStore } from "./store-watch.js";
import type { Tracing } from "./tracing/tracing.js";

export interface EngineOptions extends ResourceOptions {
  /** The worker polls its host's queue though it holds nothing that is tied to the host. */
  needsHost?: boolean;
  /** By default, as CURFEW_TRACING says. */
  tracing?: TracingSetting;
}

/** The part of a `Runner` that differs between curfew's own worker and an application's. */
type EngineRunner = Omit<Runner, "host" | "draining" | "closed"> & { tracer?: Tracing };

/** How curfew's activities need a worker to be set. */
export const ACTIVITY_TUNING = {
  // Calls mostly wait. A fan-out of 1,000 needs a slot for each, and more for what cancels them.
  maxConcurrentActivityTaskExecutions: 5000,
  // The activities pace their own heartbeats.
  maxHeartbeatThrottleInterval: 100,
} satisfies Partial<WorkerOptions>;

/** Child processes are the process's, not one engine's. */
let openEngines = 0;

/** curfew's activities and all that they hold, for a Temporal worker to run. */
export class Engine {
  readonly activities: Activities;
  /** For the worker that runs the workflows. */
  readonly sinks: InjectedSinks<{ curfew: { closing(closing: WorkflowClosing): void } }>;
  readonly resources: Resources;
  /** The run of each Temporal worker that has the engine's activities. The engine outlasts them all. */
  readonly runs: Promise<unknown>[] = [];
  private host?: Host;
  private hostPolled?: Promise<void>;
  private readonly draining = new AbortController();
  private readonly drained = once(this.draining.signal, "abort");
  private readonly closed = new AbortController();
  private closing?: Promise<void>;

  constructor(
    private readonly options: EngineOptions,
    private readonly worker: EngineRunner,
  ) {
    const { home, tracer } = worker;
    this.resources = createResources(options, {
      ...worker,
      draining: this.draining.signal,
      closed: this.closed.signal,
      host: () => this.host,
      temporal: () => [
        ...worker.temporal(),
        ...[7233, 8233, ...Object.values(portsInUse(serverPaths(home).ports))].map((port) => `127.0.0.1:${port}`),
      ],
    });
    this.activities = createActivities(this.resources);
    const { lifetimes, reader } = this.resources;
    const fn = (info: WorkflowInfo, closing: WorkflowClosing): void => {
      void lifetimes.closed(info.workflowId);
      tracer?.closing(info, closing);
    };
    this.sinks = { curfew: { closing: { fn } } };
    void watchStore(reader, worker.taskQueue, options.warn, this.closed.signal);
    // A run's own worker ends with its run, which keeps the file as it was.
    if (!worker.taskQueue.startsWith(ownQueue("")))
      for (const path of new Set(options.files?.flatMap(({ paths }) => paths))) this.warnOfChanges(path);
    openEngines++;
  }

  private warnOfChanges(path: string): void {
    const advice = "This worker serves the file as it was. Start the worker again to serve it as it is now.";
    const warn = (now: Stats, was: Stats) =>
      now.mtimeMs !== was.mtimeMs && this.options.warn(`${path} has changed on disk. ${advice}`);
    watchFile(path, { persistent: false, interval: 1000 }, warn);
    void this.drained.then(() => unwatchFile(path, warn));
  }

  /** Has the worker poll the task queue that only this machine's workers do, if some of its work is tied to the machine. */
  async pollHostIfNeeded(): Promise<void> {
    const { registry, home, taskQueue, poll } = this.resources;
    if (!this.options.needsHost && !registry.usesHost) return;
    const name = hostName(home);
    this.host ??= { name, queue: `${taskQueue}@${name}` };
    this.hostPolled ??= poll(this.host.queue);
    await this.hostPolled;
  }

  /** Runs one more Temporal worker with the engine's activities, until the engine closes. */
  start(options: WorkerOptions): Promise<{ worker: Worker; run: Promise<void> }> {
    const started = Worker.create({ ...ACTIVITY_TUNING, ...options, activities: this.activities }).then((worker) => {
      void this.drained.then(() => shutDown(worker));
      return { worker, run: worker.run() };
    });
    this.runs.push(started.then(({ run }) => run).catch(() => undefined));
    return started;
  }

  /** Takes no more work, gives the calls in flight `graceMs` to finish, and ends all that it started. */
  close(graceMs: number): Promise<void> {
    const { calls, budgets, agents, registry } = this.resources;
    this.draining.abort();
    setTimeout(() => calls.close(), graceMs).unref();
    const close = async (): Promise<void> => {
      for (const run of this.runs) await run;
      calls.close();
      await budgets.close();
      this.closed.abort();
      const closing = [...agents.values()].map(({ conversation }) => conversation.close());
      await Promise.all([...closing, registry.close(), this.worker.tracer?.close()]);
      if (--openEngines === 0) await endAllProcesses();
    };
    this.closing ??= close();
    return this.closing;
  }
}

export const shutDown = (worker: Worker) => worker.getState() === "RUNNING" && worker.shutdown();

/** The first provider that has a key in the environment. */
export const defaultProvider = (): ProviderName => defaultModelSettings(process.env).provider;

/** OpenTelemetry is loaded only when tracing is on. */
export async function openTracing(options: EngineOptions, client: () => Client): Promise<Tracing | undefined> {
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
