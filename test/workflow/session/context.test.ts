// Long contexts: compaction and tool_output.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { ServerReply, ServerRequest } from "../../support/model-server.js";
import { call, together } from "../../support/replies.js";
import { Rig } from "../../support/sessions.js";

const rig = new Rig();
const TOO_LONG = { error: { status: 400, message: "This model's maximum context length is exceeded." } };
const isSummary = ({ prompt }: ServerRequest) => prompt.includes("<record>");
const tokensIn = ({ body }: ServerRequest) => Math.ceil(JSON.stringify(body.messages).length / 4);
const page = (name: string, bytes = 1500) => call("read", { text: name, bytes });

/** A provider with a window, which counts tokens and refuses calls and results that are not paired. */
function provider(window: number, next: (reply: number, request: ServerRequest) => ServerReply, overhead = 0) {
  let replies = 0;
  return (request: ServerRequest): ServerReply => {
    const input_tokens = tokensIn(request) + (isSummary(request) ? 0 : overhead);
    if (input_tokens > window) return TOO_LONG;
    const owed: string[] = [];
    for (const message of request.messages) {
      if (message.role === "tool" ? owed.shift() !== message.call : owed.length > 0) return { status: 400 };
      if (message.role === "assistant") owed.push(...message.calls.map(({ id }) => id));
    }
    if (owed.length > 0) return { status: 400 };
    return { ...(isSummary(request) ? { text: "SUMMARY" } : next(replies++, request)), usage: { input_tokens } };
  };
}
const reading = (turns: number) => (n: number) =>
  n < turns ? together(page(`a${n}`), page(`b${n}`)) : { text: "Done." };

describe.concurrent("compaction", () => {
  test("comes before a known window is full, and keeps the prompt, the latest turn and the whole transcript", async () => {
    const run = await rig.run(provider(5000, reading(14)), { context_window: 5000 });
    expect(await run.result()).toEqual({ result: "Done." });
    const requests = run.requests();
    expect(Math.max(...requests.map(tokensIn))).toBeLessThan(5000);
    const summaries = requests.filter(isSummary);
    expect(summaries.length).toBeGreaterThan(1);
    expect(summaries.length).toBeLessThan(5);
    expect(summaries[1]?.prompt).toContain("SUMMARY");
    const after = requests[requests.findIndex(isSummary) + 1];
    expect(after?.messages.map(({ role }) => role)).toEqual(["user", "user", "assistant", "tool", "tool"]);
    expect(after?.messages.slice(0, 2)).toMatchObject([{ text: "Go." }, { text: expect.stringContaining("SUMMARY") }]);
    const session = run.below("a");
    expect((await session.transcript()).filter(({ role }) => role === "tool")).toHaveLength(28);
    expect(await session.result()).toMatchObject({
      counters: { iterations: 15 },
      usage: { output_tokens: requests.length * 20 },
    });
  });

  test("comes when the provider says so, and a follow-up starts from it and keeps its own prompt", async () => {
    const first = await rig.start(provider(3000, reading(5)));
    expect(await first.output()).toBe("Done.");
    const next = await rig.start(provider(3000, reading(9)), {
      prompt: "Now the other half.",
      continue_from: first.id,
    });
    expect(await next.output()).toBe("Done.");
    expect(next.requests()[0]?.messages[1]?.text).toContain("SUMMARY");
    expect(next.requests().filter(isSummary).length).toBeGreaterThan(1);
    expect(next.requests().at(-1)?.messages[1]?.text).toContain("Now the other half.");
  });

  test("gets past one result that is a hundred times the window", async () => {
    const script = provider(2000, (n) => (n ? { text: "Done." } : page("huge", 800_000)));
    const run = await rig.run(script, { tool_output: { enabled: false } });
    expect(await run.result()).toEqual({ result: "Done." });
    expect(run.requests()[1]?.results[0]).toHaveLength(800_000);
  });

  test("does not hide a model that reads what cannot fit over and over", async () => {
    const session = await rig.start(provider(2000, () => page("huge", 20_000)));
    expect(await session.failure()).toMatchObject({ reason: "max_repeats", counters: { iterations: 8 } });
  });

  test("lets a model read its files again", async () => {
    const session = await rig.start(provider(2500, (n) => (n < 20 ? page(`${n % 8}`) : { text: "Done." })));
    expect((await session.result()).counters.warnings).toBe(0);
  });

  test("is not done on every turn when the tools alone nearly fill the window", async () => {
    const small = (n: number) => (n < 8 ? page(`${n}`, 50) : { text: "Done." });
    const run = await rig.run(provider(10_000, small, 8500), { context_window: 10_000 });
    await run.result();
    expect(run.requests().filter(isSummary)).toHaveLength(1);
  });

  test("gives up on a prompt that does not fit, and on a provider that takes nothing", async () => {
    const long = await rig.start(() => TOO_LONG);
    expect((await long.failure()).message).toMatch(/prompt does not fit.*maximum context length/);
    expect(long.requests()).toHaveLength(1);
    let requests = 0;
    const shut = await rig.start(() => (requests++ ? TOO_LONG : page("a")));
    expect((await shut.failure()).message).toContain("even when compacted");
    expect(requests).toBeLessThan(15);
  });
});

test("tool_output cuts a long result, and keeps the whole in a file", async () => {
  const tool_output = { max_chars: 1000, spill_dir: join(rig.dir, "spill") };
  const run = await rig.run([together(page("fits", 1000), page("long", 1001)), "Done."], { tool_output });
  await run.result();
  const [fits, long = ""] = run.requests()[1]?.results ?? [];
  expect(fits).toHaveLength(1000);
  expect(long).toContain("first 500 and the last 500 of 1001 characters");
  expect(readFileSync(/is in (.*)\]/.exec(long)?.[1] ?? "", "utf8")).toHaveLength(1001);
});
