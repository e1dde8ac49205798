import { describe, expect } from "vitest";
import type { ScriptedRequest } from "../../../src/testing/script.js";
import { chain, fanOut, set, sh, to } from "../../support/files.js";
import { type Flow, flowTests } from "../../support/runs.js";
import { until } from "../../support/scratch.js";

const test = flowTests();
const ASK = { prompt: "{{ item }}" };
const over = (...items: (string | number | object)[]) => ({ inputs: JSON.stringify({ items }) });
const results = (...texts: string[]) => texts.map((result) => ({ result }));
const obey = ({ prompt }: ScriptedRequest) =>
  prompt.startsWith("bad")
    ? { error: { status: 400, message: "refused" } }
    : prompt.startsWith("hang")
      ? { hang: true as const }
      : prompt;

describe.for(["parallel", "for_each"])("%s", (kind) => {
  const parallel = kind === "parallel";
  const group = (failure_mode: string, names: string[], more = {}) => {
    const file = fanOut(ASK, { failure_mode, ...more });
    if (!parallel) return [file, over(...names)] as const;
    const agents = names.map((name) => ({ name, prompt: name }));
    return [
      {
        output: file.output,
        workflow: { entry_point: "gather" },
        agents,
        parallel: [{ name: "gather", agents: names, failure_mode, ...more }],
      },
    ] as const;
  };
  const key = (index: number, name: string) => (parallel ? name : String(index));
  const outputsOf = (...names: string[]) =>
    parallel ? Object.fromEntries(names.map((result) => [result, { result }])) : results(...names);

  test("fail_fast cancels the rest", async ({ flow }) => {
    flow.script = async (request) => {
      await until("both calls", () => flow.prompts.length === 2);
      return obey(request);
    };
    const [file, setup] = group("fail_fast", ["hang", "bad"]);
    const { type, message } = await flow.fails(file, setup);
    expect([type, message]).toEqual([
      "ExecutionError",
      expect.stringMatching(/refused.*\(in ("bad"|item 1) of "gather"\)$/s),
    ]);
    expect(await flow.failure(`/gather/${key(0, "hang")}`)).toMatchObject({ reason: "cancelled" });
  });

  test("continue_on_error keeps outputs and errors apart", async ({ flow }) => {
    flow.script = obey;
    const [file, setup] = group("continue_on_error", ["z", "bad", "a"]);
    const bad = key(1, "bad");
    const error = {
      [parallel ? "agent_name" : "item_key"]: bad,
      exception_type: "ProviderError",
      message: expect.stringContaining("refused"),
      suggestion: null,
      reason: null,
    };
    expect(await flow.run(file, setup)).toEqual({
      outputs: outputsOf("z", "a"),
      errors: { [bad]: error },
    });
    expect(await flow.summary()).toMatchObject({ flawed: true, usage: { cost_usd: 2 } });
  });

  test("continue_on_error fails if nothing succeeds, and says one cause once", async ({ flow }) => {
    flow.script = obey;
    const [file, setup] = group("continue_on_error", ["bad1", "bad2"]);
    expect((await flow.fails(file, setup)).message).toMatch(
      /^In "gather", 2 of 2 failed .*\n.* and 1 more: [^\n]*refused[^\n]*$/,
    );
  });

  test("all_or_nothing runs all and then fails, and on_error sees what was gathered", async ({ flow }) => {
    flow.script = async (request) => {
      if (request.prompt === "late") await flow.failure(`/gather/${key(0, "bad")}`);
      return obey(request);
    };
    const [file, setup] = group("all_or_nothing", ["bad", "late"], { on_error: "$end" });
    const output = { ...file.output, error: "{{ gather.error.message }}" };
    expect(await flow.run({ ...file, output }, setup)).toMatchObject({
      outputs: outputsOf("late"),
      error: expect.stringContaining("1 of 2 failed (failure_mode: all_or_nothing)"),
    });
  });
});

describe("parallel", () => {
  test("members of every kind start from one snapshot, and cost one iteration", async ({ flow }) => {
    const agents = [
      set("n", "1", { routes: [to("all")] }),
      { name: "ask", prompt: "{{ n.output }}" },
      set("sum", "{{ n.output + 1 }}"),
      sh("run", "echo $1", "{{ context.iteration }}"),
      set("last", "1"),
    ];
    const output = await flow.run({
      workflow: { limits: { max_iterations: 3 } },
      agents,
      parallel: [
        { name: "all", agents: ["sum", "run", "ask", "sum"], routes: [to("last", "outputs.sum == 2 and not errors")] },
      ],
      output: { all: "{{ all.outputs }}" },
    });
    expect(output).toEqual({
      all: "{'sum': 2, 'run': {'stdout': '1\\n', 'stderr': '', 'exit_code': 0}, 'ask': {'result': '1'}}",
    });
  });
});

