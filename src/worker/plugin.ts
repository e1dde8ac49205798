import { createRequire } from "node:module";
import type { Client } from "@temporalio/client";
import { ExternalStorage } from "@temporalio/common";
import type { WorkerOptions as TemporalOptions, WorkerPlugin } from "@temporalio/worker";
import { readProfile } from "../client/profile.js";
import { getOrTry, lazily } from "../core/cached.js";
import { CurfewError, failAfter } from "../core/errors.js";
import { tooLarge } from "../core/failure.js";
import { defined } from "../core/json.js";
import { KINDS } from "../history/executions.js";
import { HistoryReader } from "../history/reader.js";
import { ensureSearchAttributes } from "../server/search-attributes.js";
import { checkOptions } from "../settings/options.js";
import { storageDriver, THRESHOLD_BYTES } from "../store/driver.js";
import { openStore } from "../store/store.js";
import { homePath } from "../system/home.js";
import { withEncodedFailures } from "./curfew-worker.js";
import { ACTIVITY_TUNING, type Engine, type EngineOptions, openEngine } from "./engine.js";
import { engineOptions } from "./engine-options.js";
import { GRACE_SECONDS, WORKER_OPTIONS, type WorkerOptions } from "./options.js";

/**
 * A Temporal worker plugin that adds curfew's activities, holding these tools, models and files. The workflows come
 * from `export * from "curfew/workflows"` in the worker's own workflows file.
 */
export function curfewPlugin(options: WorkerOptions = {}): WorkerPlugin {
  checkOptions("curfewPlugin", WORKER_OPTIONS, options);
  // One plugin may be given to several workers. Each is known again by its sinks.
  const engines = new WeakMap<object, Engine>();
  return {
    name: "curfew",
    async configureWorker(theirs) {
      checkSdkVersion();
      const { engine, externalStorage } = await engineFor(theirs, await engineOptions(options));
      engines.set(engine.sinks.curfew, engine);
      return withEngine(theirs, engine, externalStorage);
    },
    async runWorker(worker, next) {
      const engine = engines.get(worker.options.sinks?.curfew ?? {});
      if (!engine) throw new CurfewError("A later plugin has removed curfew's sinks from this worker.");
      // A second `run()` is Temporal's to refuse.
      if (engine.first()) return next(worker);
      // At once, since `runUntil` shuts down only a worker that is running.
      const running = next(worker);
      engine.adopt(worker, running);
      const close = () => engine.close(worker.options.shutdownGraceTimeMs);
      await engine.pollHostIfNeeded().catch(failAfter(close));
      const [stopped] = await engine.stopping.finally(close);
      await Promise.all([running, stopped]);
    },
  };
}

/** An engine and a payload storage for a worker that is not ours. */
async function engineFor(theirs: TemporalOptions, options: EngineOptions) {
  const { payloadCodecs, failureConverterPath } = theirs.dataConverter ?? {};
  if (theirs.workflowBundle && payloadCodecs?.length && !failureConverterPath)
    options.warn(
      "Failures' messages, which quote tools' calls and results, do not pass through your codec. " +
        "Give bundleWorkflowCode and the dataConverter a failureConverterPath that sets encodeCommonAttributes.",
    );
  /** The worker's own, so it has the application's namespace, data converter, codecs and interceptors. */
  const client = (): Client => {
    const own = engine.first()?.client;
    if (own) return own;
    throw new CurfewError("curfew's activities need a running worker with a connection.");
  };
  const externalStorage = theirs.dataConverter?.externalStorage ?? (await inlineStorage(client, options.warn));
  // The SDK's connection does not tell its address, so this goes by Temporal's settings.
  const temporal = [(await readProfile().catch(() => undefined))?.address ?? "", process.env.CURFEW_UI_URL ?? ""];
  const engine: Engine = await openEngine(options, {
    client,
    indexed: lazily(() => ensureSearchAttributes({ client: client(), namespace: client().options.namespace })),
    taskQueue: theirs.taskQueue,
    home: homePath(),
    temporal: () => temporal,
  });
  return { engine, externalStorage };
}

