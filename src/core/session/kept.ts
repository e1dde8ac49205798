// Messages that an application kept, and that a session starts from.
import { isObject } from "../json.js";
import type { KeptMessage, Message } from "../stored/index.js";

/** One workflow task must write an entry for each message. */
const MOST_MESSAGES = 10_000;
const ROLES: unknown[] = ["user", "assistant", "tool", "compaction"];

export const hasTexts = (value: unknown, ...keys: string[]): boolean =>
  isObject(value) && keys.every((key) => typeof value[key] === "string");

export function keptProblem(messages: unknown[]): string | undefined {
  if (messages.length > MOST_MESSAGES) return `The input has over ${MOST_MESSAGES} messages. Give the latest ones.`;
  let open: unknown[] = [];
  for (const [index, message] of messages.entries()) {
    const place = `The input's messages[${index}]`;
    if (!isObject(message) || !ROLES.includes(message.role) || !hasTexts(message, "text"))
      return `${place} must have a "role" of user, assistant or tool, and a "text". A system prompt goes in "system".`;
    if (message.role === "tool") {
      if (hasTexts(message, "call", "tool") && open.includes(message.call)) continue;
      return `${place} must name its "tool" and, as "call", the id of one of the calls in the reply before it.`;
    }
    const calls = message.calls ?? [];
    if (!Array.isArray(calls) || !calls.every((call) => hasTexts(call, "id", "tool", "args")))
      return `${place} must have "calls" that are a list of { id, tool, args }, each of which is a text.`;
    open = message.role === "assistant" ? calls.map(({ id }) => id) : [];
  }
  return undefined;
}

/** With only the keys that were checked. A summary is left out, since the messages that it stood for are all there. */
export function messageFrom(kept: KeptMessage): Message | [] {
  const { text } = kept;
  switch (kept.role) {
    case "user":
      return { role: "user", text, ...(kept.by && { by: "curfew" }) };
    case "assistant":
      return { role: "assistant", text, calls: (kept.calls ?? []).map(({ id, tool, args }) => ({ id, tool, args })) };
    case "tool": {
      const { call, tool, error, denied, withheld } = kept;
      const flags = { ...(error && { error: true }), ...((denied || withheld) && { denied: true }) };
      return { role: "tool", text, call, tool, ...flags };
    }
    case "compaction":
      return [];
  }
}
