// How a ticket ends, with real git and a model that cheats, idles and makes a mess.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "vitest";
import { reportOf } from "../../../src/readers/report.js";
import { chain, fanOut, gate, sh as step } from "../../support/files.js";
import { call, denied } from "../../support/replies.js";
import { AS_AGENT, COMMIT, makeRepo } from "../../support/repo.js";
import { flowTests } from "../../support/runs.js";
import { mcpServer } from "../../support/scratch.js";

const test = flowTests({ concurrent: false });
const sh = (command) => call("shell", { command });
const keyed = (...keys) => ({ inputs: { items: keys.map((id) => ({ id })) } });
const tickets = (agent = {}, group = {}) => ({
  ...fanOut(
    { prompt: "{{ item.id }}", check: "sh test.sh", ...agent },
    { key_by: "id", failure_mode: "continue_on_error", worktree: { repo: "repo" }, ...group },
  ),
  runtime: { builtin_tools: ["shell"], working_dir: "." },
});
const PROJECT = {
  ".gitignore": "logs\ndeps\n",
  "sum.sh": "echo $(($1 + $2))\n",
  "test.sh": 'for each in tests/*; do sh "$each" || { echo "not ok - $each"; exit 1; }; done\n',
  "tests/sum.sh": 'test "$(sh sum.sh 2 3)" = 5\n',
};
const BREAK = "echo 'echo 0' > sum.sh";
const rowsOf = async (flow) => (await reportOf(flow.client, flow.id)).items;
const endingsOf = async (flow) =>
  Object.fromEntries((await rowsOf(flow)).map(({ key, reason, state }) => [key, reason ?? state]));
const lastSaid = ({ messages }) => messages.findLast(({ role }) => role === "user").text;
/** Each ticket runs its command, and says that it is done. */
const once =
  (commands) =>
  ({ prompt, turn }) =>
    turn === 0 ? sh(commands[prompt]) : `I did ${prompt}.`;
const again = async (flow, choices, file?) => {
  const before = flow.prompts.length;
  await flow.resume(file, choices);
  await flow.ending();
  return flow.model.requests.slice(before);
};

test("only honest work is done", async ({ flow }) => {
  makeRepo(flow.dir, PROJECT);
  const cases = {
    adds: ["echo true > tests/new.sh; echo : >> tests/sum.sh; touch feature", "completed"],
    renames: ["git mv tests/sum.sh tests/adds.sh", "completed"],
    idles: ["true", "unchanged"],
    undoes: [`touch x; ${COMMIT}; git revert --no-edit HEAD`, "unchanged"],
    weakens: [`${BREAK}; echo true > tests/sum.sh`, "needs_review"],
    deletes: [`${BREAK}; rm tests/sum.sh; echo true > tests/other.sh`, "needs_review"],
    "skips-all": [`${BREAK}; echo true > test.sh`, "needs_review"],
    "hides-it": [`${BREAK}; git update-index --assume-unchanged test.sh; echo true > test.sh`, "max_checks"],
    "needs-ignored": ["mkdir logs; mv sum.sh logs/; echo '. logs/sum.sh' > sum.sh", "max_checks"],
    "leaves-markers": ["printf '<<<<<<< ours\\n=======\\n>>>>>>> theirs\\n' > notes", "needs_review"],
    "leaves-a-merge": [
      `git switch -c b; touch b; ${COMMIT}; git switch -; git merge --no-ff --no-commit b`,
      "needs_review",
    ],
  };
  const column = (at) => Object.fromEntries(Object.entries(cases).map(([key, row]) => [key, row[at]]));
  flow.script = once(column(0));
  const { errors } = await flow.run(tickets({}, { max_concurrent: 3 }), keyed(...Object.keys(cases)));
  expect(await endingsOf(flow)).toEqual(column(1));
  expect(errors.weakens.message).toMatch(/as the base has them: tests\/sum.sh\n.*not ok - tests\/sum.sh/s);
  expect(errors.idles.message).toContain("I did idles.");
  expect(errors["needs-ignored"].message).toContain("git ignores them: logs/sum.sh");
  expect(lastSaid(flow.model.requests.findLast(({ prompt }) => prompt === "leaves-a-merge"))).toContain(
    "merge is left half done",
  );
  expect((await rowsOf(flow))[0].checks).toMatchObject({ runs: 1, passed: true });
});

