// What a mock of the happy path cannot show, in each provider's format.
import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { Effort, Message } from "../../../src/core/stored/index.js";
import type { ModelSettings } from "../../../src/settings/served.js";
import { answered, ask, events, KEY, modelAt, PROMPT, rawServer, replyOf, tool } from "./kit.js";
import { chatStream, claudeStream, geminiStream, responsesStream } from "./streams.js";

const CHAT = {
  format: "Chat Completions",
  provider: "openai",
  name: "gpt-5-mini",
  wireApi: "completions",
  stream: chatStream,
  reasons: { length: "length", filtered: "content_filter" },
  overloaded: { error: { type: "server_error", message: "Overloaded" } },
  key: { authorization: `Bearer ${KEY}` },
  cost: (300 * 0.25 + 1000 * 0.025 + 50 * 2) / 1e6,
} as const;

const RESPONSES = {
  ...CHAT,
  format: "Responses",
  wireApi: "responses",
  stream: responsesStream,
  reasons: { length: "max_output_tokens", filtered: "content_filter" },
  overloaded: { type: "error", sequence_number: 9, code: "server_error", message: "Overloaded", param: null },
} as const;

const CLAUDE = {
  format: "Messages",
  provider: "claude",
  name: "claude-sonnet-4-6",
  wireApi: undefined,
  stream: claudeStream,
  reasons: { length: "max_tokens", filtered: "refusal" },
  overloaded: { type: "error", error: { type: "overloaded_error", message: "Overloaded" } },
  key: { "x-api-key": KEY },
  cost: (100 * 3 + 1000 * 0.3 + 200 * 3.75 + 50 * 15) / 1e6,
} as const;

const GEMINI = {
  format: "Gemini",
  provider: "google",
  name: "gemini-2.5-flash",
  wireApi: undefined,
  stream: geminiStream,
  reasons: { length: "MAX_TOKENS", filtered: "SAFETY" },
  overloaded: { error: { code: 503, status: "UNAVAILABLE", message: "Overloaded" } },
  key: { "x-goog-api-key": KEY },
  cost: (300 * 0.3 + 1000 * 0.03 + 50 * 2.5) / 1e6,
} as const;

const FORMATS = [CHAT, RESPONSES, CLAUDE, GEMINI];
type Format = (typeof FORMATS)[number];
type Reply = Parameters<typeof rawServer>[0];

async function serve(
  format: Format,
  reply: Reply = format.stream(),
  name: string = format.name,
  settings: Partial<ModelSettings> = {},
) {
  const { url, requests } = await rawServer(reply);
  const warn = vi.fn();
  const model = await modelAt(format.provider, name, { baseUrl: url, wireApi: format.wireApi }, settings, { warn });
  return { model, requests, warn, sent: () => JSON.stringify(requests.at(-1)?.body) };
}

describe.each(FORMATS)("$format", (format) => {
  const half = format.stream().slice(0, -2);

  it("sends the key, and counts cached tokens in usage and cost", async () => {
    const { model, requests } = await serve(format);
    expect(await replyOf(model)).toMatchObject({
      message: { text: "Looking.", calls: [{ tool: "find", args: '{"id":"7"}' }] },
      usage: {
        input_tokens: 1300,
        output_tokens: 50,
        cache_read_tokens: 1000,
        cost_usd: expect.closeTo(format.cost, 9),
      },
    });
    expect(requests[0]?.headers).toMatchObject(format.key);
  });

  it("sends no key to an endpoint that was given none", async () => {
    const variables = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"];
    for (const name of variables) vi.stubEnv(name, KEY);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { url, requests } = await rawServer(format.stream());
    const at = { baseUrl: url, wireApi: format.wireApi, apiKey: undefined };
    const env = Object.fromEntries(variables.map((name) => [name, KEY]));
    await replyOf(await modelAt(format.provider, format.name, at, {}, { env }));
    expect(Object.keys(requests[0]?.headers ?? {}).filter((name) => /auth|key/.test(name))).toEqual([]);
  });

  it("sends thinking back to its own model, and to no other", async () => {
    const { model, sent } = await serve(format);
    const messages = answered([PROMPT], await replyOf(model));
    await replyOf(model, { messages });
    expect(sent()).toMatch(/Looking\./);
    expect(sent()).toContain("SIGNED");
    for (const other of FORMATS.filter((each) => each !== format)) {
      const next = await serve(other);
      await replyOf(next.model, { messages });
      expect(next.sent()).toContain("Looking.");
      expect(next.sent()).not.toContain("SIGNED");
    }
  });

  it.each(["length", "filtered"] as const)("tells a reply that ends as %s", async (finish) => {
    const { model } = await serve(format, format.stream(format.reasons[finish]));
    expect(await ask(model)).toMatchObject({ finish });
  });

  it("sends a history that a model has made a mess of in a form that is accepted", async () => {
    const messages: Message[] = [
      { role: "user", text: "" },
      { role: "assistant", text: " ", calls: [] },
      { role: "user", text: "half \ud83d" },
      { role: "assistant", text: "", calls: [{ id: "a", tool: "no such.tool", args: '{"cut' }] },
      { role: "tool", call: "a", tool: "no such.tool", text: "", error: true },
    ];
    const { model, sent } = await serve(format);
    await replyOf(model, { messages, system: "" });
    expect(sent()).not.toMatch(/"(text|content|output)":" ?"|no such\.tool|\\ud83d/);
    expect(sent()).toContain("invalid_arguments");
  });

  it.each<[string, Reply, string]>([
    ["ends early", half, "ended"],
    ["is empty", [], "ended"],
    ["is cut", (response) => response.write(events(half), () => response.destroy()), "cut"],
    ["holds an error", [...half, format.overloaded], "Overloaded"],
    ["starts with an error", [format.overloaded], "Overloaded"],
  ])("takes a stream that %s for a passing fault", async (_, reply, words) => {
    const { model, requests } = await serve(format, reply);
    expect(await ask(model)).toMatchObject({ fault: "transient", message: expect.stringContaining(words) });
    expect(requests).toHaveLength(1);
  });

  it("holds the model back after a 429, and keeps the key out of the message", async () => {
    const { model } = await serve(format, (response) =>
      response.writeHead(429, { "retry-after": "600" }).end(`No, ${KEY}`),
    );
    expect(await ask(model)).toMatchObject({ fault: "rate_limit", message: expect.stringContaining("429: No, ***") });
    expect(model.availability.pace.admit(false)).toBeGreaterThan(250_000);
  });

  it("closes the request on an abort", async () => {
    const { model, requests } = await serve(format, (response) => response.write(events(half)));
    const controller = new AbortController();
    const onText = () => controller.abort(new Error("enough"));
    await expect(ask(model, { signal: controller.signal, onText })).rejects.toThrow("enough");
    await vi.waitUntil(() => requests[0]?.closed, 30_000);
  });
});

