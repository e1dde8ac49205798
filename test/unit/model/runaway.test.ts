import { describe, expect, it, vi } from "vitest";
import { ask, events, modelAt, rawServer } from "./kit.js";
import { chatChunk, claudeStream } from "./streams.js";

const SENTENCE = "Now I will begin. ";
const claudeBlock = (content_block, delta) => ({
  provider: "claude",
  first: [claudeStream()[0], { type: "content_block_start", index: 0, content_block }],
  piece: (text) => ({ type: "content_block_delta", index: 0, delta: delta(text) }),
});
const chat = (delta) => ({ provider: "openai", first: [], piece: (text) => chatChunk(delta(text)) });
const PLACES = {
  text: chat((content) => ({ content })),
  thinking: chat((reasoning_content) => ({ reasoning_content })),
  arguments: chat((text) => ({ tool_calls: [{ index: 0, function: { name: "find", arguments: text } }] })),
  "Claude's thinking": claudeBlock({ type: "thinking", thinking: "" }, (thinking) => ({
    type: "thinking_delta",
    thinking,
  })),
  "Claude's arguments": claudeBlock({ type: "tool_use", id: "t", name: "find", input: {} }, (partial_json) => ({
    type: "input_json_delta",
    partial_json,
  })),
};

async function replyTo(content, { finish = "stop", cutsRunaway = true, size = 500 } = {}) {
  const pieces = content.match(new RegExp(`.{1,${size}}`, "gs")).map((content) => chatChunk({ content }));
  const server = await rawServer([...pieces, chatChunk({}, finish), "[DONE]"]);
  return ask(await modelAt("openai", "local", { baseUrl: server.url }), { cutsRunaway });
}

describe("a reply that repeats itself", () => {
  it.each(Object.entries(PLACES))(
    "in its %s is cut, with its cost estimated",
    async (_, { provider, first, piece }) => {
      const pieces = Array(40).fill(piece(SENTENCE.repeat(50)));
      const server = await rawServer((response) => response.write(events([...first, piece("Right. "), ...pieces])));
      const reply = await ask(await modelAt(provider, "local", { baseUrl: server.url }), { cutsRunaway: true });
      expect(reply).toMatchObject({
        finish: "runaway",
        reason: SENTENCE,
        message: { calls: [] },
        usage: { estimated: true },
      });
      expect(reply.usage.output_tokens).toBeGreaterThan(8000);
      await vi.waitFor(() => expect(server.requests[0].closed).toBe(true));
    },
  );

  it("stands if it comes whole, and is known sooner at the limit on tokens", async () => {
    expect(await replyTo("a ".repeat(32_000), { size: 64_000 })).toMatchObject({ finish: "complete" });
    expect(await replyTo("a ".repeat(32_000))).toMatchObject({ finish: "runaway" });
    expect(await replyTo("a ".repeat(2000), { finish: "length" })).toMatchObject({ finish: "runaway" });
    expect(await replyTo("a ".repeat(32_000), { cutsRunaway: false })).toMatchObject({ finish: "complete" });
  });

  it.each([
    ["a long table", Array.from({ length: 9000 }, (_, row) => `| ${row} | passed | passed |\n`).join("")],
    ["a file of like lines", "0,0,0,0,0,0,0,0\n".repeat(1500)],
  ])("is not %s", async (_, text) => {
    expect(await replyTo(text)).toMatchObject({ finish: "complete", message: { text } });
  });
});