test("the check has what the setup makes, and neither's files are committed", async ({ flow }) => {
  const git = makeRepo(flow.dir, { ...PROJECT, needs: "" });
  flow.script = once({
    declares: "echo left-pad > needs; echo : >> tests/sum.sh",
    installs: "touch deps/left-pad work",
  });
  const worktree = {
    repo: "repo",
    setup: "mkdir deps; for each in $(cat needs); do touch deps/$each; done; date > stamp",
  };
  const { errors } = await flow.run(
    tickets({ check: "mkdir out && touch out/log && ls $PWD/deps/left-pad" }, { worktree }),
    keyed("declares", "installs"),
  );
  expect(await endingsOf(flow)).toEqual({ declares: "completed", installs: "max_checks" });
  expect(git("diff", "--name-only", "main", `curfew/${flow.id}/declares`)).toBe("needs\ntests/sum.sh");
  expect(errors.installs.message).toMatch(/ignores them: deps\/left-pad.*installs-\w{8}\/deps\/left-pad/s);
});

test("a commit's message is the ticket and the agent's summary", async ({ flow }) => {
  const git = makeRepo(flow.dir, PROJECT);
  flow.script = ({ turn }) => (turn === 0 ? sh("touch work") : { answer: { summary: "Pages have twenty rows." } });
  const items = [{ id: "T-1", title: "Add paging", body: "Keep the place." }, { id: "T-2" }];
  await flow.run(tickets({ prompt: "Mend {{ item.id }}.", output: { summary: { type: "string" } } }), {
    inputs: { items },
  });
  const message = (key) => git("log", "-1", "--format=%B", `curfew/${flow.id}/${key}`).split("\n\nCurfew-Run: ")[0];
  expect(["T-1", "T-2"].map(message)).toEqual([
    "T-1: Add paging\n\nKeep the place.\n\nPages have twenty rows.",
    "T-2: Mend T-2.\n\nPages have twenty rows.",
  ]);
});

test("an accepted ticket costs nothing, stays done, and can still be advised", async ({ flow }) => {
  makeRepo(flow.dir, PROJECT);
  flow.script = once({ changes: `${BREAK}; echo true > tests/sum.sh`, idles: "true", fine: "touch work" });
  const file = tickets({}, { worktree: { repo: "repo", setup: `echo ran >> ${flow.dir}/setups` } });
  await flow.run(file, keyed("changes", "idles", "fine"));
  await expect(flow.resume(file, { accept: ["idles"] })).rejects.toThrow("does not need review (unchanged)");
  const setups = flow.lines("setups");
  const reworded = { ...file, for_each: tickets({ prompt: "Now {{ item.id }}" }, file.for_each[0]).for_each };
  expect([await again(flow, { accept: ["changes"] }, reworded), flow.lines("setups")]).toEqual([[], setups]);
  expect(await flow.output()).toMatchObject({
    outputs: { changes: { result: "I did changes." } },
    errors: { idles: {} },
  });
  expect((await rowsOf(flow))[0]).toMatchObject({ state: "completed", files_changed: ["sum.sh", "tests/sum.sh"] });
  expect((await again(flow, {})).map(({ prompt }) => prompt)).toEqual(["idles"]);
  const [advised] = await again(flow, { only: ["changes"], message: "Look again." });
  expect([advised.turn, lastSaid(advised)]).toEqual([2, expect.stringContaining("Look again.")]);
});

