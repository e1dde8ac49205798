// A conversation as the log of events that the Copilot runtime resumes a session from.
import { randomUUID } from "node:crypto";
import { fieldsIn, type JsonObject } from "../../../src/core/json.js";
import type { AssistantMessage, Message } from "../../../src/core/stored/index.js";
import { sendableArguments, sendableName, sendableText } from "../sendable.js";

/** What a reply keeps in `native`, so that later requests begin exactly as its own did. */
export type Kept = {
  copilot: string;
  /** What the runtime put before each of the user messages that led to the reply, such as the date. */
  prefixes: string[];
};

type Event = { type: string; data: JsonObject };

/** Thinking is left out, since the runtime drops it from any session that it resumes. */
function assistantEvent(message: AssistantMessage): Event {
  const calls = message.calls.map((call) => ({
    toolCallId: call.id,
    name: sendableName(call.tool),
    arguments: sendableArguments(call.args),
    type: "function",
  }));
  const content = calls.length > 0 && message.text.trim() === "" ? "" : sendableText(message.text);
  const data = { messageId: randomUUID(), content, toolRequests: calls };
  return { type: "assistant.message", data };
}

function eventsOf(messages: readonly Message[], id: string): Event[] {
  return messages.flatMap((message, index): Event[] => {
    if (message.role === "assistant") return [assistantEvent(message)];
    const content = sendableText(message.text);
    if (message.role === "tool") {
      const outcome: JsonObject = message.error ? { error: { message: content } } : { result: { content } };
      return [
        { type: "tool.execution_complete", data: { toolCallId: message.call, success: !message.error, ...outcome } },
      ];
    }
    let reply = index + 1;
    while (messages[reply]?.role === "user") reply++;
    const kept = fieldsIn(fieldsIn(messages[reply]).native) as Partial<Kept>;
    const prefix = (kept.copilot === id && kept.prefixes?.at(index - reply)) || "";
    return [{ type: "user.message", data: { content, transformedContent: prefix + content } }];
  });
}

/** The text of `events.jsonl` for a session that holds `messages`. `id` is the model's. */
export function eventLog(sessionId: string, messages: readonly Message[], id: string): string {
  const timestamp = new Date().toISOString();
  const start = { sessionId, version: 1, producer: "curfew", copilotVersion: "0.0.0", startTime: timestamp };
  let parentId: string | null = null;
  const lines = [{ type: "session.start", data: start }, ...eventsOf(messages, id)].map((event) => {
    const linked = { ...event, id: randomUUID(), timestamp, parentId };
    parentId = linked.id;
    return `${JSON.stringify(linked)}\n`;
  });
  return lines.join("");
}
