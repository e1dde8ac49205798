// Gemini's messages, which the CLI's checkpoints hold, and the CLI's session files and `stream-json` events.
import { type Fields, fieldsIn, isObject, objectsIn, textIn } from "../../core/json.js";
import type { ToolResult } from "../../core/stored/index.js";
import { partsOf } from "../../formats/chat.js";
import { markedResult, resultText } from "../../formats/results.js";
import type { LogStep, Memory } from "../../formats/steps.js";
import { callOf, callSteps, isPersons, resultFor, unread, unreadIfCall } from "../../formats/steps.js";

/** What the shell tool writes around a command's output. The process group is new each time. */
const SHELL_END = /\nProcess Group PGID: \S+(?:\n<\/untrusted_context>)?$/;
const SHELL_NOISE =
  /^(?:<\/?untrusted_context>|(?:Command|Directory|Background PIDs|Process Group PGID): .*|\w+: \((?:none|empty)\))$\n?|^(?:Output|Stdout|Stderr): /gm;

export function geminiSession(line: Fields): unknown {
  if ("projectHash" in line) return line.sessionId;
  return line.type === "init" ? line.session_id : undefined;
}

export function geminiSteps(line: Fields, memory: Memory): LogStep[] | undefined {
  if (geminiSession(line) !== undefined) {
    memory.agent = "gemini";
    return [];
  }
  if (line.role === "model") return contentSteps("model", partsOf(line));
  if ("role" in line) {
    const untyped = objectsIn(line.parts).some((part) => !("type" in part));
    return untyped && line.role !== "assistant" ? contentSteps("user", partsOf(line)) : undefined;
  }
  if (isObject(line.$set)) {
    const added = objectsIn(line.$set.messages).filter((message) => !memory.seen.has(textIn(message.id)));
    return added.flatMap((message) => recordSteps(message, memory) ?? unread("message type", message.type));
  }
  // A patch rewrites messages that were read already. One that removes some has put a summary in their place.
  if ("$rewindTo" in line || "$patch" in line) return fieldsIn(line.$patch).removeIds ? [{ kind: "compaction" }] : [];
  const isRecord = ("content" in line || "toolCalls" in line) && !("sessionId" in line);
  return isRecord ? recordSteps(line, memory) : eventSteps(line, memory);
}

function contentSteps(role: "user" | "model", parts: Fields[], reply?: string): LogStep[] {
  const calls = objectsIn(parts.map((part) => part.functionCall ?? part.function_call));
  const results = responsesIn(parts).map((each) => resultFor(each.id, resultOf(each)));
  const others = parts.filter((part) => !(part.functionCall ?? part.function_call) && responsesIn([part]).length === 0);
  const steps = [...results, ...others.flatMap((part) => unreadIfCall("part", part))];
  if (role === "model")
    return [{ kind: "reply", id: reply, calls: calls.map((call) => callOf(call.id, call.name, call.args)) }, ...steps];
  const said = results.length === 0 && others.some((part) => isPersons(textIn(part.text)));
  return said ? [...steps, { kind: "person" }] : steps;
}

/** A session file writes a message again when it gains calls, and all that is kept again after a compaction. */
function recordSteps(record: Fields, memory: Memory): LogStep[] | undefined {
  const { type } = record;
  const id = textIn(record.id) || `${++memory.modelCalls}`;
  if (type === "info" || type === "warning" || type === "error") return [];
  if (type !== "user" && type !== "gemini") return undefined;
  const again = memory.seen.has(id);
  memory.seen.add(id);
  if (type === "user") return again ? [] : contentSteps("user", partsOf(record));
  const isNew = (call: Fields) => !memory.seen.has(textIn(call.id));
  const recorded = objectsIn(record.toolCalls);
  const parts = recorded.length > 0 ? [] : partsOf(record).filter((part) => isNew(fieldsIn(part.functionCall)));
  const calls = recorded.filter(isNew);
  for (const call of calls) if (call.id && call.result) memory.seen.add(textIn(call.id));
  const steps = calls.flatMap((call) => callSteps(callOf(call.id, call.name, call.args), recordedResult(call), id));
  return again ? steps : [...contentSteps("model", parts, id), ...steps];
}

function recordedResult({ result, resultDisplay, status }: Fields): ToolResult | undefined {
  const failed = status === "error" || status === "cancelled";
  if (!failed && status !== "success") return undefined;
  const [response] = responsesIn(objectsIn([result].flat()));
  const read = response ? resultOf(response) : { text: resultText(result ?? resultDisplay) };
  return failed ? { ...read, error: true } : read;
}

function responsesIn(parts: Fields[]): Fields[] {
  return objectsIn(parts.map((part) => part.functionResponse ?? part.function_response));
}

function resultOf({ response }: Fields): ToolResult {
  const { output, error } = fieldsIn(response);
  if (error) return { text: resultText(error), error: true };
  if (typeof output !== "string") return markedResult(response);
  return markedResult(SHELL_END.test(output) ? output.replace(SHELL_NOISE, "") : output);
}

/** The `message` events are as in the Responses API. */
function eventSteps(event: Fields, memory: Memory): LogStep[] | undefined {
  const { type, tool_id: id } = event;
  if (type === "tool_use" && id !== undefined) return callSteps(callOf(id, event.tool_name, event.parameters));
  if (type === "tool_result" && id !== undefined) {
    const text = textIn(fieldsIn(event.error).message ?? event.output);
    return [resultFor(id, event.status === "error" ? { text, error: true } : markedResult(text))];
  }
  return memory.agent === "gemini" && (type === "error" || type === "result") ? [] : undefined;
}
