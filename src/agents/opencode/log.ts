// The messages of `opencode export`, and the events of `opencode run --format json`. Both are made of the same parts.
import { type Fields, fieldsIn, isObject, objectsIn, textIn } from "../../core/json.js";
import type { ToolResult } from "../../core/stored/index.js";
import { commandResult } from "../../formats/results.js";
import { callOf, callSteps, isPersons, type LogStep, type Memory, unread, unreadIfCall } from "../../formats/steps.js";

export function opencodeSteps(line: Fields, memory: Memory): LogStep[] | undefined {
  if (isObject(line.info) && Array.isArray(line.parts)) return messageSteps(line.info, objectsIn(line.parts), memory);
  if (!("sessionID" in line)) return undefined;
  if (!isObject(line.part)) return line.type === "error" ? [] : undefined;
  // The events leave prompts out. After an answer, only a new prompt can start the agent again.
  const answered = line.part.type === "step-finish" && line.part.reason === "stop" && !memory.calledTool;
  return answered ? [{ kind: "person" }] : partSteps(line.part, memory);
}

function messageSteps({ role }: Fields, parts: Fields[], memory: Memory): LogStep[] {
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
  if (!result && state.status !== "pending" && state.status !== "running") return unread("tool status", state.status);
  return callSteps(callOf(part.callID, part.tool, state.input), result, id);
}

function resultOf({ status, output, error, metadata }: Fields): ToolResult | undefined {
  if (status === "error") return { text: textIn(error), error: true };
  return status === "completed" ? commandResult(textIn(output), fieldsIn(metadata).exit) : undefined;
}
