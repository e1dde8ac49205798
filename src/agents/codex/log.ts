// Codex's rollout logs, which wrap Responses items, and the events of `codex exec --json`.
import { type Fields, fieldsIn, isObject, textIn } from "../../core/json.js";
import type { ToolResult } from "../../core/stored/index.js";
import { itemSteps } from "../../formats/responses.js";
import { commandResult, resultText, unflaggedResult } from "../../formats/results.js";
import type { LogStep, Memory, RecordedCall } from "../../formats/steps.js";
import { callOf, callSteps, unread, unreadIfCall } from "../../formats/steps.js";

const BOOKKEEPING = ["session_meta", "turn_context", "world_state"];
const CALL_FREE = ["reasoning", "plan", "todo_list", "error"];
const SCRIPT_HEADER = /^Script (\w+).*\nWall time.*\nOutput:\n*(?:Script error:\n)?/;
const REJECTED = /^(?:\w+ failed.{0,300}\bRejected\(|approval (?:request failed|policy is \w+; reject))/;
const DENIED = { error: true, denied: true };
const TYPES_INPUT = /\bchars["']?\s*:\s*(?!\s|""|''|``)/;

export function codexSession(line: Fields): unknown {
  // A fork's second line is its parent's header.
  if (line.type === "session_meta" && line.ordinal !== 1) return fieldsIn(line.payload).id;
  if (line.type === "thread.started") return line.thread_id;
  // The first rollouts have a bare header, and bare items after it.
  return "instructions" in line && "timestamp" in line && !("type" in line || "role" in line) ? line.id : undefined;
}

export function codexSteps(line: Fields, memory: Memory): LogStep[] | undefined {
  const type = textIn(line.type);
  if (codexSession(line) !== undefined) {
    memory.agent = "codex";
    memory.inherited = Number(fieldsIn(line.payload).subagent_history_start_ordinal ?? 0);
    return [];
  }
  if (isObject(line.payload)) {
    if (BOOKKEEPING.includes(type) || Number(line.ordinal) < memory.inherited) return [];
    if (type === "response_item") return itemSteps(line.payload, memory).map(unwrapped);
    if (type === "event_msg") return eventSteps(line.payload);
    if (type === "compacted") return [{ kind: "compaction" }];
    return memory.agent === "codex" ? unreadIfCall("line", line) : undefined;
  }
  if (type === "turn.started") return [{ kind: "person" }];
  if (type === "item.completed") return streamItemSteps(fieldsIn(line.item));
  if (/^(?:turn\.(?:completed|failed)|item\.(?:started|updated))$/.test(type)) return [];
  return memory.agent === "codex" && (type === "error" || line.record_type === "state") ? [] : undefined;
}

/** Most of Codex's models have one tool, `exec`, which runs a script. `wait` reads on from a script that is slow. */
function unwrapped(step: LogStep): LogStep {
  for (const call of step.kind === "reply" ? step.calls : []) {
    if (/^(?:functions\.)?(?:exec|wait)$/.test(call.tool)) call.role = "script";
    const tools = (call.role && call.args.match(/\btools\.\w+/g)) || [call.tool];
    call.polls = tools.every((tool) => tool.endsWith("write_stdin")) && !TYPES_INPUT.test(call.args);
  }
  if (step.kind !== "result") return step;
  const [header = "", state] = SCRIPT_HEADER.exec(step.result.text) ?? [];
  const text = step.result.text.slice(header.length);
  const result = state === "failed" ? { text, error: true } : state ? unflaggedResult(text) : step.result;
  return { ...step, pending: state === "running", result: REJECTED.test(text) ? { text, ...DENIED } : result };
}

/** Of the events that tell the screen what happened, only the calls of a script are recorded nowhere else. */
function eventSteps(event: Fields): LogStep[] {
  if ("call_id" in event) return [{ kind: "suspect", cause: "its tool calls are only in its events" }];
  const item = fieldsIn(event.item);
  const called = event.type === "item_completed" && item.source !== "user_shell" ? callIn(item) : undefined;
  // Only the script's error says why a command did not start.
  if (!called || (item.status === "failed" && "command" in item && !("exit_code" in item))) return [];
  return callSteps({ ...called.call, role: "inner" }, called.result);
}

function streamItemSteps(item: Fields): LogStep[] {
  const { id, type, status } = item;
  const called = callIn(item);
  if (called) return callSteps(called.call, called.result);
  if (type === "web_search")
    return callSteps(callOf(id, type, { query: item.query, action: item.action }), { text: "" });
  if (type === "agent_message") return [{ kind: "reply", piece: true, calls: [] }];
  if (type !== "collab_tool_call") return CALL_FREE.includes(textIn(type)) ? [] : unread("item type", type);
  const call = callOf(id, item.tool, { to: item.receiver_thread_ids, prompt: item.prompt });
  return callSteps(call, { text: resultText(item.agents_states), error: status === "failed" });
}

/** An item has one name in the stream, and another in a rollout. */
function callIn(item: Fields): { call: RecordedCall; result: ToolResult } | undefined {
  const { id, type, status, changes, command, cwd } = item;
  const ended = (tool: string, args: unknown, result: ToolResult) => ({
    call: callOf(id, tool, args),
    result: { ...result, ...(status === "failed" && { error: true }), ...(status === "declined" && DENIED) },
  });
  if (type === "command_execution" || type === "CommandExecution")
    return ended("shell", { command, cwd }, commandResult(textIn(item.aggregated_output), item.exit_code));
  if (type === "FileChange") return ended("apply_patch", changes, { text: textIn(item.stderr || item.stdout) });
  // The stream leaves the patch out, so two edits of one file must not pass for the same call.
  if (type === "file_change")
    return ended("apply_patch", { changes, id }, { text: status === "failed" ? resultText(changes) : "" });
  if (type !== "mcp_tool_call" && type !== "McpToolCall") return undefined;
  const { content, structured_content, structuredContent } = fieldsIn(item.result);
  const text =
    resultText(fieldsIn(item.error).message ?? content) || resultText(structured_content ?? structuredContent);
  return ended(`${textIn(item.server)}.${textIn(item.tool)}`, item.arguments, { text });
}
