import { dig, type Quirks } from "../quirks.js";

/** These end the turn, and expect it to be woken. */
const WAKERS = ["Monitor", "ScheduleWakeup", "CronCreate", "Workflow"];

export const claudeCodeQuirks: Quirks = {
  title: "Claude Code",
  pattern: /claude-(agent|code)-acp/,
  command: ["claude-agent-acp"],
  install: "npm install --global @agentclientprotocol/claude-agent-acp",
  state: [".claude", ".claude.json"],
  keys(_, env) {
    const clouds = { BEDROCK: "AWS", VERTEX: "GOOGLE_APPLICATION", FOUNDRY: "AZURE_CLIENT" };
    const used = Object.entries(clouds).filter(([cloud]) => /^(1|true)$/i.test(env[`CLAUDE_CODE_USE_${cloud}`] ?? ""));
    return new RegExp(`^(${["ANTHROPIC", "CLAUDE", ...used.map(([, prefix]) => prefix)].join("|")})_`);
  },
  hook: "claude-code",
  logs: ({ told }) => (told ? [told, told.replace(/\.jsonl$/, "/subagents")] : []),
  useIn({ message }) {
    const figure = (key: string) => Number(dig(message, "usage", `${key}_tokens`)) || 0;
    const [read, written] = [figure("cache_read_input"), figure("cache_creation_input")];
    const [id, model] = [dig(message, "id"), dig(message, "model")];
    return { id, model, input: figure("input") + read + written, output: figure("output"), read, written };
  },
  settings: (env) => [env.CLAUDE_CONFIG_DIR ?? `${env.HOME}/.claude`, ".claude", "/etc/claude-code"],
  // Deny rules and ask rules beat the rule that allows commands. A request that one made cannot be allowed `always`.
  start({ user, toolless, env, hook }) {
    const strict =
      /"defaultMode"\s*:\s*"(plan|dontAsk)"|"PermissionRequest"|"sandbox"\s*:\s*{[^\0]*?"enabled"\s*:\s*true/.test(
        user,
      );
    const [asks, hasHooks] = [/"ask"\s*:\s*\[\s*"/.test(user), /"PreToolUse"(?![^\0]{0,300}curfew-hook)/.test(user)];
    const permissions = { ask: ["Bash(dangerouslyDisableSandbox:true)"], allow: strict ? [] : ["Bash"] };
    // Settings are read anew when they change, so a model could turn the hook off.
    const settings = { permissions, hooks: hook.settings, disableAllHooks: /"disableAllHooks"\s*:\s*true/.test(user) };
    return {
      env: { CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1" },
      meta: { claudeCode: { options: { settings, disallowedTools: WAKERS, ...(toolless && { tools: [] }) } } },
      // Behind a gateway, the auto mode cannot judge a call, and asks about each.
      mode: env.ANTHROPIC_BASE_URL && !strict ? "acceptEdits" : undefined,
      isRoutine: ({ always }) => !strict && !hasHooks && (always || !asks),
    };
  },
  // Claude Code's list of models holds only a few short names.
  modelVariable: "ANTHROPIC_MODEL",
  canDropTools: true,
  reportsCost: true,
  toolName: (call) => dig(call._meta, "claudeCode", "toolName"),
  resetsAt(update) {
    const limit = dig(update._meta, "_claude/rateLimit");
    return dig(limit, "status") === "rejected" && dig(limit, "resetsAt");
  },
};
