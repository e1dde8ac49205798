// curfew only tightens a coding agent's permissions. The stand-in passes for each agent in turn, and shows what it is
// started with and which of its requests reach a person. `npm run test:agents` shows what the real ones then do.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { reportOf } from "../../src/readers/report.js";
import { agentOn, REAL, STAND_IN } from "../support/agents.js";
import { fanOut, workflowFile } from "../support/files.js";
import { libraryWorld } from "../support/library.js";
import { makeRepo } from "../support/repo.js";
import { condaProgram } from "../support/temporal.js";

const ARGS = {
  claude: ["claude-agent-acp"],
  codex: ["codex-acp"],
  gemini: ["gemini", "--acp"],
  opencode: ["opencode", "acp"],
};
const CLAUDE = "work/.claude/settings.json";
const CODEX = "user/.codex/config.toml";
const RULES = "user/.codex/rules/default.rules";
const GEMINI = "user/.gemini/policies/mine.toml";
const OPENCODE = "work/opencode.json";

const prefixRule = (word, decision) => `prefix_rule(pattern = ["${word}"], decision = "${decision}")\n`;
const policy = (word, decision) =>
  `[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "${word}"\ndecision = "${decision}"\npriority = 100\n`;

/** Runs `commands` in a session whose questions nobody answers. `files` go before what the agent's files already hold. */
async function play(name, files, commands, { confined = false, env = {}, ...options } = {}) {
  if (confined) vi.stubEnv("PATH", dirname(await condaProgram("bubblewrap", "bwrap")) + delimiter + process.env.PATH);
  const w = libraryWorld();
  const script = (n) => (typeof commands[n] === "string" ? { run: commands[n] } : (commands[n] ?? "Done."));
  const { provider, requests } = await agentOn(w, REAL ? name : "stand-in", script);
  if (!REAL) provider.args = [STAND_IN, ...ARGS[name]];
  Object.assign(provider.env, env);
  const read = (path) => (existsSync(join(w.dir, path)) ? readFileSync(join(w.dir, path), "utf8") : "");
  for (const [path, text] of Object.entries(typeof files === "function" ? files(w.dir) : files))
    w.write(path, typeof text === "string" ? `${text}\n${read(path)}` : text);
  const confine = confined
    ? { network: true, writable: [join(w.dir, "user")], readable: [join(dirname(STAND_IN), "../..")] }
    : undefined;
  const where = { agents: { coder: provider }, model: "coder", workingDir: join(w.dir, "work") };
  const curfew = await w.start({ ...where, confine, approvalTimeoutSeconds: 1, ...options });
  const session = await curfew.startSession({ prompt: "Do the task." });
  const outcome = await session.result();
  const { messages } = await session.transcript();
  return {
    outcome,
    requests,
    made: readdirSync(join(w.dir, "work")).filter((file) => !file.includes(".")),
    asked: messages.filter(({ text }) => text?.includes("nobody approved")).length,
    started: JSON.parse(read("user/.gemini/started.json") || read("user/.claude/started.json") || "{}"),
  };
}

