// What a coding agent consumes, and who takes over from it. `npm run test:agents` runs these on the real ones.
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { reportOf } from "../../src/readers/report.js";
import { AGENTS, agentOn, REAL, STAND_IN } from "../support/agents.js";
import { fanOut, workflowFile } from "../support/files.js";
import { libraryWorld } from "../support/library.js";
import { until } from "../support/scratch.js";

/** Every call of the scripted model has 1,000 input tokens, and so costs a dollar. */
const PRICE = { input: 1000, output: 0 };
const MODELS = ["scripted", "gemini-2.5-flash", "claude-opus-5-5"];
const prices = Object.fromEntries(MODELS.map((model) => [model, PRICE]));
const hasHook = (name) => !["gemini-cli", "stand-in"].includes(name);
/** The stand-in is quicker than any real agent. */
const endless = (n) => sleep(REAL ? 0 : 150, { run: `echo step-${n}` });

const PART = { description: "A part", prompt: "Do a part." };
const DELEGATIONS = {
  "claude-code": { mcp: "Agent", args: { ...PART, subagent_type: "general-purpose" } },
  "gemini-cli": { mcp: "invoke_agent", args: { agent_name: "generalist", prompt: PART.prompt } },
  opencode: { mcp: "task", args: { ...PART, subagent_type: "general" } },
  "opencode-2": { mcp: "subagent", args: { ...PART, agent: "general" } },
  "stand-in": { mcp: "sub_agent", args: { task: PART.prompt } },
  "hooked stand-in": { mcp: "sub_agent", args: { task: PART.prompt } },
};
const BACKGROUND = {
  "claude-code": { run_in_background: true },
  codex: { yield_time_ms: 300 },
  "gemini-cli": { is_background: true },
  "opencode-2": { background: true },
  "stand-in": { is_background: true },
};

async function world(name, script, { change = (_provider) => {}, ...options } = {}) {
  const w = libraryWorld();
  const { provider, requests } = await agentOn(w, name, script);
  change(provider);
  const where = { agents: { coder: provider }, model: "coder", workingDir: join(w.dir, "work") };
  const curfew = await w.start({ ...where, prices, ...options });
  const session = (input = {}) => curfew.startSession({ prompt: "Do the task.", ...input });
  return { ...w, requests, session, run: async (input) => (await session(input)).result() };
}

describe.each(AGENTS)("%s", (name) => {
  test("keeps to a cap in dollars, and a follow-up does not count that cost again", async () => {
    const w = await world(name, (n, text) => (text.includes("And now?") ? "Done." : endless(n)));
    const session = await w.session({ limits: { max_session_usd: 3.5 } });
    const { reason, usage } = await session.result();
    expect([reason, w.requests.length]).toEqual(["max_session_usd", expect.toBeOneOf([4, 5])]);
    expect(usage.cost_usd).toBeOneOf([4, w.requests.length]);
    const next = await (await session.followUp("And now?")).result();
    expect(next).toMatchObject({ output: "Done.", usage: { cost_usd: 1 }, counters: { iterations: 1 } });
  });

  test("has its cost right when its time runs out within a model call", async () => {
    const w = await world(name, (n) => (n < 2 ? endless(n) : { hang: true }));
    const session = await w.session();
    await until("a third request", () => w.requests.length === 3);
    await session.setLimits({ max_session_seconds: 1 });
    expect(await session.result()).toMatchObject({ reason: "max_session_seconds", usage: { cost_usd: 2 } });
  });

  test.runIf(DELEGATIONS[name])("has its sub-agent's model calls counted", async () => {
    const w = await world(name, (n) => (n === 0 ? DELEGATIONS[name] : endless(n)));
    const { reason, usage, counters } = await w.run({ limits: { max_session_tokens: 6000 } });
    expect([reason, w.requests.length]).toEqual(["max_session_tokens", expect.toBeOneOf([6, 7, 8])]);
    expect(usage.cost_usd).toBeOneOf([w.requests.length - 1, w.requests.length]);
    expect(counters.iterations).toBe(usage.cost_usd);
  });

  test.runIf(hasHook(name))("has a repeat withheld", async () => {
    const w = await world(name, () => ({ run: "echo x >> ran; cat missing" }));
    expect(await w.run()).toMatchObject({ reason: "max_repeats", counters: { iterations: 7 } });
    expect([readFileSync(join(w.dir, "work/ran"), "utf8"), w.requests.length]).toEqual(["x\nx\n", 7]);
  });

  test.runIf(BACKGROUND[name])("has not answered while its command runs in the background", async () => {
    const built = () => existsSync(join(w.dir, "work/built"));
    const build = { run: "sleep 3; touch built", options: BACKGROUND[name] };
    const w = await world(name, (n) => {
      if (n === 0) return build;
      // Claude Code refuses the option, which it was not offered.
      return built() ? "Built." : name === "claude-code" ? { run: build.run } : "It is running.";
    });
    expect(await w.run()).toMatchObject({ output: "Built." });
  });

  test("holds a fan-out to max_run_usd", async () => {
    const w = libraryWorld();
    const { provider, requests } = await agentOn(w, name, endless);
    const { workflow, ...file } = fanOut({ prompt: "Go." }, { max_concurrent: 2 });
    const runtime = { provider, working_dir: "work" };
    const path = w.write("flow.yaml", workflowFile({ ...file, workflow, runtime }));
    const curfew = await w.start({ workflows: [path], prices });
    const run = await curfew.startWorkflow("flow", { inputs: { items: [1, 2, 3] }, limits: { max_run_usd: 5 } });
    expect(await run.result()).toMatchObject({ reason: "max_run_usd" });
    expect(requests.length).toBeOneOf([5, 6, 7, 8]);
    expect((await reportOf(curfew.client, run.id)).usage.cost_usd).toBeGreaterThanOrEqual(requests.length - 2);
  });

  test.each([
    ["a spent account", { status: 402, message: "You are out of credits." }],
    ["a usage limit", { status: 400, message: "You've hit your usage limit. Try again in 5 hours." }],
  ])("is replaced by its fallback after %s", async (_, spent) => {
    const w = libraryWorld();
    const first = await agentOn(w, name, (n) => (n === 0 ? { run: "echo first-step | tee mine" } : spent));
    const second = await agentOn(w, REAL && name !== "codex" ? "codex" : AGENTS[0], (n) =>
      n % 2 ? "Done." : { run: "cat mine" },
    );
    const agents = { coder: first.provider, spare: second.provider };
    const curfew = await w.start({ agents, model: "coder", workingDir: join(w.dir, "work") });
    const start = () => curfew.startSession({ prompt: "Do the task.", fallback_models: ["spare"] });
    const session = await start();
    expect(await session.result()).toMatchObject({ output: "Done.", counters: { iterations: 3 } });
    expect(second.requests[0]).toMatch(/conversation so far.*Do the task.*first-step/s);
    expect((await session.transcript()).messages.at(-2)).toMatchObject({ text: expect.stringContaining("first-step") });
    const asked = first.requests.length;
    expect([(await (await start()).result()).output, first.requests.length]).toEqual(["Done.", asked]);
  });
});

