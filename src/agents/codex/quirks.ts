import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { parse } from "smol-toml";
import { attempt } from "../../core/errors.js";
import { type Fields, fieldsIn, tryParseJson } from "../../core/json.js";
import { resultText } from "../../formats/results.js";
import { dig, type Quirks, type StartTerms } from "../quirks.js";

const homeIn = (env: NodeJS.ProcessEnv) => env.CODEX_HOME ?? `${env.HOME}/.codex`;

/** Codex runs a hook only if its settings hold a hash of it. */
function trusted({ settings }: StartTerms["hook"]) {
  const state = Object.entries(settings).map(([event, [group]]) => {
    const event_name = event.replace(/\B[A-Z]/g, "_$&").toLowerCase();
    const hash = createHash("sha256").update(JSON.stringify({ event_name, ...group }));
    return [`/<session-flags>/config.toml:${event_name}:0:0`, { trusted_hash: `sha256:${hash.digest("hex")}` }];
  });
  return { ...settings, state: Object.fromEntries(state) };
}

export const codexQuirks: Quirks = {
  title: "Codex",
  pattern: /codex-acp/,
  command: ["codex-acp"],
  install: "npm install --global @agentclientprotocol/codex-acp",
  oldest: { version: "2.3.0", for: "approvals" },
  state: [".codex"],
  keys: () => /^(OPENAI|CODEX)_/,
  hook: "codex",
  hookList: "_codex/hooks/list",
  logs: ({ told }) => (told ? [told] : []),
  useIn({ type, payload }) {
    if (type === "turn_context") return { model: dig(payload, "model") };
    const result = /_call_output$/.test(String(dig(payload, "type"))) && dig(payload, "output");
    if (result) return resultText(result).startsWith("Script running") ? {} : { result };
    const figure = (key: string) => dig(payload, "usage", `${key}_tokens`);
    const cache = { read: figure("cached_input"), written: figure("cache_write_input") };
    return { id: dig(payload, "response_id"), input: figure("input"), output: figure("output"), ...cache };
  },
  background: ({ open }) => open,
  settings: (env) => [homeIn(env), ".codex", "/etc/codex"],
  // The adapter's mode replaces the user's sandbox and their policy on approvals. With no mode it takes their profile.
  start({ user, held, worksIn, confined, env, hook }) {
    const inForce = (text: string): Fields => {
      const config = attempt(() => parse(text)) ?? {};
      return { ...config, ...fieldsIn(dig(config.profiles, String(config.profile))), profiles: undefined };
    };
    // Any file may tighten, and only the user's own may loosen.
    const own = inForce(attempt(() => readFileSync(`${homeIn(env)}/config.toml`, "utf8")) ?? "");
    const all = JSON.stringify(user.split("\0").map(inForce));
    const distrusts = ([at, project]: [string, unknown]) => worksIn(at) && dig(project, "trust_level") === "untrusted";
    const closed = /(_mode|_permissions)":":?read-only|_policy":"untrusted|exclude_\w*tmp\w*":true/.test(all);
    const fenced =
      /"(sandbox_mode|(default_)?permissions)":(?!"danger)/.test(all) || /^[^#\n]*decision\s*=/m.test(user);
    const open = !fenced && (confined || own.sandbox_mode === "danger-full-access");
    const usual = open ? "agent-full-access" : /"default_permissions":"\w/.test(all) ? "" : "workspace-write";
    const mode = closed || Object.entries(fieldsIn(own.projects)).some(distrusts) ? "read-only" : usual;
    // A script that waits for a person must not be left to the background.
    const patience = held.length > 0 && { "features.code_mode.default_exec_yield_time_ms": 2e9 };
    const given = fieldsIn(tryParseJson(env.CODEX_CONFIG ?? "{}"));
    const CODEX_CONFIG = JSON.stringify({ hooks: trusted(hook), ...patience, ...given });
    return {
      env: { INITIAL_AGENT_MODE: env.INITIAL_AGENT_MODE ?? mode, CODEX_CONFIG },
      // It reads files with commands.
      unheld: held.find((name) => given.hooks || (name === "read_file" && !held.includes("shell"))),
      isRoutine: ({ tool }) => /^mcp\.|__/.test(tool) && !all.includes("approval_mode"),
    };
  },
  toolName({ rawInput }) {
    const [server, tool] = [dig(rawInput, "server"), dig(rawInput, "tool")];
    return server && tool && `mcp.${server}.${tool}`;
  },
  isAside: (update) => !dig(update, "messageId"),
  // After an outage Codex ends its turn as if it had finished, with the error for its last words.
  isFailure: (update) => dig(update._meta, "codex", "threadStatus", "type") === "systemError",
};
