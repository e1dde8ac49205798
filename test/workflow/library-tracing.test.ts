import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { context, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { InMemorySpanExporter, type ReadableSpan } from "@opentelemetry/sdk-trace";
import { Worker } from "@temporalio/worker";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { defineTool, loadWorkflow, ToolDenied } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { bundlePath } from "../../src/worker/curfew-worker.js";
import { commandWorld } from "../support/command.js";
import { libraryWorld, questionOf } from "../support/library.js";

/** Each span as the names of its ancestors and its own. A span whose parent is missing starts with `?`. */
function paths(spans: ReadableSpan[]): string[] {
  const pathOf = (span: ReadableSpan | undefined): string => {
    const parent = span?.parentSpanContext?.spanId;
    if (!parent) return span?.name ?? "?";
    return `${pathOf(spans.find((each) => each.spanContext().spanId === parent))} > ${span.name}`;
  };
  return spans.map(pathOf).sort();
}

/** Does what an application's own OpenTelemetry setup would. */
function keepContext(): void {
  context.setGlobalContextManager(new AsyncLocalStorageContextManager());
  onTestFinished(() => context.disable());
}

const traces = (spans: ReadableSpan[]) => new Set(spans.map((span) => span.spanContext().traceId)).size;

test("a session is one trace across two workers, holds no text, and replays where nothing is traced", async () => {
  const world = libraryWorld();
  const exporter = new InMemorySpanExporter();
  keepContext();
  let active: string | undefined;
  const pay = defineTool({
    ...{ name: "pay", description: "", input: z.object({ to: z.string() }), needsApproval: true },
    run() {
      active = trace.getActiveSpan()?.spanContext().spanId;
      throw new ToolDenied("private result");
    },
  });
  const model = scriptedModel([{ calls: [{ tool: "pay", args: { to: "private argument" } }] }, "private answer"]);
  const options = { model, tools: [pay], tracing: { exporter } };
  const first = await world.start(options);
  const { id } = await first.startSession({ prompt: "private prompt", tools: ["pay"], context: { who: "private" } });
  await questionOf(first.session(id));
  await first.close();
  const second = await world.start(options);
  await second.session(id).answer("approve");
  await second.session(id).result();
  const history = await second.client.workflow.getHandle(id).fetchHistory();
  await second.close();

  const spans = exporter.getFinishedSpans();
  const below = ["chat scripted", "chat scripted", "execute_tool pay"];
  expect(paths(spans)).toEqual(["invoke_agent", ...below.map((name) => `invoke_agent > ${name}`)]);
  expect(traces(spans)).toBe(1);
  const [chat, tool, agent] = ["chat", "execute_tool", "invoke_agent"].map((operation) =>
    spans.find(({ attributes }) => attributes["gen_ai.operation.name"] === operation),
  );
  expect(chat?.kind).toBe(SpanKind.CLIENT);
  expect(chat?.attributes).toMatchObject({
    ...{ "gen_ai.provider.name": "scripted", "gen_ai.request.model": "scripted", "gen_ai.conversation.id": id },
    ...{ "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 20 },
  });
  expect(tool?.attributes).toMatchObject({ "gen_ai.tool.name": "pay", "error.type": "denied" });
  expect(active).toBe(tool?.spanContext().spanId);
  expect(agent?.attributes).toMatchObject({ "gen_ai.usage.input_tokens": 200, "gen_ai.provider.name": "scripted" });
  expect(JSON.stringify(spans.map((span) => [span.attributes, span.status, span.events]))).not.toContain("private");
  await Worker.runReplayHistory({ workflowBundle: { codePath: bundlePath() } }, history, id);
});

test("a run stays in its caller's trace through continue-as-new, and a stop names its limit", async () => {
  const world = libraryWorld();
  const exporter = new InMemorySpanExporter();
  const step = defineTool({
    name: "step",
    description: "",
    input: z.object({ n: z.int() }),
    readOnly: true,
    run: ({ n }) => n,
  });
  // Enough calls to make the session continue as new.
  const calls = (turn: number) =>
    Array.from({ length: 100 }, (_, n) => ({ tool: "step", args: { n: turn * 100 + n } }));
  const m = scriptedModel(({ prompt, turn }) =>
    prompt === "long" ? { calls: turn < 4 ? calls(turn) : calls(turn).slice(-1) } : "Done.",
  );
  const curfew = await world.start({ models: { m }, tools: [step], tracing: { exporter } });
  const each = {
    name: "each",
    type: "for_each",
    source: "workflow.input.all",
    as: "word",
    failure_mode: "continue_on_error",
  };
  const path = world.define({ for_each: [{ ...each, agent: { name: "say", prompt: "{{ word }}" } }] });
  const options = { inputs: { all: ["short", "long"] }, limits: { max_agent_iterations: 5 } };
  keepContext();
  const caller = { traceId: "a1".repeat(16), spanId: "b2".repeat(8), traceFlags: 0 };
  const start = async () => curfew.startWorkflow(await loadWorkflow(path), options);
  const run = await context.with(trace.setSpanContext(context.active(), caller), start);
  expect(await run.result()).toMatchObject({ status: "completed" });
  const { raw } = await curfew.client.workflow.getHandle(`${run.id}/each/1`).describe();
  expect(raw.workflowExecutionInfo?.firstRunId).not.toBe(raw.workflowExecutionInfo?.execution?.runId);
  await curfew.close();

  const spans = exporter.getFinishedSpans();
  const agent = "? > invoke_workflow flow > group each > invoke_agent say";
  expect([...new Set(paths(spans))]).toEqual([
    ...["? > invoke_workflow flow", "? > invoke_workflow flow > group each"],
    ...[agent, `${agent} > chat scripted`, `${agent} > execute_tool step`],
  ]);
  expect(new Set(spans.map((span) => span.spanContext().traceId))).toEqual(new Set([caller.traceId]));
  const failed = spans.filter(({ status }) => status.code === SpanStatusCode.ERROR);
  expect(failed.map(({ attributes }) => attributes["error.type"])).toEqual(["max_agent_iterations"]);
  expect(spans.find(({ name }) => name === "invoke_workflow flow")?.attributes["gen_ai.usage.input_tokens"]).toBe(600);
});

test("the command exports over OTLP only if CURFEW_TRACING says so, and a collector's refusal fails nothing", async () => {
  const world = await commandWorld(["Hello."]);
  const posts: { path?: string; body: Buffer }[] = [];
  const collector = createServer(async (request, response) => {
    posts.push({ path: request.url, body: await buffer(request) });
    response.writeHead(request.url === "/v1/traces" ? 200 : 404).end();
  }).listen(0, "127.0.0.1");
  await once(collector, "listening");
  onTestFinished(() => void collector.close());
  const url = `http://127.0.0.1:${(collector.address() as AddressInfo).port}`;
  const file = world.define({ agents: [{ name: "greet", prompt: "Greet." }] });
  const run = (CURFEW_TRACING: string, OTEL_EXPORTER_OTLP_ENDPOINT = url) =>
    world.curfew(["run", file], { env: { CURFEW_TRACING, OTEL_EXPORTER_OTLP_ENDPOINT } });

  expect((await run("")).code).toBe(0);
  expect(posts).toEqual([]);
  expect((await run("1")).code).toBe(0);
  const sent = posts.map(({ body }) => body.toString("latin1")).join();
  for (const name of ["invoke_workflow flow", "invoke_agent greet", "chat scripted"]) expect(sent).toContain(name);
  expect(await run("1", `${url}/elsewhere`)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("not be exported"),
  });
});