describe.skipIf(REAL)("any agent", () => {
  test.each([
    ["claude-sonnet-4-6[1m]", 0.0033],
    ["us.anthropic.claude-sonnet-4-6", 0.0033],
  ])("is counted at the list price of %s", async (model, cost_usd) => {
    const change = (provider) => Object.assign(provider.env, { MODEL_NAME: model });
    expect((await (await world("hooked stand-in", () => "Done.", { change })).run()).usage).toMatchObject({ cost_usd });
  });

  test("whose model has no price is stopped at its first call under a limit in dollars", async () => {
    const change = (provider) => Object.assign(provider.env, { MODEL_NAME: "nameless" });
    const w = await world("hooked stand-in", endless, { change });
    const { message } = await w.run({ limits: { max_session_usd: 1 } });
    expect([message, w.requests.length]).toEqual([expect.stringContaining('"nameless" has no known price'), 1]);
  });

  test("that is not known is counted by the protocol, and refused a limit in dollars", async () => {
    const change = (provider) => Object.assign(provider, { args: [STAND_IN] });
    const w = await world("stand-in", (n) => (n < 2 ? endless(n) : "Done."), { change });
    expect(await w.run()).toMatchObject({
      usage: { input_tokens: 3060, estimated: true },
      counters: { iterations: 3 },
    });
    expect((await w.run({ limits: { max_session_usd: 1 } })).message).toContain("cannot hold");
  });

  test("whose model reports no tokens is stopped under a limit on them", async () => {
    const change = (provider) => Object.assign(provider.env, { NO_USAGE: "1" });
    const w = await world("stand-in", endless, { change });
    expect((await w.run({ limits: { max_session_tokens: 1e6 } })).message).toContain("does not report its tokens");
  });

  test.each([
    ["codex", "@some/agent", { engines: { node: ">=999" } }, {}, "needs Node 999"],
    ["codex", "@agentclientprotocol/codex-acp", {}, { needs_approval: ["shell"] }, "cannot hold needs_approval"],
    ["gemini-cli", "@google/gemini-cli", {}, { max_session_usd: 1 }, "cannot hold a limit on tokens or dollars"],
  ])("that is a %s in %s with %j is named before a run with %j starts", async (agent, name, more, runtime, words) => {
    const w = libraryWorld();
    w.write(`node_modules/${name}/package.json`, { name, version: "0.9.3", ...more });
    const command = w.write(`node_modules/${name}/main.js`, "");
    chmodSync(command, 0o755);
    const first = {
      name: "first",
      type: "script",
      command: "touch",
      args: [join(w.dir, "ran")],
      routes: [{ to: "a" }],
    };
    const agents = [first, { name: "a", prompt: "Go.", provider: { name: agent, command } }];
    const curfew = await w.start({ workflows: [w.write("flow.yaml", workflowFile({ agents, runtime }))] });
    expect((await (await curfew.startWorkflow("flow")).result()).message).toContain(`${name} 0.9.3 ${words}`);
    expect(existsSync(join(w.dir, "ran"))).toBe(false);
  });
});
