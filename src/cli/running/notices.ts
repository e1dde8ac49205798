// A run's last notices are sent after it has closed, by the worker that this command is about to end.
import { messageOf } from "../../core/errors.js";
import { notifierId } from "../../core/ids.js";
import type { Plan } from "../../core/stored/index.js";
import { settlesWithin } from "../../system/wait.js";
import { closeWorker } from "../signals.js";
import { type Connected, loadStart } from "./context.js";
import { commandLine } from "./hints.js";
import type { Work } from "./launch.js";
import { serveRun } from "./work.js";

const LINGER_MS = 5000;

function areSent({ link }: Connected, id: string): Promise<boolean> {
  return settlesWithin(Promise.allSettled([link.client.workflow.getHandle(notifierId(id)).result()]), LINGER_MS);
}

export async function awaitNotices(here: Connected, id: string): Promise<void> {
  const again = commandLine(["resume", "--all"], here.flags);
  if (!(await areSent(here, id))) here.reporter.warn(`Some notices have not been delivered. To send them: ${again}`);
}

/** A worker elsewhere warns only its own log, so the receiver's last refusal is read from the notifier. */
export async function showRefusal(here: Connected, id: string): Promise<void> {
  await areSent(here, id);
  const { payloads, client } = new (await import("../../history/reader.js")).HistoryReader(here.link.client);
  const notifier = client.workflow.getHandle(notifierId(id));
  const [history, described] = await Promise.all([notifier.fetchHistory(), notifier.describe()]).catch(() => []);
  const dropped = history?.events?.findLast((event) => event.activityTaskFailedEventAttributes);
  const failure =
    described?.raw.pendingActivities?.[0]?.lastFailure ?? dropped?.activityTaskFailedEventAttributes?.failure;
  if (failure?.applicationFailureInfo)
    here.reporter.warn(messageOf(await payloads.error(failure, { id: notifierId(id) })));
}

export async function hasNoticesLeft({ link }: Connected, id: string, plan?: Plan) {
  return plan?.notifies && (await (await loadStart()).recorded(link.client, notifierId(id)))?.open;
}

/** Sends what a closed run's own worker did not live to. */
export async function sendLeftNotices(here: Connected, id: string, work: Work): Promise<void> {
  const worker = await serveRun(here, id, work);
  await awaitNotices(here, id);
  await closeWorker(worker);
}
