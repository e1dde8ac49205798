// A table goes in, and a table comes out. Each model call costs $1.
import { appendFileSync, chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Papa from "papaparse";
import { expect, test } from "vitest";
import { BIN, commandWorld, launch } from "../support/command.js";
import { chain, fanOut, gate, set, sh, to } from "../support/files.js";
import { callMcp, denied } from "../support/replies.js";
import { until } from "../support/scratch.js";
import { ownNamespace, plainClient } from "../support/temporal.js";

const cost = { pricing: { scripted: { input_per_mtok: 10_000, output_per_mtok: 0 } } };
const EACH = { key_by: "id", failure_mode: "continue_on_error" };
const RATE = { prompt: "Rate {{ item.name }}.", output: { verdict: { type: "string" } } };
const FROM_CSV = ["--input-file", "items=rows.csv"];

const vendors = (agent = {}, group = {}, workflow = {}) =>
  fanOut({ ...RATE, ...agent }, { ...EACH, ...group }, { cost, ...workflow });
/** Answers with the prompt, and is stuck on Birch until it is told of the mirror. */
const rater = ({ prompt, turn, messages }) =>
  /Birch/.test(prompt) && !/mirror/.test(JSON.stringify(messages)) ? denied(turn) : { answer: { verdict: prompt } };

/** A world with a namespace of its own, so that `last` is its own too. */
async function world(script, file, names = ["Ash", "Birch", "Cedar"]) {
  const w = await commandWorld(script);
  w.env.TEMPORAL_NAMESPACE = await ownNamespace();
  chmodSync(w.write("bin/curfew", `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`), 0o755);
  const list = (...all) => w.write("rows.csv", `id,name\n${all.map((name, at) => `00${at},${name}\n`).join("")}`);
  list(...names);
  w.define(file);
  let seen = 0;
  return {
    ...w,
    list,
    run: (...more) => w.curfew(["run", "flow.yaml", "--id", w.id, ...FROM_CSV, ...more]),
    night: (id, ...more) => w.curfew(["run", "flow.yaml", "--id", id, ...FROM_CSV, "--reuse", "last", ...more]),
    resume: (...more) => w.curfew(["resume", w.id, ...more]),
    /** The prompts of the conversations that have been paid for since this was last called. */
    paid() {
      const prompts = w.model.requests.slice(seen).map(({ prompt }) => prompt);
      seen = w.model.requests.length;
      return [...new Set(prompts)].sort();
    },
    async table(id = w.id) {
      const { stdout } = await w.curfew(["report", id, "--csv"]);
      expect(stdout).toMatch(/^\ufeff.*\r\n$/s);
      return Papa.parse(stdout, { header: true, skipEmptyLines: true }).data;
    },
    paste(stderr, label) {
      const [, line] = stderr.match(new RegExp(`${label}[^:]*: (.*)`));
      return launch("sh", ["-c", line], { cwd: w.dir, env: { ...w.env, PATH: `${join(w.dir, "bin")}:${w.env.PATH}` } })
        .done;
    },
  };
}

const column = (rows, name) => rows.map((row) => row[name]);

test("every row comes out, no column is lost to a name of ours, and no cell is a formula", async () => {
  const answer = '{"name":"@all","score":-1.5,"tags":["a"],"big":12345678901234567890}';
  const output = {
    name: { type: "string" },
    score: { type: "number" },
    tags: { type: "array" },
    big: { type: "number" },
  };
  const script = (request) =>
    /Birch/.test(request.prompt) ? rater(request) : { calls: [{ tool: "final_result", args: answer }] };
  const w = await world(script, vendors({ output }));
  const text =
    'Vendors\r\nid\tname\tstate\t2026\t=SUM(A1)\r\n007\t"Cèdre\r\n""Fils"""\tOhio\t-3\t-3+cmd\r\n008\tBirch\tIowa\t\t+1\r\n';
  writeFileSync(join(w.dir, "rows.txt"), `\ufeff${text}`, "utf16le");
  await w.curfew(["run", "flow.yaml", "--id", w.id, "--input-file", "items=rows.txt"]);
  const { stdout } = await w.curfew(["report", w.id, "--csv"]);
  const [head, first, second, ...rest] = Papa.parse(stdout.trim()).data;
  expect(head.join()).toBe(
    "id,name,item.state,2026,'=SUM(A1),answer.name,score,tags,big,state,reason,message,calls,denials,seconds,cost_usd",
  );
  const own = ["007", 'Cèdre\n"Fils"', "Ohio", "-3", "'-3+cmd", "'@all", "-1.5", '["a"]', "12345678901234567890"];
  expect(first).toEqual([...own, "completed", "", "", "1", "0", expect.stringMatching(/^\d/), "1"]);
  expect(second.slice(4, 11)).toEqual(["'+1", "", "", "", "", "stopped", "max_consecutive_denials"]);
  expect([second[11].includes("\n"), ...second.slice(12, 14), second[15], rest]).toEqual([false, "5", "5", "5", []]);
  const { items } = (await w.curfew(["report", w.id, "--json"])).json;
  expect(items[0]).toMatchObject({ item: { id: "007", state: "Ohio" }, output: { name: "@all" }, calls: 1 });
  const markdown = (await w.curfew(["report", w.id, "--html", "page.html"])).stdout;
  expect(markdown).toMatch(/\| Item \| Asked \| Answer \| Outcome \| To do \| Denials \| Cost \|/);
  for (const shown of [markdown, w.lines("page.html").join()]) expect(shown).toContain("name: @all · score: -1.5");
});

test("a broken row is refused by its line, and a dry run shows the items and the first prompt", async () => {
  const w = await world(rater, vendors(), ["Ash", "Oak, Elm", "Fir"]);
  expect(await w.run()).toMatchObject({ code: 1, stderr: expect.stringMatching(/rows\.csv:3.*3 cells/s) });
  w.list("Ash", "Fir");
  expect((await w.run("--dry-run")).json).toMatchObject({ would_run: 2, first_prompt: "Rate Ash." });
  expect((await w.curfew(["run", "flow.yaml", "--dry-run"])).json).toMatchObject({
    would_run: null,
    first_prompt: null,
  });
  w.define(vendors({ prompt: "Rate {{ item.nmae }}." }));
  expect(await w.run("--dry-run")).toMatchObject({ code: 1, stderr: expect.stringContaining("nmae") });
  expect(w.paid()).toEqual([]);
});

test("an open run has a table too, and after a budget's stop the hints give it and go on", async () => {
  const script = (request) =>
    /Elm/.test(request.prompt) && w.lines("go").length === 0 ? { hang: true } : rater(request);
  const w = await world(script, vendors({}, { max_concurrent: 1 }), ["Ash", "Elm", "Fir", "Oak", "Yew"]);
  const open = w.start(["run", "flow.yaml", "--id", w.id, ...FROM_CSV]);
  await until("the second item", () => w.model.requests.length === 2);
  expect(column(await w.table("last"), "state")).toEqual(["completed", "running", "queued", "queued", "queued"]);
  await w.curfew(["cancel", "last"]);
  await open.done;
  w.write("go", "now");
  const { code, stderr } = await w.resume("--limit", "max_run_usd=2.5");
  expect(code).toBe(1);
  expect((await w.paste(stderr, "as a table")).stdout).toContain("Rate Fir.");
  w.paid();
  expect((await w.paste(stderr, "To carry on")).code).toBe(0);
  expect(w.paid()).toEqual(["Rate Oak.", "Rate Yew."]);
});

test("a check reads the item, the answer and the calls, and a new answer is progress", async () => {
  const script = ({ turn }) => (turn === 0 ? callMcp("echo", { text: "seen" }) : `Try ${turn}.`);
  const check = "cat >> read.jsonl; tail -1 read.jsonl | grep -q 'Try 4'";
  const w = await world(script, vendors({ output: undefined, check }), ["Ash"]);
  expect((await w.run("--strict")).code).toBe(0);
  const calls = [{ tool: "t__echo", args: { text: "seen" }, outcome: "ok", result: "seen" }];
  const read = [1, 2, 3, 4].map((turn) => ({
    item: { id: "000", name: "Ash" },
    output: { result: `Try ${turn}.` },
    calls,
  }));
  expect(w.lines("read.jsonl").map((line) => JSON.parse(line))).toEqual(read);
});

test("a sample runs nothing after its group, whatever the routes, and says what all would take", async () => {
  const file = vendors(
    {},
    { max_concurrent: 2, on_error: "after", routes: [to("after")] },
    { limits: { max_run_usd: 15 } },
  );
  const w = await world(rater, { ...file, agents: [sh("after", "echo ran >> after")] }, [
    "Ash",
    "Birch",
    "Elm",
    "Fir",
    "Oak",
    "Yew",
  ]);
  const { code, stderr, json } = await w.run("--sample", "2");
  expect([code, w.paid(), w.lines("after")]).toEqual([0, ["Rate Ash.", "Rate Birch."], []]);
  expect(json.outputs).toEqual({ "000": { verdict: "Rate Ash." } });
  expect(stderr).toMatch(/2 of the 6 items.*\$6\.00.*all 6 would cost about \$18\.00.*2 at a time.*budget of \$15\.00/);
  expect((await w.run("--strict")).code).toBe(1);
  expect((await w.resume("--message", "Use the mirror")).code).toBe(0);
  expect([w.paid().length, w.lines("after")]).toEqual([5, ["ran"]]);
  w.define({ agents: [sh("alone", "true")] }, "alone.yaml");
  expect((await w.curfew(["run", "alone.yaml", "--sample", "1"])).stderr).toMatch(/no for_each/);
});

test("a dry run of a resume counts just what the resume then runs", async () => {
  const w = await world(rater, vendors());
  const forecast = async (why, ...flags) => {
    const { json } = await w.resume("--dry-run", ...flags);
    expect([json.for_each[0].why, w.paid()]).toEqual([why, []]);
    await w.resume(...flags);
    expect(w.paid()).toHaveLength(json.would_run);
  };
  const { stderr } = await w.run();
  w.paid();
  await forecast({ max_consecutive_denials: 1 });
  await forecast({ chosen: 1 }, "--only", "000");
  w.define(vendors({ prompt: "Rate {{ item.name }}. Use the mirror." }));
  expect((await w.resume("--dry-run")).json).toMatchObject({ would_run: 3, for_each: [{ items: 3, cost_usd: 3 }] });
  await w.paste(stderr, "To try again only what failed");
  expect(w.paid()).toEqual(["Rate Birch. Use the mirror."]);
  await forecast({});
  await forecast({ "done, but the step's prompt or definition has changed": 2 }, "flow.yaml");
  w.list("Ash", "Birch", "Cedar Ltd", "Elm");
  await forecast({ "done, but its input has changed": 1, new: 1 }, ...FROM_CSV);
  expect(column(await w.table(), "state")).toEqual(Array(4).fill("completed"));
});

test("--failed keeps a finished step before the items, and runs again one that reads them", async () => {
  const file = (word) => ({
    ...vendors({ prompt: `Rate {{ item.name }}${word}.` }, { routes: [to("sum")] }, { entry_point: "plan" }),
    agents: [
      { ...RATE, name: "plan", prompt: `Plan${word}.`, routes: [to("gather")] },
      { ...RATE, name: "sum", prompt: "Sum up {{ gather.outputs | length }}." },
    ],
  });
  const w = await world(rater, file(""));
  await w.run();
  w.paid();
  w.define(file(" by the mirror"));
  expect((await w.resume("--failed", "--strict")).code).toBe(0);
  expect(w.paid()).toEqual(["Rate Birch by the mirror.", "Sum up 3."]);
});

test("an item whose result no longer stands is not reported as done, and one that is done outlasts a stop", async () => {
  const w = await world(rater, vendors({}, { max_concurrent: 1 }), ["Ash", "Elm", "Fir", "Oak", "Yew"]);
  await w.run();
  w.list("Ash 2", "Elm 2", "Fir 2", "Oak 2", "Yew");
  await w.resume(...FROM_CSV, "--limit", "max_run_usd=5.5");
  const rows = await w.table();
  expect(column(rows, "verdict")).toEqual(["Rate Ash 2.", "", "", "", "Rate Yew."]);
  expect(column(rows, "state").slice(3)).toEqual(["queued", "completed"]);
});

test("night after night pays for what is new, runs its other steps, and needs no run but the last", async () => {
  const file = vendors({ check: "true" }, {}, { entry_point: "fetch", limits: { max_run_usd: 20 } });
  const agents = chain(
    sh("fetch", "echo night >> nights"),
    { ...RATE, name: "plan", prompt: "Plan." },
    gate("go", "Go?", "gather"),
  );
  const w = await world(rater, {
    ...file,
    agents: agents.map((step) => (step.options ? { ...step, routes: undefined } : step)),
  });
  expect((await w.night("one", "--skip-gates")).stderr).toContain("no earlier run");
  w.paid();
  w.list("Ash", "Birch", "Cedar Ltd", "Elm");
  expect((await w.night("two", "--dry-run")).json.would_run).toBe(3);
  expect((await w.night("two", "--skip-gates")).stderr).toContain("Reusing one.");
  expect(w.model.requests.findLast(({ prompt }) => /Birch/.test(prompt)).turn).toBe(4);
  expect(w.paid()).toEqual(["Plan.", "Rate Birch.", "Rate Cedar Ltd.", "Rate Elm."]);
  // The check reads the column that no template does.
  w.write("rows.csv", "id,name\n003,Elm\n000,Ash\n009,Cedar Ltd\n");
  await w.night("three", "--skip-gates");
  expect(w.paid()).toEqual(["Plan.", "Rate Cedar Ltd."]);
  await w.curfew(["delete", "one", "two"]);
  const rows = await w.table("last");
  expect(rows.map(({ verdict, state, cost_usd }) => [verdict, state, cost_usd])).toEqual([
    ["Rate Elm.", "completed", "0"],
    ["Rate Ash.", "completed", "0"],
    ["Rate Cedar Ltd.", "completed", "1"],
  ]);
  expect((await w.curfew(["report", "last", "--json"])).json.budget.spent_usd).toBe(2);
  expect(w.lines("nights")).toHaveLength(3);
  expect((await w.run("--reuse", "two")).stderr).toMatch(/"two" cannot be reused/);
});

test("a night that failed before its items lends the night before it, and --failed takes no changed row's answer", async () => {
  const file = {
    ...vendors({}, {}, { entry_point: "fetch" }),
    agents: [{ ...sh("fetch", "test ! -f down"), routes: [to("gather")] }],
  };
  const w = await world(rater, file, ["Ash", "Elm"]);
  await w.night("one");
  w.paid();
  w.list("Ash", "Elm Ltd");
  w.write("down", "");
  const { stderr } = await w.night("two");
  w.define({ ...file, agents: [{ ...sh("fetch", "true"), routes: [to("gather")] }] });
  await w.night("three");
  expect(w.paid()).toEqual(["Rate Elm Ltd."]);
  await w.paste(stderr, "To carry on");
  expect(column(await w.table("two"), "verdict")).toEqual(["Rate Ash.", "Rate Elm Ltd."]);
  expect(w.paid()).toEqual(["Rate Elm Ltd."]);
});

test("the report says what the items needed, and from twenty suggests limits that they all fit", async () => {
  const script = (request) =>
    /Long/.test(request.prompt) && request.turn < 2 ? callMcp("page", { text: `${request.turn}` }) : rater(request);
  const w = await world(script, vendors(), ["Long", "Birch", ...Array.from({ length: 19 }, (_, at) => `V${at}`)]);
  await w.run("--sample", "5");
  expect((await w.curfew(["report", w.id, "--json"])).json.needs).toMatchObject({ done: 4, suggested_limits: null });
  await w.resume("--limit", "max_consecutive_denials=1");
  const { needs } = (await w.curfew(["report", w.id, "--json"])).json;
  expect(needs).toMatchObject({
    done: 20,
    not_done: 1,
    calls: { median: 1, most: 3, beyond: 3 },
    cost_usd: { beyond: 3 },
  });
  const [flags] = (await w.curfew(["report", w.id])).stdout.match(/--limit max_agent_iterations.*/);
  expect(flags).toMatch(
    /^--limit max_agent_iterations=8 --limit max_session_seconds=\d+ --limit max_session_usd=6 --limit session_clock=working$/,
  );
  const { json } = await w.curfew(["run", "flow.yaml", ...FROM_CSV, ...flags.split(" ")]);
  expect(Object.keys(json.errors)).toEqual(["001"]);
});

async function served(script, ...flags) {
  const w = await world(script, vendors({}, {}, { limits: { max_run_usd: 5 } }));
  const worker = w.start(["worker", "flow.yaml", "--task-queue", w.id, ...flags]);
  const client = await plainClient(w.env.TEMPORAL_NAMESPACE);
  const execute = (type, input, workflowId = w.id) =>
    client.workflow.execute(type, { workflowId, taskQueue: w.id, args: [input] }).catch((error) => error.cause.message);
  return { ...w, worker, execute };
}

/** Says its prompt. With a tool, it is stuck until it is told of the mirror, and then makes one call that works. */
function talker({ prompt, turn, tools, messages }) {
  if (!tools.includes("t__echo") || messages.at(-1).text === "mirrored") return prompt;
  return /mirror/.test(JSON.stringify(messages)) ? callMcp("echo", { text: "mirrored" }) : denied(turn);
}

test("a plain client fans out, and the commands take that for a run", async () => {
  const w = await served(talker);
  const items = [
    { prompt: "Ash" },
    { prompt: "Birch", tools: ["t__echo"] },
    { promt: "Elm" },
    { prompt: "Fir", curfew: { depth: 1 } },
  ];
  const { outputs, errors } = await w.execute("agentForEach", { items, max_concurrent: 2, max_failures: null });
  expect(outputs).toEqual([{ result: "Ash" }]);
  expect(errors).toMatchObject({
    1: { reason: "max_consecutive_denials" },
    2: { exception_type: "ValidationError", message: expect.stringContaining('Did you mean "prompt"') },
    3: { message: expect.stringContaining('unknown key, "curfew"') },
  });
  expect((await w.curfew(["status", w.id, "--json"])).json).toMatchObject({ kind: "run", totals: { stopped: 1 } });
  expect((await w.curfew(["watch", "last"])).json.outputs).toEqual(outputs);
  expect(column(await w.table(), "state")).toEqual(["completed", "stopped", "failed", "failed"]);
  expect((await w.resume("--dry-run")).json.would_run).toBe(3);
  w.paid();
  expect((await w.resume("--message", "Use the mirror")).json.outputs).toHaveLength(2);
  expect(w.paid()).toEqual(["Birch"]);
  expect((await w.curfew(["list", "--json"])).json).toMatchObject([{ id: w.id, name: "agentForEach" }]);
  expect(await w.execute("agentForEach", { items: [] }, "none")).toEqual({ outputs: [], errors: {} });
  for (const [at, input] of [
    null,
    {},
    { items: "a" },
    { items, max_concurrent: 0 },
    { items, failure_mode: "x" },
  ].entries())
    expect(await w.execute("agentForEach", input, `bad-${at}`)).toMatch(/^The input/);
});

test("resume carries on a plain session, once", async () => {
  const w = await served(talker);
  await w.execute("agentSession", { prompt: "Birch", tools: ["t__echo"] });
  const again = await w.resume("--limit", "max_consecutive_denials=1");
  expect([again.code, w.model.requests.length]).toEqual([1, 6]);
  for (const _ of ["resumed", "read"])
    expect(await w.resume("--message", "Use the mirror")).toMatchObject({ code: 0, json: { output: "Birch" } });
  expect(w.model.requests.map(({ turn }) => turn)).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  expect((await w.curfew(["status", "last", "--json"])).json.id).toBe(`${w.id}~3`);
});

test("a worker's ceiling holds against a plain client, and the worker tells of a changed file", async () => {
  const w = await served(talker, "--ceiling", "max_run_usd=5");
  const run = { workflow: "flow", inputs: { items: [{ id: 1, name: "Ash" }] }, limits: { max_run_usd: null } };
  expect(await w.execute("curfewRun", run)).toMatch(/max_run_usd of 5 or less/);
  expect(await w.execute("agentForEach", { items: [{ prompt: "Ash" }] }, "open")).toMatch(/max_run_usd of 5 or less/);
  expect(w.paid()).toEqual([]);
  expect(
    (await w.execute("agentForEach", { items: [{ prompt: "Ash" }], limits: { max_run_usd: 5 } }, "capped")).errors,
  ).toEqual({});
  expect(w.worker.streams.stderr).not.toContain("changed on disk");
  appendFileSync(join(w.dir, "flow.yaml"), "\n");
  await until("the warning", () => /flow\.yaml has changed on disk/.test(w.worker.streams.stderr));
  for (const bad of ["max_run_usd=none", "warn_repeats=2", "max_repeats=-1"])
    expect((await w.curfew(["worker", "--ceiling", bad])).code).toBe(2);
});

test("a dry run gives no total for items that read a step which would run again", async () => {
  const file = (word) => ({
    ...vendors({ prompt: "Rate {{ item.name }} by {{ rule.output }}." }, {}, { entry_point: "plan" }),
    agents: chain(
      { ...RATE, name: "plan", prompt: word },
      set("rule", "{{ plan.output.verdict }}", { routes: [to("gather")] }),
    ),
  });
  const w = await world(rater, file("price"));
  await w.run();
  expect((await w.resume("--dry-run")).json).toMatchObject({ would_run: 1, for_each: [{ depends_on: [] }] });
  w.define(file("size"));
  expect((await w.resume("--dry-run")).json).toMatchObject({ would_run: null, for_each: [{ depends_on: ["plan"] }] });
  expect((await w.resume("--dry-run", "--failed")).json.would_run).toBe(1);
  expect((await w.night("next", "--dry-run")).json.would_run).toBe(null);
});

test("going back to an earlier list pays for nothing, and reports that list", async () => {
  const w = await world(rater, vendors(), ["Ash", "Birch"]);
  await w.run();
  await w.resume("--failed", "--fresh", "--message", "Use the mirror");
  w.list("Ash", "Birch", "Elm");
  await w.resume(...FROM_CSV);
  w.paid();
  w.list("Ash", "Birch");
  expect((await w.resume(...FROM_CSV, "--strict")).code).toBe(0);
  expect([w.paid(), column(await w.table(), "name")]).toEqual([[], ["Ash", "Birch"]]);
});

test("no choice of a resume gives a changed row the answer that it had", async () => {
  const w = await world(rater, vendors(), ["Ash", "Birch", "Elm"]);
  await w.run();
  // Birch answers after its denials, and so needs review.
  await w.resume("--message", "Use the mirror");
  w.list("Zinc", "Tin", "Elm");
  await w.resume("--accept", "001", ...FROM_CSV);
  const shown = async () => (await w.table()).map(({ state, verdict }) => `${state} ${verdict}`);
  expect(await shown()).toEqual(["queued ", "completed Rate Tin.", "completed Rate Elm."]);
  w.list("Zinc", "Tin", "Lead");
  expect((await w.resume("--failed", "--dry-run", ...FROM_CSV)).json.would_run).toBe(2);
  await w.resume("--failed", ...FROM_CSV);
  expect(await shown()).toEqual(["completed Rate Zinc.", "completed Rate Tin.", "completed Rate Lead."]);
});

test("a resume that a budget cuts short keeps the old answers in view, and --failed takes them back", async () => {
  const w = await world(rater, vendors({}, { max_concurrent: 1 }), ["Ash", "Elm", "Fir", "Oak"]);
  await w.run();
  w.define(vendors({ prompt: "Weigh {{ item.name }}." }, { max_concurrent: 1 }));
  await w.resume("flow.yaml", "--limit", "max_run_usd=4.5");
  expect((await w.table()).at(-1)).toMatchObject({ state: "queued", verdict: "Rate Oak.", message: /before its step/ });
  w.paid();
  const { would_run } = (await w.resume("--failed", "--dry-run")).json;
  await w.resume("--failed", "--limit", "max_run_usd=20");
  expect(w.paid()).toHaveLength(would_run);
  expect((await w.table()).at(-1)).toMatchObject({ state: "completed", verdict: "Rate Oak.", message: "" });
  expect((await w.resume("flow.yaml", "--dry-run")).json.would_run).toBe(3 - would_run);
});

test("a night with an empty list or a broken prompt loses no result, and a dry run finds both faults", async () => {
  const w = await world(rater, vendors(), ["Ash", "Elm"]);
  await w.night("good");
  w.paid();
  w.list();
  await w.night("empty");
  w.list("Ash", "Elm");
  w.define(vendors({ prompt: "Rate {{ item.nmae }}." }));
  await w.night("broken");
  expect((await w.curfew(["resume", "broken", "--dry-run"])).stderr).toContain("nmae");
  w.define(vendors());
  expect([(await w.night("again", "--strict")).code, w.paid()]).toEqual([0, []]);
  w.write("rows.csv", "id,name\n1,Ash\n1,Elm\n");
  expect((await w.run("--dry-run")).stderr).toContain("the same key");
});
