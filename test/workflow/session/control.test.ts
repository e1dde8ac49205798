// The deadline, cancelling, and what a client can see and change on a live session.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../../src/tools/define.js";
import { Remote } from "../../support/remote.js";
import { call, together } from "../../support/replies.js";
import { latch, uniqueId, until } from "../../support/scratch.js";
import { Rig } from "../../support/sessions.js";

const meeting = { arrived: 0, ...latch() };
const meet = defineTool({
  name: "meet",
  description: "Returns once three calls are running, the first to come last.",
  input: z.object({ text: z.string() }),
  readOnly: true,
  async run({ text }) {
    const place = ++meeting.arrived;
    if (place === 3) meeting.open();
    await meeting.opened;
    return sleep((3 - place) * 50, text);
  },
});
const rig = new Rig({ library: [meet] });
const hang = () => ({ hang: true }) as const;
const SECONDS = 6;
const short = { limits: { max_session_seconds: SECONDS } };
const asking = { on_stuck: "ask", max_consecutive_denials: 1 } as const;
const denied = call("send", { fails: "denied" });

describe.concurrent("the deadline", () => {
  test("closes a model request that hangs", async () => {
    const session = await rig.start(hang, short);
    expect(await session.failure()).toMatchObject({
      type: "ProviderError",
      reason: "max_session_seconds",
      message: expect.stringContaining(`during model call 1 (max_session_seconds: ${SECONDS})`),
    });
    await until("the request to close", () => session.requests()[0]?.closedAt);
    expect(session.requests()).toHaveLength(1);
  });

  test.each(["read", "send"])("ends a hung call to %s, which takes no notice of its signal", async (tool) => {
    const session = await rig.start([{ text: "Trying.", ...call(tool, { fails: "hang" }) }], short);
    expect(await session.failure()).toMatchObject({
      message: expect.stringContaining(`during a call to ${tool}`),
      last_text: "Trying.",
      last_calls: [{ tool }],
    });
    await until("the signal to abort", () => session.uses()[0]?.signal.aborted);
    expect(session.uses()).toHaveLength(1);
  });

  test("comes sooner with set_limits", async () => {
    const session = await rig.start(hang);
    const request = await session.request(0);
    await session.update("set_limits", { max_session_seconds: 0.001 });
    expect((await session.failure()).reason).toBe("max_session_seconds");
    await until("the request to close", () => request.closedAt);
  });

  test("comes later with set_limits, and the model call that it cut is made again", async () => {
    let requests = 0;
    const session = await rig.start(() => (requests++ ? "Done." : hang()), short);
    await session.request(0);
    await session.update("set_limits", { max_session_seconds: 1e300 });
    expect(await session.result()).toMatchObject({ output: "Done.", counters: { iterations: 1 } });
  });

  test("comes later with set_limits, and the side effect that it cut is not made again", async () => {
    const session = await rig.start(({ results }) => results[0] ?? call("send", { fails: "hang" }), short);
    await until("the call", () => session.uses().length);
    await session.update("set_limits", { max_session_seconds: 600 });
    expect(await session.output()).toContain("interrupted, and its outcome is unknown");
    expect(session.uses()).toHaveLength(1);
  });

  test("stands still while a person is awaited, and runs again afterwards", async () => {
    const session = await rig.start([denied, hang()], { limits: asking });
    await session.question();
    const { counters, deadline } = await session.status();
    expect(deadline).toBeNull();
    await session.update("set_limits", { max_session_seconds: counters.seconds + 1 });
    await sleep(1500);
    expect(await session.state()).toBe("RUNNING");
    await session.answer("Go on.");
    expect((await session.failure()).reason).toBe("max_session_seconds");
  });

  test("is a step's timeout_seconds if that is sooner", async () => {
    const run = await rig.run(hang, {}, { timeout_seconds: 1 });
    expect(await run.failure()).toMatchObject({ type: "AgentTimeoutError", reason: "timeout_seconds" });
  });
});

