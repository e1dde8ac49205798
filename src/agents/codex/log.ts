// Codex's rollout logs, which wrap Responses items, and the events of `codex exec --json`.
import { type Fields, fieldsIn, isObject, textIn } from "../../core/json.js";
import { itemSteps } from "../../formats/responses.js";
import { commandResult, resultText } from "../../formats/results.js";
import { callOf, callSteps, type LogStep, type Memory, unread, unreadIfCall } from "../../formats/steps.js";

/** An `event_msg` tells the screen of what a `response_item` records. */
const BOOKKEEPING = ["session_meta", "turn_context", "event_msg", "world_state"];
const CALL_FREE = ["reasoning", "plan", "todo_list", "error"];

export function codexSession(line: Fields): unknown {
  if (line.type === "session_meta") return fieldsIn(line.payload).id;
  if (line.type === "thread.started") return line.thread_id;
  // The first rollouts have a bare header, and bare items after it.
  return "instructions" in line && "timestamp" in line && !("type" in line || "role" in line) ? line.id : undefined;
}

export function codexSteps(line: Fields, memory: Memory): LogStep[] | undefined {
  const type = textIn(line.type);
  if (codexSession(line) !== undefined) {
    memory.agent = "codex";
    return [];
  }
  if (isObject(line.payload)) {
    if (type === "response_item") return itemSteps(line.payload, memory);
    if (type === "compacted") return [{ kind: "compaction" }];
    if (BOOKKEEPING.includes(type)) return [];
    return memory.agent === "codex" ? unreadIfCall("line", line) : undefined;
  }
  if (type === "turn.started") return [{ kind: "person" }];
  if (type === "item.completed") return execItemSteps(fieldsIn(line.item));
  if (/^(?:turn\.(?:completed|failed)|item\.(?:started|updated))$/.test(type)) return [];
  return memory.agent === "codex" && (type === "error" || line.record_type === "state") ? [] : undefined;
}

function execItemSteps(item: Fields): LogStep[] {
  const { id, type, status } = item;
  const error = status === "failed";
  switch (type) {
    case "command_execution": {
      const ran = commandResult(textIn(item.aggregated_output), item.exit_code);
      const result =
        status === "declined" ? { ...ran, error: true, denied: true } : { ...ran, error: error || ran.error };
      return callSteps(callOf(id, "shell", { command: item.command }), result);
    }
    case "file_change":
      // The patch is not recorded, so two edits of one file must not pass for the same call.
      return callSteps(callOf(id, "apply_patch", { changes: item.changes, id }), {
        text: error ? resultText(item.changes) : "",
        error,
      });
    case "mcp_tool_call": {
      const { content, structured_content } = fieldsIn(item.result);
      const text = resultText(fieldsIn(item.error).message ?? content) || resultText(structured_content);
      return callSteps(callOf(id, `${textIn(item.server)}.${textIn(item.tool)}`, item.arguments), { text, error });
    }
    case "collab_tool_call":
      return callSteps(callOf(id, item.tool, { to: item.receiver_thread_ids, prompt: item.prompt }), {
        text: resultText(item.agents_states),
        error,
      });
    case "web_search":
      return callSteps(callOf(id, type, { query: item.query, action: item.action }), { text: "" });
    case "agent_message":
      return [{ kind: "reply", piece: true, calls: [] }];
    default:
      return CALL_FREE.includes(textIn(type)) ? [] : unread("item type", type);
  }
}
