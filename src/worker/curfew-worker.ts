import { once } from "node:events";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { DataConverter } from "@temporalio/common";
import type { LogLevel, Worker, WorkerOptions } from "@temporalio/worker";
import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime } from "@temporalio/worker";
import type { Link } from "../client/connection.js";
import { CurfewError, messageOf } from "../core/errors.js";
import { oneLine } from "../core/text.js";
import { ensureSearchAttributes } from "../server/search-attributes.js";
import type { Served } from "../settings/served.js";
import { loadHttp } from "../system/http.js";
import { packagePath } from "../system/paths.js";
import { settlesWithin } from "../system/wait.js";
import { Engine, type EngineOptions, openTracing } from "./engine.js";
import type { Tracing } from "./tracing/tracing.js";

export interface CurfewWorkerOptions extends EngineOptions {
  taskQueue: string;
  deployment?: { name: string; buildId: string };
  /** Where to answer Prometheus, as `IP:PORT`. */
  metrics?: string;
  interceptors?: WorkerOptions["interceptors"];
  /** For the task queue alone. A call that waited for a slot on a host's queue would take the host to be away. */
  slots?: Pick<WorkerOptions, `maxConcurrent${"Activity" | "Workflow"}TaskExecutions`>;
}

const WORKFLOW_TUNING = {
  maxCachedWorkflows: 1500,
  // How long a killed worker holds up the workflows that it had cached.
  stickyQueueScheduleToStartTimeout: "2s",
  // Templates are bounded by work, not time. On a loaded machine the worst would pass the default of 5 s on every retry.
  isolateExecutionTimeout: "30s",
} satisfies Partial<WorkerOptions> & { isolateExecutionTimeout: string };

// This thread has nothing else to do while the workflows' thread starts. A fault shows at the first request.
process.once("worker", () => loadHttp().catch(() => undefined));

/** A run keeps its own rules on any later build, so it follows the current one, where a fix can reach it. */
function versioning({ deployment }: CurfewWorkerOptions): Partial<WorkerOptions> {
  if (!deployment) return {};
  const version = { deploymentName: deployment.name, buildId: deployment.buildId };
  return { workerDeploymentOptions: { version, useWorkerVersioning: true, defaultVersioningBehavior: "AUTO_UPGRADE" } };
}

/** With a codec, failures' messages must go through it too. */
export function withEncodedFailures(converter: DataConverter = {}): DataConverter {
  if (!converter.payloadCodecs?.length) return converter;
  return { failureConverterPath: packagePath("dist/src/worker/encoded-failures.cjs"), ...converter };
}

export function bundlePath(codec = false): string {
  const path = packagePath(`dist/workflow-bundle${codec ? "-codec" : ""}.js`);
  if (!existsSync(path)) throw new CurfewError("The workflow bundle is missing. Run `npm run build`.");
  return path;
}

/** A Temporal worker for curfew's workflows and activities, with a second for the work that is tied to this host. */
export class CurfewWorker {
  readonly engine: Engine;
  /** Rejects if a worker fails for good. */
  readonly failed: Promise<never>;
  private readonly failing = new AbortController();
  private identity = "";
  private closing?: Promise<void>;

  private constructor(
    private readonly link: Link,
    private readonly connection: NativeConnection,
    private readonly options: CurfewWorkerOptions,
    tracer: Tracing | undefined,
  ) {
    const indexed = ensureSearchAttributes(link);
    this.engine = new Engine(options, {
      client: () => link.client,
      indexed: () => indexed,
      identity: () => this.identity,
      taskQueue: options.taskQueue,
      home: link.home,
      embedded: link.embedded,
      temporal: () => [link.address, link.uiLink("") ?? ""],
      poll: (queue) => this.poll(queue),
      apiKey: String(link.native.apiKey ?? ""),
      tracer,
    });
    this.failed = once(this.failing.signal, "abort").then(() => Promise.reject(this.failing.signal.reason));
    this.failed.catch(() => undefined);
  }

