import { describe, expect, test } from "vitest";
import { call, together } from "../../support/replies.js";
import { latch } from "../../support/scratch.js";
import { Rig } from "../../support/sessions.js";

const PRICE = { input: 1000, output: 0 };
const rig = new Rig({ models: { prices: new Map(["dime-a", "dime-b"].map((name) => [name, PRICE])) } });
const fresh = (turn: number) => call("read", { text: `page ${turn}` });
const denied = (turn: number, tool = "send") => call(tool, { text: `file ${turn}`, fails: "denied" });
const warned = (results: string[] = []) => results.map((text) => /repeated/.test(text));

describe.concurrent("repeats", () => {
  test("a call with side effects runs twice, is withheld four times and stops the seventh time", async () => {
    const session = await rig.start(({ turn }) => ({ text: `Try ${turn}.`, ...call("send", { text: "hi" }) }));
    const failure = await session.failure();
    expect(failure).toMatchObject({
      type: "ProviderError",
      reason: "max_repeats",
      message: expect.stringContaining("max_repeats: 7"),
      counters: { iterations: 7, tool_calls: 7, repeats: 7, warnings: 4 },
      usage: { input_tokens: 700, output_tokens: 140 },
      last_text: "Try 6.",
    });
    expect(failure.last_calls).toMatchObject(Array(5).fill({ tool: "send", args: '{"text":"hi"}' }));
    expect(warned(session.requests()[6]?.results)).toEqual([false, false, true, true, true, true]);
    expect(session.uses()).toHaveLength(2);
  });

  test("a read-only call still runs, with the warning after its result", async () => {
    const session = await rig.start(() => call("read", { text: "same" }));
    expect((await session.failure()).last_calls?.at(-1)?.result).toBe("same");
    expect(session.requests()[3]?.results[2]).toMatch(/^same\n\n.*repeated/s);
    expect(session.uses()).toHaveLength(7);
  });

  test.each([
    ["consecutive", "completed"],
    ["off", "completed"],
    ["any", "max_repeats"],
  ] as const)("under %s, a call between new ones ends as %s", async (mode, ending) => {
    const session = await rig.start(({ turn }) => (turn > 6 ? "completed" : turn % 2 ? fresh(turn) : call("read")), {
      limits: { repeat_detection: mode, max_repeats: 3 },
    });
    expect(await session.output().catch(async () => (await session.failure()).reason)).toBe(ending);
  });

  test("ten equal calls in one reply earn warnings, and a stop only once those have been read", async () => {
    const session = await rig.start(() => together(...Array(10).fill(call("send"))));
    expect(await session.failure()).toMatchObject({ reason: "max_repeats", counters: { iterations: 2 } });
    expect(warned(session.requests()[1]?.results).filter(Boolean)).toHaveLength(8);
    expect(session.uses()).toHaveLength(2);
  });

  test("a call that cannot run keeps its reason beside the warning", async () => {
    const session = await rig.start(() => call("raed"));
    expect((await session.failure()).reason).toBe("max_repeats");
    expect(session.requests()[4]?.results[3]).toMatch(/unknown tool "raed". Did you mean "read".*repeated/s);
  });

  test("a message that a person sent as the last repeat was being written is read first", async () => {
    const steered = latch();
    const session = await rig.start(
      async ({ turn, messages }) => {
        if (turn === 1) await steered.opened;
        return turn < 2 ? call("send") : `${messages.at(-1)?.text}`;
      },
      { limits: { max_repeats: 2 } },
    );
    await session.request(1);
    await session.steer("Stop sending.");
    steered.open();
    expect(await session.output()).toBe("Stop sending.");
  });
});

describe.concurrent("denials", () => {
  test("the fifth in a row stops the session, and the calls after it do not run", async () => {
    const session = await rig.start([
      together(denied(1), denied(2)),
      together(denied(3), denied(4)),
      together(denied(5), call("put")),
    ]);
    expect(await session.failure()).toMatchObject({
      reason: "max_consecutive_denials",
      message: expect.stringMatching(/^All tool calls denied — possible permission configuration issue/),
    });
    expect(session.uses().map(({ tool }) => tool)).not.toContain("put");
    expect((await session.transcript()).at(-1)).toMatchObject({ role: "tool", tool: "put", withheld: true });
  });

  test("a success after four starts the count again", async () => {
    const session = await rig.start(({ turn }) => (turn === 9 ? "Done." : turn === 4 ? call("send") : denied(turn)));
    expect((await session.result()).counters.consecutive_denials).toBe(4);
  });

  test("one tool's denials add up though reads work between them", async () => {
    const session = await rig.start(({ turn }) => together(fresh(turn), denied(turn)));
    expect(await session.failure()).toMatchObject({ reason: "max_consecutive_denials", counters: { iterations: 5 } });
  });

  test("a stop is not retried, by the step or by Temporal", async () => {
    const { model, requests } = rig.model(({ turn }) => denied(turn));
    const args = [{ prompt: "Go.", model, tools: ["send"], limits: { max_consecutive_denials: 1 } }];
    const retry = { maximumAttempts: 3, initialInterval: 1 };
    const options = { workflowId: model, taskQueue: rig.taskQueue, args, retry };
    await expect(rig.link.client.workflow.execute("agentSession", options)).rejects.toThrow();
    expect(requests()).toHaveLength(1);
  });
});

