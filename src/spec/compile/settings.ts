// What the worker holds of a file's `runtime`: its models, its tools and where its notices go.
import type { BuiltinGroup } from "../../core/builtin-tools.js";
import type { AgentLaunch, ModelSettings, Notify, Price, ToolSettings } from "../../settings/served.js";
import { agentNamed, CODING_AGENTS, NO_TOOLS, providerNamed, toolSettingsOf } from "../../settings/served.js";
import * as shared from "../../settings/shared.js";
import type { Cursor } from "../read/tree.js";
import type { McpServerData, ProviderData, RuntimeData, WorkflowData, WrittenProvider } from "../schema/settings.js";
import { agentName, launchKeys } from "../schema/settings.js";
import { digest, keysAsWritten } from "./digest.js";
import { refuseHeld } from "./held.js";
import { type Load, type ModelSource, runtimeAt } from "./scope.js";

/** The keys of the provider object that only some providers take. */
const ONLY_FOR: Record<string, WrittenProvider[]> = {
  type: ["copilot"],
  wire_api: ["openai", "azure", "copilot"],
  api_version: ["azure", "copilot", "aca"],
  azure: ["azure", "copilot"],
  ...Object.fromEntries(Object.keys(launchKeys).map((key) => [key, agentName.options])),
};

/** The provider that the file names at `at`. Undefined if that name did not parse. */
export function writtenProvider(provider: RuntimeData["provider"], at: Cursor): WrittenProvider | undefined {
  const name = typeof provider === "string" ? provider : provider?.name;
  return name ?? (at.text === undefined && !at.has("name") ? "copilot" : undefined);
}

export const providerAt = (file: { at: Cursor }): Cursor => runtimeAt(file).get("provider");

export function providerOf(source: ModelSource): string | undefined {
  const name = writtenProvider(source.settings.runtime?.provider, providerAt(source));
  return name && (providerNamed(name) ?? agentNamed(name) ?? name);
}

/** `own`, unless it leaves its provider to one of `above`: by naming none, or only that one's name, or all the same. */
export function modelSource(own: ModelSource, above: ModelSource[]): ModelSource {
  const at = providerAt(own);
  const bare = at.keys().every((key) => key === "name");
  const isSame = (other: ModelSource) =>
    bare
      ? providerOf(other) === providerOf(own)
      : digest(keysAsWritten(providerAt(other), Boolean)) === digest(keysAsWritten(at, Boolean));
  return above.find((other) => !at.given || isSame(other)) ?? own;
}

/** Call it once every file's steps are compiled. */
export function modelSettings(source: ModelSource, load: Load): ModelSettings {
  const { runtime = {}, cost } = source.settings;
  const [at, name = ""] = [providerAt(source), providerOf(source)];
  const written = providerNamed(name);
  const given = typeof runtime.provider === "object" && !load.override ? runtime.provider : undefined;
  const settings = given && providerSettings(given, at, load);
  const agent = agentNamed(load.override ?? name);
  const defaultAgent = agent && agent + source.suffix;
  if (defaultAgent) load.agents.set(defaultAgent, launchOf({ ...given, name: agent }, at));
  const { requestTimeoutSeconds: timeoutSeconds = 600, ...others } = shared.fromFile(shared.MODEL_OPTIONS, runtime);
  return {
    ...others,
    timeoutSeconds,
    provider: providerNamed(load.override ?? name) ?? "copilot",
    ...(load.agents.size > 0 && { agents: load.agents, defaultAgent }),
    providers: written && settings ? { [written]: settings } : {},
    defaultModel: load.options.model ?? (runtime.default_model || undefined),
    prices: prices(cost),
  };
}

export function launchOf(data: ProviderData, at: Cursor): AgentLaunch {
  const { name = "acp" } = data;
  if (name === "acp" && !at.has("command")) {
    const hint = `Write provider: { name: acp, command: PROGRAM }, or name one of ${CODING_AGENTS.join(", ")}.`;
    at.error("The provider acp needs a command.", hint);
  }
  for (const key of ["base_url", "api_key", "auth_token", "bearer_token", "headers"].filter((each) => at.has(each)))
    at.get(key).key.error(
      `A coding agent does not take "${key}".`,
      "It uses its own sign-in. Give it variables under env.",
    );
  return { name: agentNamed(name) ?? "acp", ...shared.fromFile(shared.LAUNCH_OPTIONS, data) };
}

export function checkProviders({ providers, override, report, checking }: Load): void {
  for (const [name, place] of providers) {
    if (override ?? providerNamed(name) ?? agentNamed(name)) continue;
    const message = `curfew cannot call the provider ${name}, so this file needs --provider.`;
    report.add(checking ? "warning" : "error", place, message, "For example: --provider claude --model NAME.");
  }
}

function providerSettings(data: ProviderData, at: Cursor, load: Load): shared.ProviderSettings {
  const name = writtenProvider(data, at);
  for (const [key, names] of Object.entries(ONLY_FOR)) {
    if (!name || !at.has(key) || names.includes(name)) continue;
    at.get(key).key.error(`The provider ${name} does not take "${key}".`, `It is for ${names.join(", ")}.`);
  }
  for (const key of ["api_key", "auth_token", "bearer_token"] as const)
    if (data[key]?.trim() === "") refuseHeld(at.get(key), load, `${key} is blank.`, "Give it a value, or remove it.");
  return {
    ...shared.fromFile(shared.PROVIDER_OPTIONS, data),
    baseUrl: data.base_url || undefined,
    bearerToken: data.auth_token ?? data.bearer_token,
    apiVersion: data.api_version ?? data.azure?.api_version,
  };
}

