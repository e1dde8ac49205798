import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { type CurfewEvent, defineTool, loadWorkflow, type ToolContext } from "../../src/index.js";
import { Replies, withText } from "../../src/library/replies.js";
import { follow } from "../../src/readers/follow.js";
import { scriptedModel } from "../../src/testing.js";
import { eventsOf, libraryWorld, questionOf } from "../support/library.js";
import { startModelServer } from "../support/model-server.js";
import { latch, uniqueId } from "../support/scratch.js";

/** A tool that keeps what each call was given. */
function spy(name: string, more: object = {}) {
  const calls: ({ cents?: number } & ToolContext)[] = [];
  const input = z.object({ cents: z.number().optional() });
  const tool = defineTool({
    name,
    description: "",
    input,
    run: (args, call) => calls.push({ ...args, ...call }),
    ...more,
  });
  return { tool, calls };
}

/** The text and the messages among `events`, in short. */
const story = (events: CurfewEvent[]): string[] =>
  events.flatMap((event) => {
    if (event.type === "message") return `${event.message.role}: ${event.message.text}`;
    return event.type === "text" ? event.text : event.type === "text_restart" ? "(again)" : [];
  });

test("a follow-up keeps the model, tools, context, system prompt and limits, unless it is given others", async () => {
  const world = libraryWorld();
  const look = spy("look");
  const chosen = scriptedModel(({ messages, tools }) =>
    messages.at(-1)?.role === "user" && tools.includes("look") ? { calls: [{ tool: "look" }] } : "Chosen.",
  );
  const curfew = await world.start({ model: scriptedModel(() => "Default."), models: { chosen }, tools: [look.tool] });
  const first = await curfew.startSession({
    ...{ prompt: "One.", system: "Be kind.", model: "chosen", tools: ["look"], context: { customer: 7 } },
    limits: { max_repeats: 9, max_session_seconds: 500 },
  });
  await first.result();

  // Another process knows only the id.
  const second = await (await world.connect()).session(first.id).followUp("Two.");
  expect(await second.result()).toMatchObject({ output: "Chosen.", counters: { iterations: 2 } });
  const asked = chosen.requests.at(-1);
  expect(asked?.system).toBe("Be kind.");
  expect(asked?.messages.filter(({ role }) => role === "user").map(({ text }) => text)).toEqual(["One.", "Two."]);

  const third = await second.followUp({ prompt: "Three.", context: { customer: 8 }, limits: { max_repeats: 4 } });
  await third.result();
  expect(look.calls.map(({ context }) => context.customer)).toEqual([7, 7, 8]);
  expect(await third.status()).toMatchObject({ limits: { max_repeats: 4, max_session_seconds: 500 } });
  await (await third.followUp({ prompt: "Four.", tools: [] })).result();
  expect(chosen.requests.at(-1)).toMatchObject({ tools: [], turn: 6 });
});

test("a follow-up of an open session is refused, and can be sent again once that has been stopped", async () => {
  const model = scriptedModel(({ messages }) => (messages.length === 1 ? { hang: true } : `Saw ${messages.length}.`));
  const curfew = await libraryWorld().start({ model });
  const first = await curfew.startSession({ prompt: "One." });
  const next = { id: uniqueId(), prompt: "Two." };
  expect(await (await first.followUp(next)).result()).toMatchObject({ message: expect.stringMatching(/still open/) });
  await first.setLimits({ max_session_seconds: 0.001 });
  expect(await first.result()).toMatchObject({ reason: "max_session_seconds" });
  expect(await (await first.followUp(next)).result()).toMatchObject({ output: "Saw 2." });
  await expect(curfew.session("nobody").followUp("Hello?")).rejects.toThrow(/unknown/);
});

test("a follow-up of a file's step keeps that file's model and tools", async () => {
  const world = libraryWorld();
  const m = scriptedModel(({ tools }) => (tools.includes("t__echo") ? "With tools." : "With none."));
  const curfew = await world.start({ model: scriptedModel(() => "Default."), models: { m } });
  const path = world.define({
    runtime: { mcp_servers: { t: world.mcpServer } },
    agents: [{ name: "a", prompt: "A." }],
  });
  const run = await curfew.startWorkflow(await loadWorkflow(path));
  await run.result();
  expect(await (await curfew.session(`${run.id}/a`).followUp("B.")).result()).toMatchObject({ output: "With tools." });
});

