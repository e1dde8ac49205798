// Runs that each release's own code has left open are finished by today's.
import { expect, test } from "vitest";
import { commandWorld, launch } from "../support/command.js";
import { chain, fanOut, gate, oneAgent, sh, verdicts } from "../support/files.js";
import { RELEASES, releasedCommand } from "../support/releases.js";
import { call, callMcp, DONE } from "../support/replies.js";
import { AS_AGENT, makeRepo } from "../support/repo.js";
import { until } from "../support/scratch.js";

const pages = (turn: number) => ({
  calls: [..."abcdefgh"].flatMap((text) => callMcp("page", { text: text + turn }).calls),
});

for (const [version, commit] of Object.entries(RELEASES)) {
  test(`runs that ${version} left open finish`, { timeout: 300_000 }, async () => {
    const released = await releasedCommand(commit);
    let upgraded = false;
    const parked = new Set<string>();
    const w = await commandWorld(({ prompt, turn, results }) => {
      if (prompt === "Pay.") return turn === 0 ? callMcp("charge", { text: "once" }) : DONE;
      if (prompt === "Repeat." && !results.at(-1)?.includes("Warning")) return callMcp("echo", { text: "same" });
      if (prompt === "Read." && turn < 45) return pages(turn);
      if (upgraded || /Item [01]/.test(prompt)) return DONE;
      parked.add(prompt);
      return { hang: true };
    });
    const priced = {
      limits: { max_run_usd: 100 },
      cost: { pricing: { scripted: { input_per_mtok: 10_000, output_per_mtok: 0 } } },
    };
    const files = {
      fan: { ...verdicts(5), workflow: { ...verdicts(5).workflow, ...priced } },
      // It waits within its last replies, of which the model has been told.
      approval: oneAgent({ prompt: "Pay.", max_agent_iterations: 3 }, { needs_approval: ["t__charge"] }),
      warned: oneAgent({ prompt: "Repeat." }),
      long: oneAgent({ prompt: "Read." }),
    };
    const id = (name: string) => `${w.id}-${name}`;
    const old = (...args: string[]) => launch(process.execPath, [released, ...args], { cwd: w.dir, env: w.env });
    const paths = Object.entries(files).map(([name, file]) =>
      w.define({ ...file, workflow: { ...file.workflow, name } }, `${name}.yaml`),
    );
    const queue = ["--task-queue", w.id];
    const status = async (name: string) => (await w.curfew(["status", id(name), "--json"])).json;

    const worker = old("worker", ...paths, ...queue);
    for (const name of Object.keys(files))
      await old("run", `${name}.yaml`, "--id", id(name), "--detach", ...queue).done;
    await until(
      "every run to be parked",
      async () => parked.size === 5 && (await status("approval")).state === "waiting",
    );
    worker.crash();
    const { firstRunId, execution } = (await w.describe(id("long/worker"))).raw.workflowExecutionInfo;
    expect(firstRunId).not.toBe(execution.runId);
    expect((await status("warned")).sessions[0].counters.warnings).toBe(1);

    upgraded = true;
    w.start(["worker", ...paths, ...queue]);
    await until("the approval", async () => (await w.curfew(["answer", id("approval"), "approve"])).code === 0);
    const outputs = [];
    for (const name of Object.keys(files)) outputs.push((await w.curfew(["resume", id(name)])).json);
    expect(outputs).toEqual([{ done: 5 }, ...Array(3).fill({ verdict: "done" })]);
    expect((await status("fan")).usage.cost_usd).toBe(5);
    const calls = (tool: string) => w.toolCalls().filter((each) => each.tool === tool).length;
    expect(["charge", "echo", "page"].map(calls)).toEqual([1, 3, 360]);
    // The release's command still reads what today's worker wrote.
    expect((await old("status", id("long"), "--json").done).json.state).toBe("completed");
  });

  // 0.1.0 had no worktrees.
  test.runIf(version !== "0.1.0")(`tickets that ${version} left keep their work`, { timeout: 300_000 }, async () => {
    const released = await releasedCommand(commit);
    let upgraded = false;
    const work = call("shell", { command: `touch one; git add .; ${AS_AGENT} commit -m Mine; touch two` });
    const w = await commandWorld(({ prompt, turn }) => {
      if (turn === 0) return work;
      if (upgraded) return turn === 1 ? call("shell", { command: "touch three" }) : "Done.";
      return prompt === "open" ? { hang: true } : { error: { status: 400 } };
    });
    const git = makeRepo(w.dir);
    const group = { key_by: "id", max_concurrent: 1, failure_mode: "continue_on_error", worktree: { repo: "repo" } };
    w.define({
      ...fanOut({ prompt: "{{ item.id }}", check: "test -f one" }, group),
      runtime: { builtin_tools: ["shell"] },
    });
    const args = [released, "run", "flow.yaml", "--id", w.id, "-i", 'items=[{"id":"failed"},{"id":"open"}]'];
    const old = launch(process.execPath, args, { cwd: w.dir, env: w.env });
    await until("the second ticket's second call", () => w.model.requests.length === 4);
    old.crash();
    upgraded = true;
    expect([(await w.curfew(["resume", w.id])).code, (await w.curfew(["resume", w.id, "--strict"])).code]).toEqual([
      0, 0,
    ]);
    const files = (key) => git("diff", "--name-only", "main", `curfew/${w.id}/${key}`);
    expect([files("failed"), files("open")]).toEqual(Array(2).fill("one\nthree\ntwo"));
    expect([git("worktree", "list").split("\n").length, git("status", "--short")]).toEqual([1, ""]);
  });

  test(`a run that ${version} left open with an unknown key loses nothing`, { timeout: 300_000 }, async () => {
    const released = await releasedCommand(commit);
    const w = await commandWorld(() => DONE);
    const input = { dry_run: { type: "boolean", default: false } };
    const agents = chain(sh("before", "echo ran >> log"), gate("ask", "Go?", "after"), sh("after", "echo ran >> log"));
    w.define({ input, agents, runtime: { confined: true } });
    const args = [released, "run", "flow.yaml", "--id", w.id, "-i", "unread=1"];
    const old = launch(process.execPath, args, { cwd: w.dir, env: w.env });
    await until("the gate", async () => /"waiting"/.test((await w.curfew(["status", w.id, "--json"])).stdout));
    old.crash();

    const refused = await w.curfew(["resume", w.id]);
    expect([refused.code, refused.stderr]).toEqual([1, expect.stringMatching(/flow.yaml:\d+.*"confined".*"confine"/s)]);
    w.define({ input, agents });
    const resumed = w.start(["resume", w.id]);
    await until("the answer", async () => (await w.curfew(["answer", w.id, "yes"])).code === 0);
    expect([(await resumed.done).code, w.lines("log")]).toEqual([0, ["ran", "ran"]]);
  });
}
