import { describe, expect, test } from "vitest";
import { CurfewError } from "../../../src/core/errors.js";
import { LIMIT_KEYS } from "../../../src/core/limits/settings.js";
import { formatDiagnostic, loadFile, WorkflowFileError } from "../../../src/spec/index.js";
import { diagnose, flow, HEAD, node, oneStep, places, said, save, served, validated } from "./support.js";

const shown = (file: string | object, env = {}) => diagnose(file, { env }).map(formatDiagnostic).join("\n");

test("a diagnostic has its place, its line, a caret and a hint", () => {
  const [first] = diagnose(`${HEAD}    promt: Go.\n`);
  expect(first && formatDiagnostic({ ...first, file: "flow.yaml" })).toBe(
    [
      'flow.yaml:5:5: error: Unknown key "promt".',
      "  5 |     promt: Go.",
      "    |     ^",
      '  hint: Did you mean "prompt"?',
    ].join("\n"),
  );
});

test("every error comes at once, in the file's order, and in the thrown error's message", () => {
  const file = `workflow:
  name: flow
  entry_point: nowhere
  version: 1.0
agents:
  - name: a
    provider: openai
    retry: {max_attempts: 99}
    prompt: "{{ 1 + }}"
    routes: [{to: c}]
  - type: set
  - name: b
    type: script
    extra: 1
`;
  const lines = [3, 4, 8, 9, 10, 11, 12, 14];
  expect(diagnose(file).map(({ line }) => line)).toEqual(lines);
  const load = () => loadFile(save(file));
  expect(load).toThrow(WorkflowFileError);
  expect(load).toThrow(CurfewError);
  expect(load).toThrow(new RegExp(lines.map((line) => `flow\\.yaml:${line}:`).join("[^]*")));
});

test("a mistake under an anchor is told once", () => {
  expect(said(`${HEAD}    retry: &r {max_attempts: 0}\n  - {name: b, retry: *r}\n`)).toHaveLength(1);
});

describe("a place within a template is mapped to the file", () => {
  test.each([
    ["plain", "Hello {{ nobody }}"],
    ["plain on two lines", "Hello\n      again {{ nobody }}"],
    ["single quotes", "'It''s {{ nobody }}'"],
    ["double quotes", '"One\\n\\t\\"two\\" \\u00e9 \\U0001F600 \\\n      {{ nobody }}"'],
    ["after Windows line ends", '"One\\r\\ntwo\\r\\n{{ nobody }}"'],
    ["a literal block", "|  # note\n      One\n\n        two {{ nobody }}"],
    ["a folded block", ">-\n      One\n      two\n\n      three {{ nobody }}"],
    ["after a variable", "|\n      ${LONG}\n      {{ nobody }}"],
    ["between variables", "|\n      ${LONG} {{ nobody }} and ${LONG}"],
    ["after an anchor", "&p !!str é {{ nobody }}"],
  ])("%s", (_, value) => {
    const file = `${HEAD}    prompt: ${value}\n`;
    const before = file.slice(0, file.indexOf("nobody")).split("\n");
    const expected = `flow.yaml:${before.length}:${(before.at(-1)?.length ?? 0) + 1}`;
    expect(places(file, { env: { LONG: "many\nmore\nlines" } })).toEqual([expected]);
  });
});

