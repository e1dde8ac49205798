import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { BIN, cleanEnv, launch } from "../support/command.js";
import { workspace } from "../support/scratch.js";

const FILES = {
  "claude-code": ".claude/settings.local.json",
  codex: ".codex/hooks.json",
  "gemini-cli": ".gemini/settings.json",
};
/** The second equal call is withheld and the third stops, which takes few processes. */
const TIGHT = ["--limit", "warn_repeats=2", "--limit", "max_repeats=3"];

function project() {
  const { dir, write } = workspace();
  const home = join(dir, `it's a "home"`);
  const options = { cwd: dir, env: { ...cleanEnv(), CURFEW_HOME: home } };
  const curfew = (...args: string[]) => launch(process.execPath, [BIN, "hook", ...args], options).done;
  const read = (name: string) => readFileSync(join(dir, name), "utf8");
  const shell = (command: string, stdin: string) => launch("sh", ["-c", command], { ...options, stdin }).done;
  const counts = () => join(home, "hooks", readdirSync(join(home, "hooks"))[0] ?? "");

  /** Gives a function that runs an installed hook as the agent would, and gives its answer. */
  async function install(agent: keyof typeof FILES, ...flags: string[]) {
    expect((await curfew("install", agent, ...flags)).code).toBe(0);
    const { hooks } = JSON.parse(read(FILES[agent]));
    return async (hook_event_name: string, fields: object = {}) => {
      const input = JSON.stringify({ session_id: "s", hook_event_name, ...fields });
      const { code, stdout } = await shell(hooks[hook_event_name][0].hooks[0].command, input);
      expect(code).toBe(0);
      return stdout ? JSON.parse(stdout) : undefined;
    };
  }
  return { dir, home, write, read, curfew, shell, counts, install };
}

const bash = (id: string, command = "make") => ({
  tool_name: "Bash",
  tool_use_id: id,
  tool_input: { command, description: `Try ${id}` },
  tool_response: "Nothing to be done.",
});
const denied = (reason: RegExp) => ({
  hookSpecificOutput: {
    hookEventName: "PreToolUse",
    permissionDecision: "deny",
    permissionDecisionReason: expect.stringMatching(reason),
  },
});
const STOPPED = /^Stopped by curfew\. .*\(max_repeats: 3\)/;
const stopped = { continue: false, stopReason: expect.stringMatching(STOPPED) };

describe("installing", () => {
  test("keeps a link to the settings, also where nothing is left in them", async () => {
    const p = project();
    mkdirSync(join(p.dir, ".codex"));
    symlinkSync("../dotfile.json", join(p.dir, FILES.codex));
    await p.install("codex");
    expect(p.read("dotfile.json")).toContain("curfew-hook");
    await p.curfew("uninstall", "codex");
    expect([p.read("dotfile.json"), p.read(FILES.codex)]).toEqual(["{}\n", "{}\n"]);
  });

  test("leaves settings alone that are not UTF-8", async () => {
    const p = project();
    const bytes = Buffer.from('{"name": "René"}', "latin1");
    p.write(FILES.codex, "");
    writeFileSync(join(p.dir, FILES.codex), bytes);
    expect((await p.curfew("install", "codex")).stderr).toContain("line 1 is not UTF-8");
    expect(readFileSync(join(p.dir, FILES.codex))).toEqual(bytes);
  });

  test("keeps other settings, can be repeated, and is undone", async () => {
    const p = project();
    const theirs = { model: "opus", hooks: { PreToolUse: [{ matcher: "Bash", hooks: [{ command: "lint" }] }] } };
    const text = `${JSON.stringify(theirs, null, "\t")}\n`.replaceAll("\n", "\r\n");
    p.write(FILES["claude-code"], `\uFEFF${text}`);
    await p.curfew("install", "claude-code");
    await p.curfew("install", "claude-code", "--limit", "max_repeats=5");
    expect(JSON.parse(p.read(FILES["claude-code"])).hooks.PreToolUse).toEqual([
      ...theirs.hooks.PreToolUse,
      { hooks: [{ type: "command", command: expect.stringContaining(`claude-code '{"max_repeats":5}'`) }] },
    ]);
    await p.curfew("uninstall", "claude-code");
    expect(p.read(FILES["claude-code"])).toBe(text);
  });

  test.each([
    ["gemini-cli", FILES["gemini-cli"], "{ // mine\n}"],
    ["codex", FILES.codex, '{"hooks":{"PreToolUse":"lint"}}'],
    ["opencode", ".opencode/plugins/curfew.js", "// mine"],
  ])("leaves alone a file of %s that it cannot take", async (agent, file, text) => {
    const p = project();
    p.write(file, text);
    const { code, stderr } = await p.curfew("install", agent);
    expect([code, stderr]).toEqual([1, expect.stringContaining(file)]);
    expect(p.read(file)).toBe(text);
  });

  test("refuses a limit that a hook cannot hold", async () => {
    const p = project();
    const { stderr } = await p.curfew("install", "codex", "--limit", "max_session_seconds=5");
    expect(stderr).toContain("cannot hold max_session_seconds");
    expect(existsSync(join(p.dir, ".codex"))).toBe(false);
  });
});

