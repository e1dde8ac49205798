import { expect, test } from "vitest";
import { z } from "zod";
import { scriptedModel } from "../../src/testing.js";
import { libraryWorld } from "../support/library.js";

const prompts = (...texts) => texts.map((prompt) => ({ prompt }));

test("the library fans out with typed answers, samples, resumes and reuses", async () => {
  const model = scriptedModel(({ prompt }) =>
    prompt === "stuck" ? "BLOCKED: no way." : { answer: { size: prompt.length } },
  );
  const curfew = await libraryWorld().start({ model });
  const output = z.object({ size: z.int().refine((size) => size < 9, "too long") });
  const options = { items: prompts("a", "stuck", "much too long", "four"), output, max_concurrent: 1 };
  const sample = await curfew.startForEach({ ...options, sample: 1 });
  expect(await sample.result()).toMatchObject({ status: "stopped", reason: "sample", message: /all 4 .* 480 tokens/ });
  await (await curfew.resume(sample.id)).result();
  expect((await (await curfew.startForEach({ ...options, id: sample.id })).result()).output).toMatchObject({
    outputs: [{ size: 1 }, { size: 4 }],
    errors: { 1: { reason: "gave_up" }, 2: { message: expect.stringContaining("too long") } },
  });
  expect(model.requests).toHaveLength(4);
  const next = await curfew.startForEach({ items: prompts("four", "new"), output, reuse: sample.id });
  expect((await next.result()).output).toEqual({ outputs: [{ size: 4 }, { size: 3 }], errors: {} });
  expect(model.requests).toHaveLength(5);
  await expect(curfew.startForEach({ items: prompts("other"), id: sample.id })).rejects.toThrow(/other inputs/);
});

test.each([
  [undefined, /needs "items"/],
  [{ items: [{ prompt: "a" }, { promt: "b" }] }, /items\[1\].*"promt"/],
  [{ items: [], max_concurrency: 2 }, /Did you mean "max_concurrent"/],
  [{ items: [], sample: 0 }, /sample/],
])("%j starts nothing", async (options, message) => {
  const curfew = await libraryWorld().connect();
  const outcome = await (await curfew.startForEach(options)).result();
  expect(outcome).toMatchObject({ status: "failed", type: "ValidationError", message: expect.stringMatching(message) });
});

test("an answer whose schema is a text is that text", async () => {
  const curfew = await libraryWorld().start({
    model: scriptedModel([{ answer: { result: "low" } }]),
  });
  const run = await curfew.startForEach({ items: prompts("a"), output: z.enum(["low", "high"]) });
  expect((await run.result()).output).toEqual({ outputs: ["low"], errors: {} });
});