describe("the quoted line", () => {
  test("is cut around the column", () => {
    const text = shown(JSON.stringify(oneStep({ description: "x".repeat(5000), promt: "y".repeat(5000) })));
    const [, source = "", caret = ""] = text.split("\n");
    expect(source.length).toBeLessThan(180);
    expect(source.slice(caret.indexOf("^"))).toMatch(/^"promt"/);
  });

  test("and the message hold no control characters", () => {
    expect(shown(`${HEAD}    "x\\e[2J": "\u001b[31m\u202e"\n`)).not.toMatch(/[^\n\P{Cc}]|\u202e/u);
  });

  const SECRET = "s3cr3t-Value-12345";
  const settings = (lines: string) =>
    `workflow:\n  name: f\n  entry_point: a\n  runtime:\n${lines}\nagents: [{name: a, type: set, value: x}]\n`;

  test.each([
    `    provider: {name: opnai, api_key: ${SECRET}}`,
    `    provider: {name: openai, apikey: "${SECRET}"}`,
    `    provider: {name: openai, api_key:${SECRET}}`,
    `    provider: {name: opnai, base_url: "https://me:${SECRET}@example.test"}`,
    `    provider: {name: opnai, headers: {X-Team: ${SECRET}}, oops`.concat("}}"),
    `    provider:\n      api_key: "${SECRET}`,
    `    provider:\n      api_key: ${SECRET}: x`,
    `    provider:\n      name: openai\n      api_key ${SECRET}\n      base_url: x`,
    `    provider:\n      api_key: [${SECRET}]`,
    `    provider:\n      api_key: *${SECRET}`,
    `    provider:\n      api_key: x\n      api_key: ${SECRET}`,
    `    provider:\n\tapi_key: ${SECRET}`,
    `    provider:\n      headers:\n        X-Team: ${SECRET}: x`,
    `    mcp_servers:\n      m: {command: x, args: [--token, ${SECRET}, 1]}`,
    `    mcp_servers:\n      m: {command: x, env: {DB_PASSWORD: ${SECRET}, N: 1}}`,
    `    mcp_servers:\n      m: {type: htp, url: "https://example.test/?api_key=${SECRET}"}`,
    `    max_tokens: \${TOKEN}`,
  ])("shows no secret: %j", (lines) => {
    const text = shown(settings(lines), { TOKEN: SECRET });
    expect(text).toMatch(/error/);
    expect(text).not.toContain("s3cr3t");
  });

  test("still shows what only looks like one", () => {
    expect(shown(settings("    max_session_tokens: -5"))).toContain("| " + "    max_session_tokens: -5");
    expect(shown(settings("    provider:\n      api_key: ${MY_KEY}"))).toContain("api_key: ${MY_KEY}");
  });
});

describe("scalars", () => {
  test("a text may spell a number or a boolean", () => {
    const workflow = { limits: { max_iterations: " 5 " }, input: { x: { type: "string", required: "no" } } };
    const [file] = served(oneStep({ max_session_seconds: "1_000.5" }, { workflow })).plan.files;
    expect(file).toMatchObject({
      maxIterations: 5,
      inputs: [{ fallback: '""' }],
      nodes: [{ limits: { max_session_seconds: 1000.5 } }],
    });
  });

  test("a key with no value counts as left out", () => {
    expect(node(`${HEAD}    model:\n    routes:\n    output:\n`)).toMatchObject({ prompt: "", routes: [] });
  });

  test.each([
    [flow({ workflow: { version: 1 } }), /version must be a text, not a number. Put it in quotes/],
    [flow({ output: { a: true } }), /a must be a text, not true/],
    [flow({ workflow: { limits: { max_iterations: "many" } } }), /max_iterations must be a number, not "many"/],
    [flow({ workflow: { limits: { max_iterations: 2.5 } } }), /whole number, not 2.5/],
    [flow({ workflow: { limits: { max_iterations: 501 } } }), /at most 500/],
    [oneStep({ max_repeats: "{{ n }}" }), /takes no template/],
    [oneStep({ type: "scrpt", command: "x" }), /type cannot be "scrpt". Did you mean "script"/],
    [oneStep({ routes: "b" }), /routes must be a list, not a text/],
    [oneStep({ routes: [{ when: "x" }] }), /"to" is missing/],
    [{ agents: [] }, /"workflow" is missing/],
    [
      {
        ...flow(),
        agents: undefined,
        workflow: { name: "f", entry_point: "g" },
        for_each: [
          {
            name: "g",
            type: "for_each",
            source: "workflow.input.x",
            as: "x",
            agent: { name: "i", type: "set", value: "x" },
          },
        ],
      },
      /"agents" is missing/,
    ],
  ])("what does not fit is an error %#", (file, message) => {
    expect(said(file).filter((line) => line.startsWith("error"))).toEqual([expect.stringMatching(message)]);
  });

  test("__proto__ is refused as a name, and pollutes nothing", () => {
    expect(said(`${HEAD}output: {__proto__: x}\n`)).toEqual([expect.stringMatching(/"__proto__" cannot/)]);
    expect(said(`${HEAD}    __proto__: {prompt: x}\n`)).toEqual([expect.stringMatching(/Unknown key "__proto__"/)]);
  });
});

