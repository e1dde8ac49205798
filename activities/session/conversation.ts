import { getOrAdd } from "../../src/core/cached.js";
import type { Compaction, Entry, Message, Reply, Setup, ToolMessage, Warning } from "../../src/core/stored/index.js";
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
  const messages: Message[] = [];
  let turn: Exchange | undefined;
  for (const entry of entries) {
    if (entry.role === "tool") turn?.results.set(entry.call, entry);
    else if (entry.role === "warning") turn?.warnings.set(entry.call, entry);
    else if (entry.role !== "setup") {
      if (turn) messages.push(...resultsOf(turn));
      turn = entry.role === "assistant" ? { reply: entry, results: new Map(), warnings: new Map() } : undefined;
      messages.push(
        entry.role === "compaction" ? derive(entry, () => ({ role: "user", by: "curfew", text: entry.text })) : entry,
      );
    }
  }
  return turn ? [...messages, ...resultsOf(turn)] : messages;
}

interface Exchange {
  reply: Reply;
  results: Map<string, ToolMessage>;
  warnings: Map<string, Warning>;
}

function resultsOf({ reply, results, warnings }: Exchange): Message[] {
  return reply.calls.map((call) => {
    const result = results.get(call.id);
    const warning = warnings.get(call.id);
    if (result && warning)
      return derive(warning, () => ({
        ...result,
        text: result.text ? `${result.text}\n\n${warning.text}` : warning.text,
      }));
    const answered = call.tool === FINAL_RESULT && !call.effect && !call.problem;
    const standIn = answered ? { text: "The answer was taken." } : { text: call.problem ?? NO_RESULT, error: true };
    return result ?? derive(call, () => ({ role: "tool", call: call.id, tool: call.tool, ...standIn }));
  });
}