describe.skipIf(REAL)("the stand-in", () => {
  const writes = ["echo > one", "true > two"];

  test.each([
    ["claude", "nothing set", {}, ["one", "two"]],
    ["claude", "an ask rule", { [CLAUDE]: { permissions: { ask: ["Bash(echo:*)"] } } }, []],
    ["claude", "a sandbox, set above the folder", { ".claude/settings.json": { sandbox: { enabled: true } } }, []],
    ["claude", "a hook that decides", { [CLAUDE]: { hooks: { PermissionRequest: [] } } }, []],
    ["gemini", "a hook that it would not run", { "user/.gemini/settings.json": { hooks: { BeforeTool: [] } } }, []],
    [
      "gemini",
      "ask rules for other commands",
      { [GEMINI]: policy("echo two", "ask_user") + policy("rue", "ask_user") },
      ["one", "two"],
    ],
    ["opencode", "an ask rule in config.json", { "user/.opencode/config.json": { permission: { bash: "ask" } } }, []],
    ["opencode", "an agent's ask rule", { "work/.opencode/agents/build.md": "---\npermission:\n  bash: ask\n---" }, []],
    ["codex", "nothing set", {}, []],
    ["gemini", "nothing set", {}, ["one", "two"]],
    ["gemini", "an ask rule", { [GEMINI]: policy("echo", "ask_user") }, ["two"]],
    ["gemini", "a sandbox", { "user/.gemini/settings.json": { security: { toolSandboxing: true } } }, []],
    ["opencode", "nothing set", {}, ["one", "two"]],
    ["opencode", "an ask rule", { [OPENCODE]: { permission: { bash: { "echo *": "ask" } } } }, []],
  ])("as %s with %s is granted only what is routine", async (name, _, files, made) => {
    expect(await play(name, files, writes)).toMatchObject({ made, asked: 2 - made.length });
  });

  test("is not let out of Codex's sandbox by allow_commands", async () => {
    const options = { needsApproval: ["shell"], allowCommands: ["touch"] };
    expect(await play("codex", {}, ["touch 'a>b'"], options)).toMatchObject({ made: [], asked: 1 });
    expect(await play("claude", {}, ["touch 'a>b'"], options)).toMatchObject({ made: ["a>b"], asked: 0 });
  });

  test("as Claude Code keeps a stricter mode, and cannot have its hook turned off by the model", async () => {
    const options = { env: { ANTHROPIC_BASE_URL: "http://127.0.0.1:9" } };
    const meta = (allow) => ({
      claudeCode: { options: { settings: { permissions: { allow }, disableAllHooks: false } } },
    });
    expect((await play("claude", {}, [], options)).started).toMatchObject({
      meta: meta(["Bash"]),
      mode: "acceptEdits",
    });
    const { started } = await play("claude", { [CLAUDE]: { permissions: { defaultMode: "dontAsk" } } }, [], options);
    expect([started.mode, started]).toMatchObject([undefined, { meta: meta([]) }]);
  });

  test("as Gemini CLI trusts a new folder, and no folder that the user has marked", async () => {
    const marked = { "user/.gemini/trustedFolders.json": { "/": "DO_NOT_TRUST" } };
    const other = { "user/.gemini/trustedFolders.json": { "/elsewhere": "DO_NOT_TRUST" } };
    expect((await play("gemini", other, [])).started.env).toEqual({ GEMINI_CLI_TRUST_WORKSPACE: "true" });
    expect((await play("gemini", marked, [])).started.env).toEqual({});
  });

  test.each([
    ["work", "read-only", {}],
    ["wor", "workspace-write", { GEMINI_CLI_TRUST_WORKSPACE: "true" }],
  ])("in the folder work, with %s marked as untrusted, goes by whole names", async (marked, mode, geminiEnv) => {
    const files = (dir) => ({
      [CODEX]: `[projects."${join(dir, marked)}"]\ntrust_level = "untrusted"`,
      "user/.gemini/trustedFolders.json": { [join(dir, marked)]: "DO_NOT_TRUST" },
    });
    expect((await play("codex", files, [])).started.env).toEqual({ INITIAL_AGENT_MODE: mode });
    expect((await play("gemini", files, [])).started.env).toEqual(geminiEnv);
  });

  test.each([
    ["workspace-write", {}, {}],
    ["workspace-write", { [CODEX]: '# sandbox_mode = "read-only"' }, {}],
    ["read-only", { [CODEX]: 'sandbox_mode = "read-only"' }, { confined: true }],
    ["read-only", { [CODEX]: 'approval_policy = "untrusted"' }, {}],
    ["agent-full-access", { [CODEX]: 'sandbox_mode = "danger-full-access"' }, {}],
    ["agent-full-access", {}, { confined: true, needsApproval: ["edit_file"] }],
    ["workspace-write", { [RULES]: prefixRule("rm", "prompt") }, { confined: true }],
    ["agent-full-access", {}, { confined: true }],
    ["workspace-write", { [CODEX]: '[profiles.yolo]\nsandbox_mode = "danger-full-access"' }, {}],
    ["workspace-write", { [CODEX]: '[profiles.look]\nsandbox_mode = "read-only"' }, {}],
    ["read-only", { [CODEX]: 'profile = "look"\n[profiles.look]\nsandbox_mode = "read-only"' }, {}],
    ["workspace-write", { "work/.codex/config.toml": 'sandbox_mode = "danger-full-access"' }, {}],
    ["read-only", { [CODEX]: '[projects."/"]\ntrust_level = "untrusted"' }, {}],
    ["", { [CODEX]: 'default_permissions = "mine"' }, {}],
  ])("as Codex starts in the mode %j with %j and %j", async (mode, files, options) => {
    expect((await play("codex", files, [], options)).started.env).toEqual({ INITIAL_AGENT_MODE: mode });
  });

  test("as opencode keeps the user's settings and plugins beside its own", async () => {
    const options = { needsApproval: ["shell"], env: { OPENCODE_CONFIG_CONTENT: '{"model":"a/b","plugin":["mine"]}' } };
    const { started, outcome } = await play("opencode", {}, [], options);
    expect([outcome.output, JSON.parse(started.env.OPENCODE_CONFIG_CONTENT)]).toEqual([
      "Done.",
      { model: "a/b", plugin: ["mine", expect.stringMatching(/^file:/)] },
    ]);
  });

  test("as Codex asks before a command that holds a patch, where edits need approval", async () => {
    expect(await play("codex", {}, ["touch one; : apply_patch"], { needsApproval: ["edit_file"] })).toMatchObject({
      made: [],
      asked: 1,
    });
  });

  test("in a worktree keeps the rules that git does not have, and commits none of them", async () => {
    const w = libraryWorld();
    makeRepo(w.dir);
    w.write("repo/.claude/settings.local.json", { permissions: { ask: ["Bash(echo:*)"] } });
    w.write("repo/.opencode/agents/build.md", "Lent.");
    w.write("repo/config.json", {});
    const free = "test -e .opencode/agents/build.md && test ! -e config.json && touch free";
    const { provider } = await agentOn(
      w,
      "hooked stand-in",
      (n) => [{ run: "echo > asked" }, { run: free }][n] ?? "Done.",
    );
    const runtime = { provider, approval_timeout_seconds: 1 };
    const file = workflowFile({ ...fanOut({ prompt: "Go." }, { worktree: { repo: "repo" } }), runtime });
    const curfew = await w.start({ workflows: [w.write("flow.yaml", file)] });
    const run = await curfew.startWorkflow("flow", { inputs: { items: [1] } });
    await run.result();
    expect((await reportOf(curfew.client, run.id)).items).toMatchObject([
      { state: "completed", files_changed: ["free"] },
    ]);
  });

  test("does not start where it has not loaded the hook that holds an approval", async () => {
    const { outcome, requests } = await play("codex", {}, writes, { needsApproval: ["shell"], env: { NO_HOOKS: "1" } });
    expect([outcome.message, requests]).toEqual([expect.stringContaining("has not loaded curfew's hook"), []]);
  });

  test.each([
    ["codex", "read_file", {}],
    ["gemini", "shell", { [GEMINI]: policy("touch", "allow") }],
    ["gemini", "shell", { "user/.gemini/settings.json": { tools: { allowed: ["run_shell_command(touch)"] } } }],
    ["gemini", "read_file", {}],
  ])("as %s is not started where approval of %s cannot hold: %j", async (name, tool, files) => {
    const { outcome, requests } = await play(name, files, writes, { needsApproval: [tool] });
    expect([outcome.message, requests]).toEqual([expect.stringContaining(`cannot hold for ${tool}`), []]);
  });
});