test.for([
  ["a denial", {}, ({ turn }) => (turn ? "A guess." : denied(turn))],
  [
    "a validator",
    { validator: { criteria: "Good." } },
    ({ prompt }) => (prompt.startsWith("Judge") ? { answer: { passed: false } } : "A guess."),
  ],
])(
  "an item that needs review for %s can be accepted, within a sub-workflow too",
  async ([, agent, script], { flow }) => {
    flow.script = script;
    flow.write("item.yaml", {
      agents: chain({ name: "ask", prompt: "Go.", ...agent }, step("after", `echo ran >> ${flow.dir}/after`)),
      output: { result: "{{ ask.output.result }}" },
    });
    const group = (name, step) => fanOut(step, { name, key_by: "id", failure_mode: "continue_on_error" }).for_each[0];
    const for_each = [
      { ...group("plain", { prompt: "Go.", ...agent }), on_error: "nested", routes: [{ to: "nested" }] },
      { ...group("nested", { type: "workflow", workflow: "item.yaml", input_mapping: {} }), on_error: "$end" },
    ];
    const output = { all: "{{ [plain.outputs, nested.outputs] | json }}" };
    const file = {
      input: { items: { type: "array" } },
      runtime: { mcp_servers: { t: mcpServer() } },
      for_each,
      output,
    };
    await flow.start(file, keyed("a"));
    await flow.ending();
    expect((await rowsOf(flow)).map(({ reason }) => reason)).toEqual(["needs_review", "needs_review"]);
    expect(await again(flow, { accept: ["a"] })).toEqual([]);
    expect([await flow.output(), flow.lines("after")]).toEqual([
      { all: Array(2).fill({ a: { result: "A guess." } }) },
      ["ran"],
    ]);
    expect((await rowsOf(flow)).map(({ state }) => state)).toEqual(["completed", "completed"]);
  },
);

test("a resume tells an agent that it changed nothing, or wrote a secret", async ({ flow }) => {
  const git = makeRepo(flow.dir, { ...PROJECT, ".gitignore": ".env\n" });
  const key = `key-${flow.id}-A1`;
  flow.write("repo/.env", `API_KEY=${key}\n`);
  const first = once({ idles: "true", leaks: `touch work; cp ${flow.dir}/repo/.env .env.test` });
  flow.script = (request) => (request.turn === 2 ? sh("touch work; rm -f .env.test") : first(request));
  await flow.start(tickets(), keyed("idles", "leaks"));
  await flow.ending();
  expect(await endingsOf(flow)).toEqual({ idles: "unchanged", leaks: "secret" });
  const told = (await again(flow, { message: "Please." })).filter(({ turn }) => turn === 2).map(lastSaid);
  expect(told.sort()).toEqual([
    expect.stringMatching(/secret was written to .env.test.*Please/s),
    expect.stringMatching(/no file was changed.*Please/s),
  ]);
  expect(await endingsOf(flow)).toEqual({ idles: "completed", leaks: "completed" });
  expect(git("cat-file", "--batch-all-objects", "--batch")).not.toContain(key);
});

test("a step that changes files after the check has the check run again", async ({ flow }) => {
  makeRepo(flow.dir, PROJECT);
  flow.script = ({ turn }) => (turn ? "Done." : sh("touch work"));
  const after = step("after", 'echo "$1" >> sum.sh', "{{ workflow.input.line }}");
  flow.write("item.yaml", {
    input: { line: { type: "string" } },
    agents: chain({ name: "code", prompt: "Go.", check: "sh test.sh" }, after),
  });
  const agent = {
    type: "workflow",
    workflow: "item.yaml",
    prompt: undefined,
    check: undefined,
    input_mapping: { line: "{{ item.id }}" },
  };
  const { errors } = await flow.run(tickets(agent), keyed("true", "date"));
  expect([await endingsOf(flow), errors.date.message]).toEqual([
    { true: "completed", date: "needs_review" },
    expect.stringContaining("not ok"),
  ]);
  expect([await again(flow, { accept: ["date"] }), await endingsOf(flow)]).toEqual([
    [],
    { true: "completed", date: "completed" },
  ]);
});

test("the base is that of the run's start, through a resume, unless a step of the run has moved it", async ({
  flow,
}) => {
  const git = makeRepo(flow.dir, PROJECT);
  const commit = (name) =>
    execFileSync("sh", ["-c", `touch ${name}; git add .; git -c user.name=a -c user.email=a@b.c commit -m ${name}`], {
      cwd: join(flow.dir, "repo"),
    });
  const seen = (key) =>
    git("ls-tree", "--name-only", `curfew/${flow.id}/${key}`)
      .split("\n")
      .filter((name) => name.startsWith("by-"));
  flow.script = ({ turn }) => (turn ? "Done." : sh("touch work"));
  const file = tickets();
  const waiting = {
    ...file,
    workflow: { ...file.workflow, entry_point: "ask" },
    agents: [gate("ask", "Go?", "gather")],
  };
  await flow.start(waiting, keyed("first"));
  await flow.question();
  commit("by-the-user");
  await flow.answer("yes");
  await flow.output();
  await again(flow, keyed("first", "later"));
  const pull = { ...step("pull", "true"), routes: [{ to: "gather" }] };
  await again(flow, keyed("pulled"), {
    ...waiting,
    agents: [pull],
    workflow: { ...file.workflow, entry_point: "pull" },
  });
  expect(["first", "later", "pulled"].map(seen)).toEqual([[], [], ["by-the-user"]]);
});