describe.concurrent.each([
  ["the cancel signal", (session: Remote) => session.handle.signal("cancel")],
  ["Temporal's cancellation", (session: Remote) => session.handle.cancel()],
])("%s", (_, cancel) => {
  const cancelled = async (session: Remote) => {
    await cancel(session);
    expect((await session.failure()).reason).toBe("cancelled");
    expect(await session.state()).toBe("CANCELLED");
  };

  test("closes the model's request", async () => {
    const session = await rig.start(hang);
    const request = await session.request(0);
    await cancelled(session);
    await until("the request to close", () => request.closedAt);
  });

  test("aborts tools that run side by side", async () => {
    const session = await rig.start([together(...["a", "b"].map((text) => call("read", { text, fails: "hang" })))]);
    await until("both calls", () => session.uses().length === 2);
    await cancelled(session);
    await until("both to abort", () => session.uses().every(({ signal }) => signal.aborted));
  });

  test("ends a session that has a question open", async () => {
    const session = await rig.start([denied], { limits: asking });
    await session.question();
    await cancelled(session);
    expect((await session.handle.describe()).memo?.curfewQuestions ?? []).toEqual([]);
  });

  test("ends a session before its first step, and its prompt is kept", async () => {
    const { model, requests } = rig.model(hang);
    const options = { workflowId: uniqueId(), taskQueue: rig.taskQueue, args: [{ prompt: "Kept.", model }] };
    const session = new Remote(
      await rig.link.client.workflow.start("agentSession", { ...options, startDelay: 1500 }),
      rig.link,
    );
    await cancelled(session);
    expect(await session.transcript()).toMatchObject([{ role: "setup" }, { role: "user", text: "Kept." }]);
    await until("any request to close", () => requests().every(({ closedAt }) => closedAt));
  });
});

describe.concurrent("a live session", () => {
  test("shows its counters beside its limits", async () => {
    const session = await rig.start([call("read"), call("read"), call("read"), hang()], { limits: { max_repeats: 9 } });
    await session.request(3);
    expect(await session.status()).toMatchObject({
      kind: "session",
      counters: { iterations: 3, tool_calls: 3, repeats: 3, warnings: 1, consecutive_denials: 0 },
      limits: { max_repeats: 9, max_agent_iterations: 100 },
      deadline: expect.stringMatching(/^\d{4}-/),
      in_flight: ["model call 4"],
      questions: [],
      usage: { input_tokens: 300 },
      last_warning: expect.stringContaining("repeated"),
    });
    await session.handle.cancel();
  });

  test("runs the reads of one reply side by side, and keeps their order", async () => {
    const calls = together(...["a", "b", "c"].map((text) => call("meet", { text })), call("send", { text: "d" }));
    const session = await rig.start(({ results }) => results.join("") || calls, { tools: ["meet", "send"] });
    expect(await session.output()).toBe("abcd");
  });

  test.each([
    ["a call", call("read"), ["user", "assistant", "tool", "user", "user"]],
    ["the answer", { text: "Early." }, ["user", "assistant", "user", "user"]],
  ])("reads messages that came while it was writing %s", async (_, reply, roles) => {
    const steered = latch();
    const session = await rig.start(({ turn }) => (turn ? "Heard." : steered.opened.then(() => reply)));
    await session.request(0);
    await session.steer("One.");
    await session.steer("Two.");
    steered.open();
    expect(await session.output()).toBe("Heard.");
    const { messages } = await session.request(1);
    expect(messages.map(({ role }) => role)).toEqual(roles);
    expect(messages.slice(-2).map(({ text }) => text)).toEqual(["One.", "Two."]);
  });

  test("refuses bad updates and stray signals, and is none the worse", async () => {
    const asked = latch();
    const session = await rig.start(() => asked.opened.then(() => "Done."));
    await session.request(0);
    const { limits } = await session.status();
    for (const value of [null, "text", {}, { text: " " }, { text: 1 }]) {
      expect(await session.refusal("steer", value)).toContain("steer takes an object");
    }
    expect(await session.refusal("set_limits", null)).toContain("limits must be an object");
    expect(await session.refusal("set_limits", { max_repeat: 3 })).toContain('Did you mean "max_repeats"');
    expect(await session.refusal("set_limits", { max_repeats: 9, max_session_seconds: 0 })).toContain("above 0");
    expect(await session.refusal("answer", { value: "approve" })).toContain("No question is open");
    expect(await session.refusal("answer", "approve")).toContain("An answer is an object");
    await session.handle.signal("curfewReport", "nonsense");
    expect((await session.status()).limits).toEqual(limits);
    asked.open();
    expect(await session.output()).toBe("Done.");
  });
});