describe.concurrent("iterations", () => {
  test("the model is told to finish before each of its last three calls", async () => {
    const session = await rig.start(({ turn }) => fresh(turn), { limits: { max_agent_iterations: 5 } });
    expect(await session.failure()).toMatchObject({ reason: "max_agent_iterations", counters: { iterations: 5 } });
    expect(session.requests().map(({ messages }) => messages.at(-1)?.text)).toEqual([
      "Go.",
      "page 0",
      expect.stringContaining("3 replies left"),
      expect.stringContaining("2 replies left"),
      expect.stringContaining("last reply"),
    ]);
  });

  test("an answer in the last call counts", async () => {
    const session = await rig.start([fresh(0), "Just in time."], { limits: { max_agent_iterations: 2 } });
    expect(await session.output()).toBe("Just in time.");
  });

  test("a model that was told to finish is told when its limit is raised", async () => {
    const raised = latch();
    const session = await rig.start(
      ({ turn, messages }) => (turn ? `${messages.at(-1)?.text}` : raised.opened.then(() => fresh(0))),
      { limits: { max_agent_iterations: 1 } },
    );
    await session.request(0);
    await session.update("set_limits", { max_agent_iterations: 50 });
    raised.open();
    expect(await session.output()).toContain("49 replies left");
  });
});

describe.concurrent("budgets", () => {
  test.each([
    [240, 2],
    [241, 3],
  ])("max_session_tokens of %i allows %i calls of 120", async (max_session_tokens, calls) => {
    const session = await rig.start(({ turn }) => fresh(turn), { limits: { max_session_tokens } });
    expect((await session.failure()).reason).toBe("max_session_tokens");
    expect(session.requests()).toHaveLength(calls);
  });

  test("three calls at ten cents reach a limit of thirty", async () => {
    const session = await rig.start(({ turn }) => fresh(turn), { model: "dime-a", limits: { max_session_usd: 0.3 } });
    expect(await session.failure()).toMatchObject({ reason: "max_session_usd", usage: { cost_usd: 0.3 } });
  });

  test("an answer stands when a late message finds the budget spent", async () => {
    const steered = latch();
    const session = await rig.start(() => steered.opened.then(() => "Done."), {
      model: "dime-b",
      limits: { max_session_usd: 0.01 },
    });
    await session.request(0);
    await session.steer("One more thing.");
    steered.open();
    expect(await session.output()).toBe("Done.");
    expect((await session.transcript()).at(-1)).toMatchObject({ role: "user", text: "One more thing." });
  });

  test("max_run_usd stops a session in its course", async () => {
    const cost = { pricing: { dime: { input_per_mtok: 1000, output_per_mtok: 0 } } };
    const workflow = { cost, limits: { max_run_usd: 0.25 } };
    const run = await rig.run(({ turn }) => fresh(turn), { default_model: "dime" }, {}, workflow);
    expect((await run.failure()).reason).toBe("max_run_usd");
    expect(run.requests()).toHaveLength(3);
  });

  test("a limit in dollars is refused for a model with no price, at the start and later", async () => {
    const refused = await rig.start(["Never."], { limits: { max_session_usd: 1 } });
    expect(await refused.failure()).toMatchObject({
      type: "ValidationError",
      message: expect.stringContaining("no known price"),
    });
    expect(refused.requests()).toEqual([]);

    const asked = latch();
    const live = await rig.start(({ turn }) => (turn ? asked.opened.then(() => "Done.") : fresh(0)));
    await live.request(1);
    expect(await live.refusal("set_limits", { max_session_usd: 1 })).toContain("no known price");
    asked.open();
    expect(await live.output()).toBe("Done.");
  });
});

describe.concurrent("on_stuck: ask", () => {
  const limits = { on_stuck: "ask", max_consecutive_denials: 2 } as const;

  test("words go to the model and clear the counts, and stop stops", async () => {
    const session = await rig.start(({ turn }) => denied(turn), { limits });
    const first = await session.question();
    expect(first).toMatchObject({ kind: "stuck", text: expect.stringContaining("All tool calls denied") });
    await session.answer("Try another file.");
    await session.request(3);
    expect(session.requests()[2]?.messages.at(-1)).toEqual({ role: "user", text: "Try another file." });
    expect((await session.question()).id).not.toBe(first.id);
    expect(await session.refusal("answer", { value: "stop", question: first.id })).toContain("not an open question");
    await session.answer(" STOP ");
    expect(await session.failure()).toMatchObject({ reason: "max_consecutive_denials", counters: { iterations: 4 } });
  });

  test("it does not cover the other limits", async () => {
    const session = await rig.start(({ turn }) => fresh(turn), { limits: { ...limits, max_agent_iterations: 1 } });
    expect((await session.failure()).reason).toBe("max_agent_iterations");
  });
});