test("approval comes by flag, by predicate and by name, and only `approve` runs the call", async () => {
  const flagged = spy("flagged", { needsApproval: true });
  const judged = spy("judged", { needsApproval: ({ cents }: { cents: number }) => cents > 100 });
  const listed = spy("listed");
  const calls = [
    { tool: "judged", args: { cents: 100 } },
    { tool: "judged", args: { cents: 101 } },
    { tool: "flagged" },
  ];
  const model = scriptedModel([{ calls: [...calls, { tool: "listed" }] }, "Done."]);
  const tools = [flagged.tool, judged.tool, listed.tool];
  const curfew = await libraryWorld().start({ model, tools, needsApproval: ["listed"] });
  const session = await curfew.startSession({ prompt: "Pay.", tools: ["flagged", "judged", "listed"] });

  const asked = [];
  for await (const event of session.events()) {
    if (event.type !== "question") continue;
    const { id: question, call } = event.question;
    asked.push([call?.tool, call?.args, judged.calls.length]);
    await session.answer(call?.tool === "flagged" ? "Not on a Sunday." : "approve", { question });
    await expect(session.answer("approve", { question })).rejects.toThrow(/not an open question|has already ended/);
  }
  expect(asked).toEqual([
    ["judged", '{"cents":101}', 1],
    ["flagged", "{}", 2],
    ["listed", "{}", 2],
  ]);
  expect([flagged.calls.length, judged.calls.length, listed.calls.length]).toEqual([0, 2, 1]);
  expect(model.requests.at(-1)?.results[2]).toContain("Not on a Sunday.");
});

test("an approval that nobody gives in time is refused", async () => {
  const pay = spy("pay", { needsApproval: true });
  const model = scriptedModel(({ results }) => results[0] ?? { calls: [{ tool: "pay" }] });
  const curfew = await libraryWorld().start({ model, tools: [pay.tool], approvalTimeoutSeconds: 0.2 });
  const session = await curfew.startSession({ prompt: "Pay.", tools: ["pay"] });
  expect(await session.result()).toMatchObject({ output: expect.stringContaining("nobody approved it") });
  expect(pay.calls).toEqual([]);
});

test("context reaches tools and sub-agents' tools, and never the model", async () => {
  const look = spy("look", { needsApproval: ({ cents }: { cents?: number }) => cents !== undefined });
  const model = scriptedModel(({ prompt, turn }) => {
    if (turn > 0) return "Done.";
    if (prompt === "Below.") return { calls: [{ tool: "look", args: { cents: 1, context: { customer: "forged" } } }] };
    return { calls: [{ tool: "look" }, { tool: "delegate", args: { prompt: "Below." } }] };
  });
  const curfew = await libraryWorld().start({ model, tools: [look.tool], builtinTools: ["delegate"] });
  const context = { customer: "c-51f0" };
  const session = await curfew.startSession({ prompt: "Above.", tools: ["look", "delegate"], context });
  expect((await questionOf(session)).id).toContain("/delegate/1");
  await session.answer("approve");
  expect(await session.result()).toMatchObject({ output: "Done." });
  expect(look.calls.map((call) => call.context)).toEqual([context, context]);
  expect(JSON.stringify(model.requests)).not.toContain("c-51f0");
});

test("a call keeps its idempotency key on another worker, and no other call has that key", async () => {
  const world = libraryWorld();
  const keys: string[] = [];
  const began = latch();
  const put = defineTool({
    ...{ name: "put", description: "", input: z.object({}), idempotent: true },
    run(_, { idempotencyKey }) {
      began.open();
      return keys.push(idempotencyKey) > 1 || new Promise(() => {});
    },
  });
  const options = { tools: [put], model: scriptedModel([{ calls: [{ tool: "put" }, { tool: "put" }] }, "Done."]) };
  const first = await world.start(options);
  const { id } = await first.startSession({ prompt: "Go.", tools: ["put"] });
  await began.opened;
  await first.close({ graceSeconds: 0 });
  const second = await world.start(options);
  await second.session(id).result();
  await (await second.startSession({ prompt: "Go.", tools: ["put"] })).result();
  expect(keys[1]).toBe(keys[0]);
  expect([keys.length, new Set(keys).size]).toEqual([5, 4]);
});

