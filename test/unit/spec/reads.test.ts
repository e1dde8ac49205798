import { describe, expect, test } from "vitest";
import { type Dict, parseJson, render } from "../../../src/template/index.js";
import { flow, HEAD, oneStep, said } from "./support.js";

const to = (...names: string[]) =>
  names.map((name, index) => ({ to: name, when: index < names.length - 1 ? "x" : undefined }));
const only = (severity: string, message: RegExp) => [
  expect.stringMatching(new RegExp(`^${severity}: .*${message.source}`)),
];

/** `a` leads to `c`, on some runs by way of `b`. */
const fork = (b: object, c: object, rest = {}) =>
  flow({
    agents: [
      { name: "a", routes: to("b", "c") },
      { name: "b", routes: to("c"), ...b },
      { name: "c", ...c },
    ],
    ...rest,
  });

describe("a read of what does not exist", () => {
  const prompt = "{{ nobody.output }}";

  test("is an error where every run makes it", () => {
    expect(said(fork({}, { prompt }))).toEqual(only("error", /Nothing is named "nobody"/));
    expect(said(flow({ output: { x: prompt } }))).toEqual(only("error", /"nobody"/));
  });

  test.each([
    ["on a branch", fork({ prompt }, {})],
    ["in a step that nothing leads to", flow({ agents: [{ name: "a" }, { name: "b", prompt }] })],
    ["behind a guard", oneStep({ prompt: "{{ nobody.output | default('') }}" })],
    ["in a branch of the template", oneStep({ prompt: `{% if context.iteration > 5 %}${prompt}{% endif %}` })],
    ["in a step with on_error", oneStep({ prompt, on_error: "$end" })],
    [
      "in a later route",
      oneStep({
        routes: [
          { to: "$end", when: "x" },
          { to: "$end", when: prompt },
        ],
      }),
    ],
  ])("is a warning %s", (_, file) => {
    expect(said(file).filter((each) => !each.includes("never runs"))).toEqual(only("warning", /"nobody"/));
  });

  test.each([
    ["error", "{% if nobody.x %}y{% endif %}"],
    ["error", "{% if true %}y{% endif %}{% for x in nobody %}{% endfor %}"],
    ["warning", "{{ 1 if context.history else nobody }}"],
    ["warning", "{{ context.history and nobody }}"],
    ["error", "{{ nobody | upper }}"],
    ["error", "{% set x = nobody.output %}"],
    ["error", "{{ 1 | default(nobody.output) }}"],
    ["error", "{{ context[nobody] }}"],
  ])("is an %s in %s", (severity, prompt) => {
    expect(said(oneStep({ prompt }))).toEqual(only(severity, /"nobody"/));
  });

  test.each([
    "{{ (context.history or context.iteration) | default(nobody) }}",
    "{{ 1 | default(workflow.nobody) }}",
    "{{ context.get('iteration', nobody) }}",
    "{% set x = nobody %}",
    "{% with x = nobody %}{% endwith %}",
    "{% macro m(x) %}{% endmacro %}{{ m(x=nobody) }}",
    "{{ [1, nobody][0] }}",
    "{{ {'a': nobody} | length }}",
    "{{ nobody is none }}",
    "{{ nobody in [] }}",
    "{{ 2 < 1 < nobody.output }}",
    "{{ context[nobody] | default }}",
    "{{ context.history[0][nobody.output:] | default }}",
    "{{ nobody | items | list }}",
    "{% set x = nobody | map('upper') %}",
    "{{ '%r' % nobody }}",
  ])("is a warning in %s, which renders", (prompt) => {
    expect(
      render(prompt, parseJson('{"context": {"history": [], "iteration": 1}, "workflow": {}}') as Dict),
    ).toBeTypeOf("string");
    expect(said(oneStep({ prompt }))).toEqual(only("warning", /"nobody"/));
  });

  test("is a warning where a template that extends another prints it", () => {
    const files = { "p.j2": "{% extends 'base.j2' %}{{ nobody }}", "base.j2": "Go." };
    expect(said(`${HEAD}    prompt: !file p.j2`, { files })).toEqual(only("warning", /"nobody"/));
  });

  test("in a sub-workflow is as certain as the call", () => {
    const [call, setup] = [{ type: "workflow", workflow: "sub.yaml" }, { files: { "sub.yaml": oneStep({ prompt }) } }];
    expect(said(fork({}, call), setup)).toEqual(only("error", /"nobody"/));
    expect(said(fork(call, {}), setup)).toEqual(only("warning", /"nobody"/));
  });

  test("is not one of the template's own names", () => {
    const text =
      "{% set n = 2 %}{% for i in range(n) %}{{ loop.index }}{{ i }}{% endfor %}{{ workflow.input.get('x') }}";
    expect(said(oneStep({ prompt: `${text}{{ context.history }}{{ workflow.dir }}` }))).toEqual([]);
  });
});

