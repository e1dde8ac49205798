import { getOrAdd } from "../../src/core/cached.js";
import type { Compaction, Entry, Message, PlannedCall, Setup } from "../../src/core/stored/index.js";
import { FINAL_RESULT } from "../../src/core/transcript.js";

const NO_RESULT = "The session was stopped before this call gave a result. It may or may not have taken effect.";

/** Made once, so that a message is the same object on every turn and its conversion can be cached. */
const derived = new WeakMap<object, Message>();

const derive = (source: object, make: () => Message): Message => getOrAdd(derived, source, make);

export function setupOf(entries: readonly Entry[]): Setup {
  const setup = entries.findLast((entry) => entry.role === "setup");
  if (!setup) throw new Error("The transcript has no setup.");
  return setup;
}

/** The entries that the model reads: the latest compaction stands in for its range. */
export function currentEntries(entries: readonly Entry[]): Entry[] {
  const compaction = entries.findLast((entry): entry is Entry<Compaction> => entry.role === "compaction");
  const spoken = entries.filter(({ role }) => role !== "setup" && role !== "compaction");
  if (!compaction) return spoken;
  return [
    ...spoken.filter(({ n }) => n < compaction.from),
    compaction,
    ...spoken.filter(({ n }) => n >= compaction.to),
  ];
}

/** The messages for `currentEntries`. Every call is followed by a result, in the calls' order, whatever befell it. */
export function messagesOf(entries: readonly Entry[]): Message[] {
  return entries.flatMap((entry, at): Message | Message[] => {
    if (entry.role === "user") return entry;
    if (entry.role === "compaction") return derive(entry, () => ({ role: "user", by: "curfew", text: entry.text }));
    if (entry.role !== "assistant") return [];
    let end = at + 1;
    while (entries[end]?.role === "tool" || entries[end]?.role === "warning") end++;
    const following = entries.slice(at + 1, end);
    return [entry, ...entry.calls.map((call) => resultOf(call, following))];
  });
}

/** `following` are the results and warnings that came after the call's reply. */
function resultOf(call: PlannedCall, following: Entry[]): Message {
  const own = following.filter((entry) => "call" in entry && entry.call === call.id);
  const result = own.findLast((entry) => entry.role === "tool");
  const warning = own.findLast((entry) => entry.role === "warning");
  if (result && warning)
    return derive(warning, () => ({ ...result, text: [result.text, warning.text].filter(Boolean).join("\n\n") }));
  const answered = call.tool === FINAL_RESULT && !call.effect && !call.problem;
  const standIn = answered ? { text: "The answer was taken." } : { text: call.problem ?? NO_RESULT, error: true };
  return result ?? derive(call, () => ({ role: "tool", call: call.id, tool: call.tool, ...standIn }));
}
