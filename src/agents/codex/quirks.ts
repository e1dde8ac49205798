import { createHash } from "node:crypto";
import { fieldsIn, tryParseJson } from "../../core/json.js";
import { dig, type Quirks, type StartTerms } from "../quirks.js";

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
    if (/_call_output$/.test(String(dig(payload, "type")))) return { result: dig(payload, "output") };
    const figure = (key: string) => dig(payload, "usage", `${key}_tokens`);
    const cache = { read: figure("cached_input"), written: figure("cache_write_input") };
    return { id: dig(payload, "response_id"), input: figure("input"), output: figure("output"), ...cache };
  },
  background: ({ open }) => open,
  settings: (env) => [env.CODEX_HOME ?? `${env.HOME}/.codex`, ".codex", "/etc/codex"],
  // The adapter's mode replaces the user's sandbox and their policy on approvals. With no mode it takes their profile.
  start({ user, held, confined, env, hook }) {
    const has = (key: string, value = "") => new RegExp(`^[^#\n]*${key}\\W*=\\W*${value}`, "m").test(user);
    const closed = has("(sandbox_mode|default_permissions|approval_policy)", "(read-only|untrusted)");
    const own = has("(sandbox_mode|permissions|decision)", "(?!\\W*danger)");
    const open = !own && (confined || has("sandbox_mode", "danger-full-access"));
    const usual = /^[^#\n]*default_permissions\s*=\s*["']\w/m.test(user) ? "" : "workspace-write";
    const mode = closed || has("exclude_\\w*tmp\\w*", "true") ? "read-only" : open ? "agent-full-access" : usual;
    const given = fieldsIn(tryParseJson(env.CODEX_CONFIG ?? "{}"));
    const CODEX_CONFIG = JSON.stringify({ hooks: trusted(hook), ...given });
    return {
      env: { INITIAL_AGENT_MODE: env.INITIAL_AGENT_MODE ?? mode, CODEX_CONFIG },
      // It reads files with commands.
      unheld: held.find((name) => given.hooks || (name === "read_file" && !held.includes("shell"))),
      isRoutine: ({ tool }) => /^mcp\.|__/.test(tool) && !has("approval_mode"),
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
