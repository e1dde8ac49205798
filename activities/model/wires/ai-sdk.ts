// Calls an AI SDK model's `doStream` directly: `streamText` would check the whole prompt again on every turn.
import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { lazily } from "../../../src/core/cached.js";
import { hash } from "../../../src/core/hash.js";
import type { Effort } from "../../../src/core/stored/index.js";
import type { AiSdkModel } from "../../../src/settings/served.js";
import type { ModelConnection, ModelTarget, Wire, WireRequest } from "../connection.js";
import { type Endpoint, headersWith } from "../endpoint.js";
import { relay } from "../http.js";
import { sendableName, sendableSchema } from "../sendable.js";
import { type PromptStyle, promptWriter } from "./ai-prompt.js";
import { type AiStream, readAiReply } from "./ai-reply.js";

type CallOptions = LanguageModelV3CallOptions & {
  /** Version 4's setting for effort. */
  reasoning?: string;
};

/** What one provider's package has to be told. */
export interface Tuning {
  levels(name: string): readonly Effort[];
  /** Adds what is particular to the provider, such as effort and marks for its prompt cache. */
  tune(options: CallOptions, name: string, request: WireRequest): CallOptions;
}

interface AiSdkWireOptions extends PromptStyle {
  /** The model for one request, so that its `fetch` can report to that request. */
  model(request: WireRequest): Promise<AiSdkModel>;
  tuning: Tuning;
}

export function aiSdkWire(wire: AiSdkWireOptions): Wire {
  const writePrompt = promptWriter(wire);
  return async (request) => {
    const tools = request.tools.map(({ name, description, schema }) => ({
      type: "function" as const,
      name: wire.toolName(name),
      description,
      inputSchema: sendableSchema(schema),
    }));
    const options: CallOptions = {
      prompt: writePrompt(request.system, request.messages),
      abortSignal: request.signal,
      temperature: request.temperature,
      maxOutputTokens: request.maxTokens,
      ...(tools.length > 0 && { tools, toolChoice: { type: "auto" } }),
    };
    const model = await wire.model(request);
    const { stream } = await model.doStream(wire.tuning.tune(options, model.modelId, request) as never);
    return readAiReply(stream as AiStream, wire.owner, request);
  };
}

const KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key"];

/** The `fetch` that a package makes one request with. The endpoint's credentials take the place of the package's. */
function fetchFor(endpoint: Endpoint, { signal, onActivity, token }: WireRequest): typeof fetch {
  return (input, init) => {
    const url = new URL(String(input));
    for (const [name, value] of new URLSearchParams(endpoint.query)) url.searchParams.set(name, value);
    const given = [...new Headers(init?.headers)].filter(([name]) => !KEY_HEADERS.includes(name));
    const headers = { ...Object.fromEntries(given), ...headersWith(endpoint, token) };
    return relay({ url, headers, body: String(init?.body), signal, onActivity });
  };
}

type Package = (settings: { baseURL: string; apiKey: string; fetch: typeof fetch }) => (name: string) => AiSdkModel;

/** A provider's API, as one of the AI SDK's packages speaks it. */
export interface PackageApi extends Tuning {
  /** Names the API in stored replies. */
  format: string;
  /** Called at the first request. */
  load(): Promise<Package>;
}

/** `seller` names the provider in the price table. */
export function packageConnection(api: PackageApi, seller: string, endpoint: Endpoint, target: ModelTarget) {
  const { id, name } = target;
  const load = lazily(api.load);
  const wire = aiSdkWire({
    owner: `${api.format}:${id}`,
    toolName: sendableName,
    // An id from another provider, earlier in the conversation, may have a form that these refuse.
    callId: (call) => (/^[\w-]{1,64}$/.test(call) ? call : `call_${hash(call)}`),
    // Given no key, a package would take the environment's. The real one, if any, is added by `fetchFor`.
    model: async (request) =>
      (await load())({ baseURL: endpoint.baseUrl, apiKey: "unused", fetch: fetchFor(endpoint, request) })(name),
    tuning: api,
  });
  const listing = { name, sellers: [{ providerApiUrl: endpoint.baseUrl }, { providerId: seller }] };
  return { wire, attachesToResults: () => true, levels: api.levels(name), listing } satisfies ModelConnection;
}