describe("for_each", () => {
  test("an item starts as soon as one ends, and outputs close up in the source's order", async ({ flow }) => {
    const waiting = new Set<string>();
    flow.script = async (request) => {
      waiting.add(request.prompt);
      if (waiting.size > 2) throw new Error("Too many at once.");
      if (request.prompt === "slow") await until("the last item", () => flow.prompts.includes("last"));
      waiting.delete(request.prompt);
      return obey(request);
    };
    const file = fanOut(ASK, { max_concurrent: 2, failure_mode: "continue_on_error" });
    const output = await flow.run(file, over("slow", "bad", "b", "last"));
    expect(output).toEqual({ outputs: results("slow", "b", "last"), errors: { 1: expect.anything() } });
  });

  test.for(["id", "item.id"])("key_by: %s prints keys as Python does", async (key_by, { flow }) => {
    const file = fanOut({ type: "set", value: "{{ _index }} {{ _key }}" }, { key_by });
    await flow.start(file, over({ id: 7 }, { id: true }, {}, { id: "8" }, { id: null }));
    expect(await flow.text()).toBe(
      '{"outputs":{"7":"0 7","True":"1 True","2":"2 2","8":"3 8","None":"4 None"},"errors":{}}',
    );
  });

  test.for([
    [{}, []],
    [{ key_by: "id" }, {}],
  ] as const)("an empty source succeeds: %j", async ([more, outputs], { flow }) => {
    const file = fanOut(ASK, { failure_mode: "continue_on_error", routes: [to("$end", "count == 0")], ...more });
    expect(await flow.run(file, over())).toEqual({ outputs, errors: {} });
  });

  test("a source is an input's JSON text or a member's field, and the item hides a step", async ({ flow }) => {
    const each = (name: string, source: string, more = {}) => ({
      name,
      type: "for_each",
      source,
      as: "item",
      agent: set("one", "{{ item * 2 }}"),
      ...more,
    });
    const file = {
      agents: [set("item", "0", { routes: [to("both")] }), set("m", "list: [3]"), set("n", "list: 4")],
      parallel: [{ name: "both", agents: ["m", "n"], routes: [to("text")] }],
      for_each: chain(
        each("text", "workflow.input.text"),
        each("field", "both.outputs.m.list"),
        each("wrong", "both.outputs.n.list", { on_error: "$end" }),
      ),
      output: { all: "{{ text.outputs + field.outputs }}", wrong: "{{ wrong.error.message }}" },
    };
    expect(await flow.run(file, { inputs: { text: "[1, 2]" } })).toEqual({
      all: [2, 4, 6],
      wrong: 'The source of "wrong", both.outputs.n.list, must be a list, but is of type number: 4',
    });
  });

  test("max_failures starts no more, whatever the mode", async ({ flow }) => {
    flow.script = obey;
    const file = fanOut(ASK, { max_concurrent: 1, max_failures: 2, failure_mode: "continue_on_error" });
    expect(await flow.fails(file, over("a", "bad1", "bad2", "never"))).toMatchObject({ reason: "max_failures" });
    expect(flow.prompts).toEqual(["a", "bad1", "bad2"]);
  });

  test("an item fails alone for its template or its own limits", async ({ flow }) => {
    flow.script = ({ prompt }) => (prompt === "2" ? { calls: [{ tool: "none" }] } : prompt);
    const file = fanOut({ prompt: "{{ 2 // item }}", max_agent_iterations: 1 }, { failure_mode: "continue_on_error" });
    expect(await flow.run(file, over(0, 1, 2))).toMatchObject({
      outputs: results("1"),
      errors: { 0: { exception_type: "TemplateError" }, 1: { reason: "max_agent_iterations" } },
    });
  });

  test("items may be scripts, and agents with a validator but no dialog", async ({ flow }) => {
    flow.script = ({ prompt, tools }) =>
      tools.length ? { answer: { passed: prompt.includes("second") } } : prompt === "a" ? "first" : "second";
    const [agents] =
      fanOut({ ...ASK, validator: { criteria: "c" }, dialog: { trigger_prompt: "always" } }, { name: "agents" })
        .for_each ?? [];
    const file = fanOut(sh("one", "printf $1", "{{ item }}{{ _index }}"), { routes: [to("agents")] });
    const output = { all: "{{ gather.outputs[0].stdout }} {{ agents.outputs[0].result }}" };
    expect(
      await flow.run({ ...file, for_each: [...(file.for_each ?? []), agents ?? { name: "" }], output }, over("a")),
    ).toEqual({ all: "a0 second" });
    expect(flow.prompts).toHaveLength(4);
  });
});

