import { isObject, type Json, type JsonObject, parseWithDigits, tryParseJson } from "../../src/core/json.js";
import type { JsonText, Message, ModelReplied, PlannedCall, ToolCall } from "../../src/core/stored/index.js";
import { clip, didYouMean, plural } from "../../src/core/text.js";
import { FINAL_RESULT } from "../../src/core/transcript.js";
import { checkSchema } from "../../src/schema/index.js";
import { unquote } from "../../src/schema/unquote.js";
import { dumpJson, parseJson } from "../../src/template/json.js";
import { isDict } from "../../src/template/values.js";
import type { RunnableTool } from "../../src/tools/types.js";
import { anyOf } from "./faults.js";
import { sendableName } from "./sendable.js";
import { isInCode } from "./thinking.js";
import type { ModelReply, OfferedTool } from "./types.js";

type Judgement = Pick<ModelReplied, "answer" | "fault">;
type Checked = { json: JsonText } | { problem: string };

/** Each call is an activity, and a run's history holds 51,200 events. */
const MAX_CALLS = 200;
const CUT_OFF =
  "Your reply was cut off at the limit on output tokens, so none of it was used. Reply again, more briefly.";
const runaway = (passage = "") =>
  `Your reply was cut and none of it was used, because it repeated ${JSON.stringify(clip(passage, 80))} without end. Take the next step another way.`;
const tooMany = (left: number) =>
  `Error: a reply may make ${MAX_CALLS} at most, so its last ${plural(left, "call")}, from this one on, did not run.`;
const SILENT = "Your reply had no text and no tool call. Go on with the task, or give your answer now.";
const WRITTEN_CALL =
  "You wrote a tool call as text, so it did not run. Make it as a real tool call, or give your answer. " +
  "To show a call in your answer, put it in a code fence between sentences.";
/** Some models end every task in silence. A model that has worked, and is silent this often in a row, has finished. */
const SILENCES = 3;

/** Whether one more silent reply after `messages` ends the session. With `last`, there will be no other. */
export function maySayNothing(messages: readonly Message[], last = false): boolean {
  const task = messages.slice(messages.findLastIndex((message) => message.role === "user" && !message.by));
  const replies = task.filter((message) => message.role === "assistant");
  const silences = replies.length - 1 - replies.findLastIndex(({ text, calls }) => text.trim() || calls.length > 0);
  return (last || silences + 1 >= SILENCES) && replies.some(({ calls }) => calls.length > 0);
}

/** Providers take only objects as a tool's arguments, so any other answer goes under `result`. */
const isWrapped = (schema: JsonObject): boolean =>
  schema.type !== "object" && !(schema.type === undefined && schema.properties);

export function answerTool(schema: JsonObject): OfferedTool {
  return {
    name: FINAL_RESULT,
    description: "Gives your final answer, and ends the task.",
    schema: isWrapped(schema) ? wrap(schema) : { type: "object", ...schema },
  };
}

