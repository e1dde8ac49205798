import { existingFolder } from "../../activities/worker/held.js";
import { defined } from "../core/json.js";
import { secretsInSettings } from "../core/secrets.js";
import { pick } from "../settings/options.js";
import type { AgentLaunch, ModelSettings, ProviderName, Served } from "../settings/served.js";
import { providerNamed, toolSettingsOf } from "../settings/served.js";
import { MODEL_OPTIONS, TOOL_OPTIONS } from "../settings/shared.js";
import { formatDiagnostic } from "../spec/diagnostic.js";
import { loadWorkflow, servedOf, type WorkflowFile } from "../spec/workflow-file.js";
import { toRunnable } from "../tools/define.js";
import { POLICY_OPTIONS } from "../tools/policy.js";
import type { EngineOptions } from "./engine.js";
import { type WorkerOptions, warnerOf } from "./options.js";

/** The engine's form of options that have been checked. */
export async function engineOptions(options: WorkerOptions): Promise<EngineOptions> {
  const { model, workingDir, tracing, mcpServers = {} } = options;
  const warn = warnerOf(options);
  const customModels = new Map(Object.entries(options.models ?? {}));
  let name = typeof model === "string" ? model : undefined;
  if (typeof model === "object") {
    name = [...customModels].find(([, each]) => each === model)?.[0];
    name ??= customModels.has(model.modelId) ? `${model.modelId} (default)` : model.modelId;
    customModels.set(name, model);
  }
  return {
    customModels,
    tracing,
    heartbeatSeconds: options.heartbeatSeconds,
    policy: pick(POLICY_OPTIONS, options),
    warn,
    files: await Promise.all((options.workflows ?? []).map((file) => serve(file, warn))),
    models: modelSettings(options, name, name !== undefined && customModels.has(name)),
    tools: { ...toolSettingsOf(pick(TOOL_OPTIONS, options)), mcpServers: new Map(Object.entries(mcpServers)) },
    library: (options.tools ?? []).map(toRunnable),
    checks: new Map(Object.entries(options.checks ?? {})),
    cwd: workingDir && existingFolder(workingDir, process.cwd()),
    secrets: [...Object.values(mcpServers), ...agentsOf(options).values()].flatMap(secretsInSettings),
  };
}

/** Whoever loaded a file has its warnings. For a path, nobody else does. */
async function serve(file: string | WorkflowFile, warn: (message: string) => void): Promise<Served> {
  if (typeof file !== "string") return servedOf(file);
  const loaded = await loadWorkflow(file);
  for (const warning of loaded.warnings) warn(formatDiagnostic(warning));
  return servedOf(loaded);
}

function modelSettings(options: WorkerOptions, model: string | undefined, custom: boolean): Partial<ModelSettings> {
  const { requestTimeoutSeconds: timeoutSeconds, ...shared } = pick(MODEL_OPTIONS, options);
  const providers = defined(options.providers ?? {});
  const [, prefix = "", rest] = (!custom && !options.provider && model && /^([^/]+)\/(.+)$/.exec(model)) || [];
  const named = providerNamed(prefix);
  const [configured] = Object.keys(providers) as ProviderName[];
  const [agents, provider] = [options.agents && agentsOf(options), options.provider ?? named ?? configured];
  const [defaultModel, prices] = [named ? rest : model, new Map(Object.entries(options.prices ?? {}))];
  return defined({ ...shared, timeoutSeconds, providers, agents, provider, defaultModel, prices });
}

function agentsOf({ agents = {} }: WorkerOptions): Map<string, AgentLaunch> {
  const launchOf = (agent: (typeof agents)[string]): AgentLaunch =>
    typeof agent === "string" ? { name: agent } : { ...agent, name: agent.name ?? "acp" };
  return new Map(Object.entries(agents).map(([key, agent]) => [key, launchOf(agent)]));
}
