// Resolving a model makes no request, so these tests may name real addresses.
import { createAnthropic } from "@ai-sdk/anthropic";
import type { LanguageModelV2, LanguageModelV2StreamPart } from "@ai-sdk/provider";
import { describe, expect, it } from "vitest";
import { endpointFor } from "../../../activities/model/endpoint.js";
import { defaultModelSettings, type ModelRef } from "../../../activities/model/index.js";
import { azureEndpoint } from "../../../activities/model/providers/azure.js";
import { claudeEndpoint } from "../../../activities/model/providers/claude.js";
import { openai } from "../../../activities/model/providers/openai.js";
import { CurfewError } from "../../../src/core/errors.js";
import type { AiSdkModel, ModelSettings } from "../../../src/settings/served.js";
import type { ProviderSettings } from "../../../src/settings/shared.js";
import { scriptedModel } from "../../../src/testing/scripted-model.js";
import { chatServer, KEY, modelAt, modelsWith, rawServer, replyOf } from "./kit.js";
import { chatStream, claudeStream } from "./streams.js";

const env = { OPENAI_API_KEY: "openai-key", ANTHROPIC_API_KEY: "claude-key", GEMINI_API_KEY: "google-key" };
const customModels = new Map([["mine", scriptedModel([])]]);

describe("choosing a model", () => {
  it.each<[ModelRef, Partial<ModelSettings>, string]>([
    [{}, {}, "openai/gpt-5.6-terra"],
    [{ model: "o3" }, {}, "openai/o3"],
    [{ model: "anthropic/claude-x" }, {}, "claude/claude-x"],
    [{ model: "meta/llama" }, {}, "openai/meta/llama"],
    [{ provider: "openai", model: "google/gemma" }, {}, "openai/google/gemma"],
    [{}, { defaultModel: "google/gemma" }, "openai/google/gemma"],
    [{ provider: "claude" }, { defaultModel: "o3" }, "claude/claude-sonnet-5-5"],
    [{ model: "mine" }, {}, "custom/mine"],
    [{}, { defaultModel: "mine" }, "custom/mine"],
    [{ provider: "openai", model: "mine" }, {}, "openai/mine"],
  ])("takes %j with %j for %s", async (ref, settings, id) => {
    expect((await modelsWith(settings, { env, customModels }).resolve(ref)).id).toBe(id);
  });

  it("shares one pace among all who name a model, and not with other models", async () => {
    const models = modelsWith({ requestsPerMinute: 0.01 }, { env });
    const refs = [{ model: "o3" }, { model: "openai/o3" }, { model: "gpt-4o" }];
    const resolved = await Promise.all(refs.map((ref) => models.resolve(ref)));
    expect(resolved.map((model) => model.availability.pace.admit(false) > 0)).toEqual([false, true, false]);
  });

  it.each<[ModelRef, ModelSettings["providers"], RegExp]>([
    [{ provider: "hermes" }, {}, /"hermes".*--provider/],
    [{ provider: "claud" }, {}, /Did you mean "claude"/],
    [{ provider: "claude" }, {}, /no key\. Set ANTHROPIC_API_KEY/],
    [{ provider: "azure" }, {}, /no address\. Set AZURE_OPENAI_ENDPOINT/],
    [{}, { openai: { baseUrl: "localhost:8080" } }, /base_url .* http:\/\//],
    [{}, { openai: { baseUrl: "https://api.openai.com/v1" } }, /OPENAI_API_KEY is never sent to a base_url/],
  ])("refuses %j with %j", async (ref, providers, message) => {
    const resolving = modelsWith({ providers }, { env: { OPENAI_API_KEY: KEY } }).resolve(ref);
    await expect(resolving).rejects.toThrow(message);
    await expect(resolving).rejects.toBeInstanceOf(CurfewError);
  });

  it("defaults to the first provider that has a key", () => {
    const environments = [{}, env, { OPENAI_API_KEY: " ", ANTHROPIC_AUTH_TOKEN: "t" }, { GOOGLE_API_KEY: "k" }];
    const providers = environments.map((each) => defaultModelSettings(each).provider);
    expect(providers).toEqual(["openai", "openai", "claude", "google"]);
  });
});

describe("endpoints", () => {
  const azure = { AZURE_OPENAI_ENDPOINT: "https://r.openai.azure.com/", AZURE_OPENAI_API_KEY: "k" };

  const endpoints = { openai: (target) => endpointFor(openai, target), claude: claudeEndpoint, azure: azureEndpoint };

  it.each<[keyof typeof endpoints, ProviderSettings, object, object]>([
    ["openai", {}, env, { official: true, baseUrl: "https://api.openai.com/v1" }],
    ["claude", {}, { ANTHROPIC_BASE_URL: "http://gateway.test/claude/" }, { baseUrl: "http://gateway.test/claude/v1" }],
    ["claude", { baseUrl: "http://gateway.test/v1" }, {}, { baseUrl: "http://gateway.test/v1" }],
    ["claude", { bearerToken: "t" }, env, { headers: { authorization: "Bearer t" } }],
    ["claude", { apiKey: "k" }, { ANTHROPIC_AUTH_TOKEN: "t" }, { headers: { "x-api-key": "k" } }],
    ["azure", {}, azure, { baseUrl: "https://r.openai.azure.com/openai/v1", query: "", headers: { "api-key": "k" } }],
    [
      "azure",
      { wireApi: "responses", apiVersion: "2025-04-01-preview" },
      azure,
      { baseUrl: "https://r.openai.azure.com/openai", query: "?api-version=2025-04-01-preview" },
    ],
  ])("of %s with %j", (provider, settings, variables, endpoint) => {
    const target = { name: "m", settings, env: variables };
    expect(endpoints[provider](target, settings.wireApi ?? "completions")).toEqual(expect.objectContaining(endpoint));
  });

  it("sends the environment's key to the environment's address", async () => {
    const server = await chatServer(["Hi."]);
    await replyOf(await modelsWith({}, { env: { ...env, OPENAI_BASE_URL: server.url } }).resolve({}));
    expect(server.requests[0]?.headers.authorization).toBe("Bearer openai-key");
  });

  it("lists every secret", () => {
    const headers = { Authorization: "Bearer header-token", "X-Team": "blue" };
    const providers = {
      copilot: { apiKey: "file-key", headers, baseUrl: "http://me:password@gateway.test?key=query" },
    };
    const secrets = modelsWith({ providers }, { env: { ...env, GH_TOKEN: "gh" } }).secrets();
    expect(secrets.toSorted()).toEqual(
      [...Object.values(env), "gh", "file-key", "header-token", "password", "query"].sort(),
    );
  });
});

describe("prices and windows", () => {
  async function priced(name: string, settings: Partial<ModelSettings> = {}) {
    const model = await modelAt("openai", name, { baseUrl: (await rawServer(chatStream())).url }, settings);
    return { priced: model.priced, window: model.contextWindow, cost: (await replyOf(model)).usage.cost_usd };
  }

  it("come from the table", async () => {
    expect(await priced("gpt-4o")).toEqual({ priced: true, window: 128_000, cost: 0.0025 });
    expect(await priced("local")).toEqual({ priced: false, window: undefined, cost: 0 });
  });

  it.each(["gpt-4o", "local"])("come from the settings first, for %s", async (name) => {
    const prices = new Map([[name, { input: 1000, output: 2000, cacheRead: 100 }]]);
    expect(await priced(name, { prices, contextWindow: 4096 })).toEqual({ priced: true, window: 4096, cost: 0.5 });
  });
});

describe("a user's own model", () => {
  const resolve = (model: AiSdkModel) =>
    modelsWith({}, { customModels: new Map([["mine", model]]) }).resolve({ model: "mine" });
  const streamOf = <Part>(parts: Part[]) => ({
    stream: new ReadableStream<Part>({
      start(controller) {
        for (const part of parts) controller.enqueue(part);
        controller.close();
      },
    }),
  });

  it("gets the caching and prices of its provider", async () => {
    const { url, requests } = await rawServer(claudeStream());
    const model = await resolve(createAnthropic({ baseURL: url, apiKey: KEY })("claude-sonnet-4-6"));
    expect((await replyOf(model, { conversation: "c" })).usage.cost_usd).toBe(0.0021);
    expect(JSON.stringify(requests[0]?.body)).toContain("cache_control");
  });

  it("may be of specification v2", async () => {
    const usage = { inputTokens: 9, outputTokens: 2, totalTokens: 11, cachedInputTokens: 4 };
    const model: Pick<LanguageModelV2, keyof AiSdkModel> = {
      specificationVersion: "v2",
      provider: "old",
      modelId: "old",
      doStream: async () =>
        streamOf<LanguageModelV2StreamPart>([
          { type: "text-delta", id: "t", delta: "Hal" },
          { type: "finish", finishReason: "length", usage },
        ]),
    };
    expect(await replyOf(await resolve(model))).toMatchObject({
      finish: "length",
      message: { text: "Hal" },
      usage: { input_tokens: 9, output_tokens: 2, cache_read_tokens: 4 },
    });
  });

  it("may be of specification v4, which has a setting for effort", async () => {
    const usage = { inputTokens: { total: 9 }, outputTokens: { total: 2 } };
    const doStream = async ({ reasoning }: { reasoning?: string }) =>
      streamOf([
        { type: "text-delta", id: "t", delta: reasoning },
        { type: "finish", finishReason: { unified: "stop" }, usage },
      ]);
    const model = await resolve({ specificationVersion: "v4", provider: "new", modelId: "new", doStream });
    expect((await replyOf(model, { effort: "max" })).message.text).toBe("max");
  });

  it("is given up on an abort, even if it takes no notice", async () => {
    const model = await resolve({ ...scriptedModel([]), doStream: () => new Promise(() => {}) });
    await expect(replyOf(model, { signal: AbortSignal.timeout(20) })).rejects.toThrow(/timeout/);
  });

  it("is refused if it is no language model", async () => {
    await expect(resolve("gpt-4o" as never)).rejects.toThrow(/"mine" is not an AI SDK language model/);
  });
});
