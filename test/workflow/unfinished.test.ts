// Answers that are not done: those of an agent that was denied, or has given up.
import { expect, test } from "vitest";
import { reportAsMarkdown } from "../../src/cli/report/markdown.js";
import { reportOf } from "../../src/readers/report.js";
import { scriptedModel } from "../../src/testing.js";
import { fanOut, numbers, oneAgent, verdicts } from "../support/files.js";
import { libraryWorld, questionOf, running } from "../support/library.js";
import { call, callMcp, DONE, together } from "../support/replies.js";

const FORBIDDEN = callMcp("echo", { text: "403 Forbidden", error: true });
const FOUND = callMcp("echo", { text: "The record." });
const MISSING = callMcp("echo", { text: "No such record.", error: true });

const served =
  (file, runtime = {}) =>
  (w) => ({ ...file, runtime: { mcp_servers: { t: w.mcpServer }, ...runtime } });
const byItem =
  (scripts) =>
  ({ prompt, turn }) =>
    scripts[/\d+/.exec(prompt)[0]][turn] ?? DONE;

async function rowsOf({ run, curfew }) {
  await run.result();
  return (await reportOf(curfew.client, run.id)).items;
}
const endings = (rows) => rows.map(({ state, reason }) => reason ?? state);

test("only an item that was denied, and got nowhere, needs review", async () => {
  const scripts = [[FORBIDDEN], [FORBIDDEN, MISSING], [FORBIDDEN, FOUND], [FOUND, FORBIDDEN], [MISSING], []];
  const world = await running(served(verdicts(6)), byItem(scripts));
  const rows = await rowsOf(world);
  expect(endings(rows)).toEqual(["needs_review", "needs_review", ...Array(4).fill("completed")]);
  expect(rows.map(({ denials }) => denials)).toEqual([1, 1, 1, 1, 0, 0]);
  expect(rows[0].message).toContain("t__echo: 403 Forbidden");
  expect(reportAsMarkdown(await reportOf(world.curfew.client, world.run.id))).toMatch(/Denials.*\| done \| +\| 1 \|/s);
});

test("a step needs review too, unless its check passes, and a plain session completes", async () => {
  const step = await running(served(oneAgent()), [FORBIDDEN, DONE]);
  expect(await step.run.result()).toMatchObject({ status: "stopped", reason: "needs_review" });
  const checked = await running(served(oneAgent({ check: "true" })), [FORBIDDEN, DONE]);
  expect((await checked.run.result()).status).toBe("completed");
  const w = libraryWorld();
  const curfew = await w.start({ model: scriptedModel([FORBIDDEN, "I could not."]), mcpServers: { t: w.mcpServer } });
  const plain = await curfew.startSession({ prompt: "Go.", tools: ["t__echo"] });
  expect(await plain.result()).toMatchObject({ status: "completed", counters: { denials: 1 } });
});

test.each([
  ["no", {}],
  ["silence", { approval_timeout_seconds: 1 }],
])("a person's %s is no tool's denial", async (answer, runtime) => {
  const file = served(oneAgent(), { needs_approval: ["t__charge"], ...runtime });
  const { run } = await running(file, [callMcp("charge"), DONE]);
  if (answer === "no") await questionOf(run).then(() => run.answer("no"));
  expect((await run.result()).status).toBe("completed");
});

test("a sub-agent's calls count as its parent's, and its answer does not", async () => {
  const delegate = (item) => call("delegate", { prompt: `Part ${item}.` });
  const scripts = [[delegate(2)], [FORBIDDEN, delegate(3)], [FORBIDDEN, "A guess."], [FOUND, "A fact."]];
  const rows = await rowsOf(await running(served(verdicts(2), { builtin_tools: ["delegate"] }), byItem(scripts)));
  expect([endings(rows), rows.map(({ denials }) => denials)]).toEqual([
    ["needs_review", "completed"],
    [1, 1],
  ]);
});

test("a resume makes a guess done only once a call has worked", async () => {
  const world = await running(served(oneAgent()), [FORBIDDEN, DONE, DONE, FOUND, DONE]);
  await world.run.result();
  const resume = async () => (await world.curfew.resume(world.run.id)).result();
  expect([(await resume()).reason, (await resume()).status]).toEqual(["needs_review", "completed"]);
  expect((await reportOf(world.curfew.client, world.run.id)).steps).toMatchObject([{ denials: 1 }]);
});

test("an item is told that it may give up, and an answer that only quotes the word stands", async () => {
  const gaveUp = [
    "BLOCKED: no key.",
    "\n**BLOCKED:** no key.",
    { answer: { verdict: "BLOCKED: no key." } },
    { text: "BLOCKED: no key.", ...DONE },
    "`BLOCKED: no key.`",
    "```\nBLOCKED: no key.\n```",
    "BLOCKED — no key.",
    { answer: { why: "BLOCKED: no key." } },
  ];
  const stands = [
    { answer: { verdict: "The log says BLOCKED: no key." } },
    { answer: { verdict: "BLOCKED" } },
    { answer: { verdict: "open", status: "BLOCKED: by the vendor" } },
    { text: "BLOCKED: by this, so I try another way.", ...together(FOUND) },
  ];
  const world = await running(served(verdicts(12)), byItem([...gaveUp, ...stands].map((reply) => [reply])));
  const rows = await rowsOf(world);
  expect(endings(rows)).toEqual([...Array(8).fill("gave_up"), ...Array(4).fill("completed")]);
  expect(new Set(rows.slice(0, 8).map(({ message }) => message))).toEqual(new Set(["BLOCKED: no key."]));
  expect(world.model.requests[0]).toMatchObject({
    prompt: expect.stringMatching(/^Item \d+\.$/),
    system: expect.stringContaining("BLOCKED:"),
  });
});

test("an agent with a check may give up, and its check does not run", async () => {
  const { run, w } = await running(oneAgent({ check: "echo >> ran ran" }), ["BLOCKED: no licence."]);
  expect([(await run.result()).reason, w.lines("ran")]).toEqual(["gave_up", []]);
});

test("neither a plain step nor an item's validator is told, and their words stand", async () => {
  const file = { agents: [{ name: "a", prompt: "Go." }], output: { text: "{{ a.output.result }}" } };
  const plain = await running(file, ["BLOCKED: a route reads this."]);
  expect((await plain.run.result()).output).toEqual({ text: "BLOCKED: a route reads this." });
  const judged = await running(
    fanOut({ prompt: "Go.", validator: { criteria: "True." } }),
    ({ prompt }) => (prompt === "Go." ? "Yes." : { answer: { passed: true } }),
    numbers(1),
  );
  await judged.run.result();
  const told = [...plain.model.requests, ...judged.model.requests].map(({ system }) => Boolean(system));
  expect(told).toEqual([false, true, false]);
});

test("a choice from a list does not hide that an answer gives up", async () => {
  const output = { summary: { type: "string" }, priority: { type: "string", enum: ["low", "high"] } };
  const { run } = await running(oneAgent({ output, check: "true" }), [
    { answer: { summary: "BLOCKED: no.", priority: "low" } },
  ]);
  expect((await run.result()).reason).toBe("gave_up");
});
