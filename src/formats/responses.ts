// The items of OpenAI's Responses API. User and system messages are as in the chat format.
import { type Fields, fieldsIn, isObject, objectsIn, textIn } from "../core/json.js";
import type { ToolResult } from "../core/stored/index.js";
import { chatSteps, partsOf, textOf } from "./chat.js";
import { commandResult, resultText, unflaggedResult } from "./results.js";
import { callOf, callSteps, type LogStep, type Memory, resultFor, suspectsIn, unread } from "./steps.js";

/** Tools whose results come in an item of their own. */
const CALL = /^(function|custom_tool|local_shell|shell|apply_patch|computer|tool_search)_call$/;
const OUTPUT = /^(?:(?:function|custom_tool|local_shell|shell|apply_patch|computer)_call|tool_search)_output$/;
/** Tools that OpenAI runs. One item holds the call and what is known of its result. */
const HOSTED = /^(mcp|web_search|file_search|code_interpreter|image_generation)_call$/;
const BOOKKEEPING =
  /^(?:reasoning|mcp_list_tools|mcp_approval_\w+|additional_tools|compaction_trigger|configuration_update|agent_message|ghost_snapshot)$/;

export function responsesSteps(item: Fields, memory: Memory): LogStep[] | undefined {
  if (item.object === "response") {
    const items = objectsIn(item.output).flatMap((each) => itemSteps(each, memory));
    return [{ kind: "reply", calls: [] }, ...items];
  }
  const type = textIn(item.type);
  if (isText(item)) return [{ kind: "reply", piece: true, calls: [] }, ...suspectsIn(textOf(item), item.role)];
  if ("role" in item) return undefined;
  if (BOOKKEEPING.test(type)) return [];
  if (/^(?:context_)?compaction(?:_summary)?$/.test(type)) return [{ kind: "compaction" }];
  const id = item.call_id ?? item.id;
  if (OUTPUT.test(type)) return [resultFor(id, outputOf(item))];
  const tool = (CALL.exec(type) ?? HOSTED.exec(type))?.[1];
  if (tool === undefined) return undefined;
  const name = [item.server_label, item.namespace, item.name ?? tool].filter(Boolean).join(".");
  return callSteps(callOf(id, name, argsOf(item)), HOSTED.test(type) ? outputOf(item) : undefined);
}

/** For a place that holds nothing but items. */
export function itemSteps(item: Fields, memory: Memory): LogStep[] {
  const steps = responsesSteps(item, memory) ?? chatSteps(item, memory);
  return steps ?? ("role" in item ? unread("role", item.role) : unread("item type", item.type));
}

/** Anthropic's replies have the type `message` too, but other parts. */
function isText(item: Fields): boolean {
  if (item.type !== "message" || item.role !== "assistant" || "tool_calls" in item) return false;
  if (typeof item.content === "string") return true;
  return partsOf(item).every((part) => part.type === "output_text" || part.type === "refusal");
}

function argsOf(item: Fields): unknown {
  const { commands } = fieldsIn(item.action);
  // The guards look for a command line under `command`.
  if (Array.isArray(commands)) return { command: commands.map(textIn).join("\n") };
  return item.arguments ?? item.input ?? item.action ?? item.actions ?? item.operation ?? item.queries ?? item.code;
}

function outputOf(item: Fields): ToolResult {
  if (item.error) return { text: resultText(item.error), error: true };
  if (item.type === "shell_call_output") return shellResult(objectsIn(item.output));
  const output = item.output ?? item.outputs ?? item.results ?? item.result ?? item.tools;
  // Older releases of Codex write `{ content, success }`.
  if (isObject(output) && "content" in output) return unflaggedResult(output.content, output);
  return unflaggedResult(output, item);
}

function shellResult(commands: Fields[]): ToolResult {
  const results = commands.map(({ stdout, stderr, outcome }) => {
    const { type, exit_code } = fieldsIn(outcome);
    const output = textIn(stdout) + textIn(stderr);
    return type === "timeout" ? { text: `${output}\nTimed out.`, error: true } : commandResult(output, exit_code);
  });
  return { text: results.map((each) => each.text).join("\n"), error: results.some((each) => each.error) };
}
