// Faults of the worker, the store and the codec, through the library and the command.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { BIN, cleanEnv, commandWorld, launch } from "../support/command.js";
import { oneAgent } from "../support/files.js";
import { libraryWorld, questionOf } from "../support/library.js";
import { Remote } from "../support/remote.js";
import { call } from "../support/replies.js";
import { until } from "../support/scratch.js";

test("an approval shows what will run, and is asked again if a deploy changes that", async () => {
  const w = libraryWorld();
  const paid = [];
  const deploy = (factor: number) => {
    const dollars = z.number().transform((amount) => amount * factor);
    const input = z.object({ dollars, id: z.number().default(Math.random) });
    const pay = defineTool({
      name: "pay",
      description: "",
      input,
      needsApproval: true,
      run: (args) => paid.push(args),
    });
    return w.start({ tools: [pay], model: scriptedModel([call("pay", { dollars: 5 }), "Done."]) });
  };
  const first = await deploy(1);
  const session = await (await w.connect()).startSession({ prompt: "Pay.", tools: ["pay"] });
  const asked = await questionOf(session);
  await first.close();
  await deploy(100);
  await session.answer("approve");
  const again = await until("a second question", async () =>
    (await session.questions()).find(({ id }) => id !== asked.id),
  );
  expect([JSON.parse(asked.call.args).dollars, JSON.parse(again.call.args).dollars, paid]).toEqual([5, 500, []]);
  await session.answer("approve");
  await session.result();
  expect(paid).toEqual([JSON.parse(again.call.args)]);
});

test("a group's name covers its tools, and the worker's own list must match too", async () => {
  const w = libraryWorld();
  const held = {
    builtinTools: ["write"],
    workingDir: w.dir,
    model: scriptedModel([call("write_file", { path: "a", content: "b", mode: "dry" })]),
  };
  const input = { prompt: "Go.", tools: ["write_file"] };
  const good = await w.start({ ...held, needsApproval: ["write"] });
  expect((await questionOf(await good.startSession(input))).call.args).toBe('{"path":"a","content":"b"}');
  const bad = await w.start({ ...held, needsApproval: ["write_fiel"], taskQueue: `${w.where.taskQueue}-2` });
  expect((await (await bad.startSession(input)).result()).message).toContain('Did you mean "write_file"?');
});

test("half a surrogate pair fails one session, and a cancelled one has its usage", async () => {
  const model = scriptedModel(({ turn }) => (turn ? { hang: true } : call("nothing")));
  const curfew = await libraryWorld().start({ model });
  const start = { taskQueue: curfew.taskQueue, workflowId: curfew.taskQueue, args: [{ prompt: "x", "\ud83d": 1 }] };
  await curfew.client.workflow.start("agentSession", start);
  expect(await curfew.session(curfew.taskQueue).result()).toMatchObject({ type: "ValidationError" });
  const session = await curfew.startSession({ prompt: "Go." });
  await until("the hang", () => model.requests.length === 2);
  await session.cancel();
  expect(await session.result()).toMatchObject({ status: "cancelled", usage: { input_tokens: 100 } });
});

test("a store that cannot be written, or has lost a payload, ends the session and is named", async () => {
  const w = libraryWorld();
  const big = defineTool({ name: "big", description: "", input: z.object({}), run: () => "x".repeat(200_000) });
  const held = { tools: [big], toolOutput: { enabled: false }, model: scriptedModel([call("big"), "Done."]) };
  const [blocked, emptied] = [join(w.write("file", ""), "store"), join(w.dir, "store")];
  const other = { payloadStore: emptied, taskQueue: `${w.where.taskQueue}-2` };
  const lost = await (await w.connect(other)).startSession({ prompt: "x".repeat(200_000) });
  rmSync(emptied, { recursive: true });
  await w.start({ ...held, ...other });
  const curfew = await w.start({ ...held, payloadStore: blocked });
  const full = await curfew.startSession({ prompt: "Go.", tools: ["big"], limits: { max_session_seconds: 20 } });
  expect((await full.result()).message).toContain(`Cannot write to the payload store ${blocked}: ENOTDIR`);
  expect((await lost.result()).message).toContain(`is not in the store ${emptied}`);
});

