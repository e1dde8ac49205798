// Each of these would leave a careless workflow retrying for ever, or have the server terminate it.
import { expect } from "vitest";
import { chain, fanOut, gate, set, to } from "../../support/files.js";
import { type Flow, flowTests } from "../../support/runs.js";

const test = flowTests({ concurrent: false });
const MB = 2 ** 20;
const LENIENT = { failure_mode: "continue_on_error", max_concurrent: 100 };
const range = (count: number) => ({ inputs: { items: Array.from({ length: count }, (_, index) => index) } });
const prints = (name: string, code: string) => ({
  name,
  type: "script",
  command: process.execPath,
  args: ["-e", `process.stdout.write(${code})`],
});
const pauses = async (flow: Flow, path = "") =>
  (await flow.events(path)).filter((event) => event.timerStartedEventAttributes).length;

test("runaway templates fail their items one by one, in tasks of their own", async ({ flow }) => {
  const prompt =
    "{% if item %}{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}{% endif %}";
  const { errors } = (await flow.run(fanOut({ prompt }, LENIENT), range(4))) as { errors: object };
  expect(Object.values(errors)).toMatchObject(
    Array(3).fill({ exception_type: "TemplateError", message: expect.stringContaining("too much work") }),
  );
  expect(await pauses(flow, "/gather")).toBeGreaterThanOrEqual(2);
});

test.for([
  ["text", "{{ ('x' * 30000000) | length }}"],
  ["YAML", "{{ '- a\\n' * 20000 }}"],
])("a loop over much %s, with nothing to wait for, pauses", async ([, value = ""], { flow }) => {
  const file = { workflow: { limits: { max_iterations: 4 } }, agents: [set("a", value, { routes: [to("self")] })] };
  expect((await flow.fails(file)).type).toBe("MaxIterationsError");
  expect(await pauses(flow)).toBeGreaterThan(0);
});

test("a script may print 10 MB of JSON, which a resume keeps", async ({ flow }) => {
  const rows = `JSON.stringify({ pid: process.pid, rows: Array.from({ length: 200000 }, (_, id) => ({ id, text: "x".repeat(30) })) })`;
  const output = {
    rows: "{{ s.output.rows | length }}",
    long: `{{ s.output.stdout | length > ${10 * MB} }}`,
    pid: "{{ s.output.pid }}",
  };
  const first = await flow.run({ agents: [prints("s", rows)], output });
  expect(first).toMatchObject({ rows: 200_000, long: true });
  await flow.resume();
  expect(await flow.output()).toEqual(first);
});

test("one that prints more than a run can hold fails", async ({ flow }) => {
  const failure = await flow.fails({ agents: [prints("s", `"\\n".repeat(${33 * MB})`)] });
  expect(failure.message).toBe('The script "s" printed more than a run can hold. Have it write to a file.');
});

test("five items may each take and give 3 MB", async ({ flow }) => {
  flow.script = ({ prompt }) => prompt;
  const file = {
    ...fanOut({ prompt: "{{ item }}{{ workflow.input.text }}" }),
    output: { last: "{{ gather.outputs[4].result }}" },
  };
  const text = "é".repeat(1.5 * MB);
  const { last } = (await flow.run(file, { inputs: { ...range(5).inputs, text } })) as { last: string };
  expect(last === `4${text}`).toBe(true);
});

test("a failed group hands on_error its outputs, however large", async ({ flow }) => {
  const file = fanOut(
    { type: "set", value: `{{ 'x' * (${3 * MB} // item) }}`, output_type: "string" },
    { failure_mode: "all_or_nothing", on_error: "$end" },
  );
  const output = { kept: "{{ gather.outputs[0] | length }}", type: "{{ gather.error.exception_type }}" };
  expect(await flow.run({ ...file, output }, range(2))).toEqual({ kept: 3 * MB, type: "ExecutionError" });
});

test("a terminate step may have a huge reason and result", async ({ flow }) => {
  const huge = `{{ 'x' * ${3 * MB} }}`;
  const failure = await flow.fails({
    agents: [{ name: "t", type: "terminate", status: "failed", reason: huge }],
    output: { huge },
  });
  expect([failure.type, failure.message.length, failure.output?.length]).toEqual([
    "WorkflowTerminated",
    8000,
    3 * MB + 11,
  ]);
});

test("a group whose outputs outgrow a worker's memory fails", async ({ flow }) => {
  const file = fanOut(
    { type: "set", value: `{{ 'x' * ${31 * MB} }}`, output_type: "string" },
    { ...LENIENT, max_concurrent: 1 },
  );
  expect((await flow.fails(file, range(100))).message).toMatch(/^The outputs of "gather" add up to over 60 MiB/);
});

test("a huge question is asked and answered", async ({ flow }) => {
  const ask = { name: "ask", type: "questions", source: "workflow.input.list" };
  const agents = chain({ ...gate("g", `{{ '語' * ${3 * MB} }}`, "ask"), routes: [] }, ask);
  const list = [{ id: "語".repeat(MB), text: "Which?", choices: ["short", "語".repeat(MB)] }];
  await flow.start({ agents, output: { n: "{{ ask.output['items'][0].answer | length }}" } }, { inputs: { list } });
  await flow.answer("yes");
  await flow.answer("2");
  expect(await flow.output()).toEqual({ n: MB });
});

test("a value that is nested too deep fails its step, and is named", async ({ flow }) => {
  flow.script = () => ({ calls: [{ tool: "final_result", args: `{"list": ${"[".repeat(1200)}${"]".repeat(1200)}}` }] });
  const wrap = set("wrap", `{{ '[' * 600 }}{{ wrap.output | default(0) | tojson }}{{ ']' * 600 }}`, {
    routes: [to("self")],
    on_error: "ask",
  });
  const ask = { name: "ask", prompt: "p", output: { list: { type: "array" } }, on_error: "$end" };
  const output = await flow.run({
    agents: [wrap, ask],
    output: { wrap: "{{ wrap.error.message }}", ask: "{{ ask.error.message }}" },
  });
  expect(output).toEqual({
    wrap: expect.stringMatching(/"wrap".*1000 levels/),
    ask: expect.stringMatching(/nested|deep/i),
  });
});
