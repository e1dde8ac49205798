import {
  condition,
  defineQuery,
  defineSignal,
  isCancellation,
  makeContinueAsNewFunc,
  setHandler,
  startChild,
} from "@temporalio/workflow";
import type { Budget } from "../src/core/lineage.js";
import { addUsd } from "../src/core/usage.js";
import { childId } from "./common/ids.js";
import { historyIsLong } from "./common/lifecycle.js";

const closeSignal = defineSignal("curfewClose");

/**
 * Keeps the total that a `max_run_usd` bounds, and gives it as its result. Each model call asks first and reports
 * after. It is a workflow of its own because the run could not continue as new in the midst of a fan-out.
 */
export async function keepBudget(input: { spent: number }): Promise<number> {
  let spent = Number(input?.spent) || 0;
  let closed = false;
  setHandler(defineSignal<[number]>("curfewSpend"), (usd) => {
    if (Number.isFinite(usd)) spent = addUsd(spent, usd);
  });
  setHandler(closeSignal, () => {
    closed = true;
  });
  setHandler(defineQuery<number>("curfewSpent"), () => spent);
  try {
    await condition(() => closed || historyIsLong(2000));
  } catch (error) {
    if (isCancellation(error)) return spent;
    throw error;
  }
  return closed ? spent : makeContinueAsNewFunc()({ spent });
}

/** The run's side of its budget. */
export interface OpenBudget {
  budget: Budget;
  /** Gives the total. */
  close(): Promise<number>;
}

export async function openBudget(usd: number, spent: number): Promise<OpenBudget> {
  const id = childId("$budget");
  const handle = await startChild("curfewBudget", {
    workflowId: id,
    args: [{ spent }],
    staticSummary: "what the run has spent",
    parentClosePolicy: "REQUEST_CANCEL",
    // Sessions report to it until the last of them has ended.
    cancellationType: "ABANDON",
  });
  const close = async (): Promise<number> => {
    await handle.signal(closeSignal).catch(() => undefined);
    return handle.result().catch(() => spent);
  };
  return { budget: { id, usd }, close };
}
