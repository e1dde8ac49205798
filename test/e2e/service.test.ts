// A service: a client here, and its workers in other processes.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { cleanEnv, launch } from "../support/command.js";
import { eventsOf, libraryWorld, questionOf } from "../support/library.js";
import { until } from "../support/scratch.js";

const WORKER = fileURLToPath(new URL("../support/service-worker.mjs", import.meta.url));

const calls = (tool, ...amounts) => ({ calls: amounts.map((dollars) => ({ tool, args: { dollars } })) });
const script = (...replies) => JSON.stringify(replies);

async function world() {
  const w = libraryWorld();
  async function worker(options = {}) {
    const started = launch(process.execPath, [WORKER, JSON.stringify({ ...w.where, ...options })], {
      cwd: w.dir,
      env: cleanEnv(),
    });
    await until("the worker", () => started.streams.stdout.includes("ready"));
    const feed = () => (started.streams.stdout.match(/^\{.*/gm) ?? []).map((line) => JSON.parse(line));
    return { ...started, feed };
  }
  const api = await w.connect();
  return { ...w, worker, api, run: async (input) => (await api.startSession(input)).result() };
}

test("text streams from a plugin's worker to a late reader, and enters no history", async () => {
  const w = await world();
  await w.worker({ role: "plugin" });
  const session = await w.api.startSession({ prompt: script("I write this slowly 🙂."), stream: true });
  const history = () => w.api.client.workflow.getHandle(session.id).fetchHistory();
  for await (const event of session.events()) if (event.type === "text") break;
  const pieces = [];
  for await (const event of (await w.connect()).session(session.id).events()) {
    if (event.type === "text" || event.type === "text_restart") pieces.push(event.text);
    if (pieces.join("") === "I write this slo") w.write("go", "");
  }
  expect([pieces.join(""), pieces.length > 1]).toEqual(["I write this slowly 🙂.", true]);
  const { events } = await history();
  expect(
    events.filter(
      (event) => event.activityTaskScheduledEventAttributes || event.workflowExecutionSignaledEventAttributes,
    ),
  ).toHaveLength(1);

  const next = await eventsOf(await session.followUp(script("Quick.")));
  expect(next.flatMap((event) => (event.type === "text" ? event.text : [])).join("")).toBe("Quick.");
});

test("the worker's own guards deny, ask and stop, through a crash and a follow-up, and the feed has it all", async () => {
  const w = await world();
  const options = { has: ["refund", "fresh"], guards: true };
  const first = await w.worker(options);
  const input = { tools: options.has, context: { customer: "ada" } };
  const session = await w.api.startSession({
    ...input,
    prompt: script(calls("refund", 13, 1), calls("refund", 60, 3), "echo"),
  });
  expect((await questionOf(session)).text).toContain("It is over $50.");
  first.crash();
  const second = await w.worker(options);
  await session.answer("approve", { by: "grace" });
  expect((await session.result()).output).toMatch(/could not be checked.*At most two refunds/);
  expect(await eventsOf(session)).toContainEqual(expect.objectContaining({ type: "answered", by: "grace" }));
  expect(first.streams.stderr).toContain("guards[1] failed");
  expect(
    [...first.feed(), ...second.feed()].map(({ args, stage, approvedBy }) =>
      [JSON.parse(args).dollars, stage, approvedBy].join(" ").trim(),
    ),
  ).toEqual([...["13 denied", "1 started", "1 ok", "60 asked", "60 started grace", "60 ok grace", "3 denied"]]);

  const next = await session.followUp({
    prompt: script(calls("refund", 4), calls("fresh", 2000, 1)),
    limits: { on_stuck: "ask" },
  });
  expect(await next.result()).toMatchObject({
    status: "stopped",
    reason: "guard",
    message: `ada asked too much in ${next.id}.`,
  });
  expect(readFileSync(join(w.dir, "refunds"), "utf8")).toBe("1\n60\n");
  expect(second.feed().at(-1)).toMatchObject({
    session: next.id,
    context: input.context,
    tool: "fresh",
    stage: "denied",
  });
});

test("tenants keep to ceilings, allowed models and a conversation's budget, and chats start from kept messages", async () => {
  const w = await world();
  const ceilings = {
    max_agent_iterations: 2,
    max_session_seconds: 60,
    max_session_tokens: 5000,
    max_repeats: 9,
    max_run_usd: 1,
  };
  const workflows = [w.define({ agents: [{ name: "a", prompt: "Go.", model: "scripted" }] })];
  await w.worker({
    has: ["fresh"],
    ceilings,
    allowedModels: ["scripted"],
    providers: { openai: { apiKey: "k", baseUrl: "http://127.0.0.1:9" } },
    workflows,
  });
  const greedy = { max_agent_iterations: 500, max_session_tokens: null, repeat_detection: "off" };
  const busy = script(...[1, 2, 3].map((n) => calls("fresh", n)));
  expect(await w.run({ prompt: busy, tools: ["fresh"], limits: greedy })).toMatchObject({
    reason: "max_agent_iterations",
    counters: { iterations: 2 },
  });

  const hung = await w.api.startSession({ prompt: script({ hang: true }), limits: greedy });
  const status = () => w.api.client.workflow.getHandle(hung.id).query("status");
  await until("the ceilings", async () => (await status()).limits.max_session_seconds === 60);
  for (const limits of Object.entries({ ...greedy, max_session_seconds: 61 }))
    await expect(hung.setLimits(Object.fromEntries([limits]))).rejects.toThrow("worker's ceilings");
  await w.api.client.workflow.getHandle(hung.id).signal("curfewLimits", { limits: greedy });
  expect((await status()).limits).toMatchObject({
    max_agent_iterations: 2,
    max_session_tokens: 5000,
    repeat_detection: "progress",
  });
  expect((await hung.status()).limits).toEqual((await status()).limits);
  await hung.cancel();
  for (const input of [{ model: "openai/gpt-5.6-terra" }, { fallback_models: ["openai/gpt-5.6-terra"] }])
    expect((await w.run({ prompt: "Hi.", ...input })).message).toContain(
      "does not allow the model openai/gpt-5.6-terra",
    );
  expect((await (await w.api.startWorkflow("flow")).result()).message).toContain("max_run_usd of 1 or less");

  const key = { name: "Tenant", type: "KEYWORD" };
  await w.api.client.connection.operatorService.addSearchAttributes({
    namespace: "default",
    searchAttributes: { Tenant: 2 },
  });
  const labels = { memo: { plan: "free" }, typedSearchAttributes: [{ key, value: "ada" }] };
  let chat = await w.api.startSession({ prompt: script("One."), limits: { max_conversation_usd: 2.5 }, ...labels });
  const endings = [await chat.result()];
  for (let n = 0; n < 4; n++) {
    chat = await chat.followUp(script("More."));
    endings.push(await chat.result());
  }
  expect(endings.map(({ reason, usage }) => reason ?? usage.cost_usd)).toEqual([
    1,
    1,
    1,
    "max_conversation_usd",
    "max_conversation_usd",
  ]);
  const described = await w.api.client.workflow.getHandle(chat.id).describe();
  expect([described.memo.plan, described.typedSearchAttributes.get(key)]).toEqual(["free", "ada"]);
  expect((await w.run({ prompt: "Hi.", memo: { curfewSummary: 1 } })).message).toContain("memo");

  const old = await w.api.startSession({ prompt: script(calls("fresh", 1), "Old answer."), tools: ["fresh"] });
  await old.result();
  const messages = [
    ...JSON.parse(JSON.stringify((await old.transcript()).messages)),
    { role: "assistant", text: "Plain." },
  ];
  const revived = await w.api.startSession({ prompt: script("echo"), messages });
  expect((await revived.result()).output).toMatch(/fresh ran.*Old answer.*Plain/s);
  expect((await eventsOf(revived)).filter(({ type }) => type === "message")).toHaveLength(2);
  expect((await revived.transcript()).messages).toHaveLength(messages.length + 2);
  expect(
    (await w.run({ prompt: "Hi.", messages: [messages[0], messages.find(({ role }) => role === "tool")] })).message,
  ).toContain("messages[1] must name");
});

test("in a rolling deploy, sessions find the worker with a new tool, and a chat outlives a removed one", async () => {
  const w = await world();
  const [, added] = await Promise.all([w.worker({ toolWaitSeconds: 3 }), w.worker({ has: ["fresh"] })]);
  const input = { prompt: script(calls("fresh", 1), calls("fresh", 2), "echo"), tools: ["fresh"] };
  const sessions = await Promise.all(Array.from({ length: 8 }, () => w.api.startSession(input)));
  const outcomes = await Promise.all(sessions.map((session) => session.result()));
  expect(outcomes.map(({ output, message }) => output?.match(/fresh ran/g).length ?? message)).toEqual(
    Array(8).fill(2),
  );
  expect((await w.run({ prompt: "Hi.", tools: ["frsh"] })).message).toContain('no tool "frsh"');

  added.crash();
  expect(await (await sessions[0].followUp(script(calls("fresh", 3), "echo"))).result()).toMatchObject({
    output: expect.stringContaining('unknown tool "fresh"'),
  });
});

test("a tool can be the user's own activity or workflow, and outlives curfew's worker", async () => {
  const w = await world();
  const options = { has: ["render", "loan"] };
  const [first] = await Promise.all([w.worker(options), w.worker({ role: "own" })]);
  const prompt = script(calls("render", 0, 1), calls("loan", undefined), "echo");
  const session = await w.api.startSession({ prompt, tools: options.has, context: { customer: "ada" } });
  await until("the activity", () => existsSync(join(w.dir, "rendering")));
  first.crash();
  w.write("go", "");
  await w.worker(options);
  expect((await session.result()).output).toMatch(/Not for free.*rendered for ada.*\{"approved":5,"for":"ada"}/);
  expect(first.feed()[1]).toMatchObject({ tool: "render", stage: "denied" });
  expect((await eventsOf(session)).at(-1)).toMatchObject({ type: "ended", status: "completed" });
});
