import { serverOf } from "../../core/approvals.js";
import { BUILTIN_TOOLS } from "../../core/builtin-tools.js";
import { LIMIT_KEYS, limitsProblem } from "../../core/limits/settings.js";
import type { AgentStep, Limits, Retry, Template } from "../../core/stored/index.js";
import { DEFAULT_RETRY, EFFORTS } from "../../core/stored/index.js";
import { type AgentName, agentNamed, CODING_AGENTS, providerNamed } from "../../settings/served.js";
import { inspect } from "../../template/index.js";
import type { Cursor } from "../read/tree.js";
import { quote, suggest } from "../report.js";
import type { StepData } from "../schema/nodes.js";
import type { WrittenProvider } from "../schema/settings.js";
import { asWritten, digest } from "./digest.js";
import { outputSchema } from "./output-schema.js";
import { type Body, runtimeAt, type StepScope } from "./scope.js";
import { holdCheck, workingDir } from "./script.js";
import { launchOf, providerAt, providerOf, writtenProvider } from "./settings.js";
import { isTemplated, optionalTemplate, template } from "./templates.js";

/** Copilot gets its schema in the prompt and not as a tool, so Conductor corrects it more often. */
const COPILOT_CORRECTIONS = 5;
/** The built-in tools that stand in for Copilot's own. */
const COPILOT_TOOLS = new Map([
  ["view", "read_file"],
  ["glob", "list_files"],
  ["grep", "search_files"],
  ["create", "write_file"],
  ["edit", "edit_file"],
  ["bash", "shell"],
]);

export function agent(data: StepData, scope: StepScope): Body<AgentStep> {
  const { step: at, load } = scope;
  const { validator, dialog, output = {} } = data;
  const hasSchema = Object.keys(output).length > 0;
  const ownModels = load.options.model === undefined;
  const provider = noteProvider(data, scope);
  check(data, hasSchema, scope);
  return {
    type: "agent",
    prompt: template(at.get("prompt"), scope),
    system: optionalTemplate(at.get("system_prompt"), scope),
    provider: load.override ? undefined : ownProvider(data, scope),
    model: data.model ? model(scope) : undefined,
    fallbacks: ownModels ? fallbacks(data, scope) : undefined,
    effort: optionalTemplate(at.get("reasoning", "effort"), scope) ?? scope.settings.runtime?.default_reasoning_effort,
    output: hasSchema ? outputSchema(data, at) : undefined,
    tools: allowList(data, provider, scope),
    // A step's own `retry` says how it takes an outage.
    limits: { ...(data.retry && { max_outage_seconds: 0 }), ...sessionLimits(data, at) },
    timeoutSeconds: data.timeout_seconds,
    retry: retry(data, load.override ?? provider),
    workingDir: workingDir(scope),
    check: holdCheck(at.get("check"), scope),
    validator: validator && {
      criteria: validator.criteria,
      model: ownModels ? validator.model : undefined,
      rerun: validator.max_retries !== 0,
    },
    dialog: dialog && { trigger: dialog.trigger_prompt, instructions: dialog.conversation_prompt },
  };
}

/** The limits among the keys of a step or of `runtime`. */
export function sessionLimits(data: Partial<Limits>, at: Cursor): Partial<Limits> {
  const limits = Object.fromEntries(LIMIT_KEYS.flatMap((key) => (data[key] === undefined ? [] : [[key, data[key]]])));
  const problem = limitsProblem(limits);
  if (problem) at.get("warn_repeats").error(problem);
  return limits;
}

/** Under `--model` the step's own is left out, but the file still takes the inputs that it would read. */
function model(scope: StepScope): Template | undefined {
  const at = scope.step.get("model");
  if (scope.load.options.model === undefined) return template(at, scope);
  for (const { path } of inspect(at.text ?? "").reads)
    scope.uses.push({ path, guarded: true, where: scope.where, place: () => at.place });
  return undefined;
}

function fallbacks(data: StepData, scope: StepScope): string[] | undefined {
  const { settings, models, step, at } = scope;
  const lists = [step.get("fallback_models"), runtimeAt({ at }).get("fallback_models")];
  for (const item of lists.flatMap((list) => list.items()))
    if (isTemplated(item.text ?? "")) item.error("fallback_models takes names, and no templates.");
  const names = data.fallback_models ?? settings.runtime?.fallback_models ?? models.settings.runtime?.fallback_models;
  for (const written of names ?? []) {
    const name = CODING_AGENTS.find((each) => each === written.trim().split("/")[0]);
    if (name) noteAgent(name, step, scope);
  }
  return names?.length ? names.map((name) => name.trim()) : undefined;
}