describe("guarding", () => {
  test("Claude Code: parallel repeats are withheld, the next reply's stops, and a prompt clears that", async () => {
    const hook = await project().install("claude-code", ...TIGHT);
    expect(await hook("PreToolUse", bash("a"))).toBeUndefined();
    expect(await hook("PostToolUse", bash("a"))).toBeUndefined();
    expect(await hook("PostToolBatch", { tool_calls: [bash("a")] })).toBeUndefined();
    const calls = ["b", "c", "d"].map((id) => bash(id));
    const answers = await Promise.all(calls.map((call) => hook("PreToolUse", call)));
    expect(answers).toEqual(calls.map(() => denied(/was not run/)));
    expect(answers.map((each) => /(\d) times/.exec(JSON.stringify(each))?.[1]).sort()).toEqual(["2", "3", "4"]);
    expect(await hook("PostToolBatch", { tool_calls: calls })).toBeUndefined();
    expect(await hook("PreToolUse", bash("e"))).toEqual({ ...stopped, ...denied(STOPPED) });
    expect(await hook("PreToolUse", { ...bash("f"), agent_id: "helper" })).toBeUndefined();
    await hook("UserPromptSubmit");
    expect(await hook("PreToolUse", bash("g"))).toBeUndefined();
  });

  test("Claude Code: refused calls count, though only their batch reports them", async () => {
    const hook = await project().install("claude-code", "--limit", "max_consecutive_denials=2");
    const tool_response = "Claude requested permissions to use Bash, but you haven't granted it yet.";
    const refuse = (id: string) => hook("PostToolBatch", { tool_calls: [{ ...bash(id, id), tool_response }] });
    expect(await refuse("a")).toBeUndefined();
    expect((await refuse("b")).stopReason).toContain("max_consecutive_denials: 2");
  });

  test("Codex: replies are read from its log, and after a stop every call is withheld", async () => {
    const p = project();
    const hook = await p.install("codex", ...TIGHT);
    const inReply = (count: number, command?: string) => ({
      ...bash("a", command),
      transcript_path: p.write("log", '{"type":"event_msg","payload":{"type":"token_count"}}\n'.repeat(count)),
    });
    await hook("PostToolUse", inReply(0));
    expect(await hook("PreToolUse", inReply(1))).toEqual(denied(/^Warning.* 2 times/));
    expect(await hook("PreToolUse", inReply(1))).toEqual(denied(/^Warning.* 3 times/));
    expect(await hook("PreToolUse", inReply(2))).toEqual(denied(STOPPED));
    expect(await hook("PreToolUse", inReply(3, "ls"))).toEqual(denied(STOPPED));
  });

  test("Gemini CLI: a read is never withheld, and its error carries the warning", async () => {
    const hook = await project().install("gemini-cli", ...TIGHT);
    const read = { tool_name: "read_file", tool_input: {}, tool_response: { error: { message: "File not found." } } };
    await hook("AfterTool", read);
    expect(await hook("BeforeTool", read)).toBeUndefined();
    const reason = expect.stringMatching(/^File not found\.\n\nWarning: /);
    expect(await hook("AfterTool", read)).toEqual({ decision: "deny", reason });
    await hook("BeforeModel");
    expect(await hook("AfterTool", read)).toEqual(stopped);
  });

  test("opencode: a repeat beside a running edit goes, a lone one is withheld, and a loop is aborted", async () => {
    const p = project();
    await p.curfew("install", "opencode", ...TIGHT);
    const { default: curfew } = await import(pathToFileURL(join(p.dir, ".opencode/plugins/curfew.js")).href);
    const aborted: unknown[] = [];
    const client = { session: { abort: async (to: unknown) => aborted.push(to) }, tui: { showToast: async () => {} } };
    const plugin = await curfew.server({ client });
    const call = (tool: string) => ({ sessionID: "s", callID: tool, tool, args: {} });
    const begin = (tool: string) => plugin["tool.execute.before"](call(tool), { args: {} });
    const end = (tool: string) => plugin["tool.execute.after"](call(tool), { output: "Done." });
    await end("bash");
    await begin("edit");
    await begin("bash");
    await end("edit");
    await end("bash");
    await expect(begin("bash")).rejects.toThrow("was not run");
    expect(aborted).toEqual([]);
    await plugin["experimental.chat.messages.transform"](
      {},
      { messages: [{ info: { role: "user", sessionID: "s" } }] },
    );
    await expect(begin("bash")).rejects.toThrow(STOPPED);
    expect(aborted).toEqual([{ path: { id: "s" } }]);
    await p.curfew("uninstall", "opencode");
    expect(readdirSync(join(p.dir, ".opencode/plugins"))).toEqual([]);
  });
});

