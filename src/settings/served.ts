// The half of a workflow file that stays on the worker: keys, addresses, commands. None of it enters a history.
import type { BuiltinGroup } from "../core/builtin-tools.js";
import { defined, type JsonObject } from "../core/json.js";
import type { Secret } from "../core/secrets.js";
import type { FilePlan, JsonText, Plan, Template } from "../core/stored/index.js";
import type * as shared from "./shared.js";

/** The providers that curfew can call. `anthropic` is another spelling of `claude`. */
export const PROVIDERS = ["openai", "claude", "google", "azure", "copilot"] as const;
export type ProviderName = (typeof PROVIDERS)[number];

export function providerNamed(word: string): ProviderName | undefined {
  return word === "anthropic" ? "claude" : PROVIDERS.find((name) => name === word);
}

/** Other makers' coding agents that curfew knows how to start. `acp` is any other, by its command. */
export const CODING_AGENTS = ["claude-code", "codex", "gemini-cli", "opencode"] as const;
export type AgentName = (typeof CODING_AGENTS)[number] | "acp";

export function agentNamed(word: string): AgentName | undefined {
  return word === "claude-agent-sdk" ? "claude-code" : [...CODING_AGENTS, "acp" as const].find((name) => name === word);
}

/** How to start an agent that speaks the Agent Client Protocol. A known name needs no command. */
export interface AgentLaunch extends shared.LaunchOptions {
  name: AgentName;
}

/** US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

export interface ModelSettings extends Omit<shared.ModelOptions, "requestTimeoutSeconds"> {
  /** The default provider. */
  provider: ProviderName;
  providers: Partial<Record<ProviderName, shared.ProviderSettings>>;
  /** By the name that a step gives as its provider, or a session with no file as its model. */
  agents?: ReadonlyMap<string, AgentLaunch>;
  /** The coding agent that stands in place of the default provider. */
  defaultAgent?: string;
  defaultModel?: string;
  /** For one request to a model. */
  timeoutSeconds: number;
  /** By model name; these win over the built-in prices. */
  prices: ReadonlyMap<string, Price>;
}

export type ToolOutput = shared.OutputOptions & Required<Omit<shared.OutputOptions, "spillDir">>;

export const DEFAULT_TOOL_OUTPUT: Readonly<ToolOutput> = { enabled: true, maxChars: 50_000, spillToFile: true };

export interface ToolSettings extends shared.ToolOptions {
  mcpServers: ReadonlyMap<string, shared.McpServer>;
  builtinTools: readonly BuiltinGroup[];
  needsApproval: readonly string[];
  confine?: shared.Confine;
  toolOutput: ToolOutput;
}

export const NO_TOOLS: Readonly<ToolSettings> = {
  mcpServers: new Map(),
  builtinTools: [],
  needsApproval: [],
  toolOutput: DEFAULT_TOOL_OUTPUT,
};

/** The settings that these options give, whether a file or the library took them. */
export function toolSettingsOf({ confine, toolOutput, ...others }: shared.ToolOptions): Partial<ToolSettings> {
  return defined({
    ...others,
    confine: confine === true ? {} : confine || undefined,
    toolOutput: toolOutput && { ...DEFAULT_TOOL_OUTPUT, ...defined(toolOutput) },
  });
}

/** Whether these tools keep state on the worker's host, so that a session must stay there. */
export function usesHost({ builtinTools, mcpServers }: Pick<ToolSettings, "builtinTools" | "mcpServers">): boolean {
  return (
    builtinTools.some((group) => group !== "delegate") ||
    [...mcpServers.values()].some(({ scope }) => scope === "session")
  );
}

export const NOTIFY_FORMATS = ["json", "slack", "discord", "text"] as const;

/** Where notices go. `secret` signs each message. */
export type Notify = { format: (typeof NOTIFY_FORMATS)[number]; secret?: string } & (
  | { url: string; headers?: Record<string, string> }
  | { command: string; args: string[] }
);

/** The file that a held template comes from. The worker gives templates these as `workflow.name`, `.dir` and `.file`. */
export type Origin = Pick<FilePlan, "name" | "dir" | "file">;

export interface HeldScript {
  origin: Origin;
  step: string;
  command: Template;
  args: Template[];
  env: Record<string, string>;
  workingDir?: Template;
  stdin?: Template;
  timeoutSeconds?: number;
  /** A JSON Schema. Present, even if empty: standard output must be one JSON object. */
  output?: JsonObject;
}

/** An `mcp` step. */
export interface HeldToolCall extends Pick<HeldScript, "origin" | "step" | "timeoutSeconds" | "output"> {
  /** As `server__tool`. */
  tool: string;
  /** Each text in them is a template, and a key of `templates`. */
  arguments: JsonText;
  templates: ReadonlyMap<string, Template>;
  /** The key in `Served.folders` of the folder that the server runs in. */
  folder?: string;
}

export interface HeldFolder {
  origin: Origin;
  /** Empty: the worker's own folder. */
  template: Template;
}

export interface HeldWorktree {
  origin: Origin;
  /** Empty: the worker's own folder. */
  repo: Template;
  base?: Template;
  setup?: string;
}

/** What the steps of a file and its sub-workflows leave with the worker, by the digests that the plan has. */
export interface HeldSteps {
  scripts: Map<string, HeldScript>;
  toolCalls: Map<string, HeldToolCall>;
  folders: Map<string, HeldFolder>;
  worktrees: Map<string, HeldWorktree>;
  /** Shell commands. */
  checks: Map<string, string>;
}

export interface Served extends HeldSteps {
  plan: Plan;
  models: ModelSettings;
  /** The models of sub-workflows that name another provider, by the suffix that their steps give it: `@child.yaml`. */
  subModels: ReadonlyMap<string, ModelSettings>;
  tools: ToolSettings;
  notify?: Notify;
  /** The root file's `runtime.working_dir`, if it reads nothing from a run. Plain sessions work there. */
  defaultFolder?: HeldFolder;
  /** Texts to blot out of all that the worker returns: keys, tokens and the like from the file's held settings. */
  secrets: Secret[];
  /** Texts that scripts' stored hashes leave out. */
  unhashed: string[];
  /** The files that it was read from. */
  paths: string[];
}

/** A language model of any AI SDK provider. It is described by its shape, so that no version of `ai` is needed. */
export interface AiSdkModel {
  readonly specificationVersion: "v2" | "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ stream: object }>;
}
