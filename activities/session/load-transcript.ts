import { crowdedOut, keeping, NO_ROOM } from "../../src/core/attachments.js";
import { CurfewError, passOver } from "../../src/core/errors.js";
import type { Entry, Execution, OutputOf, SessionInput } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { addUsd } from "../../src/core/usage.js";
import { attachedTo, readTranscript } from "../../src/history/entries.js";
import { type HistoryReader, MissingHistory } from "../../src/history/reader.js";
import { TreeNode } from "../../src/history/tree.js";
import { currentEntries } from "./conversation.js";

type Loaded = OutputOf<"curfewLoadTranscript">;

/** Copies a closed session's transcript, so that its follow-up does not depend on how long that history is kept. */
export async function loadTranscript(reader: HistoryReader, id: string, optional = false): Promise<Loaded> {
  if (!optional) return load(reader, id);
  const loaded = await load(reader, id).catch(passOver(CurfewError));
  // A step whose model never replied has nothing to go on from, and starts again.
  return loaded?.entries.some(({ role }) => role === "assistant") ? loaded : { entries: [] };
}

/** The transcript, with those attachments that a model would still be sent. */
async function copyOf(reader: HistoryReader, execution: Execution): Promise<Entry[]> {
  const entries = await readTranscript(reader, execution);
  for (const entry of entries) {
    if (entry.role !== "user" || !entry.attachedIn) continue;
    entry.attachments = await attachedTo(reader, { id: execution.id, runId: entry.attachedIn });
    entry.attachedIn = undefined;
  }
  const current = currentEntries(entries);
  const [read, old] = [new Set(current), crowdedOut(current)];
  return entries.map((entry) => {
    if (!("attachments" in entry)) return entry;
    if (old.has(entry)) return keeping(entry, [], NO_ROOM);
    return read.has(entry) ? entry : { ...entry, attachments: undefined };
  });
}

async function load(reader: HistoryReader, id: string, seen = [id]): Promise<Loaded> {
  const refuse = (why: string): CurfewError => new CurfewError(`continue_from: "${clip(id, 300)}" ${why}`);
  const execution = await reader.describe(id);
  // Temporal keeps no trace of what it has deleted, so the two cannot be told apart.
  if (!execution) throw refuse("is unknown: no session has that id, or its history has expired.");
  if (execution.type !== "agentSession") throw refuse(`is a ${execution.type} workflow, not a session.`);
  if (execution.open) throw refuse("is still open. Wait for its result, or add to it with steer.");

  const entries = await copyOf(reader, execution).catch((error) => {
    throw error instanceof MissingHistory
      ? refuse("has expired: the earlier part of its history is no longer kept.")
      : error;
  });
  if (entries.length === 0) {
    const earlier = (await execution.input<SessionInput>())?.continue_from;
    if (typeof earlier === "string" && !seen.includes(earlier)) return load(reader, earlier, [...seen, earlier]);
    throw refuse("has no conversation: it ended before its first message.");
  }
  const ending = await reader.ending(execution);
  const { earlierUsd = 0 } = entries.findLast((entry) => entry.role === "setup") ?? {};
  return {
    usd: addUsd(earlierUsd, (await new TreeNode(reader, execution).usage()).cost_usd),
    // Calls that never got a result leave gaps, but only after the last compaction's range.
    entries: entries.map((entry, n) => ({ ...entry, n })),
    ending: "failure" in ending ? ending.failure.message : undefined,
  };
}