test("opencode 2: a failure's warning goes with the next request, a repeat is withheld, and a loop is interrupted", async () => {
  const p = project();
  await p.curfew("install", "opencode", ...TIGHT);
  const { default: curfew } = await import(pathToFileURL(join(p.dir, ".opencode/plugins/curfew.js")).href);
  const [hooks, interrupted, messages] = [{}, [], []];
  const hook = async (name, heed) => Object.assign(hooks, { [name]: heed });
  await curfew.setup({ tool: { hook }, session: { hook, interrupt: async (to) => interrupted.push(to) } });
  const call = (id, tool) => ({ sessionID: "s", id, tool, input: { path: "a" } });
  for (const id of ["a", "b"])
    await hooks["execute.after"]({ ...call(id, "read"), status: "error", error: { message: "No such file" } });
  await hooks.context({ sessionID: "s", messages });
  expect(JSON.stringify(messages)).toMatch(/Warning.*No such file/);
  await hooks.prompt({ sessionID: "s" });
  await hooks["execute.after"]({ ...call("c", "shell"), result: { content: "Done.", metadata: { exit: 0 } } });
  await expect(hooks["execute.before"](call("d", "shell"))).rejects.toThrow("was not run");
  await hooks.context({ sessionID: "s", messages });
  await expect(hooks["execute.before"](call("e", "shell"))).rejects.toThrow(STOPPED);
  expect(interrupted).toEqual([{ sessionID: "s" }]);
});

describe("its state", () => {
  test("holds no key, is pruned, and outlives damage and a stale lock", async () => {
    const p = project();
    const hook = await p.install("claude-code", ...TIGHT);
    mkdirSync(join(p.home, "hooks/old"), { recursive: true });
    utimesSync(join(p.home, "hooks/old"), 0, 0);
    await hook("PostToolUse", bash("a", "API_KEY=sk-1f3a9c make"));
    expect(existsSync(join(p.home, "hooks/old"))).toBe(false);
    expect(readFileSync(p.counts(), "utf8")).toContain("API_KEY=***");
    for (const damage of ["{", '{"guards":{"rules":1,"counts":{}},"stop":1}']) {
      writeFileSync(p.counts(), damage);
      expect(await hook("PostToolUse", bash("b"))).toBeUndefined();
    }
    const lock = `${p.counts()}.lock`;
    writeFileSync(lock, "");
    utimesSync(lock, 0, 0);
    expect(await hook("PreToolUse", bash("c"))).toEqual(denied(/was not run/));
  });

  test("bad input, an unusable home and a missing program block nothing", async () => {
    const p = project();
    const hook = await p.install("claude-code");
    const { command } = JSON.parse(p.read(FILES["claude-code"])).hooks.PreToolUse[0].hooks[0];
    expect(await p.shell(command, "{")).toMatchObject({ code: 0, stdout: "" });
    expect(await p.shell(`/missing${command}`, "{}")).toMatchObject({ code: 1, stdout: "" });
    writeFileSync(p.home, "");
    expect(await hook("PreToolUse", bash("a"))).toBeUndefined();
  });
});
