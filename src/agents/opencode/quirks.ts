import { fieldsIn, tryParseJson } from "../../core/json.js";
import { dig, type Quirks } from "../quirks.js";

/** How the variables of a provider start, where that is not its own name. */
const PREFIXES = new Map([
  ["google", "GEMINI|GOOGLE_(API|GENERATIVE)"],
  ["google-vertex", "GOOGLE_(APPLICATION|VERTEX)"],
  ["amazon-bedrock", "AWS"],
  ["github-copilot", "GITHUB"],
  // With no model named, opencode chooses among the providers that it has a key for, or else a hosted model of its makers'.
  ["", "OPENAI|ANTHROPIC|OPENROUTER|GEMINI|GOOGLE_GENERATIVE"],
]);

export const opencodeQuirks: Quirks = {
  title: "opencode",
  pattern: /\bopencode\S* (.* )?acp\b/,
  command: ["opencode", "acp"],
  install: "npm install --global @opencode/cli",
  state: [".config/opencode", ".cache/opencode", ".local/share/opencode", ".local/state/opencode"],
  keys(model) {
    const [, provider = ""] = /^([\w-]+)\//.exec(model ?? "") ?? [];
    return new RegExp(
      `^(OPENCODE|${PREFIXES.get(provider) ?? `${provider.toUpperCase().replaceAll("-", "_")}(_OPENAI)?_API`})_`,
    );
  },
  settings: ({ HOME, XDG_CONFIG_HOME = `${HOME}/.config` }) => [
    `${XDG_CONFIG_HOME}/opencode`,
    `${HOME}/.opencode`,
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
  ],
  hook: "opencode",
  start({ user, env: { OPENCODE_CONFIG_CONTENT: given = "{}", ...env }, hook }) {
    const settings = tryParseJson(given);
    const plugin = [dig(settings, "plugin") ?? [], hook.plugin].flat();
    const asks =
      env.OPENCODE_CONFIG || env.OPENCODE_CONFIG_DIR || /:\s*["']?ask\b/.test(user + given + env.OPENCODE_PERMISSION);
    return {
      env: settings ? { OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...fieldsIn(settings), plugin }) } : undefined,
      // By itself it asks about a path outside its folder, a loop, and a `.env` file.
      isRoutine: ({ args }) => !asks && !/\.env\b/.test(args),
    };
  },
  callId: (id) => id.replace(/^ses_\w+:/, ""),
  isAside: (update) => dig(update._meta, "opencode/child-session") !== undefined,
  // opencode gives a command that failed the status "completed".
  exitCode: ({ rawOutput }) => dig(rawOutput, "metadata", "exit"),
};
