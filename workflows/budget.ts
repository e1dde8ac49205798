import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import * as wf from "@temporalio/workflow";
import { BUDGET, reserve, settle } from "../src/core/limits/budget.js";
import { rulesOf } from "../src/core/rules/index.js";
import type { Batch, BudgetState, Grant, Lineage, Reservation } from "../src/core/stored/index.js";
import { addUsd } from "../src/core/usage.js";
import { awaitChild } from "./common/children.js";
import { fail } from "./common/failures.js";
import { childId } from "./common/ids.js";
import { historyIsLong } from "./common/lifecycle.js";

const closeSignal = wf.defineSignal("curfewClose");

const isAmounts = (list: unknown): boolean =>
  Array.isArray(list) && list.every((each) => Array.isArray(each) && Number.isFinite(each[1]));

/**
 * Keeps the total that a `max_run_usd` bounds, and gives it as its result. It is a workflow of its own because the run
 * could not continue as new in the midst of a fan-out.
 */
export async function keepBudget(input: BudgetState): Promise<number> {
  const carried = wf.workflowInfo().continuedFromExecutionRunId && input;
  const state: BudgetState = { ...carried, spent: Number(input?.spent) || 0, opened: input?.opened };
  let closed = false;
  wf.setHandler(wf.defineUpdate<Grant, [Reservation]>(BUDGET.reserve), (asked) => reserve(state, asked, Date.now()), {
    validator(asked: Reservation) {
      if (!isAmounts(asked?.held) || !isAmounts(asked.wanted)) throw fail("ValidationError", "That is no reservation.");
    },
  });
  wf.setHandler(wf.defineSignal<[string, number, Batch?]>(BUDGET.settle), (call, usd, batch) => {
    if (Number.isFinite(usd)) settle(state, call, usd, batch);
  });
  wf.setHandler(closeSignal, () => {
    closed = true;
  });
  // The histories of runs that began under 0.1.0 hold this signal.
  wf.setHandler(wf.defineSignal<[number]>("curfewSpend"), (usd) => {
    if (Number.isFinite(usd)) state.spent = addUsd(state.spent, usd);
  });
  try {
    await wf.condition(() => closed || historyIsLong(2000));
  } catch (error) {
    if (wf.isCancellation(error)) return state.spent;
    throw error;
  }
  return closed ? state.spent : wf.makeContinueAsNewFunc()(state);
}

export const budgetId = (): string => childId(BUDGET.path);

/** The run's side of its budget. Gives the means to close it, which gives the total. */
export async function openBudget(spent: number, opened: number | undefined, { rules }: Lineage) {
  const id = budgetId();
  const handle = await wf
    .startChild("curfewBudget", {
      workflowId: id,
      args: [{ spent, opened }],
      staticSummary: "what the run has spent",
      parentClosePolicy: "REQUEST_CANCEL",
      // Sessions report to it until the last of them has ended.
      cancellationType: "ABANDON",
    })
    .catch((error) => {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError && rulesOf(rules).survivesResets)) throw error;
      // A reset has left it open, and it has gone on counting.
      const total = wf.CancellationScope.nonCancellable(() => awaitChild(id)).then(Number, () => spent);
      return { signal: wf.getExternalWorkflowHandle(id).signal, result: () => total };
    });
  return async (): Promise<number> => {
    await handle.signal(closeSignal).catch(() => undefined);
    return handle.result().catch(() => spent);
  };
}
