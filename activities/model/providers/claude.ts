// Anthropic's Claude, and other servers that speak its Messages API.
import type { JSONObject, LanguageModelV3Message } from "@ai-sdk/provider";
import type { JsonObject } from "../../../src/core/json.js";
import { EFFORTS, type Effort } from "../../../src/core/stored/index.js";
import { type ModelTarget, THREE_LEVELS, versionOf } from "../connection.js";
import { type Endpoint, endpointFor, type HttpProvider } from "../endpoint.js";
import { withPlainKeys } from "../sendable.js";
import { type PackageApi, packageConnection } from "../wires/ai-sdk.js";

export const claude: HttpProvider = {
  name: "claude",
  url: "https://api.anthropic.com/v1",
  host: /^api\.anthropic\.com$/,
  urlVariable: "ANTHROPIC_BASE_URL",
  keyVariables: ["ANTHROPIC_API_KEY"],
  tokenVariables: ["ANTHROPIC_AUTH_TOKEN"],
  keyHeader: "x-api-key",
  connect: async (target) => packageConnection(messagesApi, "anthropic", claudeEndpoint(target), target),
};

const BUDGETS: Record<Effort, number> = { low: 2048, medium: 8192, high: 16_384, xhigh: 24_576, max: 30_720 };
const MAX_TOKENS = 8192;
/** Thinking at a level has no budget of its own, and counts against the reply's limit. */
const MAX_TOKENS_WITH_THINKING = 32_000;

const claudeVersion = (name: string) => versionOf(name, /claude-(?:[a-z]+-)?(\d+)(?:[-.](\d{1,2})(?!\d))?/);

/** Whether the model is told a level. Earlier ones, and other makers' behind the same format, are given a budget. */
const adapts = (name: string): boolean => name.includes("claude") && (claudeVersion(name) ?? Infinity) >= 406;

export function claudeLevels(name: string): readonly Effort[] {
  const version = claudeVersion(name) ?? Infinity;
  if (version < 307) return [];
  return version === 406 ? [...THREE_LEVELS, "max"] : EFFORTS;
}

function thinking(name: string, effort: Effort | undefined): JSONObject {
  // These models refuse earlier thinking once anything before it has changed, as it does in a compaction.
  if ((claudeVersion(name) ?? 0) >= 501)
    return { effort, thinking: { type: "adaptive", blockBinding: { prefixMismatchBehavior: "drop_block" } } };
  if (!effort) return {};
  if (adapts(name)) return { effort, thinking: { type: "adaptive" } };
  return { thinking: { type: "enabled", budgetTokens: BUDGETS[effort] } };
}

/**
 * Marks where the cache may end: the system prompt, which sessions share; this request's end; and the last request's
 * end, because the provider looks only twenty blocks back for it.
 */
function withCacheMarks(prompt: LanguageModelV3Message[]): LanguageModelV3Message[] {
  const lastEnd = prompt.findLastIndex((message) => message.role === "assistant") - 1;
  const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
  return prompt.map((message, index) =>
    message.role === "system" || index === lastEnd || index === prompt.length - 1
      ? { ...message, providerOptions }
      : message,
  );
}

export const messagesApi: PackageApi = {
  format: "messages",
  load: async () => (await import("@ai-sdk/anthropic")).createAnthropic,
  levels: claudeLevels,
  tune: (options, name, { effort, conversation }) => ({
    ...options,
    // Writing to the cache costs extra, and nothing would read what a one-off wrote.
    prompt: conversation === undefined ? options.prompt : withCacheMarks(options.prompt),
    tools: options.tools?.map((tool) =>
      tool.type === "function" ? { ...tool, inputSchema: withPlainKeys(tool.inputSchema as JsonObject) } : tool,
    ),
    maxOutputTokens: options.maxOutputTokens ?? (adapts(name) ? MAX_TOKENS_WITH_THINKING : MAX_TOKENS),
    providerOptions: { anthropic: thinking(name, effort) },
  }),
};

/** Anthropic's own client takes an address without the version, and the AI SDK takes one with it. */
export function claudeEndpoint(target: ModelTarget): Endpoint {
  const endpoint = endpointFor(claude, target);
  return { ...endpoint, baseUrl: `${endpoint.baseUrl.replace(/\/v1$/, "")}/v1` };
}
