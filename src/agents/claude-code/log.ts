// The lines of a Claude Code log. Most kinds are bookkeeping.
import { type Fields, fieldsIn, isObject } from "../../core/json.js";
import { chatSteps } from "../../formats/chat.js";
import { type LogStep, type Memory, unread, unreadIfCall } from "../../formats/steps.js";

/** Marks of a log's line. Its kinds change from release to release, so not all are listed. */
const LOG_FIELDS = ["sessionId", "session_id", "uuid", "leafUuid", "messageId"];
const MESSAGE_FIELDS = ["message", "content", "text", "output"];
/** Kinds that may quote a message or a call which has a line of its own. */
const BOOKKEEPING =
  /^(?:system|summary|result|progress|attachment|queue-operation|stream_event|tool_progress|tool_use_summary|auth_status|file-history-.*|api-request.*|call-started|tools-used)$/;

/** Older logs wrap each line of a sub-agent in a `progress` line of its parent's. */
export function claudeCodeLine(line: Fields): Fields {
  const { message, agentId = line.parentToolUseID } = fieldsIn(line.type === "progress" && line.data);
  return isObject(message) ? { ...message, sessionId: line.sessionId, isSidechain: true, agentId } : line;
}

export function claudeCodeSteps(line: Fields, memory: Memory): LogStep[] | undefined {
  const { type, message } = line;
  const logged = isObject(message) || type === "summary" || LOG_FIELDS.some((key) => key in line);
  if (typeof type !== "string" || !logged || "role" in line) return undefined;
  if (line.subtype === "compact_boundary" || line.isCompactSummary === true) return [{ kind: "compaction" }];
  if ("parentUuid" in line) memory.agent = "claude-code";
  // In its own log, what belongs to the conversation has a `uuid`, so a new kind of line with none is harmless.
  const aside = memory.agent === "claude-code" && !("uuid" in line) && type !== "user" && type !== "assistant";
  if (aside || BOOKKEEPING.test(type)) return [];
  if (!isObject(message))
    return MESSAGE_FIELDS.some((key) => key in line) ? unread("line type", type) : unreadIfCall("line", line);
  if (line.isApiErrorMessage === true || message.model === "<synthetic>") return [];
  const steps = chatSteps({ role: type, ...message }, memory) ?? unread("role", message.role ?? type);
  return line.isMeta === true ? steps.filter((step) => step.kind !== "person") : steps;
}
