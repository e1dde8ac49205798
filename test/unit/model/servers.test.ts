// Servers that refuse some requests, or that reply in ways of their own.
import { describe, expect, it } from "vitest";
import { sendableSchema } from "../../../activities/model/sendable.js";
import { skipThinking, withoutThinking } from "../../../activities/model/thinking.js";
import { strictProviders } from "../../support/providers.js";
import { answered, ask, chatServer, modelAt, modelsWith, PROMPT, rawServer, replyOf, tool } from "./kit.js";
import { chatChunk, chatStream, claudeStream } from "./streams.js";

const refuse = (message: string, status = 400) => ({ error: { status, message } });

async function modelOn(server, settings = {}, name = "local", at = {}) {
  const warnings: string[] = [];
  const options = { warn: (message: string) => warnings.push(message) };
  return { warnings, model: await modelAt("openai", name, { baseUrl: server.url, ...at }, settings, options) };
}

describe("a refused setting", () => {
  it.each([
    ["temperature", "Unsupported value: 'temperature' does not support 0.2 with this model."],
    ["reasoning_effort", '"llama3" does not support thinking'],
  ])("is left out from then on, with one warning: %s", async (key, words) => {
    const server = await chatServer(({ body }) => (key in body ? refuse(words) : "Hi."));
    const { model, warnings } = await modelOn(server, { temperature: 0.2 });
    for (const _ of [1, 2]) await replyOf(model, { effort: "low" });
    expect(server.requests.map(({ body }) => key in body)).toEqual([true, false, false]);
    expect(server.requests[2]?.body).toHaveProperty(key === "temperature" ? "reasoning_effort" : "temperature");
    expect(warnings).toEqual([expect.stringContaining("so none is sent")]);
  });

  it("is kept if leaving it out did not help", async () => {
    const server = await chatServer(() => refuse("The temperature of this prompt is against our policy."));
    const { model, warnings } = await modelOn(server, { temperature: 0.2 });
    for (const _ of [1, 2]) expect(await ask(model)).toMatchObject({ fault: "fatal" });
    expect([server.requests.map(({ body }) => body.temperature), warnings]).toEqual([
      [0.2, undefined, 0.2, undefined],
      [],
    ]);
  });
});

describe("a model that takes tools only over Responses", () => {
  const words = "Function tools are not supported for gpt-5.6 in /v1/chat/completions. Use /v1/responses instead.";

  it.each([{}, { wireApi: "completions" }])("gets an error that names wire_api, on a server with %j", async (at) => {
    const { model } = await modelOn(await chatServer(() => refuse(words)), {}, "alias", at);
    expect(await ask(model, { tools: [tool("find")] })).toMatchObject({ message: expect.stringContaining("wire_api") });
  });
});

describe("schemas", () => {
  const byId = { type: "object", properties: { id: { type: "string" } }, required: ["id"] };
  const odd = [
    { type: "object", properties: { tags: { type: "array" }, deep: { anyOf: [{ type: ["array", "null"] }] } } },
    { oneOf: [byId, { properties: { $filter: { type: "string" } } }] },
    { $ref: "#/$defs/args", $defs: { args: byId } },
    {},
  ];

  it.each(["openai", "azure", "claude", "google"])(
    "of every shape, and a temperature, get past %s",
    async (provider) => {
      const { env } = await strictProviders();
      const model = await modelsWith({ temperature: 0.2 }, { env, warn: () => {} }).resolve({ provider });
      const tools = odd.map((schema, index) => ({ name: `files.read/${index}`, description: "A tool.", schema }));
      expect((await replyOf(model, { tools, effort: "low" })).message.calls).toMatchObject([{ tool: "files.read/0" }]);
    },
  );

  it("require only what every alternative does", () => {
    const both = { properties: { id: { type: "string" }, n: { type: "number" } }, required: ["id", "n"] };
    expect(sendableSchema({ anyOf: [byId, both] })).toMatchObject({ properties: both.properties, required: ["id"] });
  });
});

