// The commands that only read. None needs a worker.

import type { Link } from "../../client/connection.js";
import type { Transcript, TranscriptMessage } from "../../core/events.js";
import { match } from "../../core/match.js";
import { tallyWords } from "../../core/tally.js";
import { type Listed, type ListOptions, listRuns } from "../../readers/list.js";
import { locate } from "../../readers/locate.js";
import { statusOf } from "../../readers/status.js";
import { transcriptsOf } from "../../readers/transcripts.js";
import { safe } from "../../system/safe.js";
import type { OperateFlags } from "../flags.js";
import { describeStatus } from "../inspect/status.js";
import { commandLine } from "../running/hints.js";
import { indented, printResult, type Style, say, styled } from "../terminal.js";
import { headed } from "../view/table.js";
import { cell, localTime, since, stateWords } from "../view/words.js";

const LIST_HEAD = ["ID", "KIND", "NAME", "STATE", "STARTED", "TIME", "CAUSE"];

function cellsOf(row: Listed): string[] {
  const items = row.items ? `, ${tallyWords(row.items) || "no items"}` : "";
  const state = row.unattended ? styled("red", "no worker") : stateWords(row) + items;
  const times = [localTime(row.started_at), since(row.started_at, row.ended_at)];
  const message = row.state === "failed" ? cell(row.message ?? "", 60) : "";
  return [cell(row.id), row.kind, cell(row.name ?? "", 40), state, ...times, message];
}

export async function list({ client }: Link, flags: OperateFlags & ListOptions): Promise<void> {
  const rows = await listRuns(client, flags);
  printResult(flags, rows, () => {
    if (rows.length === 0) say(flags.open ? "No run or session is open." : "There are no runs or sessions.");
    if (rows.some(({ unattended }) => unattended))
      say(`To carry on this machine's runs that have no worker: ${commandLine(["resume", "--all"], flags)}`);
    return headed(LIST_HEAD, rows.map(cellsOf), { note: "CAUSE", optional: ["KIND", "NAME", "TIME", "STARTED"] });
  });
}

export async function status(link: Link, given: string, flags: OperateFlags): Promise<void> {
  const { id, queued } = await locate(link.client, given);
  if (queued) {
    const why = safe(queued.message ?? "It has not been started.");
    return printResult(flags, queued, () => `${styled("bold", cell(given))}  ${queued.state}\n${why}`);
  }
  const status = await statusOf(link.client, id);
  printResult(flags, status, () => describeStatus(status, flags, link.uiLink(id)));
}

export async function transcript({ client }: Link, given: string, flags: OperateFlags): Promise<void> {
  const { id, queued } = await locate(client, given);
  const transcripts = queued ? [] : await transcriptsOf(client, id);
  const result = transcripts[0]?.id === id ? transcripts[0] : transcripts;
  printResult(flags, result, () => {
    if (transcripts.length === 0) say(`"${given}" has started no session.`);
    return transcripts.map(describeTranscript).join("\n\n");
  });
}

/** A conversation as people read it. What others wrote is indented, so that it cannot pass for a heading. */
function describeTranscript({ id, system, messages }: Transcript): string {
  const blocks = [...(system ? [block("dim", "system", system)] : []), ...messages.flatMap(blocksOf)];
  return [styled("bold", `== ${cell(id)} ==`), ...blocks].join("\n\n");
}

function block(style: Style, heading: string, text: string): string {
  return `${styled(style, heading)}\n${indented(text)}`.trimEnd();
}

function blocksOf(message: TranscriptMessage): string[] {
  return match(message, "role", {
    user: ({ by = "user", text }) => [block("green", by, text)],
    compaction: ({ text }) => [block("dim", "summary, which the model read in place of earlier messages", text)],
    assistant({ model, text, calls }) {
      const who = model ? `assistant (${cell(model, 100)})` : "assistant";
      const made = calls.map(({ tool, args }) => block("cyan", `${who} calls ${cell(tool, 100)}`, args));
      return text.trim() || made.length === 0 ? [block("cyan", who, text), ...made] : made;
    },
    tool({ tool, text, error, denied, withheld, warning }) {
      const outcome = (withheld && "was not run") || (denied && "was denied") || (error ? "failed" : "gives");
      const result = block(error || denied ? "red" : "dim", `tool ${cell(tool, 100)} ${outcome}`, text);
      return warning ? [result, block("yellow", "warning", warning)] : [result];
    },
  });
}
