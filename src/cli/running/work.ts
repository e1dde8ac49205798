import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hashOfParts } from "../../core/hash.js";
import { ownQueue } from "../../core/ids.js";
import { Workers } from "../../history/workers.js";
import { openHome } from "../../system/home.js";
import { type Lock, tryLock } from "../../system/lock.js";
import type { CurfewWorker } from "../../worker/curfew-worker.js";
import { type Connected, loadWorker } from "./context.js";
import { commandLine } from "./hints.js";
import type { Work } from "./launch.js";

/** Starts a run's own worker in this command's own process. */
export async function serveRun(here: Connected, id: string, { served, launch }: Work): Promise<CurfewWorker> {
  const { link, reporter, flags } = here;
  const { address, namespace } = flags;
  return (await loadWorker()).startWorker(link, {
    taskQueue: ownQueue(id),
    files: [served],
    cwd: launch.cwd,
    // A script that read from the terminal would take the keys meant for a question, or be stopped by the shell.
    inheritStdin: !process.stdin.isTTY,
    warn: reporter.warn,
    commandLine: (words) => commandLine(words, { address, namespace }),
  });
}

export type Working = Pick<CurfewWorker, "failed" | "close">;

const LOOK_AGAIN_MS = 2000;
/** Stands in for the lock in a home that cannot be written to. */
const NO_LOCK: Lock = { held: () => false, release() {} };

/**
 * Does the work of a run that has a task queue to itself: at once or, if another command is doing it, when that has
 * gone. A lock decides between the commands of one home, and the server knows of any other.
 */
export async function workAlone(here: Connected, id: string, work: Work): Promise<Working> {
  const { link, reporter } = here;
  const taskQueue = ownQueue(id);
  const folder = join(link.home, "working", hashOfParts(link.store.scope, id));
  const takeLock = async () => {
    openHome(link.home);
    return tryLock(folder);
  };
  let lock: Lock | undefined;
  let worker: Promise<CurfewWorker> | undefined;
  let closed = false;
  const tryToStart = async (): Promise<void> => {
    if (closed) return;
    lock ??= await takeLock().catch(() => NO_LOCK);
    const workers = new Workers(link.client);
    if (!lock || ((await workers.attend({ taskQueue })) && (await workers.answerFor(id))) || closed) return;
    worker = serveRun(here, id, work);
    await worker;
  };
  const takeOver = async (): Promise<CurfewWorker> => {
    reporter.tell(`Another command is working on ${id}. This one follows it, and takes over if that one ends.`);
    while (!worker) await sleep(LOOK_AGAIN_MS, undefined, { ref: false }).then(tryToStart);
    return worker;
  };
  await tryToStart();
  return {
    failed: (worker ?? takeOver()).then(({ failed }) => failed),
    async close(graceMs) {
      closed = true;
      await (await worker)?.close(graceMs);
      if (lock?.held()) rmSync(folder, { recursive: true, force: true });
      lock?.release();
    },
  };
}
