import type { Quirks } from "./quirks.js";

export const geminiCli: Quirks = {
  title: "Gemini CLI",
  pattern: /\bgemini(-cli\S*)? (.* )?--(experimental-)?acp/,
  command: ["gemini", "--acp"],
  install: "npm install --global @google/gemini-cli",
  state: [".gemini"],
  metered: true,
  askingMode: "default",
  toolName: ({ toolCallId }) => /^(.+?)__/.exec(toolCallId)?.[1],
};
