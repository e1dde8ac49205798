// What the Temporal Web UI is given to show: summaries, current details and search attributes.
import { join } from "node:path";
import { msToTs } from "@temporalio/common";
import { expect } from "vitest";
import { answer } from "../../src/client/act.js";
import { openLink } from "../../src/client/connection.js";
import { listRuns } from "../../src/readers/list.js";
import { startWorker } from "../../src/worker/curfew-worker.js";
import { chain, fanOut, numbers, sh, withTools } from "../support/files.js";
import { callMcp } from "../support/replies.js";
import { Flow, flowTests } from "../support/runs.js";
import { uniqueId, until } from "../support/scratch.js";
import { watching } from "../support/watching.js";

const WORK = { name: "work", prompt: "Go.", system_prompt: "Be brief." };
const test = flowTests();

const MARKUP = "`` <img src=x> ![i](/y) `ls | wc`\n# Heading\n\n</code> **bold**";
const stuck = () => callMcp("echo", { text: MARKUP, error: true });

/** What Markdown would act on: the text less its code spans, which close at a run of backticks of their own length. */
const outsideCode = (markdown: string) => markdown.replace(/(?<!`)(`+)(?!`)(?:(?!\n\n).)*?(?<!`)\1(?!`)/gs, "");

async function detailsOf(flow: Flow, path = ""): Promise<string> {
  const handle = flow.client.workflow.getHandle(flow.id + path);
  return (await handle.query<{ currentDetails: string }>("__temporal_workflow_metadata")).currentDetails;
}

async function summariesOf(flow: Flow, path = ""): Promise<string[]> {
  const starts = (await flow.events(path)).filter(
    (event) =>
      event.activityTaskScheduledEventAttributes ??
      event.timerStartedEventAttributes ??
      event.startChildWorkflowExecutionInitiatedEventAttributes,
  );
  const owner = { id: flow.id + path };
  return Promise.all(
    starts.map((event) => flow.reader.payloads.value({ payloads: [event.userMetadata.summary] }, owner)),
  );
}

async function attributesOf(flow: Flow, path = ""): Promise<object> {
  const { searchAttributes } = await flow.client.workflow.getHandle(flow.id + path).describe();
  return Object.fromEntries(Object.entries(searchAttributes).filter(([name]) => name.startsWith("Curfew")));
}

test("every activity, timer and child has a summary, in which what others wrote is code", async ({ flow }) => {
  flow.script = [callMcp("echo", { text: MARKUP + "語".repeat(500) }), "Done."];
  const file = fanOut({ prompt: "Go." }, { key_by: "item" }, { ...withTools(), entry_point: "build" });
  const nap = { name: "nap", type: "wait", duration: "10ms", routes: [{ to: "gather" }] };
  await flow.run({ ...file, agents: chain(sh("build", "true"), nap) }, { inputs: { items: [MARKUP] } });

  const [run, group, session] = await Promise.all(["", "/gather", "/gather/0"].map((path) => summariesOf(flow, path)));
  expect(run).toEqual(expect.arrayContaining(["script `build`", "wait `nap`", "for_each `gather`, 1 item"]));
  expect(run).not.toContain("");
  expect(group?.map(outsideCode)).toEqual(["item : agent "]);
  expect(session?.map(outsideCode).sort()).toEqual(["", "deadline", "model call 1", "model call 2"]);
  const call = session?.find((summary) => summary.includes("t__echo")) ?? "";
  expect(call).toContain("'ls | wc'");
  expect(Buffer.byteLength(call)).toBeLessThan(400);
});

test("details and attributes tell who waits, and why it stopped", async ({ flow }) => {
  flow.script = ({ turn }) => (turn === 4 ? callMcp("charge", { text: MARKUP }) : stuck());
  await flow.start({ workflow: withTools({ needs_approval: ["t__charge"] }), agents: [WORK] });
  await flow.question("/work");

  const details = await detailsOf(flow, "/work");
  expect(details).toMatch(/^Model calls +5 +100$/m);
  expect(details).toMatch(/^Repeats +4 +7$/m);
  expect(details).toMatch(/^Cost +\$5\.00 +none$/m);
  expect(details).toContain(JSON.stringify({ text: MARKUP }));
  expect(outsideCode(details).replace(/\s+/g, " ").trim()).toBe("**Waiting for a person:** **Last warning:**");
  expect(await detailsOf(flow)).toContain("**Now:** `work`");
  const names = { CurfewFile: [flow.name], CurfewAgent: ["work"] };
  expect(await attributesOf(flow, "/work")).toEqual({ ...names, CurfewAwaiting: [true] });

  await answer(flow.client, flow.id, { value: "No." });
  await flow.failure();
  const reason = { CurfewStopReason: ["max_repeats"] };
  expect(await attributesOf(flow, "/work")).toEqual({ ...names, ...reason, CurfewAwaiting: [false] });
  expect(await attributesOf(flow)).toEqual({ CurfewFile: [flow.name], ...reason });
  const ended = await detailsOf(flow);
  expect(ended).toContain("max_repeats: 7");
  expect(outsideCode(ended).trim()).toBe("**Ended:**");
});

test("runs work where the attributes cannot be registered", async ({ flow: usual, onTestFinished }) => {
  const { shared } = usual;
  const { connection } = shared.link.client;
  const namespace = uniqueId("clash");
  await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: msToTs("1d") });
  // One of the names is taken, as a text.
  const taken = { namespace, searchAttributes: { CurfewAwaiting: 1 } };
  await until("the namespace", () => connection.operatorService.addSearchAttributes(taken).catch(() => undefined));
  const link = await openLink({ address: shared.link.address, namespace }, { home: join(usual.dir, "home") });
  const [{ taskQueue, dir: cwd }, { models }] = [shared, usual];
  const worker = await startWorker(link, { taskQueue, cwd, customModels: models, warn: () => {} });
  onTestFinished(() => worker.close(0).then(link.close));

  const ITEMS = 30;
  const flow = new Flow({ ...shared, link, worker }, models);
  flow.script = ({ prompt }) => (prompt === `${ITEMS - 1}` ? stuck() : { hang: true });
  const runtime = withTools({ on_stuck: "ask", max_repeats: 3 });
  await flow.start(fanOut({ prompt: "{{ item }}" }, { max_concurrent: ITEMS }, runtime), numbers(ITEMS));
  const { first, done } = watching(flow, { detail: "glance" });
  await first("question", `/gather/${ITEMS - 1}`);
  expect(await listRuns(flow.client)).toMatchObject([{ id: flow.id, state: "waiting" }]);
  await answer(flow.client, flow.id, { value: "stop" });
  await done;

  expect(await listRuns(flow.client)).toMatchObject([{ id: flow.id, state: "stopped", reason: "max_repeats" }]);
  expect(await listRuns(flow.client, { all: true, max: 5 })).toHaveLength(5);
  expect(await attributesOf(flow, `/gather/${ITEMS - 1}`)).toEqual({});
});
