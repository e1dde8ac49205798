// Stays with an open run until it ends: does its work, shows it, and answers signals.

import { failAfter } from "../../core/errors.js";
import type { Ending } from "../../history/events.js";
import { Workers } from "../../history/workers.js";
import { unlessClosed } from "../../system/outage.js";
import { settlesWithin } from "../../system/wait.js";
import { closeWorker, DRAIN_MS } from "../signals.js";
import { EXIT, printJson } from "../terminal.js";
import { type Connected, loadStart } from "./context.js";
import { announceReady, detach } from "./detach.js";
import { commandLine } from "./hints.js";
import type { Work } from "./launch.js";
import { awaitNotices, showRefusal } from "./notices.js";
import { endingOf, report } from "./result.js";
import { type Working, workAlone } from "./work.js";

interface AttendedRun {
  id: string;
  taskQueue: string;
  /** What this process serves. If it is absent, other workers do the work. */
  work?: Work;
  verb?: string;
}

/** The view reads the run from its start, so it can let the first calls go out before it takes its share of the process. */
const HEAD_START_MS = 300;

export async function attend(here: Connected, job: AttendedRun): Promise<number> {
  const { flags, link, reporter, signals } = here;
  const { id, work, verb = "Running" } = job;
  const ui = link.uiLink(id);
  reporter.tell(`${verb} ${id}${ui ? `\nWeb UI: ${ui}` : ""}`);
  if (!work && link.unshared) reporter.warn(link.unshared);
  if (!work && !(await new Workers(link.client).attend(job))) {
    const start = commandLine(["worker", "FILE", "--task-queue", job.taskQueue], flags);
    reporter.warn(`No worker is polling the task queue "${job.taskQueue}", so the run waits. Start one: ${start}`);
  }
  if (flags.detach) {
    const background = work && (await detach(here, work));
    if (signals.received !== "SIGINT") {
      reporter.tell(`To look at it: ${commandLine(["watch", id], flags)}`);
      printJson({ id, task_queue: job.taskQueue, ui, ...background });
      return EXIT.done;
    }
  }
  const worker = work && !flags.detach ? await workAlone(here, id, work) : undefined;
  announceReady();
  return watch(here, job, worker).finally(() => closeWorker(worker));
}

async function watch(here: Connected, job: AttendedRun, worker?: Working): Promise<number> {
  const { flags, link, reporter, signals } = here;
  const { id } = job;
  const ended = Promise.race([endingOf(here, { id }), ...(worker ? [worker.failed] : [])]);
  const view = settlesWithin(Promise.allSettled([Promise.race([ended, signals.first])]), worker ? HEAD_START_MS : 0)
    .then(() => import("../view/index.js"))
    .then(({ View }) => new View(here));
  signals.onSecond = () =>
    reporter.warn(`Leaving before the run has closed. See: ${commandLine(["status", id], flags)}`);
  const onSignal = async (name: string): Promise<Ending | undefined> => {
    await (await view).stopAsking();
    if (name === "SIGINT") return cancel(here, job, ended);
    if (worker) reporter.tell(`Draining: calls in flight have ${DRAIN_MS / 1000} s to finish.`);
    return void (await closeWorker(worker, DRAIN_MS));
  };
  let ending = await Promise.race([ended, signals.first])
    .then((first) => (typeof first === "string" ? onSignal(first) : first))
    .catch(failAfter(async () => (await view).close()));
  if (!ending && signals.received === "SIGINT") {
    await (await view).close();
    reporter.warn(`${id} is cancelled, and closes when a worker polls its task queue.`);
    return EXIT.cancelled;
  }
  if (ending && job.work?.served.notify) await awaitNotices(here, id);
  if (ending && !job.work) await showRefusal(here, id);
  // The worker's shutdown and the view's last events take their time side by side.
  worker?.close(0).catch(() => {});
  const run = await (await loadStart()).recorded(link.client, id).catch(() => undefined);
  if (!ending && run && !run.open) ending = await ended;
  await (await view).close(ending, run?.summary);
  if (ending) return report(here, ending, run);
  reporter.warn(`${id} is still open. Carry on with: ${commandLine(["resume", id], flags)}`);
  return EXIT.failed;
}

/** Cancels the run and gives its ending, or nothing if no worker is there to close it. */
async function cancel(here: Connected, job: AttendedRun, ended: Promise<Ending>): Promise<Ending | undefined> {
  here.reporter.tell("Cancelling. Press Ctrl-C again to leave at once.");
  await unlessClosed(here.link.client.workflow.getHandle(job.id).cancel());
  return job.work || (await new Workers(here.link.client).attend(job)) ? ended : undefined;
}
