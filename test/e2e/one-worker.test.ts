// Runs that have two commands or none, and a disk with no room.
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Workers } from "../../src/history/workers.js";
import { findTemporal } from "../../src/server/program.js";
import { BIN, commandWorld, launch } from "../support/command.js";
import { fanOut, oneAgent, sh, verdicts } from "../support/files.js";
import { callMcp, DONE } from "../support/replies.js";
import { makeRepo } from "../support/repo.js";
import { latch, until } from "../support/scratch.js";
import { condaProgram, plainClient } from "../support/temporal.js";

type World = Awaited<ReturnType<typeof commandWorld>>;

const workersOn = async (queue: string) => new Workers(await plainClient()).on(queue);
const following = (command: { streams: { stderr: string } }) => command.streams.stderr.includes("follows it");

async function crashed(w: World, ...flags: string[]) {
  const run = w.start(["run", "flow.yaml", "--id", w.id, ...flags]);
  await until("a model call", () => w.model.requests.length);
  run.crash();
  await run.done;
}

test("later commands follow a live run, and one of them takes over when the first dies", async () => {
  const hold = latch(DONE);
  const w = await commandWorld(() => hold.opened);
  w.define(oneAgent());
  const first = w.start(["run", "flow.yaml", "--id", w.id]);
  await until("a model call", () => w.model.requests.length);
  const later = [w.start(["resume", w.id]), w.start(["run", "flow.yaml", "--id", w.id])];
  await until("both to follow", () => later.every(following));
  expect(await workersOn(`curfew-run/${w.id}`)).toEqual([expect.stringMatching(`^${first.pid}@`)]);

  first.crash();
  await until("the call to be made again", () => w.model.requests.length === 2);
  expect(await workersOn(`curfew-run/${w.id}`)).toHaveLength(1);
  hold.open();
  for (const { done } of later) expect((await done).json).toEqual({ verdict: "done" });
  expect(readdirSync(join(w.dir, "home/working"))).toEqual([]);
});

test("a command with another home follows too", async () => {
  const w = await commandWorld(() => (w.model.requests.length === 1 ? { hang: true } : DONE));
  w.define(oneAgent());
  const first = w.start(["run", "flow.yaml", "--id", w.id]);
  await until("a model call", () => w.model.requests.length);
  const second = w.start(["resume", w.id], { env: { CURFEW_HOME: join(w.dir, "other"), CURFEW_HOST: "other" } });
  await until("it to follow", () => following(second));
  expect(await workersOn(`curfew-run/${w.id}`)).toHaveLength(1);
  first.crash();
  expect((await second.done).json).toEqual({ verdict: "done" });
});

test("two workers on one host do not split a session's own server", async () => {
  const w = await commandWorld(({ turn }) => (turn < 12 ? callMcp("page", { text: `${turn}` }) : DONE));
  w.define(oneAgent({}, { mcp_servers: { t: { ...w.mcpServer, scope: "session" } } }));
  for (const _ of [1, 2]) w.start(["worker", "flow.yaml", "--task-queue", w.id]);
  await until("both workers", async () => (await workersOn(w.id)).length === 2);
  expect((await w.curfew(["run", "flow.yaml", "--task-queue", w.id])).json).toEqual({ verdict: "done" });
  const pids = w.toolCalls().map(({ pid }) => pid);
  expect(pids).toEqual(Array(12).fill(pids[0]));
});

test("a crashed run whose file is gone is cancelled with all its parts, and no key", async () => {
  const w = await commandWorld(() => ({ hang: true }));
  const cost = { pricing: { scripted: { input_per_mtok: 1, output_per_mtok: 1 } } };
  const notify = { command: "true" };
  const file = verdicts(3);
  w.define({ ...file, workflow: { ...file.workflow, cost }, runtime: { notify, affinity: "run" } });
  await crashed(w, "--limit", "max_run_usd=5");
  rmSync(join(w.dir, "flow.yaml"));
  const calls = w.model.requests.length;
  const cancelled = await w.curfew(["cancel", w.id], { env: { MODEL_KEY: undefined } });
  expect(cancelled).toMatchObject({ code: 0, stdout: `Cancelled ${w.id}.\n` });
  const { json } = await w.curfew(["status", w.id, "--json"]);
  expect(json).toMatchObject({ state: "cancelled", totals: { cancelled: 3, failed: 0 } });
  const query = `TaskQueue = "curfew-run/${w.id}" AND ExecutionStatus = "Running"`;
  const client = await plainClient();
  const running = async () => {
    const ids = [];
    for await (const { workflowId } of client.workflow.list({ query })) ids.push(workflowId);
    return ids;
  };
  await expect.poll(running, { timeout: 10_000 }).toEqual([]);
  expect(w.model.requests).toHaveLength(calls);
});