describe("ids", () => {
  test("go by node, visit and index", async ({ flow }) => {
    flow.write("child.yaml", { agents: [{ name: "ask", prompt: "p" }] });
    const routes = [to("self", "context_iteration < 2"), to("$end")];
    await flow.run(fanOut({ type: "workflow", workflow: "child.yaml" }, { key_by: "id", routes }), over({ id: "key" }));
    expect(await flow.children()).toEqual(
      ["", "~2"].flatMap((visit) => [`/gather${visit}`, `/gather${visit}/0`, `/gather${visit}/0/ask`]),
    );
  });

  test("stay apart and short, whatever the names", async ({ flow }) => {
    const long = "é".repeat(3000);
    const names = [
      "a",
      "a~2",
      "a/b",
      "a%2Fb",
      "$budget",
      "x\0\ny",
      "日本 語",
      `${long}1`,
      `${long}2`,
      "z".repeat(1_000_000),
    ];
    const agents = names.map((name) => ({ name, prompt: "p" }));
    const parallel = [{ name: long, agents: names.slice(0, -1) }];
    const first = { ...agents.at(-1), name: names.at(-1) ?? "", routes: [to(long)] };
    const file = { workflow: { limits: { max_run_usd: 99 } }, agents: [first, ...agents.slice(0, -1)] };
    await flow.run({
      ...file,
      parallel: [
        { ...parallel[0], name: long, routes: [to("short")] },
        { ...parallel[0], name: "short" },
      ],
    });
    const ids = (await flow.events()).flatMap(
      (event) => event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowId ?? [],
    );
    expect(Math.max(...ids.map((id) => Buffer.byteLength(id)))).toBeLessThanOrEqual(250);
    const members = (await flow.children("/short")).map((path) => path.slice("/short/".length));
    expect(members.slice(0, 7)).toEqual(["a", "a%7E2", "a%2Fb", "a%252Fb", "%24budget", "x%00%0Ay", "日本 語"]);
    expect(flow.prompts).toHaveLength(19);
  });
});

describe("cancelling", () => {
  const hanging = async (flow: Flow, more: object, ...items: string[]) => {
    flow.script = obey;
    await flow.start(fanOut(ASK, { failure_mode: "continue_on_error", max_concurrent: 2, ...more }), over(...items));
    await until(
      "the calls",
      () =>
        flow.prompts.filter((prompt) => prompt === "hang").length === items.filter((item) => item === "hang").length,
    );
  };
  const aborted = (requests: ScriptedRequest[]) =>
    until("the calls to be aborted", () => requests.every(({ prompt, signal }) => prompt !== "hang" || signal.aborted));

  test("an item fails it with the reason cancelled", async ({ flow }) => {
    await hanging(flow, {}, "a", "hang");
    await flow.cancel("/gather/1");
    expect(await flow.output()).toMatchObject({ outputs: results("a"), errors: { 1: { reason: "cancelled" } } });
  });

  test("a group fails its node, and starts no more items", async ({ flow }) => {
    await hanging(flow, {}, "hang", "hang", "never");
    await flow.cancel("/gather");
    expect(await flow.failure()).toMatchObject({ reason: "cancelled", message: 'Cancelled. (in the step "gather")' });
    await aborted(flow.model.requests);
    expect(flow.prompts).toEqual(["hang", "hang"]);
  });

  test.for(["the signal", "Temporal's request"])(
    "a run by %s closes all as Cancelled, and takes no on_error",
    async (how, { flow }) => {
      await hanging(flow, { on_error: "$end" }, "hang", "hang", "never");
      await (how === "the signal" ? flow.cancel() : flow.client.workflow.getHandle(flow.id).cancel());
      await flow.ending();
      const paths = ["", ...(await flow.children())];
      const states = await Promise.all(paths.map((path) => flow.client.workflow.getHandle(flow.id + path).describe()));
      expect(states.map(({ status }) => status.name)).toEqual(Array(4).fill("CANCELLED"));
      await aborted(flow.model.requests);
    },
  );
});
