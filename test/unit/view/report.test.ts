import widthOf from "string-width";
import { expect, test } from "vitest";
import { reportAsHtml } from "../../../src/cli/report/html.js";
import { reportAsMarkdown } from "../../../src/cli/report/markdown.js";
import { headed } from "../../../src/cli/view/table.js";
import { cut, labelOf } from "../../../src/cli/view/words.js";
import { NO_USAGE } from "../../../src/core/usage.js";
import { changed, HOSTILE, patch, report, row, stopped, turn } from "../../support/reports.js";

const range = (length: number) => Array.from({ length }, (_, index) => index);
const talking = (rows, messages) => new Map(rows.map((each) => [each, [{ id: each.id, messages }]]));
const bothOf = (shown) => [reportAsMarkdown(shown), reportAsHtml(shown, new Map()).replaceAll("&#39;", "'")];
const cellsOf = (...rows) =>
  reportAsMarkdown(report(rows))
    .match(/^\| .*/gm)
    .slice(2)
    .map((line) => line.split(" | ").slice(1).join(" | ").slice(0, -2));

test("what others wrote stays text in Markdown", () => {
  const change = changed({ [HOSTILE]: patch("a", `+${HOSTILE}`) }, { ignored: [HOSTILE], kept: HOSTILE });
  const words = { asked: HOSTILE, said: `${HOSTILE}\r# Heading\u2028# Heading`, message: HOSTILE, state: "failed" };
  const markdown = reportAsMarkdown(report([row(HOSTILE, { ...change, ...words, branch: HOSTILE })], { id: HOSTILE }));
  const table = markdown.split("\n").filter((line) => line.startsWith("|"));
  expect(table.map((line) => line.split(/(?<!\\)\|/).length)).toEqual([8, 8, 8]);
  expect(markdown.replace(/^ {4}.*/gm, "").replace(/`[^`\n]*`/g, "")).not.toMatch(/script|Heading/);
  expect(markdown).not.toContain("\x1b");
});

test("a row says what was asked, what happened and what to do", () => {
  expect(
    cellsOf(
      row("T-1", { asked: "Add slug.", ...stopped("max_consecutive_denials") }),
      row("T-2", { asked: "Add pad.", state: "failed", message: "The setup exited with 1." }),
    ),
  ).toEqual([
    "`Add slug.` | was denied again and again | Grant what it needs, or advise it",
    "`Add pad.` | failed: `The setup exited with 1.` | Mend the cause, and try it again",
  ]);
});

test("a ticket that needs review is no failed check, and one that was accepted says so", () => {
  const review = row("T-1", { ...stopped("needs_review"), checks: { runs: 1, failures: 0, passed: false } });
  const attempts = [...review.attempts, { ...review.attempts[0], reason: null, usage: NO_USAGE }];
  expect(cellsOf(review, row("T-2", { attempts, checks: { runs: 1, failures: 0, passed: true } }))).toEqual([
    "needs your review: `It was stopped.` | Accept it, or advise it | passed, but in doubt",
    "done, as you accepted |  | waived",
  ]);
  for (const text of bothOf(report([{ ...review, ...changed({ a: patch("a", "+a") }) }])))
    expect(text).toMatch(/git diff HEAD\.\.\.curfew\/night\/T-1.*curfew resume night --accept T-1/s);
});

test("both reports have a done ticket's last words, its files, and all that is not on its branch", () => {
  const left = { ignored: ["logs/"], aside: ["refs/curfew/stash"], secrets: [".env.test"], kept: "/kept/T-1" };
  const change = changed({ "a.test.js": patch("a.test.js", "-a", "deleted"), "past-the-cut.js": "" }, left);
  for (const text of bothOf(report([row("T-1", { ...change, said: "Paging keeps its place." })])))
    for (const part of [
      /keeps its place/,
      /deleted a.test.js/,
      /past-the-cut/,
      /more off the branch/,
      ...Object.values(left).flat(),
    ])
      expect(text).toMatch(part);
});

test("a run that a terminate step ended offers no resume, and keeps its own reason", () => {
  const run = { state: "failed", message: "Gave up: It was stopped.", resumable: false };
  for (const text of bothOf(report([row("T-1", stopped("needs_review"))], run)))
    expect([text.includes("curfew resume"), text.includes("Gave up")]).toEqual([false, true]);
});

test("a budget that only the file can raise is named before the command", () => {
  expect(reportAsMarkdown(report([], stopped("budget_usd")))).toContain("once you have raised budget_usd in its file");
});

test("tickets that never started take no room from the one that did", () => {
  const output = `${"ok - passes\n".repeat(2000)}not ok - keeps the cents\n${"ok - passes\n".repeat(2000)}`;
  const rows = [row("T-0", stopped("max_checks")), ...range(59).map((at) => row(`Q-${at}`, { state: "queued" }))];
  const messages = [{ role: "user", text: output }, ...range(200).flatMap(() => turn("x".repeat(1000)))];
  const page = reportAsHtml(report(rows), talking(rows.slice(0, 1), messages));
  expect([page.includes(output), /truncated|left out/.test(page)]).toEqual([true, false]);
});

test("a page of many long conversations is bounded, and keeps the reasons and what a guard caught", () => {
  const message = `${"a".repeat(3000)} keeps the cents ${"a".repeat(3000)}`;
  const rows = range(400).map((at) => row(`T-${at}`, { ...stopped("max_checks", message), said: "s".repeat(9000) }));
  const messages = range(100).flatMap((at) => turn("x".repeat(1000), { withheld: at === 50 }));
  const page = reportAsHtml(report(rows), talking(rows, messages));
  const count = (part: string) => page.split(part).length - 1;
  expect([page.length < 30e6, count("<mark>withheld"), count(message)]).toEqual([true, 400, 400]);
});

test("Markdown cuts an agent's words before the reason for a stop", () => {
  const message = `${"a".repeat(3000)} keeps the cents ${"a".repeat(3000)}`;
  const rows = range(80).map((at) =>
    row(`T-${at}`, { ...stopped("max_checks", message + at), said: "s".repeat(90_000) }),
  );
  const markdown = reportAsMarkdown(report(rows));
  expect([markdown.length < 2 ** 20, markdown.split(message).length - 1]).toEqual([true, 80]);
});

test("Markdown says once a long cause that felled many", () => {
  const message = "The setup failed.\nnpm error 404";
  const markdown = reportAsMarkdown(report(range(3).map((at) => row(`T-${at}`, stopped("guard", message)))));
  expect(markdown.match(/npm error 404|See T-0/g)).toEqual(["npm error 404", "See T-0", "See T-0"]);
});

test("ten times the rows are read ten times as often, and no more", () => {
  const readsOf = (count: number) => {
    let reads = 0;
    const counting = { get: (target, key) => ++reads && target[key] };
    const rows = range(count).map((at) => new Proxy(row(`T-${at}`, stopped("max_checks", `${at}`)), counting));
    bothOf(report(new Proxy(rows, counting), { message: "The run failed." }));
    return reads;
  };
  expect(readsOf(2000) / readsOf(200)).toBeLessThan(10.1);
});

test("a cut splits no character, and fits though the characters are wide", () => {
  expect([cut("日本語日本語", 4), cut("日本語日本語", 5), cut("e\u0301".repeat(4), 3), cut("ab", 0)]).toEqual([
    "日…",
    "日本…",
    "e\u0301e\u0301…",
    "",
  ]);
  expect([4, 5].map((width) => labelOf({ label: "日本語日本語" }, width))).toEqual(["…語", "…本語"]);
  for (const width of range(12)) expect(widthOf(cut("👨‍👩‍👧a日本語b👨‍👩‍👧", width))).toBeLessThanOrEqual(width);
});

test("a table that is too wide moves its note down, and then loses its spare columns", () => {
  const rows = [["i".repeat(50), "k".repeat(20), "s".repeat(20), "n".repeat(100)]];
  expect(headed(["ID", "KIND", "STATE", "CAUSE"], rows, { note: "CAUSE", optional: ["KIND"] }).split("\n")).toEqual([
    `${"ID".padEnd(52)}STATE`,
    `${"i".repeat(50)}  ${"s".repeat(20)}`,
    `  ${"n".repeat(77)}…`,
  ]);
});
