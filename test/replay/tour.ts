// Takes every workflow type down the paths that shape a history.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { z } from "zod";
import { setLimits } from "../../src/client/act.js";
import { resumable, resumeRun, startRun, startSession } from "../../src/client/start.js";
import { HistoryReader } from "../../src/history/reader.js";
import { loadFile } from "../../src/spec/index.js";
import type { ScriptedReply, ScriptedRequest } from "../../src/testing/script.js";
import { scriptedModel } from "../../src/testing/scripted-model.js";
import { defineTool, toRunnable, withAttachments } from "../../src/tools/define.js";
import type { CurfewWorker } from "../../src/worker/curfew-worker.js";
import type { EngineOptions } from "../../src/worker/engine.js";
import { STAND_IN } from "../support/agents.js";
import { startModelServer } from "../support/model-server.js";
import { png } from "../support/pictures.js";
import { makeRepo } from "../support/repo.js";

export const TASK_QUEUE = "tour";

const call = (tool: string, text: string) => ({ tool, args: { text } });
const tool = (name: string, flags: object) =>
  toRunnable(
    defineTool({ name, description: name, input: z.object({ text: z.string() }), run: ({ text }) => text, ...flags }),
  );
const once = (...replies: ScriptedReply[]) => replies.shift.bind(replies);
const faults = once({ error: { status: 429, retryAfterSeconds: 1 } }, { error: { status: 503 } });
const overflow = once({ error: { status: 400, message: "This model's maximum context length is 8192 tokens." } });
let mended = false;

/** The first word of a prompt picks the part that the model plays. */
const PARTS: Record<string, (request: ScriptedRequest) => ScriptedReply | string> = {
  busy: ({ turn }) =>
    [
      { calls: [call("read", "a"), call("read", "b"), call("missing", "c")] },
      { calls: [call("pay", "once")] },
      { calls: [{ tool: "delegate", args: { prompt: "short task" } }] },
      { answer: { wrong: 1 } },
    ][turn] ?? { answer: { verdict: "done" } },
  faulty: ({ turn }) =>
    turn === 0 ? (faults() ?? { calls: [call("read", "x".repeat(5000))] }) : (overflow() ?? "done"),
  long: ({ turn }) => (turn < 115 ? { calls: [call("read", `page ${turn}`)] } : "done"),
  loop: () => ({ calls: [call("write", "same")] }),
  denied: ({ turn }) =>
    mended ? "done" : { calls: [call("write", turn % 2 ? "Permission denied" : "403 Forbidden")] },
  slow: ({ turn }) => ({ calls: [call(turn === 5 ? "pay" : "read", `page ${turn}`)] }),
  locked: ({ turn }) =>
    turn < 6 ? { calls: [call("fail", `touch: cannot touch '${turn}': Read-only file system`)] } : "done",
  hasty: ({ turn }) => ({ calls: [...(turn ? [] : [call("fail", "No match.")]), { tool: "final_result", args: {} }] }),
  boss: ({ turn }) => (turn ? "done" : { calls: [{ tool: "delegate", args: { prompt: "wordy" } }] }),
  wordy: ({ turn }) => (turn ? "word ".repeat(11_000) : { calls: [call("pay", "below")] }),
  muddled: ({ turn }) => (turn % 2 ? { calls: [call("read", `page ${turn}`)] } : turn < 20 ? "No." : { answer: {} }),
  look: ({ turn }) => (turn ? "A page." : { calls: [call("shoot", "page")] }),
  away: ({ turn }) => (turn ? { error: { status: 529, message: "Overloaded" } } : { calls: [call("read", "a")] }),
  ticket: ({ messages }) => {
    const last = messages.at(-1);
    const told = last?.role === "user" && messages.length > 1;
    return told ? { calls: [{ tool: "write_file", args: { path: "done", content: "" } }] } : "done";
  },
  hang: () => ({ hang: true }),
  straggle: () => ({ text: "done", delayMs: 15_000 }),
};

