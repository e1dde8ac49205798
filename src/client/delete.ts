// Takes runs and sessions off the server, with all their attempts, all below them and all that they stored.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { CurfewError } from "../core/errors.js";
import { notifierId, ownQueue } from "../core/ids.js";
import type { StoredRunInput } from "../core/stored/index.js";
import { msOf } from "../history/events.js";
import { listed, OUR_TYPES, roughly } from "../history/executions.js";
import type { Described } from "../history/reader.js";
import { treeOf } from "../history/tree.js";
import { Workers } from "../history/workers.js";
import { removeFilesOf } from "../system/run-files.js";
import { mapSome } from "../system/wait.js";
import type { Link } from "./connection.js";
import { removePayloads } from "./prune.js";

/** The ids of the runs and sessions whose last attempt ended before this time. */
export async function endedBefore(client: Client, time: Date): Promise<string[]> {
  const query = `${OUR_TYPES} AND ParentWorkflowId IS NULL AND CloseTime < "${time.toISOString()}"`;
  const ids = new Set<string>();
  for await (const { id } of listed(client, query)) ids.add(id);
  const found = await mapSome([...ids], (id) => treeOf(client, id).describe());
  return found.flatMap((each) => (each && !each.open && msOf(each.info.closeTime) < time.getTime() ? each.id : []));
}

/** Whether an open run has no worker and will do no more work, since it is cancelled or its own worker's file is gone. */
async function isAbandoned(client: Client, { id, taskQueue, pending, input }: Described): Promise<boolean> {
  const file = taskQueue === ownQueue(id) && (await input<StoredRunInput>())?.curfew?.plan?.files[0].file;
  const over = pending.workflowExtendedInfo?.cancelRequested || (file && !existsSync(file));
  return Boolean(over) && !(await new Workers(client).answerFor(id));
}

/** Throws if the run must be kept. Otherwise gives the function that deletes it, which ends any part that is open. */
export async function deletionOf(link: Link, id: string): Promise<() => Promise<void>> {
  const { client, namespace, home } = link;
  const node = treeOf(client, id);
  const found = await node.find();
  if (found.info.parentExecution) throw new CurfewError(`"${id}" is part of another workflow. Delete that.`);
  if (found.open && !(await isAbandoned(client, found)))
    throw new CurfewError(`"${id}" is still open. Cancel it first.`);
  const notifier = await treeOf(client, notifierId(id)).describe();
  const parts = new Map(notifier && [[notifier.runId, notifier.id]]);
  for (const root of [id, notifierId(id)]) {
    for await (const { id: partId, info } of listed(client, roughly("RootWorkflowId", root))) {
      const runId = info.execution?.runId ?? undefined;
      if (info.rootExecution?.workflowId !== root || runId === found.runId) continue;
      // Visibility lags, so it only says which to ask about.
      const mayBeOpen = root === id && !found.open && !info.closeTime;
      const part = mayBeOpen ? await node.reader.describe(partId, runId) : undefined;
      if (part?.open && !(await isAbandoned(client, part)))
        throw new CurfewError(`"${partId}" is still open, so "${id}" is kept.`);
      parts.set(runId, partId);
    }
  }
  const remove = async ([runId, workflowId]: [string | undefined, string]) => {
    if (workflowId !== id) await removePayloads(link, workflowId, workflowId === notifier?.id ? workflowId : id);
    await client.workflowService.deleteWorkflowExecution({ namespace, workflowExecution: { workflowId, runId } });
  };
  return async () => {
    // The run itself goes last, so that a deletion that is cut short can be asked for again.
    await mapSome([...parts], remove);
    removeFilesOf(home, id);
    await removePayloads(link, id);
    await remove([found.runId, id]);
  };
}

const PATIENCE_MS = 120_000;

/** Waits until the server has dropped these runs, which it does only some time after they have closed. */
export async function untilGone(client: Client, ids: string[]): Promise<void> {
  const due = Date.now() + PATIENCE_MS;
  for (const id of ids) {
    while (await treeOf(client, id).describe()) {
      if (Date.now() > due)
        throw new CurfewError(`The server has been asked to delete "${id}", and has not done so yet.`);
      await sleep(250);
    }
  }
}
