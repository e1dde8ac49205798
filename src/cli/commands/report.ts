import type { Link } from "../../client/connection.js";
import { CurfewError, orFail, passOver } from "../../core/errors.js";
import { addUsage } from "../../core/usage.js";
import { itemsNamed, splitId } from "../../readers/locate.js";
import { type Report, reportOf } from "../../readers/report.js";
import { transcriptsOf } from "../../readers/transcripts.js";
import { safe } from "../../system/safe.js";
import { mapSome } from "../../system/wait.js";
import { writeUserFile } from "../../system/whole-file.js";
import type { OperateFlags } from "../flags.js";
import { reportAsCsv } from "../report/csv.js";
import { reportAsHtml } from "../report/html.js";
import { reportAsMarkdown } from "../report/markdown.js";
import type { Shown } from "../report/words.js";
import { printResult, say } from "../terminal.js";

type ReportFlags = OperateFlags & { html?: string; csv?: boolean };

export async function report({ client }: Link, id: string, flags: ReportFlags): Promise<void> {
  const { run, name } = await splitId(client, id);
  const whole = await reportOf(client, run);
  const shown = name === undefined ? whole : narrowed(whole, name);
  if (flags.html) await writePage(client, flags.html, { ...shown, flags });
  if (flags.csv) return void process.stdout.write(process.stdout.isTTY ? safe(reportAsCsv(shown)) : reportAsCsv(shown));
  const result = { ...shown, items: shown.items.map(({ diff: _, ...item }) => item) };
  printResult(flags, result, () => reportAsMarkdown({ ...shown, flags }));
}

/** The report of one item, with that item's own time and cost. */
function narrowed(whole: Report, name: string): Report {
  const items = itemsNamed(whole, name);
  const attempts = items.flatMap((item) => item.attempts);
  const [{ started_at }, { ended_at }] = [attempts[0] ?? whole, attempts.at(-1) ?? whole];
  const usage = items.map((item) => item.usage).reduce(addUsage);
  return { ...whole, items, steps: [], questions: [], needs: null, started_at, ended_at, usage };
}

async function writePage(client: Link["client"], path: string, report: Shown): Promise<void> {
  const rows = [...report.items, ...report.steps];
  // A sub-workflow's agents have rows of their own.
  const ids = rows.flatMap(({ attempts }) => attempts.map(({ id }) => id));
  const parents = new Set(ids.flatMap((id) => [...id.matchAll(/\//g)].map(({ index }) => id.slice(0, index))));
  const conversations = await mapSome(rows, async (row) => {
    const own = row.attempts.filter(({ id }) => !parents.has(id));
    const read = await mapSome(own, ({ id }) => transcriptsOf(client, id).catch(passOver(CurfewError)));
    return [row, read.flatMap((transcripts) => transcripts ?? [])] as const;
  });
  orFail(`Cannot write ${path}`, () => writeUserFile(path, reportAsHtml(report, new Map(conversations))));
  say(`Wrote ${path}`);
}
