import type { Client } from "@temporalio/client";
import { CurfewError } from "../core/errors.js";
import type { Transcript, TranscriptMessage } from "../core/events.js";
import { defined } from "../core/json.js";
import { match } from "../core/match.js";
import type { Entry, PlannedCall } from "../core/stored/index.js";
import { readTranscript } from "../history/entries.js";
import { unlessMissing } from "../history/reader.js";
import { type ChildNode, treeOf } from "../history/tree.js";
import { mapSome } from "../system/wait.js";

/** An entry as people read it. A setup and a warning are no messages of their own. */
export function messageIn(entry: Entry): TranscriptMessage | undefined {
  if (entry.role === "setup" || entry.role === "warning") return undefined;
  return match(entry, "role", {
    user: ({ role, text, by }): TranscriptMessage => ({ role, text, ...defined({ by }) }),
    tool: ({ n: _n, id: _id, given: _given, attachments: _attachments, ...message }) => message,
    assistant: ({ role, text, calls, model }) => ({ role, text, calls: calls.map(callIn), ...defined({ model }) }),
    compaction: ({ role, text }) => ({ role, text }),
  });
}

const callIn = ({ id, tool, args, effect }: PlannedCall) => ({
  id,
  tool,
  args,
  ...(effect === "read" && { readOnly: true }),
});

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
  const node = treeOf(client, id);
  const found = await node.find();
  if (found.kind !== "session")
    return (await mapSome(await node.attempts(), async (each) => below(await each.children()))).flat();
  const entries = await unlessMissing(readTranscript(node.reader, found));
  if (!entries) throw new CurfewError(`The earlier part of the history of "${id}" has expired.`);
  return [transcriptFrom(id, entries)];
}

async function below(children: ChildNode[]): Promise<Transcript[]> {
  return (await mapSome(children, async (node) => (await unlessMissing(ofChild(node))) ?? [])).flat();
}

async function ofChild(node: ChildNode): Promise<Transcript[]> {
  // A child's id may have been used again, so its last run is found from its first.
  let { id, kind, runId } = node.child;
  const children = await node.children(async (event) => {
    if (event.type === "continued") runId = event.runId;
  });
  const own = kind === "session" ? [transcriptFrom(id, await readTranscript(node.reader, { id, runId }))] : [];
  return [...own, ...(await below(children))];
}
