import { describe, expect, it, vi } from "vitest";
import type { Script } from "../../../src/testing/script.js";
import { scriptedModel } from "../../../src/testing/scripted-model.js";
import { answered, ask, chatServer, modelAt, modelsWith, PROMPT, replyOf, tool } from "./kit.js";

async function inProcess(script: Script) {
  const scripted = scriptedModel(script);
  const model = await modelsWith({}, { customModels: new Map([["fake", scripted]]) }).resolve({ model: "fake" });
  return { model, requests: scripted.requests };
}

async function onLoopback(script: Script) {
  const { url, requests } = await chatServer(script);
  return { model: await modelAt("openai", "fake", { baseUrl: url }), requests };
}

describe.each([
  ["the scripted model", inProcess],
  ["the model server", onLoopback],
])("%s", (_, start) => {
  it("picks replies by the conversation's turn, and records what it saw", async () => {
    const { model, requests } = await start([
      { calls: [{ tool: "find", args: { id: "7" } }] },
      { answer: { ok: true } },
    ]);
    const request = { system: "Be brief.", tools: [tool("find")] };
    const first = await replyOf(model, request);
    expect(first.message.calls).toMatchObject([{ tool: "find", args: '{"id":"7"}' }]);
    const messages = answered([PROMPT], first, "found");
    const second = await replyOf(model, { ...request, messages });
    expect(second.message.calls).toMatchObject([{ tool: "final_result", args: '{"ok":true}' }]);
    const seen = { prompt: "Go.", system: "Be brief.", turn: 1, results: ["found"], tools: ["find"], messages };
    expect(requests[1]).toMatchObject(seen);
    expect(await replyOf(model, request)).toEqual(first);
  });

  it("streams text in pieces of whole characters, and reports usage", async () => {
    const { model } = await start(async () => ({ text: "😀😀😀😀", usage: { input_tokens: 7 } }));
    const pieces: string[] = [];
    const reply = await replyOf(model, { onText: (piece) => pieces.push(piece) });
    expect(pieces).toEqual(["😀😀", "😀", "😀"]);
    expect(reply).toMatchObject({ message: { text: "😀😀😀😀" }, usage: { input_tokens: 7, output_tokens: 20 } });
  });

  it("fails for good when the script runs out or throws", async () => {
    const fatal = (words: string) => ({ fault: "fatal", message: expect.stringContaining(words) });
    expect(await ask((await start([])).model)).toMatchObject(fatal("no reply for turn 0"));
    expect(await ask((await start(() => Promise.reject(new Error("oops")))).model)).toMatchObject(fatal("oops"));
  });

  it("fails as a provider does", async () => {
    const { model } = await start([{ error: { status: 429, retryAfterSeconds: 30 } }]);
    expect(await ask(model)).toMatchObject({ fault: "rate_limit", retryAfterMs: expect.closeTo(30_000, -1) });
  });

  it.each([{ hang: true as const }, { delayMs: 600_000 }])("holds %o until it is aborted", async (reply) => {
    const { model, requests } = await start([reply]);
    const controller = new AbortController();
    const outcome = ask(model, { signal: controller.signal });
    await vi.waitUntil(() => requests.length, 30_000);
    controller.abort(new Error("enough"));
    await expect(outcome).rejects.toThrow("enough");
    await vi.waitUntil(() => requests[0]?.signal.aborted, 30_000);
  });
});

it("shows a script the tools' own names", async () => {
  const { model, requests } = await inProcess(["done"]);
  await replyOf(model, { tools: [tool("files.read")] });
  expect(requests[0]?.tools).toEqual(["files.read"]);
});