const model = scriptedModel((request) => {
  if (request.prompt.includes("<criteria>")) return { answer: { passed: false, issues: ["Too short."] } };
  if (request.prompt.includes("<when>")) return { answer: { trigger: true, question: "Why?" } };
  return PARTS[request.prompt.split(" ")[0] ?? ""]?.(request) ?? "done";
});

export const workerOptions: Omit<EngineOptions, "warn"> = {
  customModels: new Map([
    ["scripted", model],
    ["spare", scriptedModel(() => "done")],
  ]),
  models: { defaultModel: "scripted" },
  tools: { builtinTools: ["delegate"] },
  library: [
    tool("fail", { run: ({ text }) => Promise.reject(new Error(text)) }),
    tool("read", { readOnly: true }),
    tool("shoot", { run: ({ text }) => withAttachments(text, [png()]) }),
    tool("write", {}),
    tool("pay", { needsApproval: true }),
  ],
};

const HEAD = `
  runtime: {provider: openai, default_model: scripted}
  cost: {pricing: {scripted: {input_per_mtok: 1, output_per_mtok: 1}}}`;

const FILES = {
  "part.yaml": `workflow: {name: part, entry_point: double, input: {n: {type: number}}}
agents: [{name: double, type: set, value: "{{ workflow.input.n * 2.0 }}"}]
output: {n: "{{ double.output }}"}`,
  "steps.yaml": `workflow:
  name: steps
  entry_point: list
  limits: {max_iterations: 30, timeout_seconds: 600, max_run_usd: 5, budget_usd: 0.0001, budget_mode: audit}${HEAD}
agents:
  - {name: list, type: script, command: echo, args: ['{"prompts": ["one", "denied", "two"], "numbers": [1, 2]}'], routes: [{to: rest}]}
  - {name: rest, type: wait, duration: 100ms, routes: [{to: gate}]}
  - {name: gate, type: human_gate, prompt: "Go?", options: [{label: Go, value: go, route: ask}]}
  - {name: ask, type: questions, questions: [{text: "Which?"}], routes: [{to: talk}]}
  - {name: talk, prompt: talk, dialog: {trigger_prompt: always}, routes: [{to: both}]}
  - {name: judged, prompt: judged, validator: {criteria: long}}
  - {name: checked, type: set, values: {a: "1"}, output: {a: {type: number}}}
  - {name: stuck, prompt: loop, on_error: end}
  - {name: end, type: terminate, status: success, reason: done}
parallel: [{name: both, agents: [judged, checked], routes: [{to: each}]}]
for_each:
  - {name: each, type: for_each, source: list.output.prompts, as: p, failure_mode: continue_on_error, agent: {name: one, prompt: "{{ p }}"}, routes: [{to: parts}]}
  - {name: parts, type: for_each, source: list.output.numbers, as: n, agent: {name: part, type: workflow, workflow: part.yaml, input_mapping: {n: "{{ n }}"}}, routes: [{to: stuck}]}`,
  "fan.yaml": `workflow:
  name: fan
  entry_point: each
  input: {prompts: {type: array}, pad: {type: number, default: 0}}${HEAD}
agents: []
for_each: [{name: each, type: for_each, source: workflow.input.prompts, as: p, agent: {name: one, prompt: "{{ p }} {{ 'x' * workflow.input.pad }}"}}]`,
  "twins.yaml": `workflow:
  name: twins
  entry_point: each
  input: {items: {type: array}}
  limits: {max_run_usd: 0.0005}${HEAD}
agents: []
for_each: [{name: each, type: for_each, source: workflow.input.items, as: it, key_by: k, max_concurrent: 2, failure_mode: continue_on_error, agent: {name: one, prompt: "{{ it.p }}"}}]`,
  "checked.yaml": `workflow:
  name: checked
  entry_point: fix
  input: {task: {type: string}}${HEAD}
agents:
  - {name: fix, prompt: "{{ workflow.input.task }}", routes: [{to: check}]}
  - {name: check, type: script, command: sh, args: [-c, "exit 128"], routes: [{to: stop, when: "{{ workflow.input.task == 'stop' }}"}, {to: $end}]}
  - {name: stop, type: terminate, status: failed, reason: No good., output_template: {x: "{{ missing.output.x }}"}}`,
  "night.yaml": `workflow:
  name: night
  entry_point: each
  input: {items: {type: array}}
  limits: {max_run_usd: 50}
  runtime: {provider: openai, default_model: scripted, builtin_tools: [write], notify: {command: cat}}
  cost: {pricing: {scripted: {input_per_mtok: 1, output_per_mtok: 1}}}
agents: [{name: gate, type: human_gate, prompt: "Merge?", options: [{label: Go, value: go, route: $end}]}]
for_each:
  - {name: each, type: for_each, source: workflow.input.items, as: it, key_by: k, failure_mode: continue_on_error, worktree: {repo: repo, setup: "true"}, agent: {name: one, prompt: "{{ it.p }}", check: test -f done}, routes: [{to: gate}]}`,
  "rounds.yaml": `workflow: {name: rounds, entry_point: tick, limits: {max_iterations: 500}}
agents: [{name: tick, type: set, values: {a: "1"}, output: {a: {type: number}}, routes: [{to: tick, when: "context_iteration < 400"}, {to: $end}]}]`,
};

