import { dig, type Quirks } from "./quirks.js";

export const opencode: Quirks = {
  title: "opencode",
  pattern: /\bopencode\S* (.* )?acp\b/,
  command: ["opencode", "acp"],
  install: "npm install --global opencode-ai",
  state: [".config/opencode", ".cache/opencode", ".local/share/opencode", ".local/state/opencode"],
  // Left alone, it asks for nothing.
  environment: ({ asking }): Record<string, string> => (asking ? { OPENCODE_PERMISSION: '{"*":"ask"}' } : {}),
  // It calls a command that failed completed.
  exitCode: ({ rawOutput }) => dig(rawOutput, "metadata", "exit"),
};
