// Structured answers, and providers' faults.
import { describe, expect, test } from "vitest";
import type { ServerReply } from "../../support/model-server.js";
import { call } from "../../support/replies.js";
import { until } from "../../support/scratch.js";
import { Rig } from "../../support/sessions.js";

const rig = new Rig();
const output = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
/** Plays these replies in order, however often a turn is asked for. */
const inOrder =
  (...replies: (ServerReply | string)[]) =>
  () =>
    replies.shift() ?? { error: { status: 400, message: "one request too many" } };

describe.concurrent("a structured answer", () => {
  test.each<[string, ServerReply]>([
    ["final_result", { answer: { n: 1 } }],
    ["JSON in the text", { text: 'Here:\n```json\n{"n": 1}\n```' }],
  ])("comes as %s", async (_, reply) => {
    const session = await rig.start([reply], { output });
    expect(await session.result()).toMatchObject({ output: { n: 1 }, counters: { iterations: 1, tool_calls: 0 } });
  });

  test("may be no object", async () => {
    const session = await rig.start([{ answer: { result: [1, 2] } }], { output: { type: "array" } });
    expect(await session.output()).toEqual([1, 2]);
  });

  test("is corrected in the same conversation", async () => {
    const session = await rig.start([{ answer: { n: "one" } }, "It is one.", { answer: { n: 1 } }], { output });
    expect(await session.output()).toEqual({ n: 1 });
    expect(session.requests().map(({ messages }) => messages.at(-1))).toMatchObject([
      { text: "Go." },
      { role: "tool", text: expect.stringMatching(/does not fit its schema: n\b/) },
      { role: "user", text: expect.stringContaining("calling final_result") },
    ]);
  });

  test.each<[string, ServerReply]>([
    ["ValidationError", { answer: { n: "one" } }],
    ["ProviderError", { text: "No." }],
  ])("fails as %s after nine requests", async (type, reply) => {
    const session = await rig.start(() => reply, { output });
    expect(await session.failure()).toMatchObject({ type, reason: null, counters: { iterations: 9 } });
  });

  test("gets as many corrections as the step's retry allows", async () => {
    const agent = { output: { result: { type: "number" } }, retry: { max_parse_recovery_attempts: 1 } };
    const run = await rig.run(() => ({ answer: { result: "x" } }), {}, agent);
    expect((await run.failure()).type).toBe("ValidationError");
    expect(run.requests()).toHaveLength(2);
  });

  test("waits for the calls beside it, and does not stand if one is denied", async () => {
    const script = [
      { ...call("send", { fails: "denied" }), answer: { n: 1 } },
      { ...call("put"), answer: { n: 2 } },
    ];
    const session = await rig.start(script, { output });
    expect(await session.output()).toEqual({ n: 2 });
    expect(session.requests()[1]?.results).toEqual(["No access to ok", expect.stringContaining("not taken")]);
    expect(session.uses()).toHaveLength(2);
  });
});

describe.concurrent("a reply that max_tokens cut off", () => {
  const cut: ServerReply = { text: '{"n": 1}', finish: "length" };

  test.each([undefined, output])("is never an answer, and three in a row fail the session", async (schema) => {
    const session = await rig.start(() => cut, { output: schema });
    expect((await session.failure()).message).toMatch(/cut off.*3 times in a row.*Raise max_tokens/);
  });

  test("runs none of its calls, and is forgiven once a whole reply follows", async () => {
    const session = await rig.start(({ turn }) =>
      turn === 6
        ? "Done."
        : { ...call("send", { text: turn < 3 ? "a" : "b" }), finish: turn % 3 < 2 ? "length" : undefined },
    );
    expect(await session.output()).toBe("Done.");
    expect(session.uses().map(({ text }) => text)).toEqual(["a", "b"]);
  });
});

