import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { libraryWorld } from "../support/library.js";
import { until } from "../support/scratch.js";
import { plainClient } from "../support/temporal.js";

test("a call allows for its worker's interval, and ends with its workflow though it sent no heartbeat", async () => {
  const signals = [];
  const run = (_args, { signal }) =>
    new Promise((resolve) => signals.push(signal) && signal.addEventListener("abort", resolve));
  const tools = [defineTool({ name: "wait", description: "", input: z.object({}), readOnly: true, run })];
  const model = scriptedModel([{ calls: [{ tool: "wait" }] }]);
  const curfew = await libraryWorld().start({ model, tools, heartbeatSeconds: 60 });
  const { id } = await curfew.startSession({ prompt: "Wait.", tools: ["wait"] });
  const signal = await until("the call", () => signals[0]);

  const handle = (await plainClient()).workflow.getHandle(id);
  const [pending] = (await handle.describe()).raw.pendingActivities;
  expect([Number(pending.activityOptions.heartbeatTimeout.seconds), pending.lastHeartbeatTime]).toEqual([64, null]);
  await handle.terminate();
  await until("the abort", () => signal.aborted);
});

test("a worker does not start with an interval that cannot hold", async () => {
  await expect(libraryWorld().start({ heartbeatSeconds: 600 })).rejects.toThrow(/heartbeatSeconds must be .* to 60/);
});
