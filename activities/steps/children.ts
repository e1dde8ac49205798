// What a workflow cannot learn of its children from Temporal: after continue-as-new, a reset, a cancel or a terminate.

import { Context } from "@temporalio/activity";
import { CANCELLED } from "../../src/core/failure.js";
import type { Activities, Failure, InputOf } from "../../src/core/stored/index.js";
import { childrenOf } from "../../src/history/children.js";
import { firstRun } from "../../src/history/executions.js";
import { type HistoryReader, unlessMissing } from "../../src/history/reader.js";
import { endingWithUsage } from "../../src/history/tree.js";
import { unlessClosed } from "../../src/system/outage.js";
import { mapSome } from "../../src/system/wait.js";
import { callerId } from "../common/lifetimes.js";
import type { Resources } from "../worker/resources.js";
import { untilCancelled } from "../worker/task.js";

const cancel = ({ client }: HistoryReader, id: string) => unlessClosed(client.workflow.getHandle(id).cancel());

export async function awaitChild(resources: Resources, id: string): ReturnType<Activities["curfewAwaitChild"]> {
  const reader = resources.reader();
  try {
    const ending = await untilCancelled(resources, () => endingWithUsage(reader, { id }));
    return "failure" in ending ? ending : { result: ending.result };
  } catch (error) {
    // Temporal does not take it for this run's child, and would leave it running when the workflow is terminated.
    const parent = callerId();
    if (Context.current().cancellationDetails?.notFound && !(await reader.describe(parent))?.open)
      await cancel(reader, id);
    throw error;
  }
}

/** Whether the workflow started this same work before it was reset. Other work of its own under that id is ended. */
export async function findChild(reader: HistoryReader, work: InputOf<"curfewFindChild">): Promise<boolean> {
  const { id, hash, firstRunId } = work;
  const child = await reader.describe(id);
  const { workflowId, runId } = child?.info.parentExecution ?? {};
  const parent = workflowId && runId ? await reader.describe(workflowId, runId) : undefined;
  if (!child || parent?.info.firstRunId !== firstRunId) return false;
  if ((await child.memo("curfew"))?.hash === hash) return true;
  await cancel(reader, id);
  await reader.ending(child);
  return false;
}

/** How a cancelled or terminated workflow ended and what it had used, once all that it left running has ended too. */
export async function windUp(reader: HistoryReader, id: string): Promise<Failure | null> {
  // A cancelled group asks this of each item, and most have left their usage in a memo.
  const found = await reader.describe(id);
  const summary = found?.cancelled ? await found.memo("curfewSummary") : undefined;
  if (summary) return { ...CANCELLED, usage: summary.usage, items: summary.items };
  const ending = await unlessMissing(reader.ending({ id }));
  if (!ending || "result" in ending) return null;
  if (ending.failure.type === "TerminatedError") {
    const children = await childrenOf(reader, await firstRun(reader, { id }));
    const open = children.filter(({ close }) => !close);
    await mapSome(open, (child) => cancel(reader, child.id));
    await mapSome(open, (child) => unlessMissing(reader.ending({ id: child.id })));
  }
  const told = await endingWithUsage(reader, { id });
  return "failure" in told ? told.failure : null;
}
