// What is particular to the Vercel AI SDK: a ModelMessage's results, and a UIMessage's parts.
import { type Fields, fieldsIn, isObject, objectsIn, textIn } from "../core/json.js";
import type { ToolResult } from "../core/stored/index.js";
import { markedResult, resultText, unflaggedResult } from "./results.js";
import { callOf, callSteps, type LogStep, type Memory, resultFor, unread, unreadIfCall } from "./steps.js";

const WAITING = /^(?:input-(?:streaming|available)|approval-(?:requested|responded)|(?:partial-)?call)$/;

const failure = (value: unknown): ToolResult => ({ text: resultText(value), error: true });
const denial = (reason: unknown): ToolResult => ({ ...failure(reason ?? "Execution denied."), denied: true });

/** By the state of a UIMessage's tool part. */
const RESULTS = new Map<unknown, (use: Fields) => ToolResult>([
  ["output-available", (use) => markedResult(use.output)],
  ["output-error", (use) => failure(use.errorText)],
  ["output-denied", (use) => denial(fieldsIn(use.approval).reason)],
  ["result", (use) => unflaggedResult(use.result)],
]);

/** A `tool-result` part. Version 4 has `result` and `isError` in place of a typed `output`. */
export function aiSdkResult(part: Fields): LogStep[] {
  const result = "output" in part ? outputResult(fieldsIn(part.output)) : unflaggedResult(part.result, part);
  return result ? [resultFor(part.toolCallId, result)] : unread("output type", fieldsIn(part.output).type);
}

function outputResult({ type, value, reason }: Fields): ToolResult | undefined {
  if (type === "text" || type === "json" || type === "content") return markedResult(value);
  if (type === "error-text" || type === "error-json") return failure(value);
  return type === "execution-denied" ? denial(reason) : undefined;
}

/** An assistant's UIMessage with tool calls. It holds a whole turn, with a `step-start` before each model call. */
export function uiSteps(message: Fields, memory: Memory): LogStep[] | undefined {
  const listed = objectsIn(message.toolInvocations).map((each) => ({ type: "tool-invocation", toolInvocation: each }));
  const parts = [objectsIn(message.parts), listed].find((each: Fields[]) => each.some(isTool));
  if (parts === undefined) return undefined;
  const marked = parts.some((part) => part.type === "step-start");
  memory.modelCalls++;
  return parts.flatMap((part): LogStep[] => {
    if (part.type === "step-start") return [{ kind: "reply", id: `${++memory.modelCalls}`, calls: [] }];
    if (isTool(part)) return toolSteps(part, marked ? `${memory.modelCalls}` : undefined);
    return textIn(part.type).startsWith("data-") ? [] : unreadIfCall("part", part);
  });
}

const isTool = ({ type }: Fields): boolean => type === "dynamic-tool" || textIn(type).startsWith("tool-");

function toolSteps(part: Fields, reply: string | undefined): LogStep[] {
  const use = isObject(part.toolInvocation) ? part.toolInvocation : part;
  const tool = use.toolName ?? textIn(part.type).slice("tool-".length);
  const call = callOf(use.toolCallId, tool, use.input ?? use.rawInput ?? use.args);
  const result = RESULTS.get(use.state)?.(use);
  return result || WAITING.test(textIn(use.state)) ? callSteps(call, result, reply) : unread("tool state", use.state);
}
