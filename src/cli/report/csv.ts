// A report as a table for a spreadsheet: each row's own columns, its answer's, and how it ended.
import Papa from "papaparse";
import { isObject, type Json } from "../../core/json.js";
import { oneLine } from "../../core/text.js";
import type { Report } from "../../readers/report.js";
import type { ItemReport } from "../../readers/report-rows.js";
import { valueText } from "./words.js";

/** A cell that a spreadsheet would run. A negative number is none. */
const FORMULA = /^(?!-[\d.,]+(e[+-]?\d+)?$)(\s*[=+\-@]|[\t\r])/;

type Column = [name: string, cell: (row: ItemReport) => Json | undefined];

const own = (key: "state" | "reason" | "calls" | "denials" | "seconds"): Column => [key, (row) => row[key]];
const message: Column = ["message", (row) => oneLine(row.message ?? "", 8000)];
const cost: Column = ["cost_usd", (row) => row.usage.cost_usd];
const ENDING = [own("state"), own("reason"), message, own("calls"), own("denials"), own("seconds"), cost];

export function reportAsCsv({ items, steps, columns: fields }: Report): string {
  const rows = items.length > 0 ? items : steps;
  const lead: Column[] = rows === steps ? [["step", ({ name }) => name]] : [];
  if (items.some(({ group }) => group !== items[0]?.group)) lead.push(["group", ({ group }) => group]);
  const taken = new Set([...lead, ...ENDING].map(([name]) => name));
  /** A column for each field of the rows' values, and one for the values that have none. A taken name gets a prefix. */
  const columnsOf = (prefix: string, field: "item" | "output", known: string[]): Column[] => {
    const fieldsOf = ({ [field]: value }: ItemReport) =>
      new Map(Object.entries(isObject(value) || value === null ? { ...value } : { [prefix]: value }));
    const maps = new Map(rows.map((row) => [row, fieldsOf(row)]));
    return [...new Set([...known, ...[...maps.values()].flatMap((each) => [...each.keys()])])].map((key) => {
      let name = key;
      while (taken.has(name)) name = `${prefix}.${name}`;
      taken.add(name);
      return [name, (row) => maps.get(row)?.get(key)];
    });
  };
  const ofItems = columnsOf("item", "item", fields.item);
  const columns = [...lead, ...ofItems, ...columnsOf("answer", "output", fields.answer), ...ENDING];
  const cells = rows.map((row) => columns.map(([, cell]) => valueText(cell(row))));
  // Without the mark, Excel does not take the file for UTF-8.
  return `\ufeff${Papa.unparse([columns.map(([name]) => name), ...cells], { escapeFormulae: FORMULA })}\r\n`;
}
