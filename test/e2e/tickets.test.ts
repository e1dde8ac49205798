import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { scriptedModel } from "../../src/testing.js";
import { commandWorld, launch } from "../support/command.js";
import { fanOut } from "../support/files.js";
import { libraryWorld } from "../support/library.js";
import { call } from "../support/replies.js";
import { until } from "../support/scratch.js";

const START = fileURLToPath(new URL("../../examples/tickets/start.mjs", import.meta.url));

test("the example's night survives a kill, and its morning is true", async () => {
  const w = await commandWorld([]);
  const example = (...args) =>
    launch(process.execPath, [START, ...args], { cwd: w.dir, env: { ...w.env, TMPDIR: w.dir } });
  const night = example();
  const [, id] = await until("a finished ticket", () => /Running (\S+).*: done/s.exec(night.streams.stderr));
  night.crash();
  const watcher = w.start(["watch", id]);
  await until("the view", () => /\d\d:\d\d:\d\d tickets: started/.test(watcher.streams.stderr));
  watcher.signal("SIGINT");
  expect((await watcher.done).code).toBe(0);

  const morning = await example("resume", id, "--strict").done;
  expect([morning.code, morning.stderr]).toEqual([1, expect.stringContaining("6 done, 2 stopped in")]);
  expect((await example("resume", `${id}/T-6`, "--message", "Use padStart.").done).code).toBe(0);
  const [report, status, list] = await Promise.all([
    w.curfew(["report", id, "--json", "--html", "night.html"]),
    w.curfew(["status", `${id}/T-5`]),
    w.curfew(["list", "--max", "200"]),
  ]);
  expect(report.json.items.map(({ key, reason, checks }) => [key, reason, checks.runs, checks.passed])).toEqual(
    [1, 2, 3, 4, 5, 6, 7, 8].map((n) => [`T-${n}`, n === 5 ? "max_checks" : null, n === 3 || n === 5 ? 2 : 1, n !== 5]),
  );
  expect(readFileSync(join(w.dir, "night.html"), "utf8")).toMatch(
    /class="added">\+export const pad.*<mark>withheld<\/mark>/s,
  );
  expect(status.stdout).toContain("stopped: max_checks");
  expect(list.stdout.split("\n").find((line) => line.startsWith(id))).toContain("7 done, 1 stopped");
  const git = (...args) => execFileSync("git", args, { cwd: join(w.dir, id), encoding: "utf8" });
  expect(git("show", `curfew/${id}/T-3:median.js`)).toContain("a - b");
  expect([git("status", "--porcelain"), git("worktree", "list").trim().split("\n").length]).toEqual(["", 1]);
});

test("a prompt needs no file, an input may be one, and a run can be deleted", async () => {
  const w = await commandWorld(({ prompt }) => prompt);
  const env = { OPENAI_BASE_URL: w.model.url, OPENAI_API_KEY: "scripted" };
  const asked = await w.curfew(["run", "--prompt", "42", "--id", w.id, "-l", "auto"], { env });
  expect(asked.json).toEqual({ result: "42" });
  const deleting = w.curfew(["delete", w.id]);
  w.define({ ...fanOut({ type: "set", value: "<{{ item }}>" }), runtime: { mcp_servers: {} } });
  w.write("list.txt", "\ufeffone\r\n\r\ntwo {{ 2 }}\r\n");
  expect((await w.curfew(["run", "flow.yaml", "--input-file", "items=list.txt"])).json.outputs).toEqual([
    "<one>",
    "<two {{ 2 }}>",
  ]);
  expect((await deleting).code).toBe(0);
  expect([(await w.curfew(["status", w.id])).stderr, w.lines(`home/logs/${w.id}.jsonl`)]).toEqual([
    expect.stringContaining("There is no run"),
    [],
  ]);
});

test("the library's checks are the worker's, and a listed command needs no approval", async () => {
  const w = libraryWorld();
  const model = scriptedModel(({ prompt, turn }) =>
    prompt === "Count."
      ? String(turn)
      : ([call("shell", { command: "touch one" }), call("shell", { command: "touch two; touch three" })][turn] ??
        "Done."),
  );
  const checks = {
    big: (answer, { context }) => Number(answer) >= context.least || `${answer} is too small.`,
    made: "test -f one -a ! -f two",
    lax() {},
  };
  const approvals = { needsApproval: ["shell"], allowCommands: ["touch"], approvalTimeoutSeconds: 0.2 };
  const curfew = await w.start({ model, checks, builtinTools: ["shell"], workingDir: w.dir, ...approvals });
  const run = async (input) => (await curfew.startSession({ prompt: "Count.", ...input })).result();
  expect(await run({ check: "big", context: { least: 2 } })).toMatchObject({ output: "2", counters: { checks: 3 } });
  expect(await run({ prompt: "Make.", tools: ["shell"], check: "made" })).toMatchObject({ output: "Done." });
  expect(await run({ check: "lax" })).toMatchObject({ reason: "max_checks", counters: { checks: 5 } });
  expect(await run({ check: "touch four" })).toMatchObject({
    message: expect.stringContaining("The worker has no check"),
  });
});
