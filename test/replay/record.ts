// npx tsx test/replay/record.ts NAME: saves the histories of a tour of every workflow type in histories/NAME.
// A set that a release has shipped is never recorded again: add one under a new name.
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { historyToJSON } from "@temporalio/common/proto-utils";
import { openLink } from "../../src/client/connection.js";
import { startScratchServer } from "../../src/server/scratch.js";
import { startWorker } from "../../src/worker/curfew-worker.js";
import { buildIfStale } from "../support/build.js";
import { TASK_QUEUE, tour, workerOptions } from "./tour.js";

const target = fileURLToPath(new URL(`histories/${process.argv[2] ?? ""}`, import.meta.url));
if (!process.argv[2] || existsSync(target)) throw new Error("Give a name that no set of histories has yet.");

buildIfStale();
process.env.CURFEW_HOST = "host";
const folder = mkdtempSync(join(tmpdir(), "tour-"));
const server = await startScratchServer();
const link = await openLink({ address: server.address, namespace: "default" }, { home: folder });
const worker = await startWorker(link, {
  taskQueue: TASK_QUEUE,
  cwd: folder,
  warn: console.error,
  ...workerOptions,
});
await tour(link.client, worker, folder);
// The list of workflows lags behind.
await sleep(2000);

const runs = [];
for await (const run of link.client.workflow.list()) runs.push(run);
runs.sort((a, b) => Number(a.startTime) - Number(b.startTime));
mkdirSync(target, { recursive: true });
for (const [index, { workflowId, runId }] of runs.entries()) {
  // The items of the wide group are all alike.
  if (/^wide\/each\/\d\d/.test(workflowId)) continue;
  const history = await link.client.workflow.getHandle(workflowId, runId).fetchHistory();
  const json = JSON.stringify({ workflowId, history: JSON.parse(historyToJSON(history)) }, (key, value) =>
    key === "identity" ? "recorder" : typeof value === "string" ? value.replace(/\d+@[\w.-]+/, "recorder") : value,
  );
  const name = `${String(index).padStart(3, "0")}-${workflowId.replace(/[^\w~-]+/g, "-")}.json.gz`;
  writeFileSync(join(target, name), gzipSync(json, { level: 9 }));
}
await worker.close(0);
await link.close();
await server.stop();
rmSync(folder, { recursive: true });
