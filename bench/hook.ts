// The time that the built hook adds to a tool call.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { here, sideBySide } from "./stage.js";

/** For a reply of one call with a 16 KB result, in ms: Claude Code's three hooks, and three starts of a bare `node`. */
export async function hookPerCall(rounds: number): Promise<[number, number]> {
  const home = mkdtempSync(join(tmpdir(), "curfew-bench-"));
  let count = 0;
  const time = (args: string[]) => async () => {
    const id = `call-${count++}`;
    const tool_response = `A line of the result of ${id}.\n`.repeat(500);
    const call = { tool_name: "Bash", tool_use_id: id, tool_input: { command: `make ${id}` } };
    const events = [
      { hook_event_name: "PreToolUse", ...call },
      { hook_event_name: "PostToolUse", ...call, tool_response: { stdout: tool_response } },
      { hook_event_name: "PostToolBatch", tool_calls: [{ ...call, tool_response }] },
    ];
    const began = performance.now();
    for (const event of events) {
      const input = JSON.stringify({ session_id: "bench", ...event });
      const { stdout, stderr } = spawnSync(process.execPath, args, {
        input,
        env: { CURFEW_HOME: home },
      });
      assert.equal(`${stdout}${stderr}`, "");
    }
    return performance.now() - began;
  };
  try {
    writeFileSync(join(home, "empty.cjs"), "");
    return await sideBySide(
      rounds,
      time([here("../dist/curfew-hook.cjs"), "claude-code"]),
      time([join(home, "empty.cjs")]),
    );
  } finally {
    rmSync(home, { recursive: true });
  }
}