  static async start(link: Link, options: CurfewWorkerOptions): Promise<CurfewWorker> {
    installRuntime(options.warn, options.metrics);
    if (link.unshared) options.warn(link.unshared);
    const tracing = await openTracing(options, () => link.client);
    const connection = await NativeConnection.connect(link.native);
    let self: CurfewWorker | undefined;
    try {
      self = new CurfewWorker(link, connection, options, tracing);
      const workflows = {
        ...WORKFLOW_TUNING,
        workflowBundle: { codePath: bundlePath(Boolean(link.dataConverter.payloadCodecs?.length)) },
        sinks: self.engine.sinks,
        ...versioning(options),
        ...options.slots,
      };
      await Promise.all([self.engine.pollHostIfNeeded(), self.poll(options.taskQueue, workflows)]);
      return self;
    } catch (error) {
      await (self?.close(0) ?? connection.close());
      throw error;
    }
  }

  /** Serves one more file from now on. */
  async serve(served: Served): Promise<void> {
    this.engine.resources.registry.serve(served);
    await this.engine.pollHostIfNeeded();
  }

  /** Closes the engine, and then the connection. */
  close(graceMs: number): Promise<void> {
    const closed = this.engine.close(graceMs);
    this.closing ??= closed.then(() => this.connection.close());
    return this.closing;
  }

  private async poll(taskQueue: string, more?: Partial<WorkerOptions>): Promise<void> {
    const { link, connection } = this;
    const { worker, run } = await this.engine.start({
      ...more,
      connection,
      taskQueue,
      namespace: link.namespace,
      dataConverter: withEncodedFailures(link.dataConverter),
      interceptors: this.options.interceptors,
      // The engine decides when calls in flight have had long enough.
      shutdownGraceTime: "1 day",
    });
    const fail = (why: string) =>
      this.closing || this.failing.abort(new CurfewError(`The worker failed, and takes no more work: ${why}`));
    const stopped = run.catch((error) => void fail(messageOf(error)));
    this.identity = worker.options.identity;
    // The SDK may shut down by itself, and `run` then waits for the calls in flight.
    void whenStopping(worker)
      .then(() => settlesWithin(stopped, 1000))
      .then(() => fail("Temporal's SDK has shut it down. CURFEW_LOG=debug shows why."));
  }
}

/** A worker does not say when it is asked to shut down, so its state is looked at this often. */
const LOOK_MS = 100;

export async function whenStopping(worker: Worker): Promise<void> {
  while (["INITIALIZED", "RUNNING"].includes(worker.getState())) await sleep(LOOK_MS);
}

const LEVELS: LogLevel[] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"];

/** What the SDK warns of though curfew expects it, and reports in its own way. */
const EXPECTED =
  /^(Activity failed|Workflow failed)$|^No workflows registered|not found|NotFound|heartbeat|UnhandledCommand|unhandled command|gRPC call .* retried/i;

/**
 * Keeps Temporal's SDK off standard output and quiet about routine, and leaves signals to the application.
 * `CURFEW_LOG=debug` shows all. An application that has installed a runtime of its own keeps it.
 * `metrics` is where to answer Prometheus.
 */
export function installRuntime(warn: (message: string) => void, metrics?: string): void {
  const asked = LEVELS.find((level) => level === process.env.CURFEW_LOG?.toUpperCase());
  const said = new Set<string>();
  const quiet = new DefaultLogger("WARN", ({ message, meta }) => {
    if (EXPECTED.test(message) || said.has(message)) return;
    if (said.size < 1000) said.add(message);
    const cause = meta?.error ?? meta?.failure;
    warn(`Temporal: ${oneLine(message, 300)}${cause ? ` (${oneLine(messageOf(cause), 500)})` : ""}`);
  });
  const filter = makeTelemetryFilterString({ core: asked ?? "WARN", other: asked ?? "ERROR" });
  try {
    Runtime.install({
      logger: asked ? new DefaultLogger(asked) : quiet,
      telemetryOptions: {
        logging: { filter, forward: {} },
        ...(metrics && { metrics: { prometheus: { bindAddress: metrics } } }),
      },
      shutdownSignals: [],
    });
  } catch (error) {
    if (error instanceof Error && error.name === "IllegalStateError") return;
    throw metrics ? new CurfewError(`Cannot serve metrics at ${metrics}: ${messageOf(error)}`) : error;
  }
}
