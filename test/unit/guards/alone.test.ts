// `curfew/guards`, in a loop of the user's own and in the real AI SDK's.
import { generateText, streamText, tool } from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import { build } from "esbuild";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { createGuards, guardAiSdk } from "../../../src/guards.js";

describe("createGuards", () => {
  it("withholds the third equal call and stops the seventh, with its state through JSON each time", () => {
    const call = { tool: "pay", args: { dollars: 5 } };
    let state = JSON.stringify(createGuards().state);
    const verdicts = Array.from({ length: 7 }, () => {
      const guards = createGuards({}, JSON.parse(state));
      guards.reply();
      const { kind } = guards.call(call);
      if (kind === "go") guards.result(call, { text: "paid" });
      state = JSON.stringify(guards.state);
      return kind;
    });
    expect(verdicts).toEqual(["go", "go", "warn", "warn", "warn", "warn", "stop"]);
  });

  it("refuses a limit that is wrong or that it cannot hold, and a state that is none", () => {
    expect(() => createGuards({ max_repeats: 0 })).toThrow("max_repeats must be");
    expect(() => createGuards({ max_session_usd: 1 })).toThrow("cannot hold max_session_usd");
    expect(() => createGuards({}, "{}")).toThrow("`state` of earlier guards");
  });

  it("loads no other package", async () => {
    const { metafile } = await build({ entryPoints: ["src/guards.ts"], bundle: true, write: false, metafile: true });
    expect(Object.keys(metafile.inputs).filter((path) => !path.startsWith("src/"))).toEqual([]);
  });
});

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

/** `script` gives each reply's calls as [tool, input], or nothing for the answer. */
function modelOf(script) {
  const prompts = [];
  const next = ({ prompt }) => {
    const turn = prompts.push(JSON.stringify(prompt)) - 1;
    const content = (script(turn) ?? []).map(([toolName, input], index) => ({
      type: "tool-call",
      toolCallId: `c${turn}-${index}`,
      toolName,
      input: JSON.stringify(input),
    }));
    return { content, finishReason: { unified: content.length ? "tool-calls" : "stop" }, usage, warnings: [] };
  };
  const doStream = async (options) => {
    const { content, finishReason } = next(options);
    return { stream: convertArrayToReadableStream([...content, { type: "finish", finishReason, usage }]) };
  };
  return { prompts, model: new MockLanguageModelV3({ doGenerate: async (options) => next(options), doStream }) };
}

describe.each([
  ["generateText", generateText],
  ["streamText", (options) => streamText(options).consumeStream()],
])("guardAiSdk with %s", (_, generate) => {
  async function play(script, execute, options?) {
    let ran = 0;
    const act = tool({
      inputSchema: z.object({ n: z.number().optional() }),
      execute: (input) => execute(input, ran++),
    });
    const guarded = guardAiSdk({ act }, options);
    const { model, prompts } = modelOf(script);
    await generate({ model, prompt: "Go.", ...guarded.settings });
    const warnedAt = prompts.findIndex((prompt) => prompt.includes("Warning:"));
    return { ran, replies: prompts.length, warnedAt, stop: guarded.stop?.reason };
  }
  const same = () => [["act", {}]];
  const looped = { ran: 2, replies: 7, warnedAt: 3, stop: "max_repeats" };

  it("withholds, warns and stops a loop", async () => {
    expect(await play(same, async () => ({ sent: true }))).toEqual(looped);
  });

  it("still runs a read-only tool", async () => {
    expect(await play(same, () => "hello", { readOnly: ["act"] })).toEqual({ ...looped, ran: 7 });
  });

  it("guards a tool that streams", async () => {
    async function* stream() {
      yield "working";
      yield "sent";
    }
    expect(await play(same, stream)).toEqual(looped);
  });

  it("stops calls to a tool that does not exist", async () => {
    expect(await play(() => [["ghost", {}]], String)).toEqual({ ...looped, ran: 0 });
  });

  it("runs two of ten equal calls in one reply, and lets the model answer", async () => {
    const script = (turn) => (turn ? [] : Array(10).fill(["act", {}]));
    expect(await play(script, async () => "sent")).toEqual({ ran: 2, replies: 2, warnedAt: 1, stop: undefined });
  });

  it("stops five denials", async () => {
    const refuse = () => Promise.reject(new Error("Permission denied"));
    expect(await play((n) => [["act", { n }]], refuse)).toMatchObject({ ran: 5, stop: "max_consecutive_denials" });
  });

  it("leaves paging alone, up to the cap on replies", async () => {
    const page = (_input, n) => `page ${n} of 99`;
    const played = await play(same, page, { limits: { max_agent_iterations: 12 } });
    expect(played).toEqual({ ran: 12, replies: 12, warnedAt: -1, stop: "max_agent_iterations" });
  });
});