/** The name by which the worker knows the step's own provider or coding agent. */
function ownProvider({ provider }: StepData, scope: StepScope): string | undefined {
  const { load, step, models } = scope;
  const at = step.get("provider");
  if (typeof provider === "object") {
    const key = `${provider.name}-${digest(asWritten(at.tree)).slice(0, 8)}`;
    load.agents.set(key, launchOf(provider, at));
    return key;
  }
  const name = provider && agentNamed(provider);
  if (models.suffix && (!name || name === providerOf(models)))
    return (providerNamed(provider ?? "") ?? providerOf(models)) + models.suffix;
  if (!name) return provider && providerNamed(provider);
  noteAgent(name, at, scope);
  return name;
}

/** An agent that is named alone starts as `runtime.provider` says, if that is the same one. */
function noteAgent(name: AgentName, at: Cursor, { load }: StepScope): void {
  const runtime = load.root?.settings.runtime?.provider;
  if (typeof runtime !== "object" || agentNamed(runtime.name ?? "") !== name)
    load.agents.set(name, launchOf({ name }, at));
}

/** The provider that the step was written for. */
function noteProvider(data: StepData, { load, step, models }: StepScope): WrittenProvider | undefined {
  const { provider: standard, temperature = 0 } = models.settings.runtime ?? {};
  const named = data.provider ? step.get("provider") : providerAt(models);
  const own = typeof data.provider === "object" ? data.provider.name : data.provider;
  const provider = own ?? writtenProvider(standard, named);
  if (provider && !load.providers.has(provider)) load.providers.set(provider, named.given ? named.place : step.place);
  if (providerNamed(load.override ?? provider ?? "") === "claude" && temperature > 1)
    runtimeAt(models).get("temperature").error("temperature must be at most 1 for claude.");
  return provider;
}

function check(data: StepData, hasSchema: boolean, { step: at }: StepScope): void {
  if (data.output_mode === "raw" && hasSchema)
    at.get("output_mode").error("output_mode: raw cannot go with an output schema.", "Remove one of them.");
  if (data.system_prompt && !data.prompt?.trim() && at.get("prompt").tree?.kind !== "broken")
    at.get("system_prompt").key.warn("This step has no prompt, so the model gets an empty user message.");
  const effort = data.reasoning?.effort;
  if (effort !== undefined && !isTemplated(effort) && !EFFORTS.some((level) => level === effort))
    at.get("reasoning", "effort").error(`effort cannot be ${quote(effort)}.`, suggest(effort, EFFORTS, "It is one of"));
}

function allowList(data: StepData, provider: WrittenProvider | undefined, scope: StepScope): string[] | undefined {
  const { tools: top, load } = scope;
  const servers = Object.keys(load.root?.settings.runtime?.mcp_servers ?? {});
  const ours = (name: string): string => {
    const server = servers.find((each) => name.startsWith(`${each}-`));
    if (provider !== "copilot" || serverOf(name, servers)) return name;
    return server ? `${server}__${name.slice(server.length + 1)}` : (COPILOT_TOOLS.get(name) ?? name);
  };
  const builtin: string[] = Object.values(BUILTIN_TOOLS).flat();
  for (const item of [scope.at, scope.step].flatMap((at) => at.get("tools").items())) {
    const name = item.text ?? "";
    const unknown = !load.options.library && !builtin.includes(ours(name)) && !serverOf(ours(name), servers);
    const meant = Object.entries(BUILTIN_TOOLS).find(([group]) => group === name)?.[1];
    if (meant && meant[0] !== name)
      item.warn(`${quote(name)} is a group, and tools lists tools.`, `Write ${meant.join(", ")}.`);
    // Copilot's lists once had no effect, so many name nothing.
    else if (provider === "copilot" && unknown)
      item.warn(
        `No tool is named ${quote(name)}, and a step gets only those in its list.`,
        "Write SERVER__TOOL or a built-in tool's name, or remove the list.",
      );
  }
  for (const [index, name] of (data.tools ?? []).entries()) {
    if (!top || top.includes(name)) continue;
    const hint = suggest(name, top, "Add it there. The list has");
    scope.step.get("tools", index).error(`${quote(name)} is not in the top-level tools list.`, hint);
  }
  return (data.tools ?? top)?.map(ours);
}

function retry({ retry: given }: StepData, provider: WrittenProvider | undefined): Retry {
  const corrections = provider === "copilot" ? COPILOT_CORRECTIONS : DEFAULT_RETRY.corrections;
  if (!given) return { ...DEFAULT_RETRY, corrections };
  return {
    attempts: given.max_attempts ?? 1,
    backoff: given.backoff ?? DEFAULT_RETRY.backoff,
    delaySeconds: given.delay_seconds ?? 2,
    on: given.retry_on ?? DEFAULT_RETRY.on,
    corrections: given.max_parse_recovery_attempts ?? corrections,
  };
}