describe.concurrent("retry", () => {
  const retry = { max_attempts: 3, delay_seconds: 0 };

  test.each<[string, ServerReply]>([
    ["a 408", { status: 408 }],
    ["a 503", { status: 503 }],
    ["a cut stream", { text: "Hal", fault: "cut" }],
    ["a stream that ends early", { text: "Hal", fault: "end" }],
    ["a silent stream", { text: "Hal", fault: "silence" }],
  ])("repeats the model call alone after %s", async (_, fault) => {
    const run = await rig.run(
      inOrder(call("send"), fault, "Done."),
      { timeout: fault.fault === "silence" ? 6 : 600 },
      { retry },
    );
    expect(await run.result()).toEqual({ result: "Done." });
    expect(run.requests().map(({ results }) => results)).toEqual([[], ["ok"], ["ok"]]);
    expect((await run.below("a").result()).counters).toMatchObject({ iterations: 2, tool_calls: 1 });
  });

  test("gives each call its own attempts", async () => {
    const bad = { status: 500 };
    const run = await rig.run(inOrder(bad, bad, call("read"), bad, bad, bad), {}, { retry });
    expect((await run.failure()).message).toMatch(/HTTP 500.*\(3 attempts\)/);
    expect(run.requests()).toHaveLength(6);
  });

  test.each<[string, ServerReply, object]>([
    ["a 400", { status: 400 }, retry],
    ["a spent quota", { error: { status: 429, message: "insufficient_quota" } }, retry],
    ["a filtered reply", { finish: "content_filter" }, retry],
    ["a 500 that retry_on leaves out", { status: 500 }, { ...retry, retry_on: ["timeout"] }],
  ])("does not cover %s", async (_, fault, given) => {
    const run = await rig.run(() => fault, {}, { retry: given });
    expect((await run.failure()).type).toBe("ProviderError");
    expect(run.requests()).toHaveLength(1);
  });

  test("spends no attempt on a 429", async () => {
    const limited = { error: { status: 429, retryAfterSeconds: 0.2 } };
    const run = await rig.run(inOrder(limited, limited, "Done."), {}, { retry: { max_attempts: 1 } });
    expect(await run.result()).toEqual({ result: "Done." });
  });

  test.each([
    [429, /wait for the rate limit.* s of that waiting on rate limits/],
    [503, /outage/],
  ])("does not outlast the deadline after a %i, and the stop says where the time went", async (status, message) => {
    const session = await rig.start(() => ({ error: { status, retryAfterSeconds: 600 } }), {
      limits: { max_session_seconds: 3600, max_outage_seconds: 3600 },
    });
    await until("the wait", async () => /^a (wait|pause)/.test((await session.status()).in_flight[0] ?? ""));
    await session.update("set_limits", { max_session_seconds: 0.5 });
    expect(await session.failure()).toMatchObject({
      reason: "max_session_seconds",
      message: expect.stringMatching(message),
    });
    expect(session.requests()).toHaveLength(1);
  });
});

describe.concurrent("the pace", () => {
  const waits = (session: { status(): Promise<{ in_flight: string[] }> }) =>
    until("a wait", async () => (await session.status().catch(() => undefined))?.in_flight[0]?.includes("rate limit"));

  test("a 429 holds back the worker's other calls to that model, from files too, and no others", async () => {
    const limited = () => ({ error: { status: 429, retryAfterSeconds: 600 } });
    const first = await rig.start(limited);
    await waits(first);
    const second = await rig.start(limited, { model: first.model });
    const run = await rig.run(limited, { default_model: first.model });
    await Promise.all([waits(second), waits(run.below("a"))]);
    expect(await (await rig.start(["Free."])).output()).toBe("Free.");
    expect(first.requests()).toHaveLength(1);
    await Promise.all([first, second, run].map(({ handle }) => handle.cancel()));
  });

  test("requests_per_minute makes the second call wait", async () => {
    const run = await rig.run([call("read"), "Done."], { requests_per_minute: 1 });
    await waits(run.below("a"));
    expect(run.requests()).toHaveLength(1);
    await run.handle.cancel();
  });
});