function withEngine(theirs: TemporalOptions, engine: Engine, externalStorage: ExternalStorage) {
  const taken = Object.keys(engine.activities).find((name) => name in (theirs.activities ?? {}));
  if (taken) throw new CurfewError(`This worker already has an activity "${taken}". Give it curfewPlugin only once.`);
  const { maxConcurrentActivityTaskExecutions: _, ...besideSlots } = ACTIVITY_TUNING;
  return {
    // Temporal refuses a number of slots beside a tuner.
    ...(theirs.tuner ? besideSlots : ACTIVITY_TUNING),
    shutdownGraceTime: GRACE_SECONDS * 1000,
    ...defined(theirs),
    dataConverter: { ...withEncodedFailures(theirs.dataConverter), externalStorage },
    activities: { ...theirs.activities, ...engine.activities },
    sinks: { ...theirs.sinks, ...engine.sinks },
  };
}

/**
 * Throws if this process has loaded another version of Temporal's worker than ours. Two versions do not know each
 * other's classes, so every workflow task would fail. A worker does not tell a plugin its version, but each copy of the
 * SDK has loaded its own package.json.
 */
export function checkSdkVersion(): void {
  const require = createRequire(import.meta.url);
  const { version: ours } = require("@temporalio/worker/package.json") as { version: string };
  const loaded = Object.entries(require.cache).filter(([path]) => /@temporalio.worker.package\.json$/.test(path));
  const other = loaded.map(([, module]) => module?.exports.version).find((version) => version !== ours);
  if (other === undefined) return;
  const packages = ["worker", "workflow", "client", "activity"].map((name) => `@temporalio/${name}@${ours}`);
  throw new CurfewError(
    `curfew runs on Temporal's SDK ${ours}, and this worker has ${other}. Run: npm install --save-exact ${packages.join(" ")}`,
  );
}

const USUAL_LIMIT_BYTES = 2 * 2 ** 20;
/** The server counts a payload's metadata too. */
const SLACK_BYTES = 1024;

/**
 * For a worker that has no payload store: storage that stores nothing. It reads what curfew's clients have put in the
 * default store, and it sees each large payload go by: the SDK retries for ever a workflow task that holds one over the
 * server's limit.
 */
async function inlineStorage(client: () => Client, warn: (message: string) => void): Promise<ExternalStorage> {
  const blobs = await openStore(undefined, homePath());
  return new ExternalStorage({
    drivers: [storageDriver({ blobs, scope: "" })],
    payloadSizeThreshold: THRESHOLD_BYTES,
    driverSelector({ target }, payload) {
      // If this fails, the task's next attempt comes here again.
      if (target?.id) endIfStuck(client, target.id, payload.data?.length ?? 0, warn).catch(() => undefined);
      return null;
    },
  });
}

const limits = new WeakMap<Client, Promise<number>>();

/** Terminates the curfew workflow that keeps failing to send this payload. The application's own are left alone. */
async function endIfStuck(clientOf: () => Client, id: string, bytes: number, warn: (message: string) => void) {
  const client = clientOf();
  const most = await getOrTry(limits, client, async () => {
    const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace: client.options.namespace });
    return Number(namespaceInfo?.limits?.blobSizeLimitError) || USUAL_LIMIT_BYTES;
  });
  if (bytes + SLACK_BYTES < most) return;
  const reader = new HistoryReader(client);
  // A child's input goes by the id of the child, which starts with its parent's.
  for (let end = id.length; end > 0; end = id.lastIndexOf("/", end - 1)) {
    const sender = await reader.describe(id.slice(0, end));
    if (!sender?.open) continue;
    if (!KINDS.has(sender.type) || (sender.pending.pendingWorkflowTask?.attempt ?? 0) < 2) return;
    const reason = tooLarge(`A payload of ${(bytes / 2 ** 20).toFixed(1)} MiB`);
    await client.workflow.getHandle(sender.id, sender.runId).terminate(reason);
    return warn(`"${sender.id}" was terminated. ${reason}`);
  }
}
