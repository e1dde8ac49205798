// Each command that a report offers is pasted into a shell. Each model call costs $1.
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BIN, commandWorld, launch } from "../support/command.js";
import { chain, fanOut, gate, sh, to } from "../support/files.js";
import { call, callMcp } from "../support/replies.js";
import { makeRepo } from "../support/repo.js";
import { until } from "../support/scratch.js";
import { ownNamespace, temporalAddress } from "../support/temporal.js";

const cost = { pricing: { scripted: { input_per_mtok: 10_000, output_per_mtok: 0 } } };
const EACH = { key_by: "id", failure_mode: "continue_on_error", max_concurrent: 1 };
const AGENT = { prompt: "Do {{ item.id }}.\nBe brief." };

/** A world whose server only flags can reach: its environment names another namespace. */
async function world(script, file, ...keys: string[]) {
  const w = await commandWorld(script);
  const server = ["--address", temporalAddress(), "--namespace", await ownNamespace()];
  chmodSync(w.write("bin/curfew", `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`), 0o755);
  const env = { ...w.env, PATH: `${join(w.dir, "bin")}:${w.env.PATH}` };
  w.define(file);
  const report = (...args: string[]) => w.curfew(["report", ...args, ...server]);
  return {
    ...w,
    ...{ server, report },
    run: () =>
      w.start([
        "run",
        "flow.yaml",
        "--id",
        w.id,
        "-i",
        `items=${JSON.stringify(keys.map((id) => ({ id })))}`,
        ...server,
      ]),
    markdown: async () => (await report(w.id)).stdout,
    json: async () => (await report(w.id, "--json")).json,
    paste: (line: string, folder = ".") => launch("sh", ["-c", line], { cwd: join(w.dir, folder), env }).done,
  };
}

const commandsIn = (markdown: string, part: string) =>
  (markdown.match(/(?<=^ {4})(curfew|git) .*/gm) ?? []).filter((line) => line.includes(part));
const statesOf = ({ items }) => items.map(({ state, reason }) => reason ?? state);

test("advice of several words reaches the one item, whatever its key", async () => {
  const keys = ["-it's $(odd) `x`", "two\nlines\u202e", "gather/0"];
  const script = ({ messages }) =>
    JSON.stringify(messages).includes("Use the mirror") ? "Mirrored." : "BLOCKED: no way.";
  const w = await world(script, fanOut(AGENT, EACH), ...keys);
  await w.run().done;
  const commands = commandsIn(await w.markdown(), "--only");
  expect(commands).toEqual(keys.map(() => expect.stringMatching(/'Your advice' --address=\S+ --namespace=own-/)));
  for (const [at, command] of commands.entries()) {
    expect((await w.paste(command.replace("Your advice", "Use the mirror"))).code).toBe(0);
    expect(statesOf(await w.json())).toEqual(keys.map((_, index) => (index <= at ? "completed" : "gave_up")));
  }
});

test("after a budget's stop the commands go on, and one ticket's report has its own cost", async () => {
  const file = fanOut(AGENT, EACH, { cost, limits: { max_run_usd: 1.5 }, instructions: ["Be kind."] });
  const w = await world(() => "Did it.", file, "A", "B", "C", "D");
  await w.run().done;
  const stop = await w.json();
  expect(stop).toMatchObject({ reason: "max_run_usd", budget: { max_usd: 1.5, spent_usd: 2 } });
  expect(stop.items[0]).toMatchObject({ asked: "Do A.", said: "Did it." });
  expect((await w.report(`${w.id}/A`)).stdout).toMatch(/^[\d.]+s, \d+ tokens, \$1\.00$/m);

  const [one] = commandsIn(await w.markdown(), "--only C");
  expect([(await w.paste(one)).code, statesOf(await w.json())[2]]).toEqual([0, "completed"]);
  expect((await w.paste(commandsIn(await w.markdown(), "resume")[0])).code).toBe(0);
  expect(statesOf(await w.json())).toEqual(Array(4).fill("completed"));
});