function prices(cost: WorkflowData["cost"]): Map<string, Price> {
  return new Map(
    Object.entries(cost?.pricing ?? {}).map(([model, price]) => [
      model,
      {
        input: price.input_per_mtok,
        output: price.output_per_mtok,
        cacheRead: price.cache_read_per_mtok ?? 0,
        cacheWrite: price.cache_write_per_mtok ?? 0,
      },
    ]),
  );
}

/** `at` is the root file's `runtime` mapping. Call it once every file's steps are compiled. */
export function toolSettings(runtime: RuntimeData, at: Cursor, load: Load): ToolSettings {
  const output = shared.fromFile(shared.OUTPUT_OPTIONS, runtime.tool_output);
  const toolOutput = { ...output, spillDir: output.spillDir || undefined };
  const servers = Object.entries(runtime.mcp_servers ?? {});
  return {
    ...NO_TOOLS,
    ...toolSettingsOf({ ...shared.fromFile(shared.TOOL_OPTIONS, runtime), toolOutput }),
    mcpServers: new Map(servers.map(([name, data]) => [name, mcpServer(data, at.get("mcp_servers", name))])),
    builtinTools: builtinTools(runtime, load),
  };
}

/** Copilot, and the providers that curfew cannot call, are agents with tools of their own, which a file counts on. */
function builtinTools(
  { builtin_tools: own }: RuntimeData,
  { options, override, providers, report }: Load,
): BuiltinGroup[] {
  const [name, place] = [...providers].find(([each]) => each === "copilot" || (override && !providerNamed(each))) ?? [];
  if (own || options.builtinTools || !place || agentNamed(override ?? ""))
    return [...new Set([...(own ?? []), ...(options.builtinTools ?? [])])];
  report.warn(
    place,
    `This file was written for ${name}, so its agents get the built-in tools that read files, and no others.`,
    "Choose with workflow.runtime.builtin_tools or --builtin-tools: read, write, shell, delegate.",
  );
  return ["read"];
}

function mcpServer(data: McpServerData, at: Cursor): shared.McpServer {
  const { command = "", args, cwd, url, timeout = 0 } = data;
  const { type = url === undefined || command ? "stdio" : /\/sse\/?(\?|$)/.test(url) ? "sse" : "http" } = data;
  const needed = type === "stdio" ? "command" : "url";
  if (!at.has(needed) && at.has("type") === (data.type !== undefined))
    at.key.error(`An MCP server of the type ${type} needs "${needed}".`);
  const common = { ...shared.fromFile(shared.MCP_OPTIONS, data), timeoutMs: timeout > 0 ? timeout : undefined };
  if (type !== "stdio") return { type, url: url ?? "", headers: data.headers, ...common };
  // A coding agent starts its servers itself, and its protocol has no place for a folder.
  const launch = cwd
    ? { command: "sh", args: ["-c", 'cd -- "$0" && exec "$@"', cwd, command, ...(args ?? [])] }
    : { command, args };
  return { type, ...launch, env: data.env, ...common };
}

/** By host and path. Slack's workflow triggers are left out, since they read the fields of our JSON. */
const WELL_KNOWN: [RegExp, Notify["format"]][] = [
  [/^hooks\.slack(-gov)?\.com\/services\//, "slack"],
  [/^chat\.googleapis\.com\//, "slack"],
  [/^((ptb|canary)\.)?discord(app)?\.com\/api\/.*\/slack\/?$/, "slack"],
  [/^((ptb|canary)\.)?discord(app)?\.com\/api\//, "discord"],
  [/^ntfy\.sh\/./, "text"],
  // Mattermost, on any host.
  [/\/hooks\/[a-z0-9]{26}\/?$/, "slack"],
];

function formatFor({ hostname, pathname, searchParams }: URL, headers: object = {}): Notify["format"] | undefined {
  // ntfy fills a template from the fields of a JSON body.
  if ([...searchParams.keys(), ...Object.keys(headers)].some((key) => /^((x-)?template|tpl)$/i.test(key)))
    return "json";
  return WELL_KNOWN.find(([address]) => address.test(hostname + pathname))?.[1];
}

/** `at` is the root file's `runtime.notify`. */
export function notifySettings({ notify }: RuntimeData, at: Cursor, load: Load): Notify | undefined {
  if (!notify) return undefined;
  const { url, headers, command, args = [], format, secret } = notify;
  const refuse = (key: string, message: string, within = at) => refuseHeld(within.get(key), load, message);
  if (at.has("url") === at.has("command")) at.key.error('notify needs either "url" or "command".');
  if (secret?.trim() === "") refuse("secret", "secret is blank, so nothing would be signed.");
  if (command?.trim() === "") refuse("command", "command is blank.");
  if (url === undefined) return { command: command ?? "", args, format: format ?? "json", secret };
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!/^https?:$/.test(parsed?.protocol ?? "")) refuse("url", "url must start with http:// or https://.");
  else if (parsed?.username || parsed?.password) refuse("url", "url cannot hold a password: put it under headers.");
  for (const [name, value] of Object.entries(headers ?? {})) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^\t -~\x80-\xff]/.test(value.trim()))
      refuse(name, "A header's name must be one word, and its value one line of Latin-1 text.", at.get("headers"));
  }
  return { url, headers, format: format ?? (parsed && formatFor(parsed, headers)) ?? "json", secret };
}
