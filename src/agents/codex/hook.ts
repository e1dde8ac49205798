import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { attempt } from "../../core/errors.js";
import { type Fields, textIn } from "../../core/json.js";
import { unflaggedResult } from "../../formats/results.js";
import { callOf } from "../../guards/hook-events.js";
import { type CommandHook, denial, note } from "../hook.js";

const READ_ONLY = ["view_image", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];
const TAIL_BYTES = 256 * 1024;

const callIn = (input: Fields) => ({
  id: textIn(input.tool_use_id),
  call: callOf(textIn(input.tool_name).replace(/^collaboration/, ""), input.tool_input, READ_ONLY),
});

/** No hook tells of a reply, but the log gains a `token_count` after each one's results. */
function lastReply(log: unknown): string {
  const file = openSync(textIn(log), "r");
  const tail = Buffer.alloc(TAIL_BYTES);
  const start = Math.max(0, fstatSync(file).size - TAIL_BYTES);
  readSync(file, tail, 0, TAIL_BYTES, start);
  closeSync(file);
  const at = tail.lastIndexOf('"type":"token_count"');
  return at === -1 ? "" : String(start + at);
}

export const codexHook: CommandHook = {
  file: ".codex/hooks.json",
  advice: "Codex runs it only once you have trusted this folder, and the hooks under /hooks.",
  events: {
    UserPromptSubmit: () => [{ type: "user" }],
    // With no log, there is no mark, and each call is a reply.
    PreToolUse: (input) => [
      { type: "reply", mark: attempt(() => lastReply(input.transcript_path)) },
      { type: "call", ...callIn(input) },
    ],
    // A command's exit code is left out, so its wording decides.
    PostToolUse: (input) => [{ type: "result", ...callIn(input), result: unflaggedResult(input.tool_response) }],
    PostCompact: () => [{ type: "compacted" }],
  },
  answer(hook, verdict) {
    // No hook of a call can end Codex's turn, and `continue: false` before a call lets the call run.
    const text =
      verdict.kind === "warn"
        ? verdict.text
        : `${verdict.message}\nNo tool will run until the user writes. End your turn, and say what is in your way.`;
    if (hook === "PreToolUse") return denial(text);
    return hook === "PostToolUse" ? note(hook, text) : undefined;
  },
};
