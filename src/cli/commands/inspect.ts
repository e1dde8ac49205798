// The commands that only read. None needs a worker.

import type { Listed, ListOptions } from "../../runtime/watch/index.js";
import { type OperateFlags, operate } from "../inspect/link.js";
import { since, stateWords, styled } from "../inspect/state.js";
import { describeStatus, headed } from "../inspect/status.js";
import { describeTranscript } from "../inspect/transcript.js";
import { commandLine } from "../run/hints.js";
import { say } from "../terminal.js";
import { cell, localTime } from "../view/words.js";

export function list(options: OperateFlags & ListOptions): Promise<number> {
  const cells = (row: Listed): string[] => [
    cell(row.id),
    row.kind,
    cell(row.name ?? "", 40),
    row.unattended ? styled("red", "no worker") : stateWords(row),
    localTime(row.started_at),
    since(row.started_at, row.ended_at),
    row.state === "failed" ? cell(row.message ?? "", 60) : "",
  ];
  return operate(
    options,
    (watch, { client }) => watch.listRuns(client, options),
    (rows) => {
      if (rows.length === 0) say(options.open ? "No run or session is open." : "There are no runs or sessions.");
      if (rows.some(({ unattended }) => unattended))
        say(`To carry on this machine's runs that have no worker: ${commandLine(["resume", "--all"], options)}`);
      return headed(["ID", "KIND", "NAME", "STATE", "STARTED", "TIME", "CAUSE"], rows.map(cells));
    },
  );
}

export function status(id: string, options: OperateFlags): Promise<number> {
  return operate(
    options,
    (watch, { client }) => watch.statusOf(client, id),
    (result, link) => describeStatus(result, options, link.uiLink(id)),
  );
}

export function transcript(id: string, options: OperateFlags): Promise<number> {
  return operate(
    options,
    async (watch, { client }) => {
      const transcripts = await watch.transcriptsOf(client, id);
      return transcripts[0]?.id === id ? transcripts[0] : transcripts;
    },
    (result) => {
      const transcripts = [result].flat();
      if (transcripts.length === 0) say(`"${id}" has started no session.`);
      return transcripts.map(describeTranscript).join("\n\n");
    },
  );
}