it.each<[Format, string, Effort, object]>([
  [CHAT, "gpt-5-mini", "low", { reasoning_effort: "low" }],
  [RESPONSES, "gpt-5.2", "xhigh", { reasoning: { effort: "xhigh" } }],
  [RESPONSES, "a-deployment", "high", { reasoning: { effort: "high" }, include: ["reasoning.encrypted_content"] }],
  [CLAUDE, "claude-opus-4-7", "xhigh", { thinking: { type: "adaptive" }, output_config: { effort: "xhigh" } }],
  [CLAUDE, "claude-sonnet-4-20250514", "medium", { thinking: { budget_tokens: 8192 }, max_tokens: 16_384 }],
  [CLAUDE, "claude-opus-5-5", "low", { thinking: { block_binding: { prefix_mismatch_behavior: "drop_block" } } }],
  [GEMINI, "gemini-2.5-pro", "low", { generationConfig: { thinkingConfig: { thinkingBudget: 1024 } } }],
  [GEMINI, "gemini-3.5-flash", "medium", { generationConfig: { thinkingConfig: { thinkingLevel: "medium" } } }],
])("passes effort on (%#)", async (format, name, effort, body) => {
  const { model, requests, warn } = await serve(format, undefined, name);
  await replyOf(model, { effort });
  expect(requests[0]?.body).toMatchObject(body);
  expect(warn).not.toHaveBeenCalled();
});

it.each([
  ["gpt-5-mini", "high", 'openai/gpt-5-mini: it has no reasoning effort "max", so "high" is used.'],
  ["gpt-4o", undefined, 'openai/gpt-4o: it has no reasoning effort "max", so none is sent.'],
])("gives %s the nearest effort, with one warning", async (name, level, warning) => {
  const { model, requests, warn } = await serve(CHAT, undefined, name);
  await replyOf(model, { effort: "max" });
  await replyOf(model, { effort: "max" });
  expect(requests[1]?.body.reasoning_effort).toBe(level);
  expect(warn.mock.calls).toEqual([[warning]]);
});

it.each<[Format, string, object]>([
  [CHAT, "llama", { temperature: 0, max_tokens: 50 }],
  [CHAT, "o3", { max_completion_tokens: 50 }],
  [RESPONSES, "gpt-4o", { temperature: 0, max_output_tokens: 50 }],
  [CLAUDE, "claude-haiku-4-5", { temperature: 0, max_tokens: 50 }],
  [GEMINI, "gemini-2.5-pro", { generationConfig: { temperature: 0, maxOutputTokens: 50 } }],
])("passes temperature and max_tokens on (%#)", async (format, name, body) => {
  const { model, requests } = await serve(format, undefined, name, { temperature: 0, maxTokens: 50 });
  await replyOf(model);
  expect(requests[0]?.body).toMatchObject(body);
});

it("asks the Responses API to store nothing, and to leave schemas as they are", async () => {
  const { model, requests } = await serve(RESPONSES);
  await replyOf(model, { conversation: "c", tools: [tool("find")] });
  expect(requests[0]?.body).toMatchObject({
    store: false,
    include: ["reasoning.encrypted_content"],
    prompt_cache_key: expect.any(String),
    tools: [{ name: "find", strict: false }],
  });
});

it("marks Claude's cache within the four marks allowed, and keeps thinking in its place", async () => {
  const { model, requests, sent } = await serve(CLAUDE);
  let messages = [PROMPT];
  for (let turn = 0; turn < 6; turn++) {
    messages = answered(messages, await replyOf(model, { conversation: "c", system: "Be brief.", messages }));
  }
  const cached = { cache_control: { type: "ephemeral" } };
  const { system, messages: onWire } = requests[5]?.body ?? {};
  expect(sent().match(/cache_control/g)).toHaveLength(3);
  expect(system).toMatchObject([cached]);
  expect(Array.isArray(onWire) && onWire.slice(-3)).toMatchObject([
    { content: [cached] },
    { content: [{ thinking: "Hmm." }, { data: "HIDDEN" }, { text: "Looking." }, { type: "tool_use" }] },
    { content: [cached] },
  ]);
  expect(new Set(sent().match(/"tool_use_id":"[^"]+"/g)).size).toBe(5);
});