test("cancelling a crashed run commits what its items have changed", async () => {
  const w = await commandWorld([]);
  const git = makeRepo(w.dir);
  w.define(fanOut(sh("edit", `echo new > made; touch ${w.dir}/begun; sleep 600`), { worktree: { repo: "repo" } }));
  const run = w.start(["run", "flow.yaml", "--id", w.id, "-i", "items=[1]"]);
  await until("the script", () => existsSync(join(w.dir, "begun")));
  run.crash();
  expect((await w.curfew(["cancel", w.id])).stdout).toBe(`Cancelled ${w.id}.\n`);
  expect(git("show", `curfew/${w.id}/0:made`)).toBe("new");
});

test("delete checks every id first, and takes open runs that can never go on", { timeout: 300_000 }, async () => {
  const w = await commandWorld(() => ({ hang: true }));
  w.define(verdicts(2));
  const queued = `${w.id}-queued`;
  await w.curfew(["run", "flow.yaml", "--id", queued, "--task-queue", queued, "--detach"]);
  await crashed(w);
  const kept = (why: RegExp) => ({ code: 1, stderr: expect.stringMatching(`${why.source}.*\nNothing was deleted`) });
  for (const id of [w.id, queued]) expect(await w.curfew(["delete", id])).toMatchObject(kept(/still open/));

  rmSync(join(w.dir, "flow.yaml"));
  expect((await w.curfew(["cancel", queued])).stderr).toContain("is recorded");
  expect(await w.curfew(["delete", w.id, "typo", queued])).toMatchObject(kept(/no run or session "typo"/));
  expect(await w.curfew(["delete", w.id, queued, "--json"])).toMatchObject({ json: { deleted: [w.id, queued] } });
  for (const part of ["/each", "/each/0"]) {
    const isOpen = () =>
      w.describe(w.id + part).then(
        ({ closeTime }) => !closeTime,
        () => false,
      );
    await until(`${part} to end`, async () => !(await isOpen()), 10);
  }
});

/** Runs the file on the embedded server, with a home of so many bytes. All that it starts ends with it. */
async function onSmallDisk(w: World, bytes: number) {
  const home = String(w.env.CURFEW_HOME);
  mkdirSync(home);
  const disk = ["--dev-bind", "/", "/", "--size", `${bytes}`, "--tmpfs", home, "--unshare-pid", "--die-with-parent"];
  const env = { ...w.env, TEMPORAL_ADDRESS: undefined, CURFEW_TEMPORAL_BIN: await findTemporal() };
  const args = [...disk, "--proc", "/proc", process.execPath, BIN, "run", "flow.yaml"];
  return launch(await condaProgram("bubblewrap", "bwrap"), args, { cwd: w.dir, env });
}

test.runIf(process.platform === "linux")("a full disk is named at a first start", async () => {
  const w = await commandWorld([]);
  w.define(oneAgent());
  const { done } = await onSmallDisk(w, 400_000);
  expect(await done).toMatchObject({ code: 1, stderr: expect.stringMatching(/The disk that holds \S+ is full/) });
});

test.runIf(process.platform === "linux")(
  "a disk that fills is named, and the run goes on when it has room",
  async () => {
    const w = await commandWorld([]);
    const fill = "cat /dev/zero > home/fill; until [ -f free ]; do sleep 0.1; done; rm home/fill";
    w.define({ agents: [{ ...sh("fill", fill), idempotent: true }], output: { code: "{{ fill.output.exit_code }}" } });
    const run = await onSmallDisk(w, 30_000_000);
    await until("the cause", () => /The disk that holds \S+ is full/.test(run.streams.stderr));
    w.write("free", "");
    expect((await run.done).json).toEqual({ code: 0 });
  },
);
