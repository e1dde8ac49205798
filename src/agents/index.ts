// The coding agents that curfew knows. Each part has a table of its own, so that a hook's bundle holds no other part.
import type { CODING_AGENTS } from "../settings/served.js";
import { claudeCodeHook } from "./claude-code/hook.js";
import { claudeCodeQuirks } from "./claude-code/quirks.js";
import { codexHook } from "./codex/hook.js";
import { codexQuirks } from "./codex/quirks.js";
import { geminiHook } from "./gemini-cli/hook.js";
import { geminiQuirks } from "./gemini-cli/quirks.js";
import type { CommandHook, PluginHook } from "./hook.js";
import { opencodeHook } from "./opencode/hook.js";
import { opencodeQuirks } from "./opencode/quirks.js";
import type { Quirks } from "./quirks.js";

export type KnownAgent = (typeof CODING_AGENTS)[number];

/** For running an agent in a session. */
export const QUIRKS: Record<KnownAgent, Quirks> = {
  "claude-code": claudeCodeQuirks,
  codex: codexQuirks,
  "gemini-cli": geminiQuirks,
  opencode: opencodeQuirks,
};

/** For guarding an agent that a person runs. */
export const HOOKS: Record<KnownAgent, CommandHook | PluginHook> = {
  "claude-code": claudeCodeHook,
  codex: codexHook,
  "gemini-cli": geminiHook,
  opencode: opencodeHook,
};
