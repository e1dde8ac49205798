// Reads one message of any known format as what the guards need of it.

import { hash } from "../core/hash.js";
import { isObject } from "../core/json.js";
import type { GuardedCall } from "../core/limits/guards/index.js";
import type { ToolResult } from "../core/messages.js";
import { FINAL_RESULT } from "../core/transcript.js";

export interface RecordedCall extends GuardedCall {
  id: string;
}

export interface RecordedResult {
  kind: "result";
  /** Empty if the format has no ids. */
  call: string;
  result: ToolResult;
  withheld?: boolean;
  delegated?: boolean;
}

export type Step =
  | { kind: "person" }
  | { kind: "compaction" }
  /** Claude Code logs each block of a reply on its own line, under one `id`. */
  | { kind: "reply"; id?: string; calls: RecordedCall[]; answers?: boolean }
  | RecordedResult;

type Fields = Record<string, unknown>;

const textIn = (value: unknown): string => (typeof value === "string" || typeof value === "number" ? `${value}` : "");
const objectsIn = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isObject) : []);

/** What a harness adds to a conversation in the user's name. */
const HARNESS_TAG =
  /^<(?:system-reminder|local-command-\w+|task-notification|ide_\w+|[\w-]+-hook|bash-std\w+|environment_\w+)>/;
const REMINDER = { open: "<system-reminder>", close: "</system-reminder>" };
/** OpenAI's format has no error flag, so the opening words stand in for one. */
const READS_AS_ERROR = /^\s{0,4}(?:error(?::| executing| calling)|Traceback \(most recent|exit code:? [1-9])/i;

/** The steps in a message, or undefined if it is none. */
export function stepsOf(message: Fields): Step[] | undefined {
  switch (message.role) {
    case "user":
      return userSteps(message);
    case "assistant":
      return [replyOf(message)];
    case "tool":
    case "function":
      return [toolResultOf(message)];
    case "compaction":
      return [{ kind: "compaction" }];
    case "system":
    case "developer":
      return [];
    default:
      return undefined;
  }
}

/** The steps in a line of a Claude Code log. Most kinds of line are bookkeeping, and have none. */
export function logStepsOf(line: Fields): Step[] {
  if (line.subtype === "compact_boundary" || line.isCompactSummary === true) return [{ kind: "compaction" }];
  const { message } = line;
  if (!isObject(message) || line.isApiErrorMessage === true || message.model === "<synthetic>") return [];
  const steps = stepsOf({ role: line.type, ...message }) ?? [];
  return line.isMeta === true ? steps.filter((step) => step.kind !== "person") : steps;
}

function userSteps(message: Fields): Step[] {
  const blocks = objectsIn(message.content);
  const results = blocks
    .filter((block) => block.type === "tool_result")
    .map((block): Step => {
      const result = { text: resultText(block.content), error: block.is_error === true };
      return { kind: "result", call: textIn(block.tool_use_id), result };
    });
  const said = Array.isArray(message.content)
    ? blocks.some((block) => (block.type === "text" ? isPersons(textIn(block.text)) : results.length === 0))
    : isPersons(textIn(message.content ?? message.text));
  return said && message.by !== "curfew" ? [...results, { kind: "person" }] : results;
}

function isPersons(text: string): boolean {
  const own = withoutReminders(text).trim();
  return own !== "" && !HARNESS_TAG.test(own);
}

function withoutReminders(text: string): string {
  const [before = "", ...parts] = text.split(REMINDER.open);
  const after = parts.map((part) => {
    const end = part.indexOf(REMINDER.close);
    return end === -1 ? REMINDER.open + part : part.slice(end + REMINDER.close.length);
  });
  return before + after.join("");
}

function replyOf(message: Fields): Step {
  const own = objectsIn(message.calls);
  const openai = [...objectsIn(message.tool_calls), ...objectsIn([message.function_call])];
  const anthropic = objectsIn(message.content).filter((block) => block.type === "tool_use");
  const calls = [
    // curfew's own loop takes `final_result` as the answer, and shows it to no guard.
    ...own.filter((call) => call.tool !== FINAL_RESULT).map((call) => callOf(call, call.tool, call.args)),
    ...anthropic.map((block) => callOf(block, block.name, block.input)),
    ...openai.map((call) => {
      const inner = [call.function, call.custom].find(isObject) ?? call;
      return callOf(call, inner.name, inner.arguments ?? inner.input ?? inner.args);
    }),
  ];
  const answers = own.some((call) => call.tool === FINAL_RESULT);
  return { kind: "reply", id: textIn(message.id) || undefined, calls, answers };
}

function callOf(call: Fields, tool: unknown, args: unknown): RecordedCall {
  return {
    id: textIn(call.id),
    tool: textIn(tool),
    args: typeof args === "string" ? args : JSON.stringify(args ?? {}),
    readOnly: call.readOnly === true,
  };
}

function toolResultOf(message: Fields): Step {
  if (typeof message.text === "string" && message.content === undefined) {
    const denied = typeof message.denied === "boolean" ? message.denied : undefined;
    return {
      kind: "result",
      call: textIn(message.call),
      result: { text: message.text, error: message.error === true, denied },
      withheld: message.withheld === true,
      delegated: message.delegated === true,
    };
  }
  const text = resultText(message.content);
  const flag = [message.is_error, message.isError].find((each) => typeof each === "boolean");
  const error = flag ?? (message.status === "error" || READS_AS_ERROR.test(text));
  return { kind: "result", call: textIn(message.tool_call_id), result: { text, error } };
}

function resultText(content: unknown): string {
  if (typeof content === "string") return withoutReminders(content);
  if (Array.isArray(content)) return content.map(blockText).join("\n");
  return content === undefined || content === null ? "" : JSON.stringify(content);
}

/** An image stands as a hash, so that two screenshots are the same result only if they are the same picture. */
function blockText(block: unknown): string {
  if (!isObject(block) || typeof block.type !== "string") return resultText(block);
  if (typeof block.text === "string") return withoutReminders(block.text);
  return `[${block.type} ${hash(JSON.stringify(block))}]`;
}
