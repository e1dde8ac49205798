// The least that Temporal can do for each of curfew's shapes.
import { executeChild, proxyActivities, workflowInfo } from "@temporalio/workflow";

const { model, tool, request } = proxyActivities({ startToCloseTimeout: "1m", cancellationType: "TRY_CANCEL" });

export async function turns({ count }) {
  for (let turn = 0; turn < count; turn++) {
    await model();
    await tool();
  }
}

export async function item() {
  await model();
}

export async function fanOut({ count, window }) {
  let next = 0;
  const lane = async () => {
    while (next < count) await executeChild("item", { workflowId: `${workflowInfo().workflowId}/${next++}` });
  };
  await Promise.all(Array.from({ length: window }, lane));
}

/** It closes once all of its children have. */
export async function allAtOnce({ count }) {
  const start = (_, index) => executeChild("item", { workflowId: `${workflowInfo().workflowId}/${index}` });
  await Promise.allSettled(Array.from({ length: count }, start));
}

export async function firstRequest({ url }) {
  await request(url);
}
