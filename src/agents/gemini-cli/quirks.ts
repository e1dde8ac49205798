import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { dig, type Quirks } from "../quirks.js";

const ALLOWS: Record<string, RegExp> = { shell: /shell|command|Paths|\*/i, edit_file: /write_file|replace|Paths|\*/ };

const homeIn = (env: NodeJS.ProcessEnv) => `${env.GEMINI_CLI_HOME ?? env.HOME}/.gemini`;

export const geminiQuirks: Quirks = {
  title: "Gemini CLI",
  pattern: /\bgemini(-cli\S*)? (.* )?--(experimental-)?acp/,
  command: ["gemini", "--acp"],
  install: "npm install --global @google/gemini-cli",
  oldest: { version: "0.39.0", for: "limits" },
  state: [".gemini"],
  keys: () => /^(GEMINI_|GOOGLE_(API_KEY|APPLICATION_CREDENTIALS)$)/,
  logs({ id, folder, env }) {
    const { projects } = JSON.parse(readFileSync(join(homeIn(env), "projects.json"), "utf8"));
    const chats = join(homeIn(env), "tmp", projects[folder] ?? projects[realpathSync(folder)], "chats");
    const own = readdirSync(chats).filter((name) => name === id || name.endsWith(`-${id.slice(0, 8)}.jsonl`));
    return own.map((name) => join(chats, name));
  },
  useIn({ id, model, tokens }) {
    const figure = (key: string) => Number(dig(tokens, key)) || 0;
    const [input, output] = [figure("input") + figure("tool"), figure("output") + figure("thoughts")];
    return { id, model, input, output, read: figure("cached") };
  },
  forgetsTurns: true,
  isAside: (update) => /^\[MODE_UPDATE] \w+$/.test(String(dig(update, "content", "text"))),
  background: ({ text }) => Number(/background\W+PID: (\d+)/.exec(text)?.[1]),
  settings: (env) => [homeIn(env), ".gemini", "/etc/gemini-cli"],
  // Gemini CLI asks about every change, and does not say whether a rule of the user's made it ask.
  start({ user, held, worksIn, confined, env }) {
    const plans = /Mode"\s*:\s*"plan"/.test(user);
    // As a step, it does not run the user's hooks.
    const hooked = /"BeforeTool"(?![^\0]{0,300}curfew-hook)/.test(user);
    const trusts = ![...user.matchAll(/"([^"]+)"\s*:\s*"DO_NOT_TRUST"/g)].some(([, at = ""]) => worksIn(at));
    const strict = plans || hooked || /"confirmationRequired"|olicyPaths"|"toolSandboxing"\s*:\s*true/.test(user);
    const rules = (effect: RegExp) => user.split(/\[\[rule]]|\0/).filter((rule) => effect.test(rule));
    const allowed = rules(/=\s*["']allow["']|"(allowed|core)"|olicyPaths"|"trust"\s*:\s*true/).join();
    const prefixes = rules(/=\s*["']ask_user/).map((rule) => /^\s*commandPrefix\s*=\s*["']([\w -]+)/m.exec(rule)?.[1]);
    return {
      env: {
        // In a folder that it does not trust, it drops GEMINI.md and all MCP servers.
        ...(trusts && { GEMINI_CLI_TRUST_WORKSPACE: env.GEMINI_CLI_TRUST_WORKSPACE ?? "true" }),
        // The sandbox has no pseudo-terminals.
        ...(confined && { GEMINI_PTY_INFO: "child_process" }),
      },
      mode: held.length > 0 && !plans ? "default" : undefined,
      unheld: held.find((name) => name === "read_file" || (ALLOWS[name] ?? /mcp|Paths|\*/i).test(allowed)),
      isRoutine: ({ args }) =>
        !strict && !prefixes.some((word = "") => RegExp(`\\b${word.replaceAll(" ", "\\W+")}`).test(args)),
    };
  },
  toolName: ({ toolCallId }) => /^(.+?)__/.exec(toolCallId)?.[1],
};
