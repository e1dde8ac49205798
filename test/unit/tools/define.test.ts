import { describe, expect, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { CurfewError } from "../../../src/core/errors.js";
import { callTool } from "../../../src/testing/call-tool.js";
import { defineTool, type ToolDefinition, ToolDenied, toRunnable } from "../../../src/tools/define.js";

const input = z.object({ id: z.string().describe("The order"), cents: z.number().default(100) });
const context = { signal: new AbortController().signal, context: { customer: "c1" }, idempotencyKey: "k1" };
const tool = (more: Partial<ToolDefinition<z.output<typeof input>>> = {}) =>
  toRunnable(defineTool({ name: "refund", description: "Refunds", input, run: () => "ran", ...more }));
const throwing = (error: unknown) => () => {
  throw error;
};

describe("a definition", () => {
  test("gives the schema that the model must fit, and the effect", () => {
    expect(tool().schema).toEqual({
      type: "object",
      properties: { id: { type: "string", description: "The order" }, cents: { type: "number", default: 100 } },
      required: ["id"],
    });
    const effects = [{}, { readOnly: true }, { idempotent: true }].map((flags) => tool(flags).effect);
    expect(effects).toEqual(["once", "read", "idempotent"]);
  });

  test("may use zod/mini", async () => {
    const small = toRunnable(
      defineTool({ name: "t", description: "", input: mini.object({ n: mini.number() }), run: ({ n }) => n + 1 }),
    );
    expect(small.schema).toMatchObject({ required: ["n"] });
    expect(await small.run({ n: 1 }, context)).toEqual({ text: "2" });
  });

  test.each([
    [{ name: "has space" }, /name must be/],
    [{ name: "x".repeat(65) }, /name must be/],
    [{ name: "final_result" }, /another name/],
    [{ description: undefined }, /"refund".*description must be a text/],
    [{ run: undefined }, /needs a run function/],
    [{ needsApproval: "yes" }, /needsApproval/],
    [{ input: z.string() }, /must be an object schema/],
    [{ input: { id: z.string() } }, /input must be a zod schema/],
    [{ input: undefined }, /input must be a zod schema/],
    [{ activity: { name: "a" } }, /just one of them/],
    [{ run: undefined, activity: {} }, /activity.name must be a text of 1 to 200/],
    [{ run: undefined, activity: { name: "a", attempts: 2 ** 31 } }, /activity.attempts must be a whole number/],
    [{ run: undefined, workflow: { name: "a", heartbeatSeconds: 1 } }, /workflow has no key "heartbeatSeconds"/],
    [{ input: z.object({ at: z.date() }) }, /"refund" cannot be described.*Date/],
  ])("is refused with the reason: %#", (change, message) => {
    expect(() => tool(change as object)).toThrow(message);
    expect(() => tool(change as object)).toThrow(CurfewError);
  });

  test("must have passed through defineTool", () => {
    expect(() => toRunnable({ name: "t", run: () => 1 } as never)).toThrow(/defineTool/);
  });
});

describe("a call", () => {
  test("gets parsed arguments, the context and the key", async () => {
    const run = tool({ run: (args, { context, idempotencyKey }) => [args, context, idempotencyKey] }).run;
    expect(JSON.parse((await run({ id: "1" }, context)).text)).toEqual([
      { id: "1", cents: 100 },
      { customer: "c1" },
      "k1",
    ]);
  });

  test.each([
    ["text", "text"],
    [undefined, "Done."],
    [null, "null"],
    [{ big: 1n }, '{"big":"1"}'],
  ])("may return %o", async (value, text) => {
    expect(await tool({ run: async () => value }).run({ id: "1" }, context)).toEqual({ text });
  });

  test("says that it ran if its result is not JSON", async () => {
    const loop: unknown[] = [];
    loop.push(loop);
    expect((await tool({ run: () => loop }).run({ id: "1" }, context)).text).toMatch(/^The tool ran, but/);
  });

  test("turns what it throws into an error or a denial", async () => {
    const result = (error: unknown) => tool({ run: throwing(error) }).run({ id: "1" }, context);
    expect(await result(new Error("no such order"))).toEqual({ text: "no such order", error: true });
    expect(await result(new ToolDenied("not yours"))).toEqual({ text: "not yours", error: true, denied: true });
  });

  test("does not run on bad arguments", async () => {
    expect(await tool().run({ id: 4 }, context)).toMatchObject({
      error: true,
      text: expect.stringMatching(/\nid: .*string/),
    });
  });

  test("rejects on abort though it ignores the signal, and does not start after one", async () => {
    const abort = new AbortController();
    let runs = 0;
    const stuck = tool({
      run: () =>
        new Promise(() => {
          runs++;
          abort.abort(new Error("deadline"));
        }),
    });
    await expect(stuck.run({ id: "1" }, { ...context, signal: abort.signal })).rejects.toThrow("deadline");
    await expect(stuck.run({ id: "1" }, { ...context, signal: abort.signal })).rejects.toThrow("deadline");
    await new Promise(setImmediate);
    expect(runs).toBe(1);
  });
});

describe("approval", () => {
  test("follows the flag", async () => {
    expect(tool({ needsApproval: false }).needsApproval).toBeUndefined();
    expect(await tool({ needsApproval: true }).needsApproval?.({ id: "1" }, {})).toBe(true);
  });

  test("follows a predicate on parsed arguments and the context", async () => {
    const { needsApproval } = tool({ needsApproval: async ({ cents }, { context }) => cents > Number(context.limit) });
    expect(await needsApproval?.({ id: "1" }, { limit: 99 })).toBe(true);
    expect(await needsApproval?.({ id: "1" }, { limit: 100 })).toBe(false);
  });

  test("is needed if the predicate throws", async () => {
    expect(await tool({ needsApproval: throwing(new Error("down")) }).needsApproval?.({ id: "1" }, {})).toBe(true);
  });

  test("is not asked for bad arguments, which then never run, even if they have come to fit", async () => {
    let exists = false;
    const refund = tool({ input: input.refine(async () => exists, "no such order"), needsApproval: true });
    const args = { id: "1" };
    expect(await refund.needsApproval?.(args, {})).toBe(false);
    exists = true;
    expect(await refund.run(args, context)).toMatchObject({
      error: true,
      text: expect.stringContaining("no such order"),
    });
  });
});

test("callTool checks the arguments as a worker does, and hands over the context", async () => {
  const run = ({ cents }, { context }) => `${cents} to ${context.customer}`;
  const refund = defineTool({ name: "refund", description: "", input, needsApproval: true, run });
  expect(await callTool(refund, { id: "o1" }, { context: { customer: "c1" } })).toEqual({ text: "100 to c1" });
  expect(await callTool(refund, {})).toMatchObject({ error: true, text: expect.stringContaining("id") });
});

test("a misspelt approval is refused, and not passed over", () => {
  expect(() => tool({ needs_approval: true })).toThrow(/no key "needs_approval".*needsApproval/);
});