test("a night with no worker says so, and a waiting ticket shows its question", async () => {
  let hang = true;
  const script = ({ prompt, turn }) => (prompt.includes("A") && !turn ? callMcp("charge") : hang ? { hang } : "Done.");
  const w = await world(
    script,
    fanOut(AGENT, { ...EACH, max_concurrent: 2 }, { runtime: { needs_approval: ["t__charge"] } }),
    "A",
    "B",
  );
  const night = w.run();
  await until("the question", async () => w.model.requests.length === 2 && statesOf(await w.json())[0] === "waiting");
  night.crash();
  await night.done;
  hang = false;
  const markdown = await w.markdown();
  expect(markdown).toMatch(/: no worker \(1 interrupted, 1 waiting\)\n.*The agent wants to call t__charge/s);

  const carrying = w.paste(commandsIn(markdown, "resume")[0]);
  await until("the worker", async () => !(await w.json()).unattended);
  expect((await w.paste(commandsIn(markdown, " approve ")[0])).code).toBe(0);
  expect([(await carrying).code, w.toolCalls().length]).toEqual([0, 1]);
});

test("a gate's choices are commands, and a script that failed has a row until it is mended", async () => {
  const push = { ...sh("push", "test -f remote || { echo no such remote >&2; exit 128; }"), on_error: "$end" };
  const file = {
    ...fanOut(AGENT, { ...EACH, routes: [to("ask")] }),
    agents: [gate("ask", "Push?", "push"), ...chain(push)],
  };
  const w = await world(() => "Done.", file, "A");
  const night = w.run();
  const [yes] = await until("the gate", async () => (await w.markdown()).match(/curfew answer \S+ yes .*/));
  expect([(await w.paste(yes)).code, (await night.done).code]).toEqual([0, 0]);
  const markdown = (await w.report(w.id, "--html", "night.html")).stdout;
  expect(markdown).toMatch(/: 1 done, 1 step not done\n.*### `push`: failed.*no such remote/s);
  expect(readFileSync(join(w.dir, "night.html"), "utf8")).toMatch(/Not done.*<b>push<.*no such remote.*>Done</s);

  w.write("remote", "");
  expect([(await w.paste(commandsIn(markdown, "resume")[0])).code, (await w.json()).steps]).toEqual([0, []]);
});

test("a check's failures are counted apart from its passes, and a refused answer is the last words", async () => {
  let works = true;
  const script = ({ messages }) => {
    if (!works) return { answer: { summary: "All is well." } };
    return messages.at(-1).role === "tool"
      ? { answer: { summary: "Added." } }
      : call("shell", { command: "echo new > a.txt" });
  };
  const agent = { ...AGENT, check: 'test ! -f "$BROKEN"', output: { summary: { type: "string" } } };
  const w = await world(
    script,
    fanOut(agent, { ...EACH, worktree: { repo: "repo" } }, { runtime: { builtin_tools: ["shell"] } }),
    "A",
  );
  w.env.BROKEN = join(w.dir, "broken");
  makeRepo(w.dir);
  await w.run().done;
  const markdown = await w.markdown();
  expect(markdown).toMatch(/Added\..*new {5}a\.txt/s);
  expect((await w.paste(commandsIn(markdown, "git")[0], "repo")).stdout).toContain("+new");

  works = false;
  w.write("broken", "");
  await w.curfew(["resume", w.id, "--only", "A", ...w.server]);
  expect((await w.json()).items).toMatchObject([{ said: "All is well.", checks: { runs: 3, failures: 2 } }]);
  expect(await w.markdown()).toContain("| failed 2× |");
});

test("a ticket that needs review is accepted as offered, though the budget is spent", async () => {
  const script = ({ turn }) => (turn ? "Loosened it." : call("shell", { command: "echo true > test.sh" }));
  const workflow = { cost, limits: { max_run_usd: 2 }, runtime: { builtin_tools: ["shell"] } };
  const file = fanOut({ ...AGENT, check: "sh test.sh" }, { ...EACH, worktree: { repo: "repo" } }, workflow);
  const w = await world(script, file, "it's A", "B");
  makeRepo(w.dir, { "test.sh": "exit 1\n" });
  await w.run().done;
  const markdown = await w.markdown();
  expect(markdown).toMatch(/needs your review.*passed, but in doubt.*Loosened it\..*changed test\.sh/s);
  expect((await w.paste(commandsIn(markdown, "git")[0], "repo")).stdout).toContain("-exit 1");

  await w.paste(commandsIn(markdown, "--accept")[0]);
  expect([statesOf(await w.json())[0], w.model.requests.length]).toEqual(["completed", 2]);
  expect(await w.markdown()).toMatch(/done, as you accepted \| +\| waived .*Loosened it\..*changed test\.sh/s);
});
