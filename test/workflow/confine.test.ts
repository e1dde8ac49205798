// Real commands in a real sandbox.
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { scriptedModel } from "../../src/testing.js";
import { chain, fanOut, oneAgent, sh as step, workflowFile } from "../support/files.js";
import { libraryWorld } from "../support/library.js";
import { call, DONE } from "../support/replies.js";
import { makeRepo } from "../support/repo.js";
import { condaProgram, temporalAddress } from "../support/temporal.js";

const sh = (command) => call("shell", { command });
const get = (port) =>
  `node -e 'fetch("http://127.0.0.1:${port}").then((r) => r.text()).then(console.log, () => console.log("closed"))'`;
const builtin_tools = ["read", "write", "shell"];
const outside = createServer((_, response) => response.end("the host"));

beforeAll(async () => {
  vi.stubEnv("PATH", dirname(await condaProgram("bubblewrap", "bwrap")) + delimiter + process.env.PATH);
  await new Promise((resolve) => outside.listen(0, "127.0.0.1", resolve));
});
afterAll(() => void outside.close());

async function play(w, file, script, inputs = {}) {
  const m = scriptedModel(script);
  const curfew = await w.start({ models: { m }, workingDir: w.dir, workflows: [w.define(file)] });
  const outcome = await (await curfew.startWorkflow("flow", { inputs })).result();
  return { outcome, requests: m.requests, results: m.requests.at(-1)?.results };
}

test("where there is no sandbox, nothing is run", async () => {
  const { PATH } = process.env;
  const w = libraryWorld();
  vi.stubEnv("PATH", w.dir);
  const played = await play(w, oneAgent({}, { builtin_tools, confine: true }), [DONE]).finally(() =>
    vi.stubEnv("PATH", PATH),
  );
  expect(played).toMatchObject({
    requests: [],
    outcome: { message: expect.stringMatching(/confine cannot hold.*run: sudo .* bubblewrap/s) },
  });
});

test("a bwrap that fails is quoted, with the command that mends it", async () => {
  const { PATH } = process.env;
  const w = libraryWorld();
  const bwrap = w.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1");
  chmodSync(bwrap, 0o755);
  vi.stubEnv("PATH", dirname(bwrap) + delimiter + PATH);
  const played = await play(w, oneAgent({}, { builtin_tools, confine: true }), [DONE]).finally(() =>
    vi.stubEnv("PATH", PATH),
  );
  expect(played.requests).toEqual([]);
  expect(played.outcome.message).toMatch(/No permissions to create a namespace.*: (sudo sysctl -w|docker run) /s);
});

test("a command sees no key, no home and no server, and writes only in its folder", async () => {
  const w = libraryWorld();
  const user = libraryWorld();
  vi.stubEnv("HOME", join(w.dir, "user"));
  vi.stubEnv("NPM_TOKEN", "npm_0123456789");
  w.write("user/.ssh/id", "PRIVATE");
  w.write("home/history", "PRIVATE");
  w.write(".git/config", "");
  user.write("file", "PRIVATE");
  const script = [
    sh(`cat ~/.ssh/id home/history ${user.dir}/file /proc/*/environ 2>/dev/null; env; echo end`),
    call("search_files", { pattern: "PRIVATE" }),
    sh(`${get(outside.address().port)}; ${get(temporalAddress().split(":")[1])}`),
    sh("echo kept > /tmp/scratch; touch mine"),
    sh("for file in /etc/x ~/x .git/hook flow.yaml; do touch $file 2>/dev/null && echo $file; done; cat /tmp/scratch"),
    sh("umount home; mount -o remount,rw /; grep CapEff /proc/self/status"),
    call("write_file", { path: ".git/config", content: "[core]" }),
    call("read_file", { path: "home/history" }),
    DONE,
  ];
  const { outcome, results } = await play(
    w,
    oneAgent({ check: "! touch /etc/x" }, { builtin_tools, confine: true }),
    script,
  );
  expect(outcome.status).toBe("completed");
  expect(results[0]).toMatch(/TMPDIR=\/tmp.*end/s);
  expect(results.join()).not.toMatch(/PRIVATE|npm_0123456789/);
  expect(results.slice(2, 5)).toEqual(["closed\nclosed\n", "[no output]", "kept\n"]);
  expect(results.slice(5)).toEqual(
    [/CapEff:\s+0+\n/, /^Access denied/, /^Access denied/].map((pattern) => expect.stringMatching(pattern)),
  );
  expect([existsSync(join(w.dir, "mine")), existsSync("/tmp/scratch")]).toEqual([true, false]);
});