describe("unknown keys", () => {
  const option = { label: "l", value: "v", route: "$end" };
  const everywhere = (extra: object): [string, object][] => [
    ["the root", flow(extra as Record<string, unknown>)],
    ["workflow", flow({ workflow: extra })],
    ["a route", oneStep({ routes: [{ to: "$end", ...extra }] })],
    ["an output field", oneStep({ output: { x: { type: "array", items: { type: "string", ...extra } } } })],
    ["validator", oneStep({ validator: { criteria: "c", ...extra } })],
    ["a question", oneStep({ type: "questions", questions: [{ text: "t", ...extra }] })],
    ["a group", flow({ workflow: { entry_point: "g" }, parallel: [{ name: "g", agents: ["a", "a"], ...extra }] })],
    ["the provider", flow({ runtime: { provider: { name: "openai", ...extra } } })],
    ["checkpoint", flow({ runtime: { checkpoint: extra } })],
    ["tool_output", flow({ runtime: { tool_output: extra } })],
    ["limits", flow({ workflow: { limits: extra } })],
    ["context", flow({ workflow: { context: extra } })],
    ["cost", flow({ workflow: { cost: extra } })],
    ["runtime", flow({ runtime: extra })],
    ["confine", flow({ runtime: { confine: extra } })],
    ["a price", flow({ workflow: { cost: { pricing: { m: { input_per_mtok: 1, output_per_mtok: 1, ...extra } } } } })],
    ["an input", flow({ workflow: { input: { x: { type: "string", ...extra } } } })],
    ["retry", oneStep({ retry: extra })],
    ["reasoning", oneStep({ reasoning: extra })],
    ["dialog", oneStep({ dialog: { trigger_prompt: "t", ...extra } })],
    ["a gate's option", oneStep({ type: "human_gate", prompt: "p", options: [{ ...option, ...extra }] })],
    ["an MCP server", flow({ runtime: { mcp_servers: { m: { command: "x", ...extra } } } })],
  ];

  test.each(everywhere({ zebra: 1 }))("in %s is an error, in validate too", (_, file) => {
    expect(validated(file)).toEqual([expect.stringMatching(/^error: Unknown key "zebra"/)]);
  });

  test.each(everywhere({ description: "Mine.", "x-team": { any: ["${UNSET}"] } }))(
    "a note in %s is left alone",
    (_, file) => {
      expect(said(file)).toEqual([]);
    },
  );

  test("a note changes no digest, and is told from a name by its value", () => {
    const digest = (more: object) => node(oneStep({ type: "script", command: "true", ...more }));
    expect(digest({ "x-owner": "me" })).toEqual(digest({}));
    const mcp_servers = { "x-note": "Mine.", "x-feed": { url: "https://a.test", headers: { "x-team": "a" } } };
    const file = flow({
      workflow: { input: { description: { type: "string" }, "x-note": "Mine." } },
      runtime: { mcp_servers },
    });
    const { tools, plan } = served(file);
    expect([...tools.mcpServers]).toEqual([["x-feed", { type: "http", ...mcp_servers["x-feed"] }]]);
    expect(plan.files[0].inputs.map(({ name }) => name)).toEqual(["description"]);
  });

  test.each(everywhere({ max_sesion_seconds: 5 }).filter(([place]) => place !== "runtime"))(
    "a mistyped limit in %s is sent home",
    (_, file) => {
      expect(said(file)).toEqual([expect.stringMatching(/max_session_seconds belongs under workflow.runtime/)]);
    },
  );

  test.each(LIMIT_KEYS)("a slip in %s is noticed where it belongs, and under metadata", (key) => {
    const slip = { [key.slice(0, -1)]: 5 };
    expect(said(flow({ runtime: slip }))).toEqual([expect.stringMatching(`^error: .*Did you mean "${key}"`)]);
    expect(said(oneStep(slip))).toEqual([expect.stringMatching(`^error: .*Did you mean "${key}"`)]);
    expect(said(flow({ workflow: { metadata: slip } }))).toEqual([expect.stringContaining(key)]);
  });

  test.each([
    [flow({ runtime: { max_run_usd: 2 } }), "max_run_usd belongs under workflow.limits."],
    [flow({ runtime: { need_approval: ["shell"] } }), 'Did you mean "needs_approval"?'],
    [flow({ workflow: { limits: { confine: true } } }), "confine belongs under workflow.runtime."],
    [
      flow({ runtime: { tools: [] } }),
      "tools belongs at the top of the file, or under workflow.runtime.mcp_servers.NAME, or on a step.",
    ],
    [oneStep({ max_attempts: 2 }), "max_attempts belongs under a step's retry."],
    [oneStep({ worktree: true }), "worktree belongs on a for_each group."],
    [oneStep({ timeout: 5 }), "An agent step's limit is timeout_seconds"],
    [oneStep({ command: "rm" }), "It is for type: script."],
  ])("a real key in the wrong place is sent home %#", (file, hint) => {
    expect(said(file)).toEqual([expect.stringMatching(new RegExp(`^error: .*${hint}`))]);
  });

  test("one in a sub-workflow is placed in its file", () => {
    const files = { "sub.yaml": `${HEAD}    retry:\n      max_atempts: 3\n` };
    expect(places(oneStep({ type: "workflow", workflow: "sub.yaml" }), { files })).toEqual(["sub.yaml:6:7"]);
  });
});
