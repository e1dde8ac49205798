// Another maker's agent as a step. These run on a stand-in, and with `npm run test:agents` on the real ones.
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { reportOf } from "../../src/readers/report.js";
import { AGENTS, agentOn, REAL, STAND_IN } from "../support/agents.js";
import { commandWorld } from "../support/command.js";
import { fanOut, workflowFile } from "../support/files.js";
import { libraryWorld, questionOf } from "../support/library.js";
import { eventually } from "../support/processes.js";
import { makeRepo } from "../support/repo.js";
import { until } from "../support/scratch.js";
import { condaProgram } from "../support/temporal.js";

const inOrder =
  (...replies) =>
  (n) =>
    replies[n] ?? replies.at(-1);
const running = (word) =>
  readdirSync("/proc").some((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${word}\0`;
    } catch {
      return false;
    }
  });
const sleepWord = () => `600.${Math.floor(Math.random() * 1e9)}`;

/** A worker that holds the agent, and a way to start sessions on it. */
async function world(name, script, options = () => ({})) {
  const w = libraryWorld();
  const { provider, requests } = await agentOn(w, name, script);
  const start = () =>
    w.start({ agents: { coder: provider }, model: "coder", workingDir: join(w.dir, "work"), ...options(w) });
  const curfew = await start();
  const session = (input = {}) => curfew.startSession({ prompt: "Do the task.", ...input });
  return {
    ...w,
    requests,
    provider,
    curfew,
    another: start,
    session,
    run: async (input) => (await session(input)).result(),
  };
}

test("a session with attachments fails, and says what to do", async () => {
  const { run, requests } = await world(AGENTS[0], inOrder("Done."));
  const outcome = await run({ attachments: [Buffer.from("%PDF-1.4\n")] });
  expect(outcome).toMatchObject({ status: "failed", message: expect.stringMatching(/"attachments".*working folder/) });
  expect(requests).toHaveLength(0);
});

describe.each(AGENTS)("%s", (name) => {
  test("works, answers to a schema and a check, calls the worker's MCP server, and is followed up", async () => {
    const json = (verdict) => `Here it is.\n\`\`\`json\n{"verdict": ${verdict}}\n\`\`\``;
    // These two offer a server's tools only to a search or a script.
    const mcp = /codex|opencode-2/.test(name) ? { run: "echo from-mcp" } : { mcp: "echo", args: { text: "from-mcp" } };
    const script = inOrder(
      { run: "echo first-step" },
      mcp,
      json(5),
      json('"early"'),
      { run: "echo > fix" },
      json('"done"'),
      "Hello again.",
    );
    const w = await world(name, script, ({ mcpServer }) => ({
      checks: { fixed: "ls fix" },
      mcpServers: { t: mcpServer },
    }));
    const output = { type: "object", properties: { verdict: { type: "string" } }, required: ["verdict"] };
    const session = await w.session({ output, check: "fixed", system: "Be brief." });
    const outcome = await session.result();
    expect(outcome).toMatchObject({
      output: { verdict: "done" },
      counters: { iterations: 6, tool_calls: 3, checks: 2 },
    });
    expect(outcome.usage.input_tokens + outcome.usage.output_tokens).toBe(6120);
    const results = (await session.transcript()).messages.filter(({ role }) => role === "tool");
    expect(results.slice(0, 2).map(({ tool, text }) => [tool, text.trim()])).toEqual([
      ["shell", "first-step"],
      [mcp.run ? "shell" : "t__echo", expect.stringContaining("from-mcp")],
    ]);
    expect(await (await session.followUp({ prompt: "And now?", output: null })).result()).toMatchObject({
      output: "Hello again.",
    });
    expect(w.requests.at(-1)).toMatch(/Be brief.*first-step.*does not fit its schema.*check failed.*And now/s);
  });

  test.each([
    ["that writes", "echo x >> ran; cat missing"],
    ["that is harmless", "cat missing"],
  ])("is warned and then stopped in a loop on a command %s", async (_, run) => {
    // The stand-in is quicker than any real agent, and on a busy machine would outrun the reports of its calls.
    const w = await world(name, () => sleep(REAL ? 0 : 250, { run }));
    expect(await w.run()).toMatchObject({ reason: "max_repeats" });
    expect([w.requests.length <= 10, w.requests.at(-1).includes("Warning: ")]).toEqual([true, true]);
  });

  test("is steered, and a cancel ends all that it started", async () => {
    const word = sleepWord();
    const w = await world(name, (n, text) =>
      text.includes("Change of plan.") ? { run: `sleep ${word}` } : { run: `sleep 1; echo ${n}` },
    );
    const session = await w.session();
    await until("a call", () => w.requests.length > 1);
    await session.steer("Change of plan.");
    await until("the command", () => running(word));
    expect(w.requests.at(-1)).toMatch(/Do the task.*echo 0.*Change of plan/s);
    await eventually(async () => expect(JSON.stringify((await session.status()).in_flight)).toContain("shell"));
    await session.cancel();
    await eventually(() => expect(running(word)).toBe(false));
  });

  test("asks for what needs approval, and its denials count", async () => {
    const w = await world(
      name,
      (n) => ({ run: `echo ${n} > file${n}` }),
      () => ({ needsApproval: ["shell"] }),
    );
    const session = await w.session({ limits: { max_consecutive_denials: 2 } });
    for (const answer of ["approve", "Not there.", "No."]) {
      const { id, call } = await questionOf(session);
      expect(call).toMatchObject({ tool: "shell", args: expect.stringContaining("> file") });
      await session.answer(answer, { question: id });
    }
    expect(await session.result()).toMatchObject({ reason: "max_consecutive_denials" });
    expect([
      readdirSync(join(w.dir, "work")).filter((file) => file.startsWith("file")),
      w.requests.at(-1).includes("Not there."),
    ]).toEqual([["file0"], true]);
  });

  test("is waited for through an outage and a usage limit, and keeps to a limit on tokens", async () => {
    const troubles = [{ status: 529 }, { status: 429, message: "The usage limit has been reached" }];
    const w = await world(name, (n) => troubles[n] ?? { run: `echo ${n}` });
    const outcome = await w.run({ limits: { max_session_tokens: 3000 } });
    expect([outcome.reason, w.requests.length <= 7]).toEqual(["max_session_tokens", true]);
  });

  test("works confined in a worktree", async () => {
    vi.stubEnv("PATH", dirname(await condaProgram("bubblewrap", "bwrap")) + delimiter + process.env.PATH);
    const w = libraryWorld();
    makeRepo(w.dir);
    const script = inOrder({ run: "touch mine" }, { run: `touch ${w.dir}/outside` }, "Done.");
    const { provider, requests } = await agentOn(w, name, script);
    const runtime = { provider, confine: { network: true, readable: [join(dirname(STAND_IN), "../..")] } };
    const path = w.write(
      "flow.yaml",
      workflowFile({ ...fanOut({ prompt: "Go." }, { worktree: { repo: "repo" } }), runtime }),
    );
    const curfew = await w.start({ workflows: [path] });
    const run = await curfew.startWorkflow("flow", { inputs: { items: [1] } });
    expect(await run.result()).toMatchObject({ output: { outputs: [{ result: "Done." }] } });
    expect(
      [(await reportOf(curfew.client, run.id)).items[0].files_changed, existsSync(join(w.dir, "outside"))],
      requests.at(-1)?.slice(-1500),
    ).toEqual([["mine"], false]);
  });

  // opencode 2 uses no proxy for loopback, where the model is.
  test.skipIf(name === "opencode-2")("is confined to its provider's host, and is told of another", async () => {
    vi.stubEnv("PATH", dirname(await condaProgram("bubblewrap", "bwrap")) + delimiter + process.env.PATH);
    const w = libraryWorld();
    const { provider, url } = await agentOn(w, name, inOrder({ run: "curl -s http://other.test/; true" }, "Done."));
    const run = async (host) => {
      const confine = { network: [host], readable: [join(dirname(STAND_IN), "../..")] };
      const options = { agents: { coder: provider }, model: "coder", workingDir: join(w.dir, "work"), confine };
      const curfew = await libraryWorld().start(options);
      return (await curfew.startSession({ prompt: "Go." })).result();
    };
    const { host } = new URL(url);
    expect(await run(host)).toMatchObject({ status: "completed", counters: { denials: 1 } });
    if (!REAL) expect((await run("elsewhere.test")).message).toContain(`The sandbox refused ${host}`);
  });

  test("goes on after kill -9, and is told what was interrupted", async () => {
    const [w, word] = [await commandWorld([]), sleepWord()];
    const { provider, requests } = await agentOn(
      w,
      name,
      inOrder({ run: "echo first-step" }, { run: `sleep ${word}` }, "Done."),
    );
    w.write(
      "flow.yaml",
      workflowFile({ runtime: { working_dir: "work" }, agents: [{ name: "a", prompt: "Go.", provider }] }),
    );
    const first = w.start(["run", "flow.yaml", "--id", w.id]);
    await until("the command", () => running(word));
    await until("its entry", async () => (await w.curfew(["transcript", w.id])).stdout.includes(word));
    await until(
      "its report",
      async () => (await w.describe(`${w.id}/a`)).raw.pendingActivities?.[0]?.activityType?.name === "curfewTool",
    );
    first.crash();
    expect((await w.curfew(["resume", w.id])).code).toBe(0);
    expect([requests.length, running(word)]).toEqual([3, false]);
    expect(requests[2]).toMatch(/first-step.*This call was interrupted/s);
    expect(requests[2]).not.toContain("conversation so far");
  });
});

