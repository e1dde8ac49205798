// The messages of `opencode export`, and the events of `opencode run --format json`. Both are made of the same parts.
import { type Fields, fieldsIn, isObject, objectsIn, textIn } from "../../core/json.js";
import type { ToolResult } from "../../core/stored/index.js";
import { commandResult, resultText } from "../../formats/results.js";
import { callOf, callSteps, isPersons, type LogStep, type Memory, unread, unreadIfCall } from "../../formats/steps.js";

/** Version 2's messages that are neither a person's prompt nor the model's reply. */
const BOOKKEEPING = /^(?:\w+-switched|synthetic|system|skill|shell|idle)$/;

export function opencodeSteps(line: Fields, memory: Memory): LogStep[] | undefined {
  if (isObject(line.info) && Array.isArray(line.parts)) return messageSteps(line.info.role, line.parts, memory);
  // Version 2 exports a `type` in place of a role, and only a reply has parts.
  if (textIn(line.id).startsWith("msg_") && "time" in line && "type" in line) {
    if (BOOKKEEPING.test(textIn(line.type))) return [];
    return messageSteps(line.type === "compaction" ? "user" : line.type, line.content ?? [line], memory);
  }
  if (!("sessionID" in line)) return undefined;
  if (!isObject(line.part)) return line.type === "error" ? [] : undefined;
  // The events leave prompts out. After an answer, only a new prompt can start the agent again.
  const answered = line.part.type === "step-finish" && line.part.reason === "stop" && !memory.calledTool;
  return answered ? [{ kind: "person" }] : partSteps(line.part, memory);
}

function messageSteps(role: unknown, content: unknown, memory: Memory): LogStep[] {
  const parts = objectsIn(content);
  if (role === "assistant") {
    memory.modelCalls++;
    return parts.flatMap((part) => partSteps(part, memory));
  }
  if (role !== "user") return unread("role", role);
  if (parts.some((part) => part.type === "compaction")) return [{ kind: "compaction" }];
  return parts.some((part) => part.synthetic !== true && isPersons(textIn(part.text))) ? [{ kind: "person" }] : [];
}

function partSteps(part: Fields, memory: Memory): LogStep[] {
  if (part.type === "step-start") {
    memory.modelCalls++;
    memory.calledTool = false;
  }
  const id = `${textIn(part.messageID)}/${memory.modelCalls}`;
  if (part.type === "step-start" || part.type === "text") return [{ kind: "reply", id, calls: [] }];
  if (part.type !== "tool") return unreadIfCall("part", part);
  memory.calledTool = true;
  const state = fieldsIn(part.state);
  if (textIn(fieldsIn(state.input).redacted).startsWith("tool-input:"))
    return [{ kind: "unread", cause: "its tool calls are redacted; export it without --sanitize" }];
  const result = resultOf(state);
  if (!result && !/^(?:pending|streaming|running)$/.test(textIn(state.status)))
    return unread("tool status", state.status);
  const call = callOf(part.callID ?? part.id, part.tool ?? part.name, state.input);
  return callSteps({ ...call, mayHang: true }, result, id);
}

function resultOf({ status, output, content, error, metadata }: Fields): ToolResult | undefined {
  const { type, message = error } = fieldsIn(error);
  if (status === "error")
    return { text: textIn(message), error: true, denied: type === "permission.rejected" || undefined };
  const { exit } = fieldsIn(fieldsIn(metadata).metadata ?? metadata);
  return status === "completed" ? commandResult(resultText(output ?? content), exit) : undefined;
}