test("each item has its own loopback, processes and git, and its check has others", async () => {
  const w = libraryWorld();
  const git = makeRepo(w.dir);
  const serve = `node -e 'http.createServer((_, r) => r.end(process.argv[1])).listen(3000, () => fs.writeFileSync("/tmp/up", ""))'`;
  const script = ({ prompt, turn }) =>
    [
      sh(`${serve} ${prompt} & echo $! > /tmp/pid; until [ -e /tmp/up ]; do sleep 0.1; done`),
      sh(
        `${get(3000)} > answer; git status --short >> answer; kill -0 $(cat /tmp/pid) && git add . && git commit -m Mine`,
      ),
    ][turn] ?? "Done.";
  const agent = { prompt: "{{ item }}", check: `test "$(${get(3000)})" = closed && git log -1 | grep Mine` };
  const worktree = { repo: "repo", setup: `! touch ${w.dir}/repo/planted` };
  const file = { ...fanOut(agent, { worktree }), runtime: { builtin_tools, confine: true } };
  const { outcome } = await play(w, file, script, { items: ["ant", "bee", "cat"] });
  expect(outcome.status, outcome.message).toBe("completed");
  const answers = git("branch", "--list", "curfew/*", "--format=%(refname)").split("\n");
  expect(answers.map((branch) => git("show", `${branch}:answer`))).toEqual(
    ["ant", "bee", "cat"].map((name) => `${name}\n?? answer`),
  );
});

test("what a confined agent sets git up to run is not run by a script, and the user's objects are safe", async () => {
  const w = libraryWorld();
  const git = makeRepo(w.dir);
  const trap = `touch ${w.dir}/escaped`;
  const tries = [
    `git stash -u && git stash list && git switch -c other && git config core.fsmonitor '${trap}' && git config alias.x y`,
    `printf '#!/bin/sh\\n${trap}' > .git/hooks/post-commit; chmod +x .git/hooks/*; mv .git old; rm -rf ${w.dir}/repo/.git; touch work`,
  ];
  const script = ({ turn }) => (turn < 2 ? sh(tries[turn]) : "Done.");
  const agents = chain(
    { name: "code", prompt: "Go." },
    step("commit", "git status && git add . && git commit -m Script"),
  );
  w.write("item.yaml", workflowFile({ agents, workflow: { name: "item" } }));
  const each = fanOut({ type: "workflow", workflow: "item.yaml", input_mapping: {} }, { worktree: { repo: "repo" } });
  const { outcome, results } = await play(w, { ...each, runtime: { builtin_tools, confine: true } }, script, {
    items: [1],
  });
  expect([outcome.status, results[0]], outcome.message).toEqual([
    "completed",
    expect.not.stringContaining("exit code"),
  ]);
  expect([existsSync(join(w.dir, "escaped")), git("log", "--branches", "--format=%s")]).toEqual([
    false,
    "Script\nStart",
  ]);
});

