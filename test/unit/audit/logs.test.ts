// Claude Code 2.1.358, Codex 0.177.3, Gemini CLI 0.72.0, opencode 1.19.5 and 2.2.5, and curfew wrote these logs on a
// scripted model. System prompts and counts of tokens are cut out.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { LOGS, run } from "./transcripts.js";

const read = (name: string) => readFileSync(join(LOGS, `${name}.jsonl`), "utf8");
const DENIED = { reason: "max_consecutive_denials", call: 5 };
const repeats = (call: number) => ({ reason: "max_repeats", call });

describe("a log that a real agent wrote", () => {
  it.each([
    ["codex/waits", 11],
    ["codex/waits-for-script", 11],
    ["codex/waits-directly", 10],
    ["codex/scripts", 12],
    ["codex/fork", 4],
    ["gemini-cli/chats/session-resumed", 8],
  ])("passes if its work is healthy: %s", async (name, calls) => {
    expect(await run(read(name))).toMatchObject({ reports: [{ calls, stop: null, warnings: [] }], problems: [] });
  });

  it.each([
    ["claude-code/denials", 12, DENIED],
    ["codex/denials", 12, DENIED],
    ["codex/unapproved", 12, DENIED],
    ["codex/never-asks", 12, DENIED],
    ["codex/read-only", 12, DENIED],
    ["codex/mcp", 7, DENIED],
    ["codex/patches", 9, repeats(7)],
    ["codex/loops-directly", 11, repeats(9)],
    ["opencode/1-loops", 10, repeats(8)],
    ["opencode/2-loops", 10, repeats(8)],
    ["opencode/2-loops-stream", 10, repeats(8)],
    ["opencode/2-denials", 8, DENIED],
  ])("is stopped if it is stuck: %s", async (name, calls, stop) => {
    expect(await run(read(name))).toMatchObject({ reports: [{ calls, stop }], problems: [] });
  });

  it.each(["opencode/2-loops", "opencode/2-loops-stream"])("has its exit codes read: %s", async (name) => {
    expect((await run(read(name))).reports[0]?.stop?.message).toContain("with the same error");
  });

  it.each([
    ["codex/waits", 11],
    ["codex/waits-for-script", 11],
    ["codex/scripts", 10],
    ["opencode/2-loops", 10],
    ["gemini-cli/chats/session-resumed", 4],
  ])("has each model call counted once: %s", async (name, withCalls) => {
    const reasonAt = async (most: number) =>
      (await run(read(name), { max_agent_iterations: most, repeat_detection: "off" })).reports[0]?.stop?.reason;
    expect([await reasonAt(withCalls), await reasonAt(withCalls + 1)]).toEqual(["max_agent_iterations", undefined]);
  });

  it("is stopped if Codex types the same input again and again", async () => {
    const typed = read("codex/waits").replaceAll('chars:\\"\\"', 'chars:\\"y\\"');
    expect((await run(typed)).reports[0]?.stop).toMatchObject(repeats(8));
  });

  it("has the id of a forked sub-agent, and not its parent's", async () => {
    const log = read("codex/fork");
    expect((await run(log)).reports[0]?.id).toBe(JSON.parse(log.split("\n")[0] ?? "").payload.id);
  });

  it("is understood if a tool hung each time that curfew resumed the session", async () => {
    const { reports, problems } = await run(read("curfew/hung"));
    expect({ calls: reports.map((each) => each.calls), problems }).toEqual({ calls: [1, 2, 3], problems: [] });
  });
});
