// The `workflow` mapping, and the root of the file.
import * as z from "zod";
import { EFFORTS } from "../../core/stored/index.js";
import { flag, text, texts } from "../../settings/options.js";
import { CODING_AGENTS, NOTIFY_FORMATS, PROVIDERS } from "../../settings/served.js";
import * as shared from "../../settings/shared.js";
import * as parts from "./parts.js";
import { closed, ignored, limit, maybe, refused, SECRETS_ADVICE, textMap, valueType, whole } from "./parts.js";

/** Conductor's providers that curfew cannot call. */
const FOREIGN_PROVIDERS = ["hermes", "aca"] as const;
export const agentName = z.enum([...CODING_AGENTS, "claude-agent-sdk", "acp"]);
export const providerName = z.enum([...PROVIDERS, "anthropic", ...agentName.options, ...FOREIGN_PROVIDERS]);

export const VENDOR_PROVIDER_KEYS = [
  ...["runtime_url", "runtime_token"],
  ...["hermes_home", "hermes_toolsets", "hermes_skip_memory", "hermes_skip_context_files"],
  ...["pool_endpoint", "inner_provider", "identifier_scope", "egress", "lifecycle", "auth"],
];

export const launchKeys = shared.fileKeys(shared.LAUNCH_OPTIONS);
const providerKeys = shared.fileKeys(shared.PROVIDER_OPTIONS);

const provider = closed({
  name: maybe(providerName, "Default copilot."),
  ...providerKeys,
  bearer_token: maybe(text, "The same as auth_token."),
  azure: maybe(closed({ api_version: providerKeys.api_version }), "Settings for an Azure endpoint."),
  ...launchKeys,
  ...ignored(VENDOR_PROVIDER_KEYS),
  ...ignored(["setting_sources", "system_prompt_preset"], "Claude Code's adapter chooses its settings and its prompt."),
  auth_mode: refused("Remove it: a coding agent uses its own sign-in, or a key that you give it under env.", "auto"),
  native_tools: refused("Remove it, and write tools: [] on each step that is to have none.", "claude_code"),
});

export const mcpServer = closed({
  ...shared.fileKeys(shared.MCP_TRANSPORT),
  cwd: maybe(text, "For stdio: its folder, relative to the step's."),
  ...shared.fileKeys(shared.MCP_OPTIONS),
  disabled: maybe(flag, "True leaves the server out."),
  secrets: refused(SECRETS_ADVICE),
});

const notify = closed({
  url: maybe(text, "Gets each notice as a POST."),
  headers: maybe(textMap, "For url: sent with every request."),
  command: maybe(text, "A program that gets each notice on its standard input."),
  args: maybe(texts, "For command: its arguments."),
  format: maybe(z.enum(NOTIFY_FORMATS), "What the receiver takes. Default: by a well-known url, or else json."),
  secret: maybe(text, "Signs each notice with HMAC-SHA256."),
});

const checkpoint = closed({
  every_agent: maybe(flag, "Has no effect."),
  every_seconds: maybe(z.number().min(1), "Has no effect."),
  keep_last: maybe(whole.min(1).max(100), "Has no effect."),
});

const runtime = closed({
  provider: maybe(z.union([providerName, provider]), "A provider's name, or its settings. Default copilot."),
  default_model: maybe(text, "The model of steps that name none."),
  fallback_models: parts.fallbackModels,
  ...shared.fileKeys(shared.MODEL_OPTIONS),
  default_reasoning_effort: maybe(z.enum(EFFORTS), "How hard models think, unless a step says."),
  ...parts.sessionLimits,
  mcp_servers: maybe(z.record(text, mcpServer), "MCP servers by name. Their tools are called server__tool."),
  ...shared.fileKeys(shared.TOOL_OPTIONS),
  notify: maybe(notify, "Where a person is told of a question, a stop and the end."),
  working_dir: maybe(text, "The folder that model steps work in. A template."),
  affinity: maybe(z.enum(["run", "item", "none"]), "What stays on one host."),
  affinity_timeout_seconds: maybe(z.number().positive(), "How long work waits for its host. Default 120."),
  checkpoint: maybe(checkpoint, "Has no effect: every step is durable."),
  ...ignored(["default_context_tier", "skills", "skill_injection", "skill_discovery", "plugins", "plugin_sources"]),
  ...ignored(["default_fusion_tier", "default_auto_tier"], "Name the model that you want."),
  ...ignored(["idle_timeout_seconds", "max_idle_recovery_attempts"], "runtime.timeout bounds a silent request."),
});

