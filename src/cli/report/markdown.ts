// A report for a terminal, a pull request or a CI summary. What others wrote stands in code, where it stays text.
import type { ItemReport } from "../../readers/report-rows.js";
import { visible } from "../../system/safe.js";
import { cell } from "../view/words.js";
import { type Note, notesOf } from "./notes.js";
import { answerGist, figuresOf, gist, headline, isDone, type Shown, totals, verdictOf } from "./words.js";

/** How many characters of reasons and words a report holds. GitHub takes a summary of 1 MiB. */
const ROOM = 600_000;

const code = (text: string): string => text && `\`${cell(visible(text), 200).replaceAll("`", "'") || " "}\``;

/** An indented block has no closing mark that its text could hold. */
const block = ({ label, text }: Note): string => `${label}:\n\n${visible(text).trimEnd().replace(/^/gm, "    ")}`;

export function reportAsMarkdown(report: Shown): string {
  // One long cause that fells a thousand items is said once.
  const firsts = new Map(report.items.toReversed().map((row) => [row.message, row.name]));
  const isSaid = ({ name, message }: ItemReport) => gist(message) !== (message ?? "") && firsts.get(message) !== name;
  const items = report.items.map((row) => (isSaid(row) ? { ...row, message: `See ${firsts.get(row.message)}.` } : row));
  const { ofRun, ofRows } = notesOf({ ...report, items }, ROOM);
  const started = [...ofRows].filter(([{ state }, notes]) => state !== "queued" && notes.length > 0);
  const sections = started
    .sort(([a], [b]) => Number(isDone(a)) - Number(isDone(b)))
    .flatMap(([row, notes]) => [`### ${code(row.name)}: ${verdictOf(row, report)[0]}`, ...notes.map(block)]);
  const head = [`## ${code(report.id)}: ${headline(report)}`, totals(report), ...ofRun.map(block)];
  const tables = [tableOf("Item", report.items, report), tableOf("Step", report.steps, report)];
  return [...head, ...tables, ...sections].filter(Boolean).join("\n\n");
}

function tableOf(title: string, rows: ItemReport[], report: Shown): string {
  const head = [title, "Asked", "Answer", "Outcome", "To do", "Checks", "Denials", "Change", "Cost", "Branch"];
  const cells = rows.map((row) => {
    const [happened, next = "", cause] = verdictOf(row, report);
    const outcome = cause ? `${happened}: ${code(cause)}` : happened;
    const texts = [row.name, gist(row.asked), answerGist(row)].map(code);
    return [...texts, outcome, next, ...figuresOf(row), code(row.branch ?? "")];
  });
  const used = head.map((_, column) => cells.some((row) => row[column]));
  // A table is split into cells before code is looked for, and there a backslash would undo the escape of a bar.
  const escaped = (text: string) => text.replace(/\\*\|/g, "\\|");
  const line = (row: string[]) => row.filter((_, column) => used[column]).map(escaped);
  const lines = [head, head.map(() => "---"), ...cells].map((row) => `| ${line(row).join(" | ")} |`);
  return rows.length > 0 ? lines.join("\n") : "";
}
