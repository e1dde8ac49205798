// What the Web UI shows. It renders summaries and details as Markdown, so text from outside goes in code spans.
import { upsertMemo, upsertSearchAttributes } from "@temporalio/workflow";
import { defined } from "../../src/core/json.js";
import { counterRows, type SessionStatus, waitWords } from "../../src/core/status.js";
import type { Lineage, Memos, Question } from "../../src/core/stored/index.js";
import { clip, oneLine } from "../../src/core/text.js";

/** The server refuses a summary of over 400 bytes, and a character takes up to 3. */
const MAX_SUMMARY = 120;

/** Characters that do not show, or that are no text. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Cs}]/gu;

/** `text` on one line, with nothing left in it that Markdown or HTML would act on. */
export function code(text: string, length = 60): string {
  const inert = oneLine(text, length).replaceAll("`", "'").replace(UNSEEN, " ");
  return `\`${inert.trim() || " "}\``;
}

/** A paragraph that shows `text` line for line, backticks and all: a person may approve a command by it. */
export function quote(title: string, text: string, length: number): string {
  const lines = clip(text, length)
    .split(/\r?\n/)
    .map((line) => line.replaceAll("\t", " ").replace(UNSEEN, "\ufffd").trim())
    .filter(Boolean);
  const spans = lines.map((line) => {
    const fence = "`".repeat(Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length)) + 1);
    return `${fence} ${line} ${fence}`;
  });
  return [`**${title}:**`, ...spans].join("  \n");
}

export const quoteQuestion = ({ text }: Question): string => quote("Waiting for a person", text, 2000);

/** `label` is our own text, with any other in `code` spans. */
export function summary(label: string): string {
  const cut = clip(label, MAX_SUMMARY);
  return cut.split("`").length % 2 === 0 ? `${cut}\`` : cut;
}

/** The cells must be our own words and numbers. The Web UI puts no space between the cells of a Markdown table, so this is code. */
export function table(head: string[], rows: (string | number)[][]): string {
  const cells = [head, ...rows].map((row) => row.map(String));
  const widths = head.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  const padded = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("   ");
  return ["```", ...cells.map((row) => padded(row).trimEnd()), "```"].join("\n");
}

export interface Attributes {
  CurfewFile?: string;
  CurfewAgent?: string;
  CurfewStopReason?: string;
  CurfewAwaiting?: boolean;
}

/** An attribute that is not registered would fail the workflow's task for ever, so none is set unless they are. */
export function searchAttributes({ indexed }: Lineage, attributes: Attributes): Record<string, string[] | boolean[]> {
  const given = Object.entries(indexed ? defined(attributes) : {});
  return Object.fromEntries(
    given.map(([name, value]) => [name, [typeof value === "string" ? clip(value, 80) : value]]),
  );
}

export function index(lineage: Lineage, attributes: Attributes): void {
  const values = searchAttributes(lineage, attributes);
  if (Object.keys(values).length > 0) upsertSearchAttributes(values);
}

export const setMemos = (memos: Partial<Memos>): void => upsertMemo(defined(memos));

const utc = (time: string): string => `${time.slice(0, 19).replace("T", " ")} UTC`;

/** A session's current details in the Web UI, as Markdown. */
export function describeSession(status: SessionStatus, ending?: string): string {
  const { questions, in_flight, last_warning, deadline, provider_wait: wait } = status;
  const rows = counterRows(status).map((row) => row.slice(0, 3));
  return [
    ...(ending ? [quote("Ended", ending, 1000)] : in_flight.map((what) => `**Now:** ${code(what, 120)}`)),
    ...(wait && !ending ? [quote("Waiting for its provider", `${waitWords(wait, utc)}\n${wait.message}`, 1000)] : []),
    ...questions.map(quoteQuestion),
    // The details change only when the session does, so the seconds stand still during a long call.
    ...(deadline && !ending ? [`**Deadline:** ${utc(deadline)}`] : []),
    table(["Counter", "Now", "Limit"], rows),
    ...(last_warning ? [quote("Last warning", last_warning.replace(/^Warning: /, ""), 1000)] : []),
  ].join("\n\n");
}
