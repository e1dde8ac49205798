import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { afterAll, afterEach, describe, expect, it, vi } from "vitest";
import { audit } from "../../../src/cli/commands/audit.js";
import { anthropic, claudeCode, jsonl, LOGS, loop, progress } from "./transcripts.js";

const folder = mkdtempSync(join(tmpdir(), "curfew-audit-"));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.restoreAllMocks());

function file(name: string, content: string | Buffer): string {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

async function command(files: string[], options: Partial<Parameters<typeof audit>[1]> = {}) {
  const printed = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    vi.spyOn(process[stream], "write").mockImplementation((text) => {
      printed[stream] += text;
      return true;
    });
  }
  const code = await audit(files, options);
  return { code, ...printed };
}

const runs = jsonl([10, 4, 2].map((count) => ({ id: `run-${count}`, messages: anthropic(loop(count)) })));
const good = file("runs.jsonl", runs);

describe("curfew audit", () => {
  it("names a file that is not UTF-8, and goes on to the next", async () => {
    const { code, stdout, stderr } = await command([file("old.json", Buffer.from('{"id": "é"}', "latin1")), good]);
    expect(stderr).toMatch(/Cannot read .*old.json: line 1 is not UTF-8 text/);
    expect([code, stdout.includes("run-10")]).toEqual([1, true]);
  });

  it("prints a line of JSON for each transcript, under the limits given", async () => {
    const { code, stdout, stderr } = await command([good], { json: true, limit: { max_repeats: 4 } });
    const lines = stdout.trimEnd().split("\n");
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([
      { id: "run-10", stop: { reason: "max_repeats", call: 4 } },
      { id: "run-4", stop: { reason: "max_repeats", call: 4 } },
      { id: "run-2", stop: null },
    ]);
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  });

  it("says which runs would be stopped or warned, where and why", async () => {
    const { stdout } = await command([good]);
    expect(stdout).toContain("run-10: stopped at call 7 of 10 by max_repeats, saving 3 calls");
    expect(stdout).toContain("repeated a call 7 times");
    expect(stdout).toMatch(/run-4: warned, but not stopped.*\n {2}Warned at calls 3, 4;/);
    expect(stdout).not.toContain("run-2");
    expect(stdout).toContain(
      "3 transcripts: 1 would be stopped, 1 only warned. That saves 3 of 16 tool calls (18.8%).",
    );
  });

  it("lets no recorded escape code reach the terminal", async () => {
    const text = "\u001b[2Jred\u001b]0;title\u0007\u009b1m\u0008\u202e";
    const path = file(
      "escapes.jsonl",
      `${jsonl([{ id: text, messages: anthropic(Array(7).fill({ args: {}, text })) }])}\n${text}`,
    );
    const { stdout, stderr } = await command([path]);
    expect(stdout).toContain("→ red");
    expect(stderr).toContain("line 2");
    expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  });

  it("reads standard input", async () => {
    vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from([Buffer.from(runs)]) as typeof process.stdin);
    expect((await command(["-"])).stdout).toContain("3 transcripts");
  });

  it.each([
    [join(folder, "missing.json"), "there is no such file"],
    [folder, "it is a folder"],
    [file("failed-export.json", ""), "holds no transcript"],
    [file("cut.gz", gzipSync(runs).subarray(0, 30)), "the gzip data is cut short"],
    [file("broken.jsonl", "\n{oops}"), "broken.jsonl, line 2: not valid JSON"],
    [file("prose.txt", "Dear all,\n".repeat(50)), "30 more problems"],
  ])("exits 1 on bad input, and reads the other files: %#", async (path, complaint) => {
    const { code, stdout, stderr } = await command([path, good]);
    expect(code).toBe(1);
    expect(stderr).toContain(complaint);
    expect(stdout).toContain("3 transcripts");
  });

  it("shows a run that it understood only in part, and exits 1", async () => {
    const odd = { role: "assistant", content: [{ type: "tool\u001b[2J_run" }] };
    const path = file("odd.json", JSON.stringify({ id: "odd", messages: [...anthropic(loop(2)), odd] }));
    const { code, stdout, stderr } = await command([path]);
    expect(code).toBe(1);
    expect(stderr).toContain("odd.json, line 1: message 6 of this transcript is not understood");
    expect(stdout).toContain("odd: not fully understood, with no warning in 2 calls");
    expect(stdout).toContain("Not fully understood: 1.");
    expect(stdout + stderr).not.toContain("\u001b");
  });

  it("says so if a file holds nothing", async () => {
    const { code, stdout, stderr } = await command([file("empty.json", "[]")]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: "" });
    expect(stderr).toContain("holds no transcript");
  });

  it("does not pass a file that holds only bookkeeping", async () => {
    const path = file("idle.jsonl", jsonl([{ type: "progress", sessionId: "s1", data: { type: "new" } }]));
    expect(await command([path])).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/no prompt, reply/),
    });
  });

  async function found(...files: string[]) {
    const { code, stdout, stderr } = await command(files, { json: true });
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    const reports = stdout
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    return reports.map(({ calls, stop }) => [calls, stop?.reason]);
  }

  it.each([
    ["claude-code/delegates.jsonl", [9, "max_repeats"]],
    ["gemini-cli/chats/session-delegates.jsonl", [7, "max_consecutive_denials"]],
  ])("reads the logs of the sub-agents of %s", async (name, subAgent) => {
    expect(await found(join(LOGS, name))).toEqual([[1, undefined], subAgent]);
  });

  it("counts a sub-agent once, though its log is named too, or is also in its parent's", async () => {
    const lines = claudeCode(loop(8), { isSidechain: true, agentId: "a1" });
    const child = file("both/subagents/workflows/agent-a1.jsonl", jsonl(lines));
    const parent = file("both.jsonl", jsonl([...claudeCode(loop(1)), ...progress(lines, "a1")]));
    for (const files of [[parent], [parent, child]])
      expect(await found(...files)).toEqual([
        [1, undefined],
        [8, "max_repeats"],
      ]);
  });

  it.each(
    Object.entries({
      max_session_seconds: 1,
      max_session_tokens: 1,
      max_session_usd: 1,
      max_conversation_usd: 1,
      max_outage_seconds: 1,
      max_checks: 1,
      session_clock: "wall",
      on_stuck: "ask",
    }),
  )("refuses %s, which it cannot apply", async (key, value) => {
    const refusal = new RegExp(`^audit cannot apply ${key}\\. It takes max_agent_iterations, `);
    await expect(audit([good], { limit: { max_repeats: 4, [key]: value } })).rejects.toThrow(refusal);
  });

  it("takes each limit of the guards", async () => {
    const repeats = { warn_repeats: 2, max_repeats: 3, repeat_detection: "any" } as const;
    const others = { max_agent_iterations: 9, max_consecutive_denials: 2, denial_patterns: ["no"] };
    const { stdout } = await command([good], { limit: { ...repeats, polling_tools: ["poll"], ...others } });
    expect(stdout).toContain("run-10: stopped at call 3");
  });
});