describe("a read of a node", () => {
  test("that some paths skip is a warning, unless it is guarded", () => {
    expect(said(fork({}, { prompt: "{{ a.output }}{{ b.output }}{{ b.output }}" }))).toEqual(
      only("warning", /some paths "b"/),
    );
    expect(said(fork({}, {}, { output: { x: "{{ b.output }}" } }))).toEqual(only("warning", /some paths "b"/));
    expect(said(fork({}, { prompt: "{% if b is defined %}{{ b.output }}{% endif %}" }))).toEqual([]);
  });

  test("that only runs later is an error, but a loop may bring it", () => {
    const agents = (routes: object[]) => [
      { name: "a", prompt: "{{ b.output }}", routes: to("b") },
      { name: "b", routes },
    ];
    expect(said(flow({ agents: agents([]) }))).toEqual(only("error", /"b" cannot have run/));
    expect(said(flow({ agents: agents(to("a", "$end")) }))).toEqual(only("warning", /some paths "b"/));
  });

  test("is judged beside other errors, but not by routes that are themselves wrong", () => {
    const agents = (b: object) => [{ name: "a", routes: to("b") }, { name: "b", ...b }, { name: "c" }];
    const output = { x: "{{ c.output }}" };
    expect(said(flow({ agents: agents({ promt: "x" }), output }))).toHaveLength(2);
    expect(said(flow({ agents: agents({ routes: to("cc") }), output }))).toEqual(only("error", /is named "cc"/));
  });

  test("is sound in its own routes, and for its error after on_error", () => {
    const agents = [
      { name: "a", on_error: "b", routes: [{ to: "$end", when: "{{ a.output and output }}" }] },
      { name: "b", prompt: "{{ a.error.reason }}" },
    ];
    expect(said(flow({ agents }))).toEqual([]);
  });

  test("in the file's output need not hold where terminate gives its own", () => {
    const stop = { type: "terminate", status: "success", reason: "r", routes: undefined };
    const output = { output: { x: "{{ c.output }}" } };
    expect(said(fork({ ...stop, output_template: {} }, {}, output))).toEqual([]);
    expect(said(fork(stop, {}, output))).toEqual(only("warning", /some paths "c"/));
  });

  test("follows a group's shape", () => {
    const reading = (x: string) =>
      flow({ agents: [{ name: "l" }, { name: "r" }], parallel: [{ name: "a", agents: ["l", "r"] }], output: { x } });
    expect(said(reading("{{ a.outputs.l }}{{ a.errors }}"))).toEqual([]);
    expect(said(reading("{{ l.output }}"))).toEqual(only("error", /a\.outputs\.l/));
    expect(said(reading("{{ a.output }}"))).toEqual(only("error", /Did you mean "outputs"/));
  });
});

test.each([
  ["error", /no field "description"/, oneStep({ prompt: "{{ workflow.description }}" })],
  ["error", /only in routes/, oneStep({ prompt: "{{ output.x }}" })],
  ["error", /write output\.score/, oneStep({ routes: [{ to: "$end", when: "{{ score > 1 }}" }] })],
  ["warning", /Write a\.output\.score/, flow({ output: { x: "{{ a.score }}" } })],
  [
    "warning",
    /Did you mean "score"/,
    oneStep({ output: { score: { type: "number" } } }, { output: { x: "{{ a.output.scor }}" } }),
  ],
  [
    "warning",
    /Did you mean "topic"/,
    oneStep({ prompt: "{{ workflow.input.topc }}" }, { workflow: { input: { topic: { type: "string" } } } }),
  ],
])("a common slip is explained: %s %s", (severity, message, file) => {
  expect(said(file)).toEqual(only(severity, message));
});

describe("the explicit mode", () => {
  const workflow = { context: { mode: "explicit" }, input: { x: { type: "string" } } };
  const last = (c: object) => said(fork({}, c, { workflow }));

  test("warns of what a step reads but does not list", () => {
    expect(last({ prompt: "{{ a.output.result }}" })).toEqual(only("warning", /Add a\.output to/));
    expect(last({ prompt: "{{ workflow.input.x }}" })).toEqual(only("warning", /Add workflow\.input\.x to/));
    expect(
      last({ prompt: "{{ a.output.result }}{{ workflow.input.x }}", input: ["a.result", "workflow.input.x"] }),
    ).toEqual([]);
  });

  test("does not narrow routes, gates, or a set step's inputs", () => {
    expect(last({ routes: [{ to: "$end", when: "{{ a.output }}" }] })).toEqual([]);
    expect(
      last({ type: "human_gate", prompt: "{{ a.output }}", options: [{ label: "l", value: "v", route: "$end" }] }),
    ).toEqual([]);
    expect(last({ type: "set", value: "{{ workflow.input.x }}" })).toEqual([]);
  });

  test("checks the entries, which elsewhere cannot fail a run", () => {
    expect(last({ input: ["nobody.output"] })).toEqual(only("error", /"nobody"/));
    expect(last({ input: ["{{ a.output }}"] })).toEqual(only("error", /not a dotted path/));
    expect(last({ input: ["b.output"] })).toEqual(only("warning", /some paths/));
    expect(last({ input: ["b.output?"] })).toEqual([]);
    expect(said(oneStep({ input: ["nobody.output"] }))).toEqual(only("warning", /"nobody"/));
  });
});
