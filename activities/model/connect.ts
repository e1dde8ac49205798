// Chooses the wire for a model. Each provider's package is loaded when a model first needs it.
import { CurfewError } from "../../src/core/errors.js";
import { hash } from "../../src/core/hash.js";
import { EFFORTS, type Effort } from "../../src/core/plan.js";
import { type AiSdkModel, aiSdkWire, type CallOptions } from "./ai-sdk.js";
import { chatWire } from "./chat.js";
import { openAiReasons } from "./effort.js";
import type { Endpoint, Format } from "./endpoints.js";
import { fetchFor } from "./fetch.js";
import type { Listing } from "./prices.js";
import { sendableName } from "./sendable.js";
import { TUNINGS, type Tuning } from "./tuning.js";
import type { Sampling, Wire } from "./wire.js";

export interface Target extends Sampling {
  id: string;
  name: string;
  warn(message: string): void;
}

export interface Connection {
  wire: Wire;
  levels: readonly Effort[];
  listing: Listing;
}

const SELLERS = { openai: "openai", claude: "anthropic", google: "google", azure: "azure" };

function sampled(options: CallOptions, { temperature, maxTokens }: Sampling): CallOptions {
  return { ...options, temperature, maxOutputTokens: maxTokens };
}

/** An id from another provider, earlier in the conversation, may have a form that these refuse. */
function plainId(id: string): string {
  return /^[\w-]{1,64}$/.test(id) ? id : `call_${hash(id)}`;
}

type Factory = (settings: { baseURL: string; apiKey: string; fetch: typeof fetch }) => (name: string) => AiSdkModel;

async function loadPackage(format: Exclude<Format, "completions">): Promise<Factory> {
  if (format === "messages") return (await import("@ai-sdk/anthropic")).createAnthropic;
  if (format === "gemini") return (await import("@ai-sdk/google")).createGoogleGenerativeAI;
  const { createOpenAI } = await import("@ai-sdk/openai");
  return (settings) => createOpenAI(settings).responses;
}

async function wireTo(endpoint: Endpoint, target: Target): Promise<Wire> {
  const { format, baseUrl: baseURL } = endpoint;
  if (format === "completions") {
    const modern = endpoint.official || openAiReasons(target.name);
    return chatWire({ ...target, endpoint, maxTokensKey: modern ? "max_completion_tokens" : "max_tokens" });
  }
  const create = await loadPackage(format);
  return aiSdkWire({
    owner: `${format}:${target.id}`,
    toolName: sendableName,
    callId: plainId,
    // Given no key, a package would take the environment's. The real one, if any, is added by `fetchFor`.
    model: (request) => create({ baseURL, apiKey: "unused", fetch: fetchFor(endpoint, request) })(target.name),
    tune: (options, request) => TUNINGS[format].tune(sampled(options, target), target.name, request),
    warn: target.warn,
  });
}

export async function connectEndpoint(endpoint: Endpoint, target: Target): Promise<Connection> {
  const sellers = [{ providerApiUrl: endpoint.baseUrl }, { providerId: SELLERS[endpoint.provider] }];
  return {
    wire: await wireTo(endpoint, target),
    levels: TUNINGS[endpoint.format].levels(target.name),
    listing: { name: target.name, sellers },
  };
}

/** The tuning for a user's own model, if it comes from a package that curfew knows. */
function tuningOf({ provider, specificationVersion }: AiSdkModel): Tuning {
  if (provider.includes("anthropic")) return TUNINGS.messages;
  if (provider.startsWith("google")) return TUNINGS.gemini;
  if (provider === "openai.responses") return TUNINGS.responses;
  if (provider === "openai.chat") return TUNINGS.completions;
  if (specificationVersion !== "v4") return { levels: () => [], tune: (options) => options };
  return {
    levels: () => EFFORTS,
    tune: (options, _name, { effort }) => ({ ...options, reasoning: effort }),
  };
}

export function connectCustom(model: AiSdkModel, target: Target): Connection {
  if (!["v2", "v3", "v4"].includes(model?.specificationVersion) || typeof model.doStream !== "function") {
    throw new CurfewError(`The model "${target.name}" is not an AI SDK language model of specification v2, v3 or v4.`);
  }
  const tuning = tuningOf(model);
  const scripted = model.provider === "scripted";
  const wire = aiSdkWire({
    owner: `${model.provider}:${model.modelId}`,
    // A script is written against the tools' own names.
    toolName: scripted ? (name) => name : sendableName,
    callId: (id) => id,
    model: () => model,
    tune: (options, request) => tuning.tune(sampled(options, target), model.modelId, request),
    warn: target.warn,
  });
  const listing = { name: model.modelId, sellers: [{ providerId: model.provider.split(".")[0] }] };
  return { wire, levels: tuning.levels(model.modelId), listing };
}
