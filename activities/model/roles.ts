import type { AssistantMessage, Message } from "../../src/core/messages.js";

/** Stands between a tool's result and a person's next message. */
const ACKNOWLEDGEMENT: AssistantMessage = { role: "assistant", text: "Noted.", calls: [] };

export function isAlternating(messages: readonly Message[]): boolean {
  return messages.every(({ role }, at) => role !== "user" || at === 0 || messages[at - 1]?.role === "assistant");
}

/**
 * `messages` in an order that strict servers and chat templates take: no user message after another, or after a tool's
 * result. A person's words stay a user message, since models rightly distrust instructions in a result.
 */
export function alternate(messages: readonly Message[]): Message[] {
  const ordered: Message[] = [];
  for (const message of messages) {
    const last = ordered.at(-1);
    if (message.role !== "user" || !last || last.role === "assistant") ordered.push(message);
    else if (last.role === "tool" && (!message.by || message.attachments)) ordered.push(ACKNOWLEDGEMENT, message);
    else {
      const attachments = message.attachments
        ? [...(last.attachments ?? []), ...message.attachments]
        : last.attachments;
      ordered[ordered.length - 1] = { ...last, text: `${last.text}\n\n${message.text}`, attachments };
    }
  }
  return ordered;
}