const limits = closed({
  max_iterations: maybe(whole.min(1).max(500), "How many steps and groups a run may execute. Default 10."),
  timeout_seconds: maybe(whole.min(1), "Seconds that the whole run may take."),
  budget_usd: maybe(z.number().positive(), "Compared with the spending after each step or group."),
  budget_mode: maybe(z.enum(["audit", "enforce"]), "Whether passing budget_usd warns or fails. Default enforce."),
  max_run_usd: limit("max_run_usd", z.number(), "Caps the run's spending, within sessions and groups too."),
});

const context = closed({
  mode: maybe(z.enum(["accumulate", "last_only", "explicit"]), "Which earlier outputs a step sees."),
  max_tokens: maybe(whole, "Stored outputs are trimmed to about this size."),
  trim_strategy: maybe(z.enum(["drop_oldest", "truncate", "summarize"]), "How. Default drop_oldest."),
});

const input = closed({
  type: valueType.describe("The kind of value."),
  required: maybe(flag, "Default true."),
  default: maybe(z.unknown(), "The value if none is given."),
  description: maybe(text, "For readers of the file."),
  ...ignored(["items"], "Only the type of the whole input is checked."),
});

const usd = z.number().min(0);
const price = closed({
  input_per_mtok: usd.describe("US dollars for a million input tokens."),
  output_per_mtok: usd.describe("US dollars for a million output tokens."),
  cache_read_per_mtok: maybe(usd, "The same for tokens read from the cache. Default 0."),
  cache_write_per_mtok: maybe(usd, "The same for tokens written to the cache. Default 0."),
});

const cost = closed({
  show_per_agent: maybe(flag, "Has no effect."),
  show_summary: maybe(flag, "Has no effect."),
  pricing: maybe(z.record(text, price), "Prices by model, which win over the built-in ones."),
});

export const workflow = closed({
  name: text.describe("The workflow's name."),
  entry_point: text.describe("The first step or group."),
  description: maybe(text, "For readers of the file."),
  version: maybe(text, "For readers of the file."),
  input: maybe(z.record(text, input), "The inputs, by name."),
  runtime: maybe(runtime, "Models, tools and the limits of each session."),
  limits: maybe(limits, "The limits of the whole run."),
  context: maybe(context, "What steps see of earlier ones."),
  instructions: maybe(texts, "Texts put ahead of every prompt."),
  cost: maybe(cost, "Prices."),
  metadata: maybe(z.record(text, z.unknown()), "Free-form. Has no effect."),
  defaults: maybe(closed(parts.placementKeys), "For every step."),
  workspace: refused("Remove it: steps share the worker's folder, and a group's worktree gives each item a copy."),
  ...ignored(["hooks"], "To be told of a question, a stop or the end, use workflow.runtime.notify."),
  ...ignored(["mcp", "bundle"], "It is for a command of Conductor's, and means nothing to a run."),
});

const nodeList = z.array(z.unknown());

/** The settings and each step and group are checked on their own, so that a mistake in one hides none in another. */
export const root = closed({
  workflow: z.unknown(),
  agents: nodeList,
  parallel: nodeList.optional(),
  for_each: nodeList.optional(),
  tools: maybe(texts, "The tools that steps may use, as server__tool. Default all."),
  output: maybe(textMap, "Templates that make the run's result."),
});

export type WorkflowData = z.infer<typeof workflow>;
export type RuntimeData = z.infer<typeof runtime>;
export type ProviderData = z.infer<typeof provider>;
export type McpServerData = z.infer<typeof mcpServer>;
export type WrittenProvider = z.infer<typeof providerName>;
