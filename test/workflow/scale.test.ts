// Lengths, widths and sizes at which Temporal would end a workflow that did not look after its history.
import { rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Link, openLink } from "../../src/client/connection.js";
import { startRun } from "../../src/client/start.js";
import { loadFile } from "../../src/spec/index.js";
import { type CurfewWorker, startWorker } from "../../src/worker/curfew-worker.js";
import { type ServerScript, startModelServer } from "../support/model-server.js";
import { uniqueId, until, workspace } from "../support/scratch.js";
import { temporalAddress } from "../support/temporal.js";

const taskQueue = uniqueId("scale");
const home = join(tmpdir(), taskQueue);
let link: Link;
let worker: CurfewWorker;

beforeAll(async () => {
  link = await openLink({ address: temporalAddress(), namespace: "default" }, { home });
  worker = await startWorker(link, { taskQueue, warn: console.error });
});
afterAll(async () => {
  await worker.close(0);
  await link.close();
  rmSync(home, { recursive: true, force: true });
});

const range = (length: number) => Array.from({ length }, (_, index) => index);

async function begin(script: ServerScript, file: object, items = 0) {
  const space = workspace();
  const model = await startModelServer(script, { forget: true });
  const id = uniqueId("scale");
  const runtime = {
    provider: { name: "openai", base_url: model.url, api_key: "none" },
    mcp_servers: { t: space.mcpServer },
  };
  const input = { items: { type: "array", default: range(items) } };
  const path = space.write("flow.yaml", {
    workflow: { name: id, entry_point: "each", runtime, input },
    agents: [],
    ...file,
  });
  const { served } = loadFile(path);
  await worker.serve(served);
  await startRun(link.client, { id, taskQueue, workflow: served.plan, inputs: new Map() });
  const handle = link.client.workflow.getHandle(id);
  return { id, model, handle, result: () => handle.result().finally(() => model.stop()) };
}

const fanOut = (prompt: string, output: string, group = {}) => ({
  for_each: [
    {
      ...{ name: "each", type: "for_each", source: "workflow.input.items", as: "item" },
      ...{ failure_mode: "continue_on_error", agent: { name: "one", prompt, tools: [] }, ...group },
    },
  ],
  output: { seen: output, errors: "{{ each.errors | json }}" },
});

/** The runs of a workflow, newest first. */
async function runsOf(id: string) {
  const runs = [];
  for (let runId: string | undefined, more = true; more; more = Boolean(runId)) {
    const handle = link.client.workflow.getHandle(id, runId);
    const execution = { workflowId: id, runId };
    const { history } = await link.client.workflowService.getWorkflowExecutionHistory({
      namespace: "default",
      execution,
      maximumPageSize: 1,
    });
    runs.push(await handle.describe());
    runId = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
  }
  return runs;
}

test("a long session's history is little more than its transcript", async () => {
  const [turns, bytes] = [120, 16_384];
  const { id, result } = await begin(
    ({ turn, results }) =>
      turn < turns ? { calls: [{ tool: "t__page", args: { text: `${turn}`, bytes } }] } : `${results.join("").length}`,
    {
      agents: [{ name: "each", prompt: "Read on.", max_agent_iterations: 200 }],
      output: { seen: "{{ each.output.result }}" },
    },
  );
  expect(await result()).toEqual({ seen: turns * bytes });
  const runs = await runsOf(`${id}/each`);
  expect(runs.length).toBeGreaterThan(1);
  expect(runs.reduce((sum, run) => sum + Number(run.historySize), 0) / (turns * bytes)).toBeLessThan(1.25);
});

test("starts that would not fit in one workflow task are spread over several", async () => {
  const file = fanOut("{{ 'é' * 50000 }}", "{{ each.outputs | map(attribute='result') | map('int') | sum }}", {
    max_concurrent: 60,
  });
  const { result } = await begin(({ prompt }) => `${prompt.length}`, file, 60);
  expect(await result()).toEqual({ seen: 60 * 50_000, errors: {} });
});

/** Prompts of this size make a group's history heavy after some 120 items. */
const HEAVY = "{{ item }} {{ 'x' * 105000 }}";

test("a group continues as new with items still running, and keeps their results in order", async () => {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const { id, result } = await begin(
    async ({ prompt }) => {
      const item = Number.parseInt(prompt, 10);
      if (item < 2) await released;
      return item === 1 ? { status: 400 } : `${item}`;
    },
    fanOut(HEAVY, "{{ each.outputs | map(attribute='result') | map('int') | list }}"),
    150,
  );
  const group = link.client.workflow.getHandle(`${id}/each`);
  const shown = () => group.query<{ currentDetails: string }>("__temporal_workflow_metadata").catch(() => undefined);
  await until("all but the slow items", async () => /^150 +2 +148 /m.test((await shown())?.currentDetails ?? ""), 100);
  expect((await runsOf(`${id}/each`)).length).toBeGreaterThan(1);
  release();

  const { seen, errors } = await result();
  expect(seen).toEqual(range(150).filter((item) => item !== 1));
  expect(errors).toEqual({ 1: expect.objectContaining({ message: expect.stringContaining("400") }) });
});

test("cancelling reaches the items that an earlier run of the group started", async () => {
  const { id, model, handle, result } = await begin(
    ({ prompt }) => (/^(0|149) /.test(prompt) ? { hang: true } : "done"),
    fanOut(HEAVY, "{{ each.count }}"),
    150,
  );
  await until("every item", () => model.requests.length === 150, 100);
  expect((await runsOf(`${id}/each`)).length).toBeGreaterThan(1);
  await handle.signal("cancel");
  await until("every request to close", () => model.requests.every(({ closedAt }) => closedAt));

  await expect(result()).rejects.toThrow(/cancelled/);
  for (const child of ["each", "each/0", "each/149"]) {
    expect((await link.client.workflow.getHandle(`${id}/${child}`).describe()).status.name).toBe("CANCELLED");
  }
});
