// One frame of the live view. It never passes the size that it is given, since a line that wraps cannot be redrawn.
import widthOf from "string-width";
import { duration, plural } from "../../core/text.js";
import { paint } from "../terminal.js";
import { type Board, byUrgency, type ItemCounts, inCrowd, isItem, type Row } from "./board.js";
import type { terminalSize } from "./screen.js";
import { cell, cut, labelOf, outcomeOf, spending, tally, timeOf, tokens, waitCell, warningCell } from "./words.js";

const MOST_LINES = 40;
const WIDE = 72;
const LONG_CALL_MS = 10_000;

const padded = (text: string, width: number) => text + " ".repeat(Math.max(0, width - widthOf(text)));

function bar({ total, completed, failed }: ItemCounts, width: number): string {
  const share = (count: number) => (total > 0 ? Math.floor((count / total) * width) : 0);
  // One failure in a thousand still shows.
  const bad = failed > 0 ? Math.max(1, share(failed)) : 0;
  const good = Math.max(0, share(completed + failed) - bad);
  const rest = Math.max(0, width - good - bad);
  return (
    paint("green", "█".repeat(Math.min(good, width - bad))) +
    paint("red", "▓".repeat(bad)) +
    paint("dim", "░".repeat(rest))
  );
}

function groupLine({ label }: Row, items: ItemCounts, columns: number): string {
  const name = cut(cell(label), Math.floor(columns / 3));
  return `${paint("bold", name)} ${bar(items, Math.min(30, Math.ceil(columns / 4)))} ${tally(items)}`;
}

/** The counters that are worth a look: a call made once is no repeat. */
function notableCounters({ counters }: Row): string[] {
  const { repeats = 0, consecutive_denials: denials = 0 } = counters ?? {};
  const counts = [repeats > 1 && plural(repeats, "repeat"), denials > 0 && plural(denials, "denial")];
  return counts.filter((count) => count !== false);
}

/** A call that hangs moves no counter. */
function silence(row: Row, now: number): string[] {
  const ms = now - (row.heardAt ?? row.startedAt);
  const telling = row.kind === "session" && !row.hasParts && !inCrowd(row);
  return telling && ms >= LONG_CALL_MS ? [`nothing new for ${duration(ms)}`] : [];
}

function itemLine(row: Row, labelWidth: number, columns: number, now: number): string {
  const { mark, style, word } = outcomeOf(row);
  const calls = row.counters ? plural(row.counters.iterations, "call") : "";
  const used = tokens(row.usage);
  const figures = columns >= WIDE ? `${calls.padStart(9)} ${(used && `${used} tok`).padStart(10)}` : "";
  const problems = [
    ...(row.providerWait ? ["waits for its provider"] : silence(row, now)),
    ...notableCounters(row),
    ...(row.warning === undefined ? [] : [warningCell(row.warning)]),
  ];
  const note = row.ended || row.asking > 0 ? word : problems.join(", ") || (figures ? "" : calls);
  return [
    paint(style, mark),
    padded(labelOf(row, labelWidth), labelWidth),
    paint("dim", `${timeOf(row, now).padStart(6)}${figures} `),
    paint(problems.length > 0 && !row.ended ? "yellow" : style, note),
  ].join(" ");
}

export function frame(board: Board, size: ReturnType<typeof terminalSize>, now: number): string[] {
  // The last column makes some terminals wrap, and the cursor needs a line of its own.
  const columns = Math.max(1, size.columns - 1);
  const height = Math.max(1, Math.min(size.rows - 1, MOST_LINES));
  const facts = [board.root ? timeOf(board.root, now) : "starting", ...spending(board.usage())];
  const lines = [`${paint("bold", cell(board.id))}  ${paint("dim", facts.join(", "))}`];

  const { providerWait } = board;
  if (providerWait) lines.push(paint("yellow", waitCell(providerWait)));
  const groups = board.rows.filter(({ items }) => items);
  const open = groups.filter(({ ended }) => !ended);
  for (const group of (open.length > 0 ? open : groups.slice(-1)).slice(0, Math.ceil(height / 3)))
    if (group.items) lines.push(groupLine(group, group.items, columns));

  const items = byUrgency(board.rows.filter(isItem));
  const room = Math.max(0, height - lines.length);
  const shown = items.slice(0, items.length > room ? Math.max(0, room - 1) : room);
  const widest = Math.max(0, ...shown.map(({ label }) => widthOf(cell(label))));
  const labelWidth = Math.min(widest, Math.ceil(columns * 0.4));
  for (const row of shown) lines.push(itemLine(row, labelWidth, columns, now));
  if (shown.length < items.length) lines.push(paint("dim", `  and ${items.length - shown.length} more`));
  return lines.slice(0, height).map((line) => cut(line.trimEnd(), columns));
}
