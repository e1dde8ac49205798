// What stays on the screen when a run has ended: each item's outcome, why any stopped, and the totals.
import widthOf from "string-width";
import type { ItemTally, Usage } from "../../core/stored/index.js";
import { countWords } from "../../core/tally.js";
import { plural } from "../../core/text.js";
import { safe } from "../../system/safe.js";
import { paint } from "../terminal.js";
import { type Board, byUrgency, exitOf, hasFailed, isItem, itemOf, type Row } from "./board.js";
import { headed, PIPE_COLUMNS } from "./table.js";
import { Causes, cell, cost, labelOf, outcomeOf, spending, timeOf, tokens } from "./words.js";

const MOST_ROWS = 30;
const MOST_REASONS = 10;
const MOST_NAMES = 5;
const FIGURES = ["calls", "time", "tokens", "cost"];

export interface ClosingOptions {
  columns: number;
  now: number;
  /** The run's own total, which holds what no event told. */
  usage?: Usage;
  /** The run's own count, which holds the items that an earlier attempt ended. */
  tally?: ItemTally;
  /** The run's failure. It is printed after this, so nothing that it says is said here. */
  failure?: string;
}

export function closing(board: Board, options: ClosingOptions): string {
  const items = board.rows.filter((row) => (itemOf(row) ? itemOf(row) === row : isItem(row)));
  const blocks = [outcomes(board, items, options), ...reasons(board.rows, options), totals(board, items, options)];
  return blocks.filter(Boolean).join("\n\n");
}

function outcomes({ rows }: Board, items: Row[], { columns: given, now }: ClosingOptions): string {
  // All the model calls within an item count as that item's.
  const calls = new Map<Row, number>();
  for (const row of rows) {
    const owner = itemOf(row) ?? row;
    if (row.counters) calls.set(owner, (calls.get(owner) ?? 0) + row.counters.iterations);
  }
  const columns = Number.isFinite(given) ? given : PIPE_COLUMNS;
  const shown = items.length > MOST_ROWS ? byUrgency(items).slice(0, MOST_ROWS) : items;
  const cells = shown.map((row) => {
    const { mark, style, word } = outcomeOf(row);
    const label = labelOf(row, Math.min(60, Math.max(12, Math.floor(columns * 0.4))));
    const figures = [String(calls.get(row) ?? ""), timeOf(row, now), tokens(row.usage), cost(row.usage)];
    return [`${paint(style, mark)} ${label}`, paint(style, word), ...figures];
  });
  // A narrow window loses the figures from the right, and keeps the outcome.
  const layout = { optional: FIGURES.toReversed(), stream: process.stderr, columns };
  const text = headed(["  step", "outcome", ...FIGURES], cells, layout);
  return shown.length < items.length ? `${text}\n  and ${items.length - shown.length} more` : text;
}

function messageOf(row: Row): string | undefined {
  const exit = isItem(row) ? exitOf(row) : undefined;
  if (exit?.stderr) return `It exited with ${exit.code}. Its standard error ends:\n${exit.stderr.replace(/^/gm, "  ")}`;
  return hasFailed(row) && row.ended && "message" in row.ended ? row.ended.message : undefined;
}

/** A parent's failure quotes its child's, so only the outermost of them is told. */
function isQuoted(message: string, { parent }: Row, failure = ""): boolean {
  if (!parent?.parent) return failure.includes(message);
  return Boolean(messageOf(parent)?.includes(message)) || isQuoted(message, parent, failure);
}

function reasons(rows: Row[], { failure, columns }: ClosingOptions): string[] {
  const byMessage = new Causes();
  for (const row of rows) {
    const message = messageOf(row);
    if (message && !isQuoted(message, row, failure)) byMessage.add(message, cell(row.label, 80));
  }
  const blocks = byMessage.first(MOST_REASONS, MOST_NAMES).map(([message, names]) => {
    const text = `${paint("red", `${names}:`)} ${safe(message)}`;
    return text.replace(/.+/g, (line) => wrapped(line, columns));
  });
  const left = byMessage.size - blocks.length;
  return left > 0 ? [...blocks, `And ${plural(left, "other failure")}. \`curfew status\` shows any item's.`] : blocks;
}

/** A terminal would break the line in the middle of a word. */
function wrapped(line: string, columns: number): string {
  const indent = line.startsWith(" ") ? "    " : "";
  let used = 0;
  return line.replace(/( *)([^ ]+)/g, (piece, _, word: string, at: number) => {
    used += widthOf(piece);
    if (used <= columns || at === 0) return piece;
    used = widthOf(indent + word);
    return `\n${indent}${word}`;
  });
}

function totals(board: Board, rows: Row[], { usage = board.usage(), now, tally }: ClosingOptions): string {
  const items = rows.filter(({ index }) => index !== undefined);
  const counted = tally || items.length > 0 ? items : rows;
  const count = (fits: (row: Row) => unknown) => counted.filter(fits).length;
  const ended = (status?: string) => count((row) => row.ended?.status === status);
  const groups = board.rows.filter((row) => !itemOf(row));
  const unseen = groups.reduce((sum, row) => sum + (row.items?.reused ?? 0), 0);
  const [reused, exited] = [unseen + count((row) => outcomeOf(row).word === "reused"), count(exitOf)];
  const counts = countWords({
    done: (tally?.completed ?? ended("completed") + unseen) - reused - exited,
    reused,
    "not exiting with 0": exited,
    stopped: tally?.stopped ?? ended("stopped"),
    failed: tally?.failed ?? ended("failed"),
    cancelled: tally?.cancelled ?? ended("cancelled"),
    "not started": tally?.queued ?? 0,
    "still open": ended(undefined),
  });
  const figures = [...(board.root ? [timeOf(board.root, now)] : []), ...spending(usage)];
  const lead = counts || (board.root?.ended ? "Ended" : "");
  return paint("bold", [lead, figures.join(", ")].filter(Boolean).join(" in "));
}