it.each([
  ["local", 400, 3],
  ["local", 500, 3],
  ["devstral-small", 400, 2],
])(
  "sends %s no user message after another or after a result, if it answers those with %i",
  async (name, status, sent) => {
    const server = await chatServer(({ messages }) =>
      messages.some(({ role }, at) => role === "user" && at > 0 && messages[at - 1].role !== "assistant")
        ? refuse("Conversation roles must alternate.", status)
        : { calls: [{ tool: "find", args: {} }] },
    );
    const { model } = await modelOn(server, {}, name);
    const first = [PROMPT, { role: "user", by: "curfew", text: "Summary." }];
    const nudged = [...answered(first, await replyOf(model)), { role: "user", by: "curfew", text: "Answer now." }];
    await replyOf(model, { messages: [...nudged, { role: "user", text: "And then?" }] });
    expect(server.requests).toHaveLength(sent);
    expect(server.requests.at(-1)?.messages.map(({ role, text }) => `${role}: ${text}`)).toEqual([
      "user: Go.\n\nSummary.",
      "assistant: ",
      "tool: result\n\nAnswer now.",
      "assistant: Noted.",
      "user: And then?",
    ]);
  },
);

it("sends back reasoning that was empty", async () => {
  const server = await rawServer([chatChunk({ reasoning_content: "" }), ...chatStream().slice(2)]);
  const { model } = await modelOn(server);
  await replyOf(model, { messages: answered([PROMPT], await replyOf(model)) });
  expect(server.requests[1]?.body.messages[1]).toMatchObject({ reasoning_content: "" });
});

it.each([
  ["anthropic/claude-sonnet-4.6", { type: "ephemeral" }],
  ["openai/gpt-6-luna", undefined],
])("asks OpenRouter for a cache of %s: %j", async (name, mark) => {
  const server = await chatServer(["Hi."]);
  await replyOf((await modelOn(server, {}, name)).model, { conversation: "c" });
  expect(server.requests[0]?.body.cache_control).toEqual(mark);
});

it.each([
  ["abort", "transient"],
  ["network_error", "transient"],
  ["insufficient_system_resource", "transient"],
  ["model_context_window_exceeded", "overflow"],
])("takes the finish reason %s for a fault, which keeps its usage", async (reason, fault) => {
  const { model } = await modelOn(await rawServer(chatStream(reason)));
  const message = expect.stringContaining(reason);
  expect(await ask(model)).toMatchObject({ fault, message, usage: { input_tokens: 1300 } });
});

it("keeps a refusal's usage and reason", async () => {
  const model = await modelAt("claude", "claude-sonnet-4-6", {
    baseUrl: (await rawServer(claudeStream("refusal"))).url,
  });
  expect(await replyOf(model)).toMatchObject({ finish: "filtered", reason: "refusal", usage: { output_tokens: 50 } });
});

it.each([undefined, { prompt_tokens: 0, completion_tokens: 0 }])(
  "estimates the usage %j, and says so once",
  async (usage) => {
    const server = await rawServer([{ ...chatChunk({ content: "y".repeat(400) }, "stop"), usage }]);
    const { model, warnings } = await modelOn(server, { prices: new Map([["local", { input: 1000, output: 0 }]]) });
    await replyOf(model);
    const reply = await replyOf(model, { messages: [{ role: "user", text: "x".repeat(3998) }] });
    expect(reply.usage).toMatchObject({ input_tokens: 1000, output_tokens: 100, cost_usd: 1 });
    expect(warnings).toEqual([expect.stringContaining("estimates")]);
  },
);

describe("thinking in the text", () => {
  it.each([
    ['<think>Maybe {"n": 1}.</think>\n\nTwo.', "Two."],
    ["Maybe one.\n</think>\nTwo.", "Two."],
    ["[THINK]One.[/THINK]Two.", "Two."],
    ["<think>One, or", ""],
    ["Strip `<think>` and `</think>` first.", "Strip `<think>` and `</think>` first."],
    ["It wrote:\n```\nx\n</think>\n```", "It wrote:\n```\nx\n</think>\n```"],
  ])("%j leaves %j", (text, answer) => {
    expect(withoutThinking(text)).toBe(answer);
  });

  it("is not streamed", () => {
    const pieces: string[] = [];
    [..."<think>One.</think> Two."].forEach(skipThinking((piece) => pieces.push(piece)));
    expect(pieces.join("")).toBe("Two.");
  });
});