export async function tour(client: Client, worker: CurfewWorker, folder: string): Promise<void> {
  const handle = (id: string) => client.workflow.getHandle(id);
  const closed = (id: string) => new HistoryReader(client).ending({ id });
  const ends = async (id: string, expected: string | null | undefined) => {
    const ending = await closed(id);
    assert.equal("failure" in ending ? ending.failure.reason : undefined, expected, `${id}: ${JSON.stringify(ending)}`);
  };
  const answer = async (id: string, value: string) => {
    while (
      !(await handle(id)
        .executeUpdate("answer", { args: [{ value }] })
        .then(
          () => true,
          () => false,
        ))
    )
      await sleep(50);
  };
  const session = (id: string, more = {}) =>
    startSession(client, { prompt: id, tools: ["read", "write", "pay", "fail", "delegate"], ...more }, TASK_QUEUE, id);

  await session("busy", {
    output: { type: "object", properties: { verdict: { type: "string" } }, required: ["verdict"] },
  });
  await handle("busy").executeUpdate("steer", { args: [{ text: "Be brief." }] });
  await handle("busy").executeUpdate("set_limits", { args: [{ max_session_seconds: 900 }] });
  await answer("busy", "approve");
  await ends("busy", undefined);
  await session("follow-up", { continue_from: "busy", limits: { max_agent_iterations: 1 } });
  await session("faulty");
  await session("long", { limits: { max_agent_iterations: 200 } });
  await session("loop", { limits: { on_stuck: "ask" } });
  await answer("loop", "Try again.");
  await answer("loop", "stop");
  await session("hang", { limits: { max_session_seconds: 1 } });
  await client.workflow.start("agentSession", { workflowId: "bad-input", taskQueue: TASK_QUEUE, args: [{}] });
  const expected = {
    faulty: undefined,
    long: undefined,
    loop: "max_repeats",
    hang: "max_session_seconds",
    "bad-input": null,
  };
  for (const [id, reason] of Object.entries(expected)) await ends(id, reason);

  await session("slow", { limits: { max_agent_iterations: 7 } });
  while ((await handle("slow").query("status")).questions.length === 0) await sleep(50);
  await handle("slow").executeUpdate("set_limits", { args: [{ max_agent_iterations: 12 }] });
  await answer("slow", "No.");
  await ends("slow", "max_agent_iterations");
  await session("locked");
  for (const id of ["hasty", "muddled"]) await session(id, { output: { type: "object" } });
  await session("boss");
  await answer("boss/delegate/1", "approve");
  for (const id of ["locked", "hasty", "muddled", "boss"]) await closed(id);
  await session("look", { tools: ["shoot"], attachments: [png()], stream: true });
  await session("kept", {
    messages: [
      { role: "user", text: "Hello." },
      { role: "assistant", text: "Hello." },
    ],
  });
  await session("away", { fallback_models: ["spare"] });
  await session("away-long", { prompt: "away", limits: { max_outage_seconds: 3 } });
  for (const id of ["look", "kept", "away"]) await ends(id, undefined);
  await ends("away-long", null);

  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(folder, name), text);
  const request = async (id: string, file: string, inputs = {}) => {
    const { served } = loadFile(join(folder, file));
    await worker.serve(served);
    return { id, taskQueue: TASK_QUEUE, workflow: served.plan, inputs: new Map<string, never>(Object.entries(inputs)) };
  };
  const steps = await request("steps", "steps.yaml");
  await startRun(client, steps);
  for (const value of ["go", "This one.", "Because.", "done"]) await answer("steps", value);
  await ends("steps", undefined);
  mended = true;
  await resumeRun(client, await resumable(client, "steps"), steps);
  await ends("steps", undefined);

  const item = (k: string, p: string) => new Map(Object.entries({ k, p }));
  await startRun(client, await request("twins", "twins.yaml", { items: [item("a", "one"), item("a", "two")] }));
  await startRun(client, await request("spent", "twins.yaml", { items: [..."abcd"].map((k) => item(k, "long")) }));
  await startRun(client, await request("checked", "checked.yaml", { task: "one" }));
  for (const id of ["twins", "spent", "checked"]) await closed(id);
  await resumeRun(
    client,
    await resumable(client, "checked"),
    await request("checked", "checked.yaml", { task: "stop" }),
  );
  await closed("checked");

  await startRun(client, await request("fast", "fan.yaml", { prompts: ["hang", "loop"] }));
  await ends("fast", "max_repeats");
  const before = model.requests.length;
  await startRun(client, await request("cancelled", "fan.yaml", { prompts: ["hang"] }));
  while (model.requests.length === before) await sleep(50);
  await handle("cancelled").signal("cancel");
  await ends("cancelled", "cancelled");
  await startRun(
    client,
    await request("wide", "fan.yaml", { prompts: ["straggle", ...Array(139).fill("one")], pad: 105_000 }),
  );
  await ends("wide", undefined);

  makeRepo(folder);
  const night = await request("night", "night.yaml", { items: [item("a", "ticket"), item("b", "idle")] });
  await startRun(client, night);
  while (!(await handle("night").describe()).memo?.curfewQuestions) await sleep(50);
  await setLimits(client, "night", { max_run_usd: 60, max_agent_iterations: 20 });
  await answer("night", "go");
  await ends("night", undefined);
  await ends("night/each/0", undefined);
  await ends("night/each/1", "max_checks");
  const retry = { only: ["each/b"], message: "Write the file." };
  await resumeRun(client, await resumable(client, "night"), night, retry);
  await ends("night", undefined);

  const agent = await startModelServer([
    { calls: [{ tool: "bash", args: { command: "echo hello > hello" } }] },
    "done",
  ]);
  const provider = { name: "acp", command: "node", args: [STAND_IN], env: { MODEL_URL: agent.url, HOME: folder } };
  const coder = { name: "coder", prompt: "Say hello.", check: "true" };
  const workflow = { name: "coding", entry_point: "coder", runtime: { provider, needs_approval: ["shell"] } };
  writeFileSync(join(folder, "coding.yaml"), JSON.stringify({ workflow, agents: [coder] }));
  await startRun(client, await request("coding", "coding.yaml"));
  await answer("coding/coder", "approve");
  await ends("coding", undefined);
  await agent.stop();

  await request("rounds", "rounds.yaml");
  await client.workflow.start("curfewRun", {
    workflowId: "rounds",
    taskQueue: TASK_QUEUE,
    args: [{ workflow: "rounds" }],
  });
  await ends("rounds", undefined);
}
