import { describe, expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../../src/tools/define.js";
import type { ServerReply, ServerRequest } from "../../support/model-server.js";
import { call, together } from "../../support/replies.js";
import { until } from "../../support/scratch.js";
import { Rig } from "../../support/sessions.js";

const input = z.object({ cents: z.number() });
const library = [
  defineTool({
    name: "peek",
    description: "",
    input: z.object({}),
    readOnly: true,
    needsApproval: true,
    run: () => "seen",
  }),
  defineTool({
    ...{ name: "refund", description: "", input },
    needsApproval: ({ cents }, { context }) => cents > Number(context.allowance),
    run: ({ cents }) => `refunded ${cents}`,
  }),
];
const rig = new Rig({ library, tools: { needsApproval: ["send"] } });
/** Makes these calls, and answers with their results. */
const once =
  (reply: ServerReply) =>
  ({ results }: ServerRequest) =>
    results.join("|") || reply;

describe.concurrent("a call that needs approval", () => {
  test("is shown as it will run, and runs once", async () => {
    const session = await rig.start(once(call("send", '{"text": "decoy",   "text": "real"}')));
    expect(await session.question()).toMatchObject({
      kind: "approval",
      call: { tool: "send", args: '{"text":"real","bytes":0}' },
    });
    expect((await session.status()).deadline).toBeNull();
    expect(await session.refusal("answer", { value: "approve", question: "other#1" })).toContain(
      "not an open question",
    );
    expect(await session.refusal("answer", { value: null })).toContain("An answer is an object");
    expect(session.uses()).toEqual([]);
    const answers = await Promise.allSettled([session.answer("approve"), session.answer("approve")]);
    expect(answers.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    expect(await session.output()).toBe("real");
    expect(session.uses()).toHaveLength(1);
  });

  test("is asked about each time, and a late answer does not approve the next", async () => {
    const session = await rig.start(once(together(call("send", { text: "a" }), call("send", { text: "b" }))));
    const { id } = await session.question();
    await session.answer("approve", id);
    await until("the second question", async () => (await session.question()).id !== id);
    expect(await session.refusal("answer", { value: "approve", question: id })).toContain("answered already");
    await session.answer("yes, but not on a Friday");
    expect(await session.result()).toMatchObject({
      output: expect.stringMatching(/^a\|A person denied.*not on a Friday$/),
      counters: { consecutive_denials: 1 },
    });
    expect(session.uses()).toHaveLength(1);
  });

  test("is decided by a predicate on its arguments and the context", async () => {
    const calls = together(...[50, "bad", 51].map((cents) => call("refund", { cents })));
    const session = await rig.start(once(calls), { tools: ["refund"], context: { allowance: 50 } });
    expect((await session.question()).call?.args).toBe('{"cents":51}');
    await session.answer("approve");
    expect(await session.output()).toMatch(/^refunded 50\|.*cents.*\|refunded 51$/s);
  });

  test("keeps its place among reads that run side by side", async () => {
    const calls = together(call("read", { text: "a" }), call("peek"), call("read", { text: "b" }), call("put"));
    const session = await rig.start(once(calls), { tools: ["read", "peek", "put"] });
    await session.question();
    expect(session.uses().map(({ tool }) => tool)).toEqual(["read", "read"]);
    await session.answer("approve");
    expect(await session.output()).toBe("a|seen|b|ok");
  });

  test("is refused when approval_timeout_seconds pass", async () => {
    const run = await rig.run(once(call("peek")), { approval_timeout_seconds: 0.2 });
    expect(await run.result()).toEqual({ result: expect.stringContaining("nobody approved it within 0.2 s") });
  });

  test("stops a model that keeps asking, without asking the person five times", async () => {
    const run = await rig.run(() => call("send"), { needs_approval: ["send"], approval_timeout_seconds: 0.1 });
    expect((await run.failure()).reason).toBe("max_consecutive_denials");
    expect((await run.below("a").transcript()).filter((entry) => "denied" in entry)).toHaveLength(2);
  });

  test("can be asked about however large it is", async () => {
    const session = await rig.start([call("send", { text: "x".repeat(2_500_000) }), "Done."]);
    const memo = async () => (await session.handle.describe()).memo?.curfewQuestions;
    await until("the question", memo);
    await session.answer("no");
    expect(await session.output()).toBe("Done.");
  });
});

test("what one file lists needs approval under another file, and under none", async () => {
  await rig.serve({ needs_approval: ["put"] });
  const run = await rig.run(once(call("put")), {});
  const plain = await rig.start(once(call("put")), { context: { approved: true } });
  for (const session of [run.below("a"), plain]) {
    expect((await session.question()).kind).toBe("approval");
    await session.answer("approve");
    expect(await session.output()).toBe("ok");
  }
});

test("a mistyped name in needs_approval fails the run before its first model call", async () => {
  const run = await rig.run(["Done."], { needs_approval: ["refnud"] });
  expect([(await run.failure()).message, run.requests()]).toEqual([
    expect.stringContaining('Did you mean "refund"?'),
    [],
  ]);
});
