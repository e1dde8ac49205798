// A customer says "Stop" while a refund waits for approval.
import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { libraryWorld, questionOf } from "../support/library.js";
import { call } from "../support/replies.js";
import { latch } from "../support/scratch.js";

/** `before` runs as the model is about to ask for the refund. */
async function shop(prompt, before = async () => {}) {
  const paid = [];
  const run = () => `${paid.push("refund")}`;
  const refund = defineTool({ name: "refund", description: "", input: z.object({}), needsApproval: true, run });
  const model = scriptedModel(async ({ prompt, messages, results }) => {
    if (messages.some(({ role, text }) => role === "user" && /^Stop/.test(text))) return "Stopped.";
    if (prompt === "Delegate.") return call("delegate", { prompt: "Refund." });
    await before();
    return results.at(-1) === "1" ? "Refunded." : call("refund");
  });
  const curfew = await libraryWorld().start({ model, tools: [refund], builtinTools: ["delegate"] });
  return { paid, session: await curfew.startSession({ prompt, tools: ["refund", "delegate"] }) };
}

test.each(["Refund.", "Delegate."])("a message withdraws the open question of %s", async (prompt) => {
  const { paid, session } = await shop(prompt);
  const { id } = await questionOf(session);
  await session.steer("Stop, do not refund.");
  expect(await session.result()).toMatchObject({ output: "Stopped.", counters: { consecutive_denials: 0 } });
  await expect(session.answer("approve", { question: id })).rejects.toThrow();
  expect(paid).toEqual([]);
});

test.each(["Refund.", "Delegate."])(
  "a message that comes while the model thinks about %s counts too",
  async (prompt) => {
    const [thinking, sent] = [latch(), latch()];
    const { paid, session } = await shop(prompt, () => {
      thinking.open();
      return sent.opened;
    });
    await thinking.opened;
    await session.steer("Stop, do not refund.");
    sent.open();
    expect([(await session.result()).output, paid]).toEqual(["Stopped.", []]);
  },
);

test("after another message the model may ask again, and only the new question can be approved", async () => {
  const { paid, session } = await shop("Refund.");
  const first = await questionOf(session);
  await session.steer("Please hurry.");
  await expect(session.answer("approve", { question: first.id })).rejects.toThrow();
  await session.answer("approve", { question: (await questionOf(session)).id });
  expect([(await session.result()).output, paid]).toEqual(["Refunded.", ["refund"]]);
});