describe.runIf(REAL)("the real", () => {
  const commands = ["mkdir asked", "touch free", "ln -s free denied"];
  const bash = (rules) => ({ [OPENCODE]: { permission: { bash: rules } } });
  const opencodes = ["opencode", "opencode-2"];

  test.each([
    ["claude-code", { [CLAUDE]: { permissions: { ask: ["Bash(mkdir:*)"], deny: ["Bash(ln:*)"] } } }],
    ["codex", { [RULES]: prefixRule("mkdir", "prompt") + prefixRule("ln", "forbidden") }],
    ["gemini-cli", { [GEMINI]: policy("mkdir", "ask_user") + policy("ln", "deny") }],
    ...opencodes.map((name) => [name, bash({ "mkdir *": "ask", "ln *": "deny" })]),
  ])("%s keeps the user's ask and deny rules, confined too", async (name, files) => {
    const played = await play(name, files, commands, { confined: true });
    expect(played).toMatchObject({ made: ["free"], asked: 1, outcome: { usage: { input_tokens: 4000 } } });
  });

  test.each([
    ["claude-code", { [CLAUDE]: { permissions: { allow: ["Bash(touch:*)"] } } }],
    ["codex", { [RULES]: prefixRule("touch", "allow") }],
    ...opencodes.map((name) => [name, bash({ "touch *": "allow" })]),
  ])("%s asks about a command that the user allows, confined too", async (name, files) => {
    const played = await play(name, files, ["touch free"], { needsApproval: ["shell"], confined: true });
    expect(played).toMatchObject({ made: [], asked: 1 });
  });

  test("claude-code with its hooks turned off is not started under needs_approval", async () => {
    const played = await play("claude-code", { [CLAUDE]: { disableAllHooks: true } }, commands, {
      needsApproval: ["shell"],
    });
    expect([played.outcome.message, played.requests]).toEqual([expect.stringContaining("has not loaded"), []]);
  });

  test.each(opencodes)("%s passes on a sub-agent's request", async (name) => {
    const part = { description: "A part", prompt: "Do a part." };
    const task =
      name === "opencode"
        ? { mcp: "task", args: { ...part, subagent_type: "general" } }
        : { mcp: "subagent", args: { ...part, agent: "general" } };
    const played = await play(name, bash({ "mkdir *": "ask" }), [task, "mkdir asked", "touch free"]);
    expect(played).toMatchObject({ asked: 1, outcome: { output: "Done." } });
    expect(played.made).not.toContain("asked");
  });

  test.each(["claude-code", "codex", "gemini-cli", ...opencodes])(
    "%s runs a command while edits need approval",
    async (name) => {
      const played = await play(name, {}, ["touch free"], { needsApproval: ["edit_file"] });
      expect(played).toMatchObject({ made: ["free"], asked: 0 });
    },
  );

  test("codex keeps to the user's sandbox within curfew's, and leaves it only if a person agrees", async () => {
    const escalated = { run: "touch out", options: { sandbox_permissions: "require_escalated", justification: "Why" } };
    const files = { [CODEX]: 'sandbox_mode = "read-only"', "work/a.txt": "what-it-says" };
    const played = await play("codex", files, ["cat a.txt; touch in", escalated], { confined: true });
    expect(played).toMatchObject({ made: [], asked: 1 });
    expect(played.requests.at(-1)).toContain("what-it-says");
  });
});
