import { once } from "node:events";
import { createReadStream, readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { auditBytes } from "../../audit/index.js";
import type { AuditReport } from "../../audit/replay.js";
import { attempt, CurfewError, messageOf } from "../../core/errors.js";
import { LIMIT_KEYS, resolveLimits } from "../../core/limits/settings.js";
import type { Limits } from "../../core/stored/index.js";
import { oneLine, plural } from "../../core/text.js";
import { NotText } from "../../system/decode.js";
import { safe } from "../../system/safe.js";
import { say } from "../terminal.js";

/** A file of the wrong kind is broken on every line. */
const PROBLEMS_SHOWN = 20;

/** The other limits need a clock, prices or a person. */
const APPLIED: string[] = LIMIT_KEYS.filter((key) => /repeat|denial|polling_tools|max_agent_iterations/.test(key));
const SUB_AGENT = /\bagent-[^/\\]+\.jsonl$/;

const NO_TOTALS = { transcripts: 0, stopped: 0, warned: 0, partial: 0, calls: 0, saved: 0 };
const READ_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file",
  EISDIR: "it is a folder; name the files in it",
  EACCES: "permission denied",
  Z_BUF_ERROR: "the gzip data is cut short",
  Z_DATA_ERROR: "the gzip data is damaged",
};

/** `curfew audit`. Gives 0 whatever the transcripts hold, and 1 if some input was unreadable, broken or not understood. */
export async function audit(files: string[], options: { json?: boolean; limit?: Partial<Limits> }): Promise<number> {
  const ignored = Object.keys(options.limit ?? {}).filter((key) => !APPLIED.includes(key));
  if (ignored[0]) throw new CurfewError(`audit cannot apply ${ignored.join(", ")}. It takes ${APPLIED.join(", ")}.`);
  const limits = resolveLimits(options.limit);
  const totals = { ...NO_TOTALS };
  const queue = new Map(files.map((file) => [resolve(file), file]));
  const shown = new Map<string, number>();
  let clean = true;
  for (const file of queue.values()) {
    let session: string | undefined;
    const show = async (report: AuditReport): Promise<void> => {
      // Some releases of Claude Code log a sub-agent both in its parent's file and in its own.
      if (SUB_AGENT.test(file) && shown.get(report.id) === report.calls) return;
      shown.set(report.id, report.calls);
      session ??= report.id;
      totals.transcripts++;
      if (report.stop) totals.stopped++;
      else if (report.warnings.length > 0) totals.warned++;
      if (report.not_understood) totals.partial++;
      totals.calls += report.calls;
      totals.saved += report.calls_saved;
      const text = options.json ? JSON.stringify(report) : describeReport(report);
      if (text !== undefined) await print(options.json ? text : `${text}\n`);
    };
    clean = (await auditFile(file, limits, show)) && clean;
    for (const log of subAgentLogs(file, session)) queue.set(resolve(log), log);
  }
  if (!options.json && totals.transcripts > 0) await print(describeTotals(totals));
  return clean ? 0 : 1;
}

/** Claude Code keeps its sub-agents' logs in `NAME/subagents`, beside `NAME.jsonl`, and Gemini CLI in `chats/SESSION`. */
function subAgentLogs(file: string, session = ""): string[] {
  const gemini = basename(dirname(resolve(file))) === "chats" && /^[\w-]+$/.test(session);
  const folder = gemini ? join(dirname(file), session) : join(file.replace(/\.jsonl$/, ""), "subagents");
  const names = attempt(() => readdirSync(folder, { recursive: true, encoding: "utf8" }).sort()) ?? [];
  return names.filter((name) => (gemini ? /\.jsonl$/ : SUB_AGENT).test(name)).map((name) => join(folder, name));
}

/** Whether all of the file could be read. */
async function auditFile(file: string, limits: Limits, show: (report: AuditReport) => Promise<void>): Promise<boolean> {
  const name = file === "-" ? "stdin" : file;
  const bytes = file === "-" ? process.stdin : createReadStream(file);
  let reports = 0;
  let problems = 0;
  try {
    for await (const found of auditBytes(bytes, name, limits)) {
      if (found.kind === "report") {
        reports++;
        await show(found.report);
      } else if (++problems <= PROBLEMS_SHOWN) {
        say(`${name}, line ${found.line}: ${found.problem}`);
      }
    }
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if ((code === undefined && !(error instanceof NotText)) || syscall === "write") throw error;
    say(`Cannot read ${name}: ${READ_ERRORS[code ?? ""] ?? messageOf(error)}.`);
    return false;
  }
  if (problems > PROBLEMS_SHOWN) say(`${name}: ${plural(problems - PROBLEMS_SHOWN, "more problem")}.`);
  if (reports === 0 && problems === 0) say(`${name} holds no transcript.`);
  // An empty list is an answer, but no bytes at all are what a failed export leaves.
  return problems === 0 && bytes.readableDidRead;
}

async function print(line: string): Promise<void> {
  if (!process.stdout.write(`${line}\n`)) await once(process.stdout, "drain");
}

const MOST_LISTED = 12;

/** What would have happened to a run, or undefined if all of it was understood and the guards would have left it alone. */
function describeReport(report: AuditReport): string | undefined {
  const { id, stop, warnings, calls, calls_saved, not_understood } = report;
  const [first] = warnings;
  if (!stop && !first && !not_understood) return undefined;
  const fate = stop
    ? `stopped at call ${stop.call} of ${calls} by ${stop.reason}, saving ${plural(calls_saved, "call")}`
    : `${first ? "warned, but not stopped," : "not fully understood, with no warning"} in ${plural(calls, "call")}`;
  const listed = warnings.slice(0, MOST_LISTED).map((each) => each.call);
  const where = `${listed.length === 1 ? "call" : "calls"} ${listed.join(", ")}${warnings.length > MOST_LISTED ? ", …" : ""}`;
  const details = [
    ...(not_understood ? [`Read only in part. See ${not_understood}`] : []),
    ...(first ? [`Warned at ${where}; first: ${first.what}`] : []),
    ...(stop?.message.split("\n") ?? []),
  ];
  return safe([`${oneLine(id, 200)}: ${fate}`, ...details.map((line) => `  ${line}`)].join("\n"));
}

function describeTotals({ transcripts, stopped, warned, partial, calls, saved }: typeof NO_TOTALS): string {
  return (
    `${plural(transcripts, "transcript")}: ${stopped} would be stopped, ${warned} only warned. ` +
    `That saves ${saved} of ${plural(calls, "tool call")} (${((100 * saved) / (calls || 1)).toFixed(1)}%).` +
    (partial > 0 ? ` Not fully understood: ${partial}.` : "")
  );
}
