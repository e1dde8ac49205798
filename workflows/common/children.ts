// Following children where Temporal's own reports fall short.
import { CancellationScope, getExternalWorkflowHandle } from "@temporalio/workflow";
import { failureOf, isUntold } from "../../src/core/failure.js";
import type { Json } from "../../src/core/json.js";
import { YEAR_MS } from "../../src/core/limits/clock.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { Failure, Lineage } from "../../src/core/stored/index.js";
import { uncancellableActivity } from "./dispatch.js";
import { isBug, raise } from "./failures.js";

/** The result of a child that an earlier run of this workflow started. A cancel is passed on, and waits for its end. */
export async function awaitChild(id: string): Promise<Json> {
  let open = true;
  const cancel = () => CancellationScope.nonCancellable(() => getExternalWorkflowHandle(id).cancel());
  CancellationScope.current().cancelRequested.catch(() => (open ? cancel().catch(() => undefined) : undefined));
  const retry = { maximumInterval: "5s" } as const;
  const options = { activityId: id, startToCloseTimeout: YEAR_MS, heartbeatTimeout: "15s", retry } as const;
  const ended = await uncancellableActivity(
    "curfewAwaitChild",
    { id },
    "wait for an item that was started earlier",
    options,
  );
  open = false;
  if ("failure" in ended) throw raise(ended.failure);
  return ended.result;
}

/** The children to ask about next, together, and the question before that. */
let next: { ids: string[]; answer: Promise<(Failure | null)[]> } | undefined;
let last: Promise<unknown> = Promise.resolve();

function windUp(id: string): Promise<Failure | null | undefined> {
  if (!next) {
    const ids: string[] = [];
    const ask = () => {
      next = undefined;
      return uncancellableActivity("curfewWindUp", { ids }, "find what ended children had used").catch(() => []);
    };
    next = { ids, answer: last.then(ask) };
    last = next.answer;
  }
  const at = next.ids.push(id) - 1;
  return next.answer.then((failures) => failures[at]);
}

/** A child's error, with what a cancelled or terminated child cannot tell: its usage, and why it was terminated. */
export async function explained(error: unknown, id: string, lineage: Lineage): Promise<unknown> {
  if (!rulesOf(lineage.rules).recoversChildren || isBug(error, lineage)) return error;
  const failure = failureOf(error);
  return isUntold(failure) ? raise({ ...((await windUp(id)) ?? failure), wrote: true }) : error;
}
