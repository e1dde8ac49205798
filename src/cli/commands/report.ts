import type { Link } from "../../client/connection.js";
import { CurfewError } from "../../core/errors.js";
import { itemsNamed, splitId } from "../../readers/locate.js";
import { type Report, reportOf } from "../../readers/report.js";
import { transcriptsOf } from "../../readers/transcripts.js";
import { orFail } from "../../system/errors.js";
import { mapSome } from "../../system/wait.js";
import { writeUserFile } from "../../system/whole-file.js";
import type { OperateFlags } from "../flags.js";
import { reportAsHtml } from "../report/html.js";
import { reportAsMarkdown } from "../report/markdown.js";
import { printResult, say } from "../terminal.js";

export async function report({ client }: Link, id: string, flags: OperateFlags & { html?: string }): Promise<void> {
  const { run, name } = await splitId(client, id);
  const whole = await reportOf(client, run, flags.html ? "diffs" : "items");
  const shown = name === undefined ? whole : { ...whole, items: itemsNamed(whole, name), steps: [] };
  if (flags.html) await writePage(client, flags.html, shown);
  const result = { ...shown, items: shown.items.map(({ diff: _, ...item }) => item) };
  printResult(flags, result, () => reportAsMarkdown(result));
}

async function writePage(client: Link["client"], path: string, report: Report): Promise<void> {
  const rows = [...report.items, ...report.steps];
  // A sub-workflow's agents have rows of their own.
  const holdsRows = (id: string) => rows.some((row) => row.attempts.some((each) => each.id.startsWith(`${id}/`)));
  const conversations = await mapSome(rows, async (row) => {
    const own = row.attempts.filter(({ id }) => report.items.includes(row) || !holdsRows(id));
    const read = (id: string) =>
      transcriptsOf(client, id).catch((error) => (error instanceof CurfewError ? [] : Promise.reject(error)));
    return [row, (await mapSome(own, ({ id }) => read(id))).flat()] as const;
  });
  orFail(`Cannot write ${path}`, () => writeUserFile(path, reportAsHtml(report, new Map(conversations))));
  say(`Wrote ${path}`);
}
