import type { CommandAgent } from "./agent.js";
import { claudeCode } from "./claude-code.js";
import { codex } from "./codex.js";
import { geminiCli } from "./gemini-cli.js";

/** opencode is not among them: it loads a plugin. */
export const COMMAND_AGENTS: Record<string, CommandAgent> = {
  "claude-code": claudeCode,
  codex,
  "gemini-cli": geminiCli,
};