test("text is streamed in order with the messages, however late it is read, and only in the worker's process", async () => {
  const world = libraryWorld();
  const model = scriptedModel([{ text: "abc", calls: [{ tool: "look" }] }, "uvwxyz"]);
  const curfew = await world.start({ model, tools: [spy("look").tool] });
  const session = await curfew.startSession({ prompt: "Go.", tools: ["look"] });
  const whole = ["user: Go.", "a", "b", "c", "assistant: abc", "tool: 1", "uv", "wx", "yz", "assistant: uvwxyz"];
  expect(story(await eventsOf(session))).toEqual(whole);
  expect(story(await eventsOf(curfew.session(session.id)))).toEqual(whole);
  const elsewhere = (await world.connect()).session(session.id);
  expect(story(await eventsOf(elsewhere))).toEqual(whole.filter((line) => line.includes(":")));
});

test("text arrives while the reply is open, and a retry is marked", async () => {
  const world = libraryWorld();
  const seen = latch();
  const server = await startModelServer(async ({ prompt }) => {
    if (prompt === "Stall.") return { text: "abc", fault: "silence" };
    if (server.requests.filter((request) => request.prompt === prompt).length === 1)
      return { text: "abc", fault: "end" };
    await seen.opened;
    return "xyz";
  });
  onTestFinished(() => server.stop());
  const curfew = await world.start({ providers: { openai: { baseUrl: server.url } } });

  const stalled = await curfew.startSession({ prompt: "Stall." });
  const reading = new AbortController();
  let text = "";
  for await (const event of stalled.events({ signal: reading.signal })) {
    if (event.type === "text") text += event.text;
    if (text === "abc") reading.abort();
  }
  expect(await stalled.status()).toMatchObject({ state: "running" });
  await stalled.cancel();

  const events: CurfewEvent[] = [];
  for await (const event of (await curfew.startSession({ prompt: "Retry." })).events()) {
    if (event.type === "text_restart") seen.open();
    events.push(event);
  }
  expect(story(events)).toEqual(["user: Retry.", "a", "b", "c", "(again)", "x", "y", "z", "assistant: xyz"]);
});

test("pieces are taken back if the reply that counts was another worker's", async () => {
  const world = libraryWorld();
  const { id } = await (await world.start({ model: scriptedModel(["xyz"]) })).startSession({ prompt: "Go." });
  // What a worker would hold that had begun this reply and lost it.
  const replies = new Replies();
  replies.add(id, { turn: 0, attempt: "lost", from: 0, text: "abc" });
  const { client } = await world.connect();
  const events = await eventsOf({ events: () => follow(client, id, { weave: withText(replies) }) });
  expect(story(events)).toEqual(["user: Go.", "abc", "(again)", "xyz", "assistant: xyz"]);
});

test("a run's handle streams each item's text under that item's id", async () => {
  const world = libraryWorld();
  const curfew = await world.start({ models: { m: scriptedModel(({ prompt }) => prompt.repeat(3)) } });
  const each = { name: "each", type: "for_each", source: "workflow.input.all", as: "word" };
  const path = world.define({ for_each: [{ ...each, agent: { name: "say", prompt: "{{ word }}" } }] });
  const run = await curfew.startWorkflow(await loadWorkflow(path), { inputs: { all: ["a", "b"] } });
  const events = await eventsOf(run);
  const of = (index: number) => story(events.filter(({ id }) => id === `${run.id}/each/${index}`));
  expect(of(0)).toEqual(["user: a", "a", "a", "a", "assistant: aaa"]);
  expect(of(1)).toEqual(["user: b", "b", "b", "b", "assistant: bbb"]);
});

test("text that nobody reads is bounded, and a reply is kept from its first piece or not at all", () => {
  const replies = new Replies(10_000);
  const add = (session: string, attempt: string, from = 0) =>
    replies.add(session, { turn: 0, attempt, from, text: "x".repeat(1000) });
  const sessions = Array.from({ length: 50 }, (_, index) => `s${index}`);
  for (const session of sessions) add(session, "first");
  add("s0", "first", 1000);
  expect(sessions.filter((session) => replies.pieces(session, 0))).toEqual(sessions.slice(-4));
  add("s49", "second");
  expect(replies.pieces("s49", 0)?.map(({ type }) => type)).toEqual(["text", "text_restart", "text"]);
});
