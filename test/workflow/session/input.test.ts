// What a plain client can send, and what that can and cannot make a worker do.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test, vi } from "vitest";
import type { Entry, Setup } from "../../../src/core/stored/index.js";
import { call } from "../../support/replies.js";
import { uniqueId } from "../../support/scratch.js";
import { KEY, Rig } from "../../support/sessions.js";

for (const name of ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"]) vi.stubEnv(name, undefined);
afterAll(() => void vi.unstubAllEnvs());

const rig = new Rig();
const prompt = "Go.";
const nested = (levels: number): object => JSON.parse(`${'{"a":'.repeat(levels)}1${"}".repeat(levels)}`);

test.concurrent.each<[string, unknown[], RegExp]>([
  ["no input", [], /must be an object/],
  ["null", [null], /must be an object/],
  ["a text", ["Go."], /must be an object/],
  ["a list", [[prompt]], /must be an object/],
  ["bytes", [new Uint8Array([1])], /unknown key/],
  ["no prompt", [{}], /needs a "prompt"/],
  ["a blank prompt", [{ prompt: " \n" }], /needs a "prompt"/],
  ["a number as the prompt", [{ prompt: 7 }], /"prompt" must be a text/],
  ["a mistyped key", [{ prompt, tool: ["read"] }], /unknown key, "tool". Did you mean "tools"/],
  ["a limit at the top", [{ prompt, max_repeats: 3 }], /Put it under "limits"/],
  ["tools as a text", [{ prompt, tools: "all" }], /"tools" must be a list/],
  ["tools as objects", [{ prompt, tools: [{ command: "sh" }] }], /"tools" must be a list/],
  ["a model as an object", [{ prompt, model: { base_url: "http://127.0.0.1:1" } }], /"model" must be a name/],
  ["a list as the context", [{ prompt, context: [] }], /"context" must be an object/],
  ["a deep context", [{ prompt, context: nested(500) }], /"context" is nested more than 200/],
  ["a limit out of range", [{ prompt, limits: { max_session_seconds: -1 } }], /max_session_seconds must be .* not -1/],
  ["a limit as a text", [{ prompt, limits: { max_repeats: "5" } }], /max_repeats must be a whole number/],
  ["a run's limit", [{ prompt, limits: { max_run_usd: 1 } }], /"max_run_usd" is not a limit/],
  ["limits at odds", [{ prompt, limits: { warn_repeats: 5, max_repeats: 4 } }], /must not be above/],
  ["a broken schema", [{ prompt, output: { type: "objekt" } }], /not a usable JSON Schema/],
  ["an unknown tool", [{ prompt, tools: ["reed"] }], /no tool "reed". Did you mean "read"/],
  ["a built-in tool that is off", [{ prompt, tools: ["write_file"] }], /no tool "write_file"/],
  ["delegate, which is off", [{ prompt, tools: ["delegate"] }], /no tool "delegate"/],
  ["a provider with no key", [{ prompt, model: "claude/claude-sonnet-4-6" }], /ANTHROPIC_API_KEY/],
  ["a path as a model", [{ prompt, model: "google/../../files?x=" }], /cannot name a model/],
  ["an unknown session", [{ prompt, continue_from: "nobody" }], /"nobody" is unknown/],
  ["an id that is too long", [{ prompt, continue_from: "x".repeat(5000) }], /is unknown/],
  ["private options", [{ prompt, curfew: { allTools: true, depth: -9 } }], /"curfew" is for curfew's own use/],
  ["a private state", [{ prompt, curfew: { state: {} } }], /"curfew" is for curfew's own use/],
  ["a private option of the wrong shape", [{ prompt, curfew: { retry: {} } }], /"curfew" is for curfew's own use/],
  [
    "a file that is not served",
    [{ prompt, curfew: { file: { name: "x", path: "/etc/x" } } }],
    /serves no workflow file/,
  ],
  ["a folder of no file", [{ prompt, curfew: { folder: { digest: "x", values: "{}" } } }], /No file is named/],
  ["a private text", [{ prompt, curfew: "" }], /"curfew" is for curfew's own use/],
])("%s fails as a ValidationError", async (_, args, message) => {
  const session = await rig.raw(args);
  const error = await session.result().catch((thrown) => thrown.cause);
  expect(error).toMatchObject({ type: "ValidationError", nonRetryable: true, message: expect.stringMatching(message) });
  expect(error.failure.stackTrace).toBeFalsy();
});

describe.concurrent("a session", () => {
  test("needs only a prompt, and takes null for what is left out", async () => {
    const { requests } = rig.model(["Hello."], "gpt-5.6-terra");
    const nulls = ["system", "model", "tools", "output", "limits", "context", "continue_from", "curfew"];
    const session = await rig.raw([{ prompt, ...Object.fromEntries(nulls.map((key) => [key, null])) }]);
    expect(await session.result()).toEqual({
      output: "Hello.",
      usage: expect.objectContaining({ input_tokens: 100, output_tokens: 20 }),
      counters: expect.objectContaining({ iterations: 1, tool_calls: 0 }),
    });
    expect(requests()).toMatchObject([{ tools: [] }]);
  });

  test("cannot go on from itself", async () => {
    const id = uniqueId();
    const session = await rig.raw([{ prompt, continue_from: id }], "agentSession", id);
    expect((await session.failure()).message).toContain("own id");
  });

  test("fails after one request for a model that the provider does not know", async () => {
    const session = await rig.start(() => ({ error: { status: 404, message: "no such model" } }));
    expect((await session.failure()).message).toMatch(/404: no such model.*--model NAME/);
    expect(session.requests()).toHaveLength(1);
  });

  test("runs no tool that it did not name, and none with broken arguments", async () => {
    const script = [
      call("send"),
      call("read", '{"text": "cut of'),
      call("read", "[1]"),
      call("read", { text: 1 }),
      "Done.",
    ];
    const session = await rig.start(script, { tools: ["read"] });
    await session.result();
    expect(session.uses()).toEqual([]);
    expect(session.requests()[4]?.results).toEqual(
      [/unknown tool "send"/, /invalid arguments/, /invalid arguments/, /text/].map((each) =>
        expect.stringMatching(each),
      ),
    );
  });

  test("hands its context to tools, and never to the model", async () => {
    const script = [call("put", { text: "a", context: { customer: "other" } }), call("put", { text: "b" }), "Done."];
    const session = await rig.start(script, { context: { customer: "customer-77" } });
    await session.result();
    expect(session.uses().map(({ context }) => context.customer)).toEqual(["customer-77", "customer-77"]);
    expect(new Set(session.uses().map(({ idempotencyKey }) => idempotencyKey)).size).toBe(2);
    expect(JSON.stringify(session.requests().map(({ body }) => body))).not.toContain("customer-77");
  });
});

test("a file whose working_dir is missing fails its own sessions, and no others", async () => {
  const run = await rig.run([call("shell", { command: "touch ran" })], {
    working_dir: "gone",
    builtin_tools: ["shell"],
  });
  expect((await run.failure()).message).toMatch(/working_dir ".*gone" is not a folder/);
  expect(existsSync(join(rig.dir, "ran"))).toBe(false);
  expect(await (await rig.start([call("read"), "Done."])).output()).toBe("Done.");
});

test("a client that names a file's folder cannot move it", async () => {
  const { model } = rig.model(({ results }) => results[0] ?? call("shell", { command: "pwd" }));
  const run = await rig.run(["Done."], { working_dir: "{{ workflow.dir }}", builtin_tools: ["shell"] });
  await run.result();
  const [{ file, folder }] = (await run.below("a").transcript()) as [Entry<Setup>];
  const values = JSON.stringify({ workflow: { dir: join(rig.dir, "home") } });
  const session = await rig.raw([{ prompt, model, curfew: { file, folder: { ...folder, values }, allTools: true } }]);
  expect(String(await session.output()).trim()).toBe(rig.dir);
});

describe.concurrent("a key", () => {
  test("that a provider echoes in an error reaches no history", async () => {
    const session = await rig.start(({ headers }) => ({
      error: { status: 401, message: `Bad ${headers.authorization}` },
    }));
    expect((await session.failure()).message).toContain("Bad Bearer");
    expect(await session.historyText()).not.toContain(KEY);
  });

  test("that a model or a tool repeats reaches neither a history nor a stream", async () => {
    const [head, tail] = [KEY.slice(0, 9), KEY.slice(9)];
    const command = `printf %s%s ${head} ${tail}`;
    const script = [{ text: `It is ${KEY}, I think: sk-`, ...call("shell", { command }) }, `So: ${KEY}`];
    const runtime = { builtin_tools: ["shell"] };
    const pieces: { session: string; text: string }[] = [];
    const { streams } = rig.worker.engine.resources;
    const keep = (session: string, { text }: { text: string }) => pieces.push({ session, text });
    streams.on("piece", keep);
    const run = await rig.run(script, runtime);
    expect(await run.result()).toEqual({ result: "So: [secret]" });
    streams.off("piece", keep);
    expect(run.requests()[1]?.results).toEqual(["[secret]"]);
    const streamed = pieces.filter(({ session }) => session === `${run.id}/a`).map(({ text }) => text);
    expect(streamed.join("")).toBe("It is [secret], I think: sk-So: [secret]");
    const history = await run.below("a").historyText();
    expect(history).toContain("It is [secret]");
    expect(history + (await run.historyText())).not.toContain(KEY);
  });
});
