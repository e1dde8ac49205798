import type { Client } from "@temporalio/client";
import { CurfewError } from "../../core/errors.js";
import type { Transcript, TranscriptMessage } from "../../core/events.js";
import { defined } from "../../core/json.js";
import type { Execution } from "../../core/run.js";
import type { Entry } from "../../core/transcript.js";
import { type Child, childrenOf } from "../../history/children.js";
import { readTranscript } from "../../history/entries.js";
import { attemptsOf, find } from "../../history/executions.js";
import { HistoryReader, unlessMissing } from "../../history/reader.js";
import { mapSome } from "../../system/wait.js";

/** An entry as people read it. A setup and a warning are no messages of their own. */
export function messageIn(entry: Entry): TranscriptMessage | undefined {
  switch (entry.role) {
    case "user":
      return { role: "user", text: entry.text, ...defined({ by: entry.by }) };
    case "tool": {
      const { n: _n, id: _id, given: _given, attachments: _attachments, ...message } = entry;
      return message;
    }
    case "assistant": {
      const calls = entry.calls.map(({ id, tool, args, effect }) => ({
        id,
        tool,
        args,
        ...(effect === "read" && { readOnly: true }),
      }));
      return { role: "assistant", text: entry.text, calls, ...defined({ model: entry.model }) };
    }
    case "compaction":
      return { role: "compaction", text: entry.text };
    default:
      return undefined;
  }
}

function transcriptFrom(id: string, entries: Entry[]): Transcript {
  const messages: TranscriptMessage[] = [];
  for (const entry of entries) {
    const message = messageIn(entry);
    if (message) messages.push(message);
    if (entry.role !== "warning") continue;
    const result = messages.findLast((each) => each.role === "tool" && each.call === entry.call);
    if (result?.role === "tool") result.warning = [result.warning, entry.text].filter(Boolean).join("\n\n");
  }
  const system = entries.findLast((entry) => entry.role === "setup")?.system;
  return { id, ...(system !== undefined && { system }), messages };
}

/** A session's transcript or, for anything else, those of all the sessions below it, in order. */
export async function transcriptsOf(client: Client, id: string): Promise<Transcript[]> {
  const reader = new HistoryReader(client);
  const found = await find(reader, id);
  if (found.kind !== "session") return ofAttempts(reader, found);
  const entries = await unlessMissing(readTranscript(reader, found));
  if (!entries) throw new CurfewError(`The earlier part of the history of "${id}" has expired.`);
  return [transcriptFrom(id, entries)];
}

async function ofAttempts(reader: HistoryReader, last: Execution): Promise<Transcript[]> {
  const attempts = await attemptsOf(reader, last);
  return (await mapSome(attempts, async ({ first }) => below(reader, await childrenOf(reader, first)))).flat();
}

async function below(reader: HistoryReader, children: Child[]): Promise<Transcript[]> {
  return (await mapSome(children, async (child) => (await unlessMissing(ofChild(reader, child))) ?? [])).flat();
}

async function ofChild(reader: HistoryReader, child: Child): Promise<Transcript[]> {
  // A child's id may have been used again, so its last run is found from its first.
  let { runId } = child;
  const children = await childrenOf(reader, child, async (event) => {
    if (event.type === "continued") runId = event.runId;
  });
  const { id, kind } = child;
  const own = kind === "session" ? [transcriptFrom(id, await readTranscript(reader, { id, runId }))] : [];
  return [...own, ...(await below(reader, children))];
}
