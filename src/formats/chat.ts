// Messages with a role: OpenAI's chat format, Anthropic's, the AI SDK's and curfew's own.
import { type Fields, fieldsIn, isObject, objectsIn, textIn } from "../core/json.js";
import { FINAL_RESULT } from "../core/transcript.js";
import { aiSdkResult, uiSteps } from "./ai-sdk.js";
import { resultText, unflaggedResult } from "./results.js";
import type { LogStep, Memory, RecordedCall } from "./steps.js";
import { callFieldIn, callOf, isPersons, resultFor, suspectsIn, unread, unreadIfCall } from "./steps.js";

const BY_ROLE = new Map<unknown, (message: Fields, memory: Memory) => LogStep[]>([
  ["user", userSteps],
  ["assistant", (message, memory) => uiSteps(message, memory) ?? replySteps(message)],
  ["tool", toolSteps],
  ["function", toolSteps],
  ["compaction", () => [{ kind: "compaction" }]],
  ["system", () => []],
  ["developer", () => []],
]);

export function chatSteps(message: Fields, memory: Memory): LogStep[] | undefined {
  return BY_ROLE.get(message.role)?.(message, memory);
}

export function partsOf(message: Fields): Fields[] {
  const content = [message.parts, message.content].find(Array.isArray) ?? [message.content ?? message.text];
  return objectsIn(content.map((part) => (typeof part === "string" ? { type: "text", text: part } : part)));
}

export function textOf(message: Fields): string {
  return partsOf(message)
    .map((part) => textIn(part.text))
    .join("\n");
}

const isCall = ({ type }: Fields) => /^(?:(?:server_|mcp_)?tool_use|tool-call)$/.test(textIn(type));
const isApproval = ({ type }: Fields) => textIn(type).startsWith("tool-approval-");

function resultSteps(part: Fields): LogStep[] {
  if (part.type === "tool-result") return aiSdkResult(part);
  if (!textIn(part.type).endsWith("tool_result")) return isApproval(part) ? [] : unreadIfCall("part", part);
  // The tools that Anthropic runs itself report failure by the type of their content.
  const error = part.is_error === true || textIn(fieldsIn(part.content).type).endsWith("_error");
  return [resultFor(part.tool_use_id, { text: resultText(part.content), error })];
}

/** For a message in which no call or result was read. */
function leftOver(message: Fields): LogStep[] {
  const { content, parts, metadata, ...rest } = message;
  const field = callFieldIn(rest);
  return field === undefined ? suspectsIn(textOf(message), message.role) : unread("form of", field);
}

function userSteps(message: Fields): LogStep[] {
  const parts = partsOf(message);
  const results = parts.flatMap(resultSteps);
  const said = parts.some((part) => ("text" in part ? isPersons(textIn(part.text)) : results.length === 0));
  const steps = results.length > 0 ? results : leftOver(message);
  return said && message.by !== "curfew" ? [...steps, { kind: "person" }] : steps;
}

function replySteps(message: Fields): LogStep[] {
  const parts = partsOf(message);
  const own = objectsIn(message.calls);
  const calls = [
    // curfew's own loop takes `final_result` as the answer, and shows it to no guard.
    ...own
      .filter((call) => call.tool !== FINAL_RESULT)
      .map((call) => ({ ...callOf(call.id, call.tool, call.args), readOnly: call.readOnly === true, mayHang: true })),
    ...parts
      .filter(isCall)
      .map((part) => callOf(part.toolCallId ?? part.id, part.toolName ?? part.name, part.input ?? part.args)),
    ...[...objectsIn(message.tool_calls), ...objectsIn([message.function_call])].map(openAiCall),
  ];
  const answers = own.some((call) => call.tool === FINAL_RESULT);
  return [
    { kind: "reply", id: textIn(message.id) || undefined, calls, answers },
    ...parts.filter((part) => !isCall(part)).flatMap(resultSteps),
    ...(calls.length > 0 || answers ? [] : leftOver(message)),
  ];
}

function openAiCall(call: Fields): RecordedCall {
  const inner = [call.function, call.custom].find(isObject) ?? call;
  return callOf(call.id, inner.name, inner.arguments ?? inner.input ?? inner.args ?? inner.parameters);
}

function toolSteps(message: Fields): LogStep[] {
  if (typeof message.text === "string" && message.content === undefined) {
    const denied = typeof message.denied === "boolean" ? message.denied : undefined;
    const excused = message.excused === true || undefined;
    const step = resultFor(message.call, { text: message.text, error: message.error === true, denied, excused });
    return [{ ...step, withheld: !!message.withheld, delegated: !!message.delegated, pending: !!message.pending }];
  }
  const parts = partsOf(message);
  if (parts.some((part) => /^tool[-_]/.test(textIn(part.type)))) return parts.flatMap(resultSteps);
  if (!("content" in message)) return unread("tool message with", Object.keys(message));
  return [resultFor(message.tool_call_id, unflaggedResult(message.content, message))];
}
