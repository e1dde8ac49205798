// A server that fails to parse a model's tool call passes it on as text, in the markup of that model's chat template.

import { isObject, type Json, type JsonObject, tryParseJson } from "../../src/core/json.js";
import { anyOf } from "./faults.js";
import { sendableName } from "./sendable.js";
import { isInCode } from "./thinking.js";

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

/** Whether `reply` is a call to one of the `offered` tools. An answer that quotes a call, in code or in a sentence, is not. */
export function isWrittenCall(reply: string, offered: readonly string[], schema?: JsonObject): boolean {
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
