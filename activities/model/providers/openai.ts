// OpenAI, and every server that speaks one of its two APIs: gateways, Ollama, vLLM and llama.cpp.
import { hash } from "../../../src/core/hash.js";
import { EFFORTS, type Effort } from "../../../src/core/stored/index.js";
import type { ProviderSettings } from "../../../src/settings/shared.js";
import { type ModelConnection, type ModelTarget, THREE_LEVELS, versionOf, type Workaround } from "../connection.js";
import { type Endpoint, endpointFor, type HttpProvider } from "../endpoint.js";
import { WANTS_RESPONSES } from "../faults.js";
import { type PackageApi, packageConnection, type Tuning } from "../wires/ai-sdk.js";
import { CHAT_WORKAROUNDS, chatWire } from "../wires/chat.js";

export type Api = NonNullable<ProviderSettings["wireApi"]>;

export const gptVersion = (name: string): number => versionOf(name, /^gpt-(\d\d?)(?:\.(\d+))?\b/) ?? 0;

const reasons = (name: string): boolean => /^(o\d|codex|gpt-([5-9]|[1-2]\d)\b(?!-chat))/.test(name);

export function openAiLevels(name: string): readonly Effort[] {
  if (/^(gpt-[34]|gpt-5-chat|chatgpt)/.test(name)) return [];
  if (name.startsWith("gpt-5-pro")) return ["high"];
  if (gptVersion(name) >= 506) return EFFORTS;
  return gptVersion(name) >= 502 || name.includes("codex-max") ? [...THREE_LEVELS, "xhigh"] : THREE_LEVELS;
}

export const responsesApi: PackageApi = {
  format: "responses",
  async load() {
    const { createOpenAI } = await import("@ai-sdk/openai");
    return (settings) => createOpenAI(settings).responses;
  },
  levels: openAiLevels,
  tune: (options, _name, { effort, conversation }) => ({
    ...options,
    // Left unsaid, the API makes a schema strict, and with that every optional argument required.
    tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
    providerOptions: {
      openai: {
        store: false,
        promptCacheKey: conversation && hash(conversation),
        // The package goes by the model's name, which says nothing if it is a deployment's.
        ...(effort && { reasoningEffort: effort, forceReasoning: true }),
      },
    },
  }),
};

/** For a user's own model from the AI SDK's package. curfew's own client needs none. */
export const chatTuning: Tuning = {
  levels: openAiLevels,
  tune: (options, _name, { effort }) => ({
    ...options,
    providerOptions: effort && { openai: { reasoningEffort: effort } },
  }),
};

/**
 * Speaks the API that `wire_api` names. Without it, starts with `likely`, changes to Responses if the server asks for
 * that, and to Chat Completions for good if the server has no Responses.
 */
export function connectOpenAi(target: ModelTarget, likely: Api, endpointOf: (api: Api) => Endpoint, seller: string) {
  const { name, settings } = target;
  const endpoint = endpointOf("completions");
  const overResponses = packageConnection(responsesApi, seller, endpointOf("responses"), target);
  const chat = chatWire(endpoint, target, endpoint.official || reasons(name));
  const apiOf = (inForce: ReadonlySet<Workaround>): Api =>
    settings.wireApi ?? (inForce.has(noResponses) ? "completions" : inForce.has(responses) ? "responses" : likely);
  const responses: Workaround = {
    helps: ({ text }, { workarounds }) => apiOf(workarounds) === "completions" && WANTS_RESPONSES.test(text),
  };
  const noResponses: Workaround = {
    helps: ({ status = 0 }, { workarounds }) => apiOf(workarounds) === "responses" && [404, 405, 501].includes(status),
  };
  const ownService = endpoint.official && seller === "openai";
  return {
    ...overResponses,
    wire: (request) => (apiOf(request.workarounds) === "responses" ? overResponses.wire : chat)(request),
    workarounds: [...(settings.wireApi || ownService ? [] : [responses, noResponses]), ...CHAT_WORKAROUNDS],
    attachesToResults: (inForce) => apiOf(inForce) === "responses",
  } satisfies ModelConnection;
}

export const openai: HttpProvider = {
  name: "openai",
  url: "https://api.openai.com/v1",
  host: /(^|\.)api\.openai\.com$/,
  urlVariable: "OPENAI_BASE_URL",
  keyVariables: ["OPENAI_API_KEY"],
  ambientHeaders: { "openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID" },
  async connect(target) {
    const endpoint = endpointFor(openai, target);
    return connectOpenAi(target, endpoint.official ? "responses" : "completions", () => endpoint, "openai");
  },
};
