// The transcript lives in the history: follow-ups, continue-as-new, and workers that must read it back.
import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { ServerRequest } from "../../support/model-server.js";
import { Remote } from "../../support/remote.js";
import { call, together } from "../../support/replies.js";
import { latch, until } from "../../support/scratch.js";
import { Rig } from "../../support/sessions.js";

const rig = new Rig({ tools: { needsApproval: ["put"] } });
const texts = ({ messages }: ServerRequest) => messages.map(({ text }) => text);
const recite = (request: ServerRequest) => texts(request).join("|");
const followUp = (earlier: Remote, prompt = "Next.") => rig.start(recite, { prompt, continue_from: earlier.id });
/** A call makes three events, so three of these replies fill a run. */
const sweep = (turn: number) =>
  together(...Array.from({ length: 145 }, (_, n) => call("read", { text: `${turn}.${n}` })));
const firstRun = async (session: Remote) =>
  (await session.handle.describe()).raw.workflowExecutionInfo?.firstRunId ?? "";
const latestRun = ({ id }: Remote) => new Remote(rig.link.client.workflow.getHandle(id), rig.link);
const hasContinued = async (session: Remote) => (await session.handle.describe()).runId !== (await firstRun(session));

describe.concurrent("continue_from", () => {
  test("goes on through a chain, with fresh counters and the first system prompt", async () => {
    const first = await rig.start([call("read"), { answer: { n: 1 } }], {
      system: "Be brief.",
      output: { type: "object" },
    });
    await first.result();
    const second = await rig.start(() => "Two.", { prompt: "And?", continue_from: first.id });
    expect((await second.result()).counters).toMatchObject({ iterations: 1, tool_calls: 0 });
    const third = await followUp(second);
    expect(await third.output()).toBe("Go.||ok||The answer was taken.|And?|Two.|Next.");
    expect(third.requests()[0]?.system).toBe("Be brief.");
  });

  test("goes on after a stop, with the results that the model never read", async () => {
    const stopped = await rig.start(() => call("send"), { limits: { max_repeats: 2 } });
    await stopped.failure();
    expect(await (await followUp(stopped)).output()).toMatch(/^Go\.\|\|ok\|\|This call was not run.*\|Next\.$/);
  });

  test("goes on after a cancel, with every call paired and a person's last message kept", async () => {
    const calls = together(call("read", { fails: "hang" }), call("read", { text: "quick" }), call("send"));
    const cancelled = await rig.start([calls]);
    await until("one result", async () => (await cancelled.transcript()).some(({ role }) => role === "tool"));
    await cancelled.steer("Hurry.");
    await cancelled.handle.signal("cancel");
    await cancelled.failure();
    const next = await followUp(cancelled);
    expect(await next.output()).toMatch(/^Go\.\|\|The session was stopped[^|]*\|quick\|[^|]*\|Hurry\.\|Next\.$/);
    expect(await (await followUp(next, "Last.")).output()).toMatch(/\|Last\.$/);
  });

  test("says that a session is still open, or that a workflow is no session", async () => {
    const open = await rig.start([call("put")]);
    expect(await (await followUp(open)).failure()).toMatchObject({
      type: "ValidationError",
      message: expect.stringContaining("is still open"),
    });
    const run = await rig.run(["Done."], {});
    await Promise.all([run.result(), open.handle.cancel()]);
    expect((await (await followUp(run)).failure()).message).toContain("is a curfewRun workflow, not a session");
  });
});

describe.concurrent("continue-as-new", () => {
  test("loses no message, limit, count or answer that races it", async () => {
    const sent: string[] = [];
    const done = latch();
    const session = await rig.start(({ turn, results }) => {
      if (turn < 3) return sweep(turn);
      return results.at(-1) === "approved" ? "Done." : done.opened.then(() => call("put", { text: "approved" }));
    });
    while (!(await hasContinued(session))) {
      const batch = [1, 2, 3].map((n) => `message ${sent.length + n}`);
      sent.push(...batch);
      const changing = session.update("set_limits", { max_session_tokens: 100_000 + sent.length });
      await Promise.all([changing, ...batch.map(session.steer), new Promise((resolve) => setTimeout(resolve, 50))]);
    }
    done.open();
    await session.question();
    expect((await session.status()).limits.max_session_tokens).toBe(100_000 + sent.length);
    await session.answer("approve");
    expect((await session.result()).counters).toMatchObject({ iterations: 5, tool_calls: 436 });
    const heard = texts(session.requests()[4] as ServerRequest).filter((text) => text.startsWith("message"));
    expect(heard.sort()).toEqual(sent.sort());
  });

  test("keeps the guards' counts and the clock", async () => {
    const denied = (turn: number) => call("send", { text: `${turn}`, fails: "denied" });
    const session = await rig.start(({ turn }) => (turn < 3 ? together(sweep(turn), denied(turn)) : denied(turn)));
    const { deadline } = await session.status();
    expect(await session.failure()).toMatchObject({ reason: "max_consecutive_denials", counters: { iterations: 5 } });
    expect(await hasContinued(session)).toBe(true);
    expect((await session.status()).deadline).toBe(deadline);
  });
});

test("a new worker reads the transcript back, or says that part of it has expired", async () => {
  const long = await rig.start(({ turn }) => (turn < 3 ? sweep(turn) : call("put", { text: `${turn}` })));
  const earlier = await rig.start(["One."]);
  await earlier.result();
  const later = await rig.start(({ turn }) => (turn === 1 ? call("put") : "Two."), { continue_from: earlier.id });
  await Promise.all([long.question(), later.question()]);
  expect(await hasContinued(long)).toBe(true);

  await Promise.all([earlier.expire(), rig.restart()]);
  await Promise.all([long.answer("approve"), later.answer("approve")]);
  const [before, after] = await Promise.all([long.request(3), long.request(4)]);
  expect(after.body.messages.slice(0, -2)).toEqual(before.body.messages);
  expect(await later.output()).toBe("Two.");
  expect(later.requests()[1]?.messages[1]?.text).toBe("One.");
  expect((await (await followUp(earlier)).failure()).message).toMatch(/is unknown.*or its history has expired/);

  await long.question();
  await Promise.all([long.expire(await firstRun(long)), rig.restart()]);
  await long.answer("approve");
  // The first handle would look for the result in the run that is gone.
  expect(await latestRun(long).failure()).toMatchObject({
    type: "ExecutionError",
    message: expect.stringContaining("expired"),
  });
  expect((await (await followUp(long)).failure()).message).toContain("has expired: the earlier part");
});

test("a session that is reset goes on from that point, and not from what the worker has cached", async () => {
  let round = "first";
  const session = await rig.start((request) => (request.turn < 2 ? call("read", { text: round }) : recite(request)));
  expect(await session.output()).toBe("Go.||first||first");
  round = "second";
  const { events } = await session.handle.fetchHistory();
  const tasks = events?.filter((event) => event.workflowTaskCompletedEventAttributes);
  await rig.link.client.workflowService.resetWorkflowExecution({
    namespace: rig.link.namespace,
    workflowExecution: { workflowId: session.id },
    workflowTaskFinishEventId: tasks?.[2]?.eventId,
    requestId: randomUUID(),
  });
  expect(await latestRun(session).output()).toBe("Go.||first||second");
});
