import { existsSync } from "node:fs";
import type { DataConverter } from "@temporalio/common";
import type { LogLevel, WorkerOptions } from "@temporalio/worker";
import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import type { Link } from "../client/connection.js";
import { lazily } from "../core/cached.js";
import { CurfewError, failAfter, messageOf } from "../core/errors.js";
import { oneLine } from "../core/text.js";
import { ensureSearchAttributes } from "../server/search-attributes.js";
import type { Served } from "../settings/served.js";
import { loadHttp } from "../system/http.js";
import { packagePath } from "../system/paths.js";
import { settlesWithin } from "../system/wait.js";
import { ACTIVITY_TUNING, type Engine, type EngineOptions, openEngine } from "./engine.js";

export interface CurfewWorkerOptions extends EngineOptions {
  taskQueue: string;
  deployment?: { name: string; buildId: string };
  /** Where to answer Prometheus, as `IP:PORT`. */
  metrics?: string;
  /** Slots are for the task queue alone. A call that waited for a slot on a host's queue would take the host to be away. */
  temporal?: Pick<WorkerOptions, "interceptors" | `maxConcurrent${"Activity" | "Workflow"}TaskExecutions`>;
}

const WORKFLOW_TUNING = {
  maxCachedWorkflows: 1500,
  // How long a killed worker holds up the workflows that it had cached.
  stickyQueueScheduleToStartTimeout: "2s",
  // Templates are bounded by work, not time. On a loaded machine the worst would pass the default of 5 s on every retry.
  isolateExecutionTimeout: "30s",
  // The engine decides when calls in flight have had long enough.
  shutdownGraceTime: "1 day",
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

export type CurfewWorker = Awaited<ReturnType<typeof startWorker>>;

/** Starts a Temporal worker for curfew's workflows and activities. */
export async function startWorker(link: Link, options: CurfewWorkerOptions) {
  installRuntime(options.warn, options.metrics);
  if (link.unshared) options.warn(link.unshared);
  const codePath = bundlePath(Boolean(link.dataConverter.payloadCodecs?.length));
  const connection = await NativeConnection.connect(link.native);
  const disconnect = lazily(() => connection.close());
  const indexed = ensureSearchAttributes(link);
  const engine = await openEngine(options, {
    client: () => link.client,
    indexed: () => indexed,
    taskQueue: options.taskQueue,
    home: link.home,
    embedded: link.embedded,
    temporal: () => [link.address, link.uiLink("") ?? ""],
    apiKey: String(link.native.apiKey ?? ""),
  }).catch(failAfter(disconnect));
  const close = (graceMs: number) => engine.close(graceMs).then(disconnect);
  await Worker.create({
    ...ACTIVITY_TUNING,
    ...WORKFLOW_TUNING,
    ...versioning(options),
    ...options.temporal,
    connection,
    taskQueue: options.taskQueue,
    namespace: link.namespace,
    dataConverter: withEncodedFailures(link.dataConverter),
    workflowBundle: { codePath },
    activities: engine.activities,
    sinks: engine.sinks,
  })
    .then((worker) => engine.adopt(worker, worker.run()))
    .then(engine.pollHostIfNeeded)
    .catch(failAfter(() => close(0)));
  const failed = failureOf(engine);
  failed.catch(() => undefined);
  /** Serves one more file from now on. */
  const serve = async (served: Served): Promise<void> => {
    engine.resources.registry.serve(served);
    await engine.pollHostIfNeeded();
  };
  return { engine, failed, serve, close };
}

/** Rejects if a worker fails for good. */
async function failureOf({ stopping, resources }: Engine): Promise<never> {
  const [run] = await stopping;
  // The SDK may shut down by itself, and `run` then waits for the calls in flight.
  const why = (await settlesWithin(run, 1000)) ? await run.catch(messageOf) : undefined;
  if (resources.draining.aborted) return new Promise(() => {});
  const cause = why ?? "Temporal's SDK has shut it down. CURFEW_LOG=debug shows why.";
  throw new CurfewError(`The worker failed, and takes no more work: ${cause}`);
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