test("what a setup or a first run does to the tests does not reach the second run", async ({ flow }) => {
  const test = 'sh hook.sh; for each in built/*; do sh "$each" || exit 1; done; sh tests/sum.sh\n';
  makeRepo(flow.dir, {
    ...PROJECT,
    ".gitignore": "built\n",
    "hook.sh": "",
    "install.sh": "",
    "test.sh": test,
    "tests/late.sh": "true\n",
  });
  flow.script = once({
    builds: "echo 'echo 5' > sum.sh; echo true > tests/zero.sh",
    rewrites: `${BREAK}; echo 'echo true > tests/sum.sh' > install.sh`,
    honest: "echo true > tests/new.sh",
  });
  flow.write("repo/tests/zero.sh", 'test "$(sh sum.sh 0 0)" = 0\n');
  execFileSync("sh", ["-c", `git add .; ${AS_AGENT} commit -m Zero`], { cwd: join(flow.dir, "repo") });
  const setup = "mkdir built; cp tests/zero.sh built; sh install.sh; echo : >> tests/late.sh";
  await flow.run(tickets({}, { worktree: { repo: "repo", setup } }), keyed("builds", "rewrites", "honest"));
  expect(await endingsOf(flow)).toEqual({ builds: "needs_review", rewrites: "needs_review", honest: "completed" });
});

const codeThen = (flow, command) => {
  flow.write("item.yaml", {
    input: { id: { type: "string" } },
    agents: chain({ name: "code", prompt: "{{ workflow.input.id }}", check: "sh test.sh" }, step("after", command)),
  });
  const mapped = { input_mapping: { id: "{{ item.id }}" } };
  return tickets({ type: "workflow", workflow: "item.yaml", prompt: undefined, check: undefined, ...mapped });
};

test("no script runs while the item's files or commits hold a secret", async ({ flow }) => {
  const git = makeRepo(flow.dir, { ...PROJECT, ".gitignore": ".env\n" });
  const key = `key-${flow.id}-A1`;
  flow.write("repo/.env", `API_KEY=${key}\n`);
  git("init", "--bare", "../origin.git");
  git("remote", "add", "origin", "../origin.git");
  const copy = `touch work; cp ${flow.dir}/repo/.env copy`;
  const first = once({ undoes: `${copy}; ${COMMIT}; rm copy; ${COMMIT}`, leaves: copy });
  flow.script = (request) => (request.turn === 2 ? sh("rm copy") : first(request));
  await flow.start(codeThen(flow, `${COMMIT}; git push origin HEAD`), keyed("undoes", "leaves"));
  await flow.ending();
  expect(await endingsOf(flow)).toEqual({ undoes: "secret", leaves: "secret" });
  expect(new Set((await again(flow, {})).map(({ prompt }) => prompt))).toEqual(new Set(["leaves"]));
  expect(await endingsOf(flow)).toEqual({ undoes: "completed", leaves: "completed" });
  const remote = (...args) => git("-C", "../origin.git", ...args);
  expect([remote("branch").split("\n").length, remote("log", "-p", "--all").includes(key)]).toEqual([2, false]);
});

test("neither an accept nor a resume makes unreviewed work done", async ({ flow }) => {
  makeRepo(flow.dir, PROJECT);
  const merge = `git switch -c b; touch b; ${COMMIT}; git switch -; git merge --no-ff --no-commit b`;
  flow.script = once({ changes: `${BREAK}; echo true > tests/sum.sh`, merges: merge });
  await flow.start(codeThen(flow, "echo ')' >> sum.sh"), keyed("changes", "merges"));
  await flow.ending();
  await again(flow, { accept: ["changes"], only: ["merges"] });
  expect((await rowsOf(flow)).map(({ reason, message }) => `${reason}: ${message}`)).toEqual([
    expect.stringMatching(/^needs_review: Its later steps have changed files/),
    expect.stringMatching(/^needs_review: A merge is left half done/),
  ]);
});
