// A run's last notices are sent after it has closed, by the worker that this command is about to end.

import { notifierId } from "../../core/notices.js";
import { ownQueue } from "../../runtime/request.js";
import type { RecordedRun } from "../../runtime/start.js";
import { settlesWithin } from "../../system/wait.js";
import { CLOSING_MS } from "../signals.js";
import { type Connected, loadStart } from "./context.js";
import { commandLine } from "./hints.js";
import { launchOf, load } from "./launch.js";
import { startWorker } from "./work.js";

const LINGER_MS = 5000;

export async function awaitNotices({ link, reporter, flags }: Connected, id: string): Promise<void> {
  const sent = link.client.workflow
    .getHandle(notifierId(id))
    .result()
    .catch(() => undefined);
  if (await settlesWithin(sent, LINGER_MS)) return;
  reporter.warn(`Some notices have not been delivered. To send them: ${commandLine(["resume", "--all"], flags)}`);
}

/** Sends what a closed run's own worker did not live to. */
export async function sendLeftNotices(here: Connected, run: RecordedRun, file?: string): Promise<void> {
  const { id, taskQueue } = run;
  const stored = await run.input();
  const plan = stored?.curfew?.plan;
  if (!plan?.notifies || taskQueue !== ownQueue(id)) return;
  if (!(await (await loadStart()).recorded(here.link.client, notifierId(id)))?.open) return;
  const launch = launchOf(here.flags, stored);
  const worker = await startWorker(here, taskQueue, { ...load(file ?? plan.files[0].file, launch, false), launch });
  await awaitNotices(here, id);
  await settlesWithin(worker.close(0), CLOSING_MS);
}
