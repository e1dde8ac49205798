// A table as a spreadsheet saves it or a person types it, read as a list of mappings. Cells stay text.
import Papa from "papaparse";
import { clip, plural } from "../core/text.js";
import type { Dict } from "../template/index.js";
import type { SourceFile } from "./read/source.js";
import type { Diagnostics } from "./report.js";

export type Tell = (text: string) => void;
type Row = { cells: string[]; line: number; broken: boolean };

/** Of two that fit equally, the earlier is meant. */
const DELIMITERS = ["\t", ";", ","];
/** How much of a file decides its delimiter and its header. */
const HEAD_CHARS = 100_000;

const isFilled = (cell: string): boolean => cell.trim() !== "";

function rowsIn(text: string, delimiter: string): Row[] {
  // Where the header has a space after each delimiter, such spaces are no part of any cell.
  const [header = ""] = new RegExp(`^.*${delimiter}.*`, "m").exec(text) ?? [];
  const spaced = header.split(delimiter).every((cell, at) => at === 0 || cell.startsWith(" "));
  const tight = spaced ? text.replace(new RegExp(`("[^"]*")|(${delimiter}) +`, "g"), "$1$2") : text;
  const rows: Row[] = [];
  let [offset, line] = [0, 0];
  const step = ({ data: cells, errors, meta }: Papa.ParseStepResult<string[]>) => {
    if (cells.some(isFilled)) rows.push({ cells, line, broken: errors.length > 0 });
    [offset, line] = [meta.cursor, line + tight.slice(offset, meta.cursor).split("\n").length - 1];
  };
  Papa.parse(tight, { delimiter, newline: "\n", step });
  return rows;
}

/** The number of cells that most rows have by this delimiter, and how many rows have another. */
function fitOf(text: string, delimiter: string) {
  const counts = new Map<number, number>();
  const rows = rowsIn(text, delimiter);
  for (const { cells } of rows) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1);
  const [[width, count] = [1, 0]] = [...counts].sort(([, a], [, b]) => b - a);
  return { delimiter, width, others: rows.length - count };
}

export function tableIn(source: SourceFile, report: Diagnostics, tell?: Tell): Dict[] {
  const fits = DELIMITERS.map((each) => fitOf(source.text.slice(0, HEAD_CHARS), each));
  const [best] = fits.filter(({ width }) => width > 1).sort((a, b) => a.others - b.others || b.width - a.width);
  const { delimiter, width } = best ?? { delimiter: /\.csv$/i.test(source.path) ? "," : "\t", width: 1 };
  const rows = rowsIn(source.text, delimiter);
  const refuse = ({ line }: Row, message: string, hint?: string) =>
    report.abort({ source, offset: source.text.split("\n", line).join("\n").length + Math.sign(line) }, message, hint);
  const broken = rows.find((row) => row.broken);
  if (broken) refuse(broken, "A quote in this row is not closed at its cell's end.", 'Within quotes, write " as "".');
  // A spreadsheet pads each row to the widest, and may add columns that hold nothing.
  const reach = ({ cells }: Row) => cells.findLastIndex(isFilled) + 1;
  const used = rows.reduce((most, row) => Math.max(most, Math.min(reach(row), width)), 0);
  // A title has at most half as many cells as a typical row, and does not reach as far.
  const filled = ({ cells }: Row) => cells.filter(isFilled).length;
  const typical = (measure: (row: Row) => number) => rows.map(measure).sort((a, b) => a - b)[rows.length >> 1] ?? 0;
  const [cells, last] = [typical(filled), Math.min(typical(reach), width)];
  const top = rows.findIndex((row) => reach(row) >= last || filled(row) > cells / 2);
  const [header, ...body] = rows.slice(top);
  if (!header) return report.abort({ source, offset: 0 }, "The table is empty.", "Its first row names the columns.");
  const names = new Set<string>();
  for (const [at, cell] of header.cells.slice(0, Math.max(used, reach(header))).entries())
    names.add(isFilled(cell) && !names.has(cell.trim()) ? cell.trim() : `${cell.trim() || "column"}_${at + 1}`);
  const columns = clip([...names].join(", "), 300);
  if (top > 0)
    tell?.(`${source.name} has its header on line ${header.line + 1} (${columns}). What is above is left out.`);
  return body.map((row) => {
    if (row.cells.length >= names.size && reach(row) <= names.size)
      return new Map([...names].map((name, at) => [name, row.cells[at] ?? ""]));
    const message = `This row has ${plural(row.cells.length, "cell")}, and the header has ${names.size}.`;
    return refuse(row, message, `Put a cell in quotes if it holds ${JSON.stringify(delimiter)} or a line break.`);
  });
}