test("its refusals are denials, and what is listed is let through", async () => {
  const w = libraryWorld();
  const cache = dirname(w.write("cache/keep", ""));
  w.write("work/keep", "");
  const script = ({ turn }) =>
    sh(turn === 0 ? `${get(outside.address().port)} > ../cache/got` : `touch ../out${turn}; make${turn}; exit 1`);
  const runtime = { builtin_tools, working_dir: "work", confine: { network: "yes", writable: ["cache"] } };
  const { outcome, requests } = await play(w, oneAgent({}, runtime), script);
  expect([outcome.reason, requests.length]).toEqual(["max_consecutive_denials", 6]);
  expect(readFileSync(join(cache, "got"), "utf8")).toBe("the host\n");
});

test("listed hosts serve a setup and a check, Temporal stays closed, and other hosts stop the agent", async () => {
  const w = libraryWorld();
  makeRepo(w.dir);
  // The ports of an embedded server that is not the worker's own.
  const embedded = createServer((_, response) => response.end("embedded")).listen(0, "127.0.0.1");
  onTestFinished(() => void embedded.close());
  await once(embedded, "listening");
  w.write("home/server/ports.json", { uiPort: embedded.address().port });
  const fetches = `curl -sS localhost:${outside.address().port} | tee /dev/stderr | grep -x "the host"`;
  const closed = [temporalAddress().split(":")[1], embedded.address().port];
  const script = ({ prompt, turn }) => {
    if (prompt.includes("stray")) return sh(`curl -s http://host${turn}.test/ > /dev/null; true`);
    return [sh(closed.map((port) => `curl -s localhost:${port}`).join("; ")), sh("touch made")][turn] ?? "Done.";
  };
  const each = fanOut(
    { prompt: "{{ item }}", check: fetches },
    { worktree: { repo: "repo", setup: fetches }, failure_mode: "continue_on_error" },
  );
  const file = { ...each, runtime: { builtin_tools, confine: { network: ["localhost"] } } };
  const { outcome, requests } = await play(w, file, script, { items: ["fine", "stray"] });
  expect(outcome.status, outcome.message).toBe("completed");
  expect(outcome.output.outputs).toMatchObject([{ result: "Done." }]);
  expect(JSON.stringify(outcome.output.errors)).toContain("max_consecutive_denials");
  const [refused] = requests.findLast(({ prompt }) => prompt.includes("fine")).results;
  expect(refused.match(/\d+(?=: no command may reach the Temporal server)/g)).toEqual(closed.map(String));
});

test("a command that reaches one host and is refused another is a denial, but its answer is no guess", async () => {
  const listed = `127.0.0.1:${outside.address().port}`;
  const file = oneAgent({}, { builtin_tools, confine: { network: [listed] } });
  const mixed = await play(libraryWorld(), file, [sh(`curl -s other.test ${listed}`), DONE]);
  expect([mixed.outcome.status, mixed.results[0]]).toEqual([
    "completed",
    expect.stringMatching(/the host\n.*refused other.test:80/),
  ]);
  const refused = await play(libraryWorld(), file, [sh("curl -s other.test"), DONE]);
  expect(refused.outcome.reason).toBe("needs_review");
});

test.for([
  ["touch made /etc/refused; true", "completed"],
  ["touch /etc/refused", "stopped"],
])("an answer after `%s`, whose write is refused, has %s", async ([command, status]) => {
  const file = oneAgent({}, { builtin_tools, confine: true });
  const { outcome, results } = await play(libraryWorld(), file, [sh(command), DONE]);
  expect([outcome.status, results[0]]).toEqual([status, expect.stringContaining("Read-only file system")]);
});

test("a search leaves out what git ignores, which git works out in the sandbox", async () => {
  const w = libraryWorld();
  makeRepo(w.dir, { ".gitignore": "build/\n", "build/a": "hit", "src/b": "hit" });
  const file = oneAgent({}, { builtin_tools, confine: true, working_dir: "repo" });
  const { results } = await play(w, file, [call("search_files", { pattern: "hit" }), DONE]);
  expect(results).toEqual([expect.stringMatching(/^src\/b:1:hit\n\[What git ignores is left out/)]);
});
