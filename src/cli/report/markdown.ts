// A report for a terminal, a pull request or a CI summary. What others wrote stands in code, where it stays text.

import { duration } from "../../core/text.js";
import type { Report } from "../../runtime/watch/index.js";
import { cell, cost, spending } from "../view/words.js";

const code = (text: string, length: number): string =>
  `\`${cell(text, length).replaceAll("`", "'").replaceAll("|", "\\|") || " "}\``;

export function reportAsMarkdown(report: Report): string {
  const { id, state, started_at, ended_at, usage, items, steps } = report;
  const time = duration((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at));
  const rows = [...items, ...steps].map((row) => `| ${code(row.key, 40)} | ${row.state} | ${cost(row.usage)} |`);
  return [`## ${code(id, 200)}: ${state}`, [time, ...spending(usage)].join(", "), rows.join("\n")].join("\n\n");
}
