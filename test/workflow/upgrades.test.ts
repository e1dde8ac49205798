// A session is left waiting for an approval, and then meets a worker whose workflow code has been edited.
import { readFileSync } from "node:fs";
import { NativeConnection, Worker } from "@temporalio/worker";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { describeStatus } from "../../src/cli/inspect/status.js";
import { defineTool } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { bundlePath, installRuntime } from "../../src/worker/curfew-worker.js";
import { curfewPlugin } from "../../src/worker.js";
import { faultsInReplay, load, SETS } from "../replay/replay.js";
import { eventsOf, libraryWorld, questionOf } from "../support/library.js";
import { uniqueId, until } from "../support/scratch.js";

installRuntime(() => {});

const write = 'log.write({role:"setup"';
const EDITS = {
  "one unused uuid4()": [write, `log.newId();${write}`],
  "one more log.write": [write, `log.write({role:"user",text:"Hello."});${write}`],
  "another number of last replies": [/lastReplies:3/g, "lastReplies:4"],
  "a bug": [
    "function urgeToFinish(session){",
    "function urgeToFinish(session){if(session.state.toolCalls)session.no.such;",
  ],
  "a gap in the transcript": [
    "function urgeToFinish(session){",
    "function urgeToFinish(session){if(session.state.toolCalls)session.log.reserve();",
  ],
};

function bundle(edit?: keyof typeof EDITS) {
  const code = readFileSync(bundlePath(), "utf8");
  const edited = edit ? code.replace(...EDITS[edit]) : code;
  if (edit) expect(edited === code, "the edit finds its place").toBe(false);
  return { code: edited };
}

async function waitingSession() {
  const w = libraryWorld();
  const paid: string[] = [];
  const pay = defineTool({
    name: "pay",
    description: "",
    input: z.object({}),
    needsApproval: true,
    run: () => `${paid.push("paid")}`,
  });
  const model = scriptedModel([{ calls: [{ tool: "pay", args: {} }] }, "Done."]);
  const connection = await NativeConnection.connect(w.where);
  let stop = async () => {};
  const deploy = async (edit?: keyof typeof EDITS) => {
    await stop();
    const plugins = [curfewPlugin({ tools: [pay], model })];
    const worker = await Worker.create({
      connection,
      taskQueue: w.where.taskQueue,
      workflowBundle: bundle(edit),
      plugins,
      stickyQueueScheduleToStartTimeout: "1s",
    });
    const running = worker.run();
    stop = () => Promise.resolve(worker.shutdown()).then(() => running);
  };
  onTestFinished(() => stop().then(() => connection.close()));
  await deploy();
  const session = await (await w.connect()).startSession({
    prompt: "Pay.",
    tools: ["pay"],
    limits: { max_agent_iterations: 4 },
  });
  await questionOf(session);
  return { session, deploy, paid };
}

test.each(["one unused uuid4()", "one more log.write", "another number of last replies"])(
  "%s fails the replay test, and harms no session",
  async (edit) => {
    const histories = SETS.flatMap(load).filter(({ workflowId }) => workflowId === "slow");
    expect((await faultsInReplay(bundle(edit), histories))[0]).toContain("no longer carries");
    const { session, deploy, paid } = await waitingSession();
    await deploy(edit);
    await session.answer("approve");
    const blocked = async () => (await session.status()).blocked.length > 0;
    await until("an end or a block", async () => (await session.status()).ended_at || blocked());
    if (await blocked()) await deploy();
    expect([await session.result(), paid]).toMatchObject([{ output: "Done." }, ["paid"]]);
  },
);

test.each([
  ["a bug", /TypeError: .*'such'.*\(at a call to pay\), in urgeToFinish < takeTurn/],
  ["a gap in the transcript", /counts a message 4 in its transcript, and the history has none\. \(at model call 2\)/],
])("%s blocks the session, which says where, and goes on after a rollback", async (edit, words) => {
  const { session, deploy, paid } = await waitingSession();
  await deploy(edit);
  await session.answer("approve");
  const status = await until("the block", () => session.status().then((each) => each.blocked.length > 0 && each));
  expect(status).toMatchObject({
    state: "running",
    blocked: [{ id: session.id, message: expect.stringMatching(words) }],
  });
  expect(describeStatus(status, {})).toMatch(words);
  await deploy();
  expect([await session.result(), paid, (await session.status()).blocked]).toMatchObject([
    { output: "Done." },
    ["paid"],
    [],
  ]);
  expect((await eventsOf(session)).find(({ type }) => type === "notice").text).toMatch(words);
});

test("a blocked session can be cancelled", async () => {
  const { session, deploy } = await waitingSession();
  await deploy("a bug");
  await session.answer("approve");
  await until("the block", async () => (await session.status()).blocked.length);
  await session.cancel().catch(() => {});
  expect(await session.result()).toMatchObject({ status: "cancelled" });
});

test("workers of a deployment take work once their build is current", async () => {
  const w = libraryWorld();
  const name = uniqueId("agents");
  const [curfew] = await Promise.all(
    ["a", "b"].map((buildId) => w.start({ model: scriptedModel([buildId]), deployment: { name, buildId } })),
  );
  const outputs = [];
  for (const buildId of ["b", "a"]) {
    const request = { namespace: "default", deploymentName: name, buildId };
    await until("the build", () =>
      curfew.client.workflowService.setWorkerDeploymentCurrentVersion(request).catch(() => false),
    );
    outputs.push(
      await until(`a reply from ${buildId}`, async () => {
        const { output } = await (await curfew.startSession({ prompt: "Who?" })).result();
        return output === buildId && output;
      }),
    );
  }
  expect(outputs).toEqual(["b", "a"]);
});
