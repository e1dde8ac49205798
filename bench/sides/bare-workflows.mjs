// The least that Temporal can do for each of curfew's shapes.
import { executeChild, proxyActivities, workflowInfo } from "@temporalio/workflow";

const { model, tool, request } = proxyActivities({ startToCloseTimeout: "1m" });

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

export async function firstRequest({ url }) {
  await request(url);
}