describe.skipIf(REAL)("any agent", () => {
  test("stays with one of a host's two workers, and calls that run side by side are one reply", async () => {
    const together = {
      run: ["sleep 2; echo slow", ...[1, 2, 3, 4, 5].map((n) => `echo ${n}: Permission denied; exit 1`)],
    };
    const w = await world("stand-in", inOrder(together, ...[1, 2, 3, 4].map((n) => ({ run: `echo ${n}` })), "Done."));
    await w.another();
    const session = await w.session();
    expect(await session.result()).toMatchObject({ output: "Done.", counters: { iterations: 6 } });
    expect([w.requests.length, JSON.stringify(await session.transcript()).includes('"slow\\n"')]).toEqual([6, true]);
  });

  test("that dies is started again, and one that has lost its conversation is told it", async () => {
    const w = await world("stand-in", inOrder({ run: "echo first-step" }, { run: "kill -9 $PPID" }, "Done."));
    const session = await w.session();
    expect(await session.result()).toMatchObject({ output: "Done." });
    rmSync(join(w.dir, "user/.gemini"), { recursive: true });
    await (await session.followUp("And now?")).result();
    expect(w.requests.at(-1)).toMatch(/conversation so far.*first-step.*And now/s);
  });

  test("that gives up, is signed out or is not installed fails, and says so", async () => {
    const w = await world("stand-in", inOrder("I give up.", { status: 401, message: "Bad key" }));
    expect((await w.run()).message).toContain("gave up by itself (max_turn_requests)");
    expect((await w.run()).message).toMatch(/Bad key.*Sign in/);
    const path = w.write(
      "flow.yaml",
      workflowFile({
        runtime: { provider: { name: "claude-agent-sdk", env: { PATH: w.dir } } },
        agents: [{ name: "a", prompt: "Go." }],
      }),
    );
    const curfew = await w.start({ workflows: [path], taskQueue: `${w.where.taskQueue}-2` });
    expect((await (await curfew.startWorkflow("flow")).result()).message).toContain(
      "npm install --global @agentclientprotocol/claude-agent-acp",
    );
  });
});