/** References start from the root, so definitions stay there, and other references follow the schema down. */
function wrap(schema: JsonObject): JsonObject {
  const moved = (key: string, value: unknown): unknown =>
    key === "$ref" && typeof value === "string"
      ? value.replace(/^#(?=$|\/(?!\$defs\/|definitions\/))/, "#/properties/result")
      : value;
  const { $schema: _dialect, $defs, definitions, ...result } = JSON.parse(JSON.stringify(schema, moved)) as JsonObject;
  const wrapper = { type: "object", properties: { result }, required: ["result"] };
  return { ...wrapper, ...($defs && { $defs }), ...(definitions && { definitions }) };
}

/**
 * A call's arguments, if they are an object. Some models send nothing for a tool that takes none. An integer that is too
 * long for a number is the text of its digits, after `mark`.
 */
export function argumentsOf({ args }: ToolCall, { schema }: OfferedTool, mark?: string): JsonObject | undefined {
  const value = args.trim() === "" ? {} : parseWithDigits(unquote(args, schema), mark);
  return isObject(value) ? (value as JsonObject) : undefined;
}

/**
 * Says of each call whether it can run, and of the reply whether it ends the session. With `maySayNothing`, a reply with
 * no text does so too.
 */
export function judge(
  reply: Pick<ModelReply, "message" | "finish" | "reason">,
  tools: ReadonlyMap<string, RunnableTool>,
  schema?: JsonObject,
  maySayNothing = false,
): Judgement & { calls: PlannedCall[] } {
  const { text } = reply.message;
  // The first call past the cap is kept, to carry the refusal of all the rest.
  const calls = reply.message.calls.slice(0, MAX_CALLS + 1);
  if (reply.finish === "runaway") return { calls, fault: { kind: "runaway", text: runaway(reply.reason) } };
  if (reply.finish === "length")
    return { calls: calls.map((call) => ({ ...call, problem: CUT_OFF })), fault: { kind: "cut_off", text: CUT_OFF } };
  if (calls.length === 0) {
    const offered = [...tools.keys(), ...(schema ? [FINAL_RESULT] : [])];
    if (isWrittenCall(text, offered, schema)) return { calls, fault: { kind: "no_answer", text: WRITTEN_CALL } };
    if (schema) return { calls, ...answerInText(text, schema) };
    return text.trim() || maySayNothing ? { calls, answer: {} } : { calls, fault: { kind: "no_answer", text: SILENT } };
  }
  const judgement: Judgement = {};
  const planned = calls.map((call, index): PlannedCall => {
    if (index === MAX_CALLS) return { ...call, problem: tooMany(reply.message.calls.length - MAX_CALLS) };
    if (!schema || call.tool !== FINAL_RESULT) return { ...call, ...plan(call, tools) };
    const checked = checkEither(call.args.trim() || "{}", schema, "wrapped");
    if ("json" in checked) judgement.answer ??= checked;
    else judgement.fault = { kind: "wrong_answer", text: checked.problem };
    return "problem" in checked ? { ...call, ...checked } : call;
  });
  return { calls: planned, ...judgement, ...(judgement.answer && { fault: undefined }) };
}

function plan(call: ToolCall, tools: ReadonlyMap<string, RunnableTool>): Partial<PlannedCall> {
  const tool = tools.get(call.tool);
  if (!tool) {
    const names =
      tools.size === 0 ? " You have no tools." : ` Your tools are: ${clip([...tools.keys()].join(", "), 2000)}.`;
    return { problem: `Error: unknown tool "${clip(call.tool, 100)}".${didYouMean(call.tool, tools.keys()) || names}` };
  }
  const args = argumentsOf(call, tool);
  if (args) return { effect: tool.effect, ...(tool.tends?.(args) && { waits: true }) };
  return {
    problem: `Error: invalid arguments, so the call did not run. They must be one JSON object, and were: ${clip(call.args, 200)}`,
  };
}

/** Models mix up the wrapped form of an answer and the bare one, so both are taken. A problem is that of `expected`. */
function checkEither(text: string, schema: JsonObject, expected: "wrapped" | "bare"): Checked {
  if (!isWrapped(schema)) return check(text, schema, false);
  const first = check(text, schema, expected === "wrapped");
  const second = "json" in first ? first : check(text, schema, expected !== "wrapped");
  return "json" in second ? second : first;
}

function check(text: string, schema: JsonObject, wrapped: boolean): Checked {
  const read = readAnswer(unquote(text, wrapped ? wrap(schema) : schema), wrapped);
  // What is checked is what will be stored, in which a number that is out of range has become null.
  const problems = "json" in read ? checkSchema(schema, JSON.parse(read.json) as Json) : [read.problem];
  if (problems.length === 0) return read;
  return {
    problem: `The answer does not fit its schema: ${problems.join("; ")}. Call ${FINAL_RESULT} with a corrected one.`,
  };
}

/** Keeps the order of keys and a `2.0`, which `JSON.parse` would lose. */
function readAnswer(text: string, wrapped: boolean): Checked {
  if (tryParseJson(text) === undefined) return { problem: "it is not valid JSON" };
  try {
    const whole = parseJson(text);
    const value = wrapped ? (isDict(whole) ? whole.get("result") : undefined) : whole;
    return value === undefined ? { problem: 'it must be {"result": …}' } : { json: dumpJson(value, { strict: true }) };
  } catch {
    return { problem: "it is too large, or nested too deeply" };
  }
}

/** JSON counts as an answer if it is the whole text, is fenced, or stands amid prose. */
function answerInText(text: string, schema: JsonObject): Judgement {
  const fenced = text
    .split("```")
    .filter((_, index) => index % 2 === 1)
    .map((block) => block.replace(/^json\b/i, ""));
  const list = text.slice(Math.max(0, text.indexOf("[")), text.lastIndexOf("]") + 1);
  const isJson = (each: string): boolean => tryParseJson(each) !== undefined;
  // What is set apart as JSON is the answer, right or wrong: an object within it must not pass for the whole.
  const apart = isJson(text) ? [text] : fenced.slice(-5).reverse().filter(isJson);
  const candidates = apart.length > 0 ? apart : [...objectsIn(text), list].filter(isJson);
  const checked = candidates.map((each) => checkEither(each, schema, "bare"));
  const answer = checked.find((each) => "json" in each);
  if (answer) return { answer };
  const [first] = checked;
  if (first && "problem" in first) return { fault: { kind: "wrong_answer", text: first.problem } };
  return {
    fault: { kind: "no_answer", text: `Give your answer by calling ${FINAL_RESULT}. Plain text is not taken.` },
  };
}

/** The last few spans of `text` that run from a brace to the one that closes it, latest first. */
function objectsIn(text: string): string[] {
  const spans: string[] = [];
  let [depth, start, quoted] = [0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (quoted && char === "\\") at++;
    else if (char === '"' && depth > 0) quoted = !quoted;
    else if (char === "{" && !quoted && depth++ === 0) start = at;
    else if (char === "}" && !quoted && depth > 0 && --depth === 0) spans.push(text.slice(start, at + 1));
  }
  return spans.slice(-5).reverse();
}

const MARKUP = new RegExp(
  anyOf(
    /<(\w+:)?(tool_calls?|tool_use|tool_code|function_calls?|toolcall)>/, // Qwen, Hermes, GLM, MiniMax, Claude
    /<function(=| name=)|<(\w+:)?invoke name=/, // Qwen Coder, Llama, Claude
    /\[TOOL_(CALLS?|REQUEST)\]/, // Mistral, LM Studio
    /<[|｜][\w｜▁]{0,20}(tool[_▁]call|function_calls|invoke|python_tag)/, // DeepSeek, Kimi, Gemma, Llama
    /(<\|(start|channel)\|>[\w<|> ]{0,40})?to=functions\./, // gpt-oss
  ),
  "gi",
);
const ARGUMENT_KEYS = ["arguments", "parameters", "args", "input"];
/** A reply that has more tags than this quotes them. */
const MAX_TAGS = 100;

/** Markup is a call where it opens the reply, or names a tool and opens a line or ends the reply. */
function hasMarkup(text: string, names: readonly string[]): boolean {
  return [...text.matchAll(MARKUP)].slice(0, MAX_TAGS).some(({ index, 0: tag }) => {
    const [before, rest] = [text.slice(0, index), text.slice(index + tag.length)];
    if (isInCode(before) || /^ [a-z]+ [a-z]/.test(rest)) return false;
    const placed = /(^|\n)[ \t]*$/.test(before.slice(-40)) || /[>}\]]$/.test(text);
    return index === 0 || (placed && names.some((name) => rest.slice(0, 300).includes(name)));
  });
}

