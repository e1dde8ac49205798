// What the guards need of a transcript, whatever its format. A call or a result in a shape that no format reads is a
// step too, so that its transcript does not pass as clean.
import type { ObservedCall } from "../core/guards/index.js";
import { type Fields, isObject, textIn } from "../core/json.js";
import type { ToolResult } from "../core/stored/index.js";
import { oneLine } from "../core/text.js";

export interface RecordedCall extends ObservedCall {
  /** Empty if the format has no ids. */
  id: string;
  /** A `script` runs other calls, which are `inner`. */
  role?: "script" | "inner";
  /** The call only waits for a command that is running. */
  polls?: boolean;
  /** The format holds every result that came, so a call with none never ended. */
  mayHang?: boolean;
}

export interface RecordedResult {
  kind: "result";
  /** Empty if the format has no ids. */
  call: string;
  result: ToolResult & { excused?: true };
  withheld?: boolean;
  delegated?: boolean;
  /** The command is still running, so the guards do not see this result. */
  pending?: boolean;
}

export interface RecordedReply {
  kind: "reply";
  /** Pieces with one id are one reply. */
  id?: string;
  /** A piece from a format with no such ids. It belongs to the reply before it, unless a result came in between. */
  piece?: boolean;
  calls: RecordedCall[];
  answers?: boolean;
}

export type LogStep =
  | { kind: "person" }
  | { kind: "compaction" }
  | RecordedReply
  | RecordedResult
  /** Something that was not understood. A `suspect` may be mere talk, and counts only where no tool call was read. */
  | { kind: "unread" | "suspect"; cause: string };

/** What the formats keep from one message of a conversation to the next. */
export class Memory {
  /** The agent that wrote the conversation, once that is known. */
  agent?: "mini-swe-agent" | "codex" | "gemini" | "claude-code";
  /** The command in the last reply's text, until its output comes. */
  command?: RecordedCall;
  /** Numbers the model calls, in formats that mark where each starts. */
  modelCalls = 0;
  /** Whether the latest model call has called a tool. */
  calledTool = false;
  /** How many lines a sub-agent's log copies from its parent's. */
  inherited = 0;
  /** Ids of what a log may write more than once. */
  readonly seen = new Set<string>();
}

export function callOf(id: unknown, tool: unknown, args: unknown): RecordedCall {
  const text = typeof args === "string" ? args : JSON.stringify(args ?? {});
  return { id: textIn(id), tool: textIn(tool), args: text, readOnly: false };
}

export function resultFor(call: unknown, result: RecordedResult["result"]): RecordedResult {
  return { kind: "result", call: textIn(call), result };
}

/** A call, and its result if that is recorded with it. */
export function callSteps(call: RecordedCall, result?: ToolResult, reply?: string): LogStep[] {
  const piece: LogStep = { kind: "reply", id: reply, piece: reply === undefined, calls: [call] };
  return result ? [piece, resultFor(call.id, result)] : [piece];
}

const CALL_TYPE = /tool|function|(?<![a-z])(?:call|action|observation|command|exec)/i;
const CALL_KEY =
  /^(?:tool_?(?:calls?|uses?|results?|responses?|invocations?|requests?|name|input|call_?id)|function_?(?:calls?|responses?)|tool|calls|actions?|observation|executable_?code)$/i;
const DEPTH = 3;
const CALL_IN_TEXT =
  /^(?:<(?:tool_call|tool_use|function_calls|function=|invoke |execute_\w{1,20}>|use_mcp_tool>)|\[TOOL_CALLS\]|Action Input:)/m;
const RESULT_IN_TEXT =
  /^\s{0,4}(?:<(?:tool_response|tool_result|function_results|observation)\b|observation:|execution result\b|\[\w{1,40}(?: for .{1,300})?\] Result:)/i;

export const quoted = (value: unknown): string => oneLine(JSON.stringify(value) ?? "none", 40);

export function unread(what: string, value: unknown): LogStep[] {
  return [{ kind: "unread", cause: `audit does not know the ${what} ${quoted(value)}` }];
}

/** For a part or a line of an unknown type. Those that hold no call, such as pictures and bookkeeping, are harmless. */
export function unreadIfCall(what: string, fields: Fields): LogStep[] {
  const named = "name" in fields && ["arguments", "args", "input", "parameters"].some((key) => key in fields);
  if (!named && !CALL_TYPE.test(textIn(fields.type)) && callFieldIn(fields) === undefined) return [];
  return fields.type === undefined ? unread(`${what} with`, Object.keys(fields)) : unread(`${what} type`, fields.type);
}

/** The name of a field within `value` that seems to hold a tool call or a result. */
export function callFieldIn(value: unknown, depth = DEPTH): string | undefined {
  if (typeof value !== "object" || value === null || depth === 0) return undefined;
  for (const [key, inner] of Object.entries(value)) {
    const found = CALL_KEY.test(key) && isFilled(inner) ? key : callFieldIn(inner, depth - 1);
    if (found !== undefined) return found;
  }
  return undefined;
}

function isFilled(value: unknown): boolean {
  if (isObject(value)) return Object.keys(value).length > 0;
  return Array.isArray(value) ? value.length > 0 : typeof value === "string" && !/^(?:|\[\]|null)$/.test(value);
}

/** Some harnesses have the model write its calls as text, and answer them in the user's name. */
export function suspectsIn(text: string, role: unknown): LogStep[] {
  const found = (role === "assistant" ? CALL_IN_TEXT : RESULT_IN_TEXT).exec(text)?.[0];
  if (found === undefined) return [];
  return [{ kind: "suspect", cause: `tool calls seem to be written as text (${quoted(found.trim())})` }];
}

const HARNESS_TAGS = [
  "system-reminder|local-command-\\w+|task-notification|ide_\\w+|[\\w-]+-hook|bash-std\\w+",
  "environment_\\w+|user_instructions|user_shell_command|turn_aborted|skill|subagent_notification",
  "session_context|hook_context|state_snapshot",
];
const HARNESS_OPENINGS = [
  "# AGENTS\\.md instructions",
  "This is the Gemini CLI\\. We are setting up",
  "\\[?System: (?:Potential loop|You previously|Please continue)",
];
const HARNESS = new RegExp(`^(?:<(?:${HARNESS_TAGS.join("|")})>|${HARNESS_OPENINGS.join("|")})`);
const REMINDER = /<system-reminder>(?:(?!<system-reminder>).)*?<\/system-reminder>/gs;

/** Tells a person's words from what a harness adds to a conversation in the user's name. */
export function isPersons(text: string): boolean {
  const own = withoutReminders(text).trim();
  return own !== "" && !HARNESS.test(own);
}

export const withoutReminders = (text: string): string => text.replace(REMINDER, "");