const CODEC = `
const flip = (bytes) => Buffer.from(bytes).map((byte) => byte ^ 0x55);
const text = (bytes) => Buffer.from(bytes).toString();
export const payloadCodecs = [{
  encode: async (all) => all.map(({ metadata, data }) => ({ metadata: { encoding: Buffer.from("binary/flipped"), was: metadata.encoding }, data: flip(data ?? []) })),
  decode: async (all) => all.map((each) => text(each.metadata.encoding) === "binary/flipped" ? { metadata: { encoding: each.metadata.was }, data: flip(each.data ?? []) } : each),
}];`;

test("with a codec a stop's message stays out of the history, and the command reads it by a module or a server", async () => {
  const w = libraryWorld();
  const module = w.write("codec.mjs", CODEC);
  const { payloadCodecs } = await import(module);
  const look = defineTool({
    name: "look",
    description: "",
    input: z.object({ who: z.string() }),
    run: () => "Nothing.",
  });
  const curfew = await w.start({
    payloadCodecs,
    tools: [look],
    model: scriptedModel(() => call("look", { who: "patient-7" })),
  });
  const session = await curfew.startSession({ prompt: "Go.", tools: ["look"], limits: { max_repeats: 2 } });
  expect((await session.result()).message).toContain("patient-7");
  const { history } = await curfew.client.workflowService.getWorkflowExecutionHistory({
    namespace: "default",
    execution: { workflowId: session.id },
  });
  expect(await new Remote({ fetchHistory: async () => history }).historyText()).not.toContain("patient-7");

  const server = createServer(async (request, response) => {
    const bytes = (key, value) => (["data", "encoding", "was"].includes(key) ? Buffer.from(value, "base64") : value);
    const { payloads } = JSON.parse(Buffer.concat(await request.toArray()), bytes);
    const base64 = (_, value) => (value?.type === "Buffer" ? Buffer.from(value.data).toString("base64") : value);
    response.end(JSON.stringify({ payloads: await payloadCodecs[0][request.url.slice(1)](payloads) }, base64));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const status = (env: object) =>
    launch(process.execPath, [BIN, "status", session.id, "--address", w.where.address], {
      cwd: w.dir,
      env: { ...cleanEnv(), ...env },
    }).done;
  for (const env of [
    { CURFEW_CODEC: "codec.mjs" },
    { TEMPORAL_CODEC_ENDPOINT: `http://127.0.0.1:${server.address().port}` },
  ])
    expect((await status(env)).stdout).toContain("patient-7");
  expect(await status({})).toMatchObject({ code: 1, stderr: expect.stringContaining("--codec") });
});

test("an agent's shell cannot lift its limits, and a denial is called one", async () => {
  const w = await commandWorld(({ turn, results }) => {
    const lift = call("shell", { command: `"${process.execPath}" "${BIN}" limit ${w.id} max_agent_iterations=99` });
    return [lift, call("t__charge")][turn] ?? { answer: { verdict: results[0] } };
  });
  w.define(oneAgent({}, { builtin_tools: ["shell"], needs_approval: ["t__charge"] }));
  const run = w.start(["run", "flow.yaml", "--id", w.id]);
  await until("the question", () => run.streams.stderr.includes("waits for an answer"));
  expect((await w.curfew(["answer", w.id, "yes"])).stdout).toMatch(/^Denied the call/);
  expect((await run.done).json.verdict).toContain("only a person may use");
});

test("past the cap, a reply's calls are refused as one", async () => {
  const model = scriptedModel([{ calls: Array(20_000).fill({ tool: "nothing", args: {} }) }, "Done."]);
  const curfew = await libraryWorld().start({ model });
  await (await curfew.startSession({ prompt: "Go.", limits: { repeat_detection: "off" } })).result();
  const { results } = model.requests[1];
  expect([results.length, results.at(-1)]).toEqual([201, expect.stringContaining("last 19800 calls")]);
});
