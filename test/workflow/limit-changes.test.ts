// A limit that cannot hold is refused, whichever way it comes, and the work goes on.
import { expect, test } from "vitest";
import { orderItem } from "../../src/client/act.js";
import { loadWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { STAND_IN } from "../support/agents.js";
import { chain, fanOut, gate, numbers, workflowFile } from "../support/files.js";
import { eventsOf, libraryWorld, questionOf } from "../support/library.js";
import { latch, until } from "../support/scratch.js";

/** A worker whose model `m` has a price and `free` has none. Every call waits until `hold` opens. */
async function world(options = {}) {
  const w = libraryWorld();
  const hold = latch("Done.");
  const model = scriptedModel(() => hold.opened);
  const settings = { models: { m: model, free: model }, prices: { m: { input: 1, output: 1 } }, ...options };
  const curfew = await w.start(settings);
  const run = async (file, given = {}) => curfew.startWorkflow(await loadWorkflow(w.define(file)), given);
  const called = (count = 1) => until("the model calls", () => model.requests.length >= count);
  return { ...w, hold, curfew, run, called };
}

const CODER = { name: "acp", command: process.execPath, args: [STAND_IN] };

test("before its first reply, a session takes a limit in dollars only if its model has a price", async () => {
  const { curfew, hold, called } = await world();
  const [priced, free] = await Promise.all(["m", "free"].map((model) => curfew.startSession({ prompt: "Go.", model })));
  await called(2);
  await priced.setLimits({ max_session_usd: 1 });
  for (const key of ["max_session_usd", "max_conversation_usd"])
    await expect(free.setLimits({ [key]: 1 })).rejects.toThrow("no known price");
  await expect(free.setLimits({ warn_repeats: 8 })).rejects.toThrow(
    "warn_repeats (8) must not be above max_repeats (7)",
  );
  await free.setLimits({ max_session_tokens: 5000, warn_repeats: 8, max_repeats: 9 });
  expect((await priced.status()).limits).toMatchObject({ max_session_usd: 1 });
  expect((await free.status()).limits).toMatchObject({ max_session_usd: null, max_session_tokens: 5000 });
  // This has each make one more call, which a limit that cannot hold would fail.
  for (const session of [priced, free]) await session.steer("And then?");
  hold.open();
  for (const session of [priced, free]) expect(await session.result()).toMatchObject({ counters: { iterations: 2 } });
});

test.each([
  ["a model with no price", { model: "free" }, { max_run_usd: 5 }, "no known price"],
  ["a fallback with no price", { fallback_models: ["free"] }, { max_session_usd: 5 }, "no known price"],
  ["a model that a template picks", { model: "{{ 'free' }}" }, { max_conversation_usd: 5 }, "template picks"],
  ["a lower max_repeats", { max_repeats: 4 }, { warn_repeats: 5 }, "above max_repeats (4)"],
])("a run refuses a limit for a later step with %s, and ignores it as a signal", async (_, step, limits, why) => {
  const w = await world();
  const run = await w.run({ agents: chain({ name: "a", prompt: "Go." }, { name: "later", prompt: "Go.", ...step }) });
  await w.called();
  const refusal = await w.curfew.resume(run.id, { limits }).catch((error) => error.message);
  expect(refusal).toMatch(/^The step "later" .*Nothing was changed/);
  expect(refusal).toContain(why);
  const { max_run_usd: usd, ...rest } = limits;
  const cap = usd && { id: `${run.id}/$budget`, usd, spent: 0 };
  await w.curfew.client.workflow.getHandle(run.id).signal("curfewLimits", { limits: rest, cap });
  w.hold.open();
  expect(await run.result()).toMatchObject({ status: "completed" });
  expect(await eventsOf(run)).toContainEqual(expect.objectContaining({ text: expect.stringContaining(why) }));
});

test("with no worker, a run refuses dollars and tokens for a coding agent that has not started", async () => {
  const w = await world();
  const run = await w.run({
    agents: [gate("ask", "Go on?", "code"), { name: "code", prompt: "Go.", provider: CODER }],
  });
  await questionOf(run);
  await w.curfew.close();
  const client = await w.connect();
  await expect(client.resume(run.id, { limits: { max_run_usd: 5 } })).rejects.toThrow("limits in dollars cannot hold");
  await expect(client.resume(run.id, { limits: { max_session_tokens: 5 } })).rejects.toThrow("report its tokens");
  await client.resume(run.id, { limits: { max_session_seconds: 5 } });
  await client.client.workflow.getHandle(run.id).terminate();
});

test("a run and its queued items keep to the worker's ceilings", async () => {
  const w = await world({ ceilings: { max_run_usd: 10, max_agent_iterations: 20 } });
  const run = await w.run(fanOut({ prompt: "Go." }, { max_concurrent: 1 }), {
    ...numbers(2),
    limits: { max_run_usd: 5 },
  });
  await w.called();
  for (const limits of [{ max_run_usd: 11 }, { max_run_usd: null }, { max_run_usd: 6, max_agent_iterations: 21 }])
    await expect(run.setLimits(limits)).rejects.toThrow("worker's ceilings");
  const order = orderItem(w.curfew.client, `${run.id}/gather/1`, { limits: { max_agent_iterations: 21 } });
  await expect(order).rejects.toThrow("ceilings (max_agent_iterations: 20)");
  expect((await run.status()).limits.max_run_usd).toBe(5);
  await run.setLimits({ max_run_usd: 10 });
  w.hold.open();
  expect(await run.result()).toMatchObject({ status: "completed" });
});

test.each([
  ["free", "m", /"within" .*no known price/],
  ["m", "free", /^true$/],
])("a queued item on the model %s is judged by its own steps, and not by one on %s", async (own, other, outcome) => {
  const w = await world();
  w.write("sub.yaml", workflowFile({ agents: [{ name: "within", prompt: "Go.", model: own }] }, { name: "sub" }));
  const file = fanOut({ type: "workflow", workflow: "sub.yaml" }, { max_concurrent: 1, routes: [{ to: "last" }] });
  const run = await w.run({ ...file, agents: [{ name: "last", prompt: "Go.", model: other }] }, numbers(2));
  await w.called();
  const order = orderItem(w.curfew.client, `${run.id}/gather/1`, { limits: { max_session_usd: 1 } });
  expect(await order.then(String, (error) => error.message)).toMatch(outcome);
  w.hold.open();
  expect(await run.result()).toMatchObject({ status: "completed", output: { errors: {} } });
});

test("a limit that only some live sessions can take is an error that names them", async () => {
  const w = await world();
  const agents = ["m", "free"].map((model) => ({ name: model, prompt: "Go.", model }));
  const run = await w.run({
    workflow: { entry_point: "both" },
    agents,
    parallel: [{ name: "both", agents: ["m", "free"] }],
  });
  await w.called(2);
  await expect(run.setLimits({ max_session_usd: 1 })).rejects.toThrow(
    /both\/free: .*no known price.*only for \S+both\/m\.$/,
  );
  w.hold.open();
  expect(await run.result()).toMatchObject({ status: "completed" });
});