function isCallObject(value: Json | undefined, names: readonly string[]): boolean {
  if (Array.isArray(value)) return isCallObject(value[0], names);
  if (!isObject(value)) return false;
  if (value.tool_calls || isObject(value.function)) return isCallObject(value.tool_calls ?? value.function, names);
  return (
    names.includes(String(value.name ?? value.tool ?? value.function)) && ARGUMENT_KEYS.some((key) => key in value)
  );
}

/**
 * A server that fails to parse a model's tool call passes it on as text, in the markup of that model's chat template.
 * Whether `reply` is such a call, to an `offered` tool. An answer that quotes a call, in code or in a sentence, is not.
 */
function isWrittenCall(reply: string, offered: readonly string[], schema?: JsonObject): boolean {
  if (offered.length === 0) return false;
  const names = offered.map(sendableName);
  const whole = reply.trim();
  const text = /^```\w*\n((?:(?!```)[\s\S])*)```$/.exec(whole.slice(0, 100_000))?.[1]?.trim() ?? whole;
  const json = tryParseJson(text);
  // An answer may itself be asked to name a tool.
  const mayLookLikeOne = isObject(schema?.properties) && ("name" in schema.properties || "tool" in schema.properties);
  if (json !== undefined) return !mayLookLikeOne && isCallObject(json, names);
  if (hasMarkup(text, names)) return true;
  const python = /^(?:\[|print\()?(?:\w+\.)?([\w-]+)\((?:\)|\w+ ?=|\{)/.exec(text)?.[1];
  if (python !== undefined && names.includes(python) && /[)\]]$/.test(text)) return true;
  const lastBlock = text.slice(text.lastIndexOf("\n{") + 1);
  return !mayLookLikeOne && isCallObject(tryParseJson(lastBlock), names);
}
