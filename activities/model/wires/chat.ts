// Chat Completions, spoken directly. It is the format of local models and gateways, and without a package in between
// the first request leaves sooner and each message is serialised once, not once a turn.
import { isPdf, mediaTypeOf } from "../../../src/core/attachments.js";
import { cached } from "../../../src/core/cached.js";
import { isObject, type Json, type JsonObject } from "../../../src/core/json.js";
import type { AssistantMessage, Message } from "../../../src/core/stored/index.js";
import type { ModelTarget, Wire, WireRequest, Workaround } from "../connection.js";
import { type Endpoint, headersWith } from "../endpoint.js";
import { send } from "../http.js";
import { PDF_NAME, sendableArguments, sendableName, sendableSchema, sendableText, withPlainKeys } from "../sendable.js";
import { readChatReply } from "./chat-reply.js";

const whenNamed = (pattern: RegExp): Workaround => ({ helps: ({ text }) => pattern.test(text) });

const NO_STREAM_OPTIONS = whenNamed(/stream_options|include_usage/);
const NO_CACHE_CONTROL = whenNamed(/cache_control/);
/** OpenAI's reasoning models refuse `max_tokens`, and many other servers know nothing else. */
const OTHER_TOKENS_KEY = whenNamed(/max_completion_tokens/);
/** DeepSeek wants the key on every reply, also on one that another model wrote. */
const ALWAYS_REASONING = whenNamed(/reasoning_content/);
/** The last resort for a current GPT model behind a server that has no Responses API. */
const REASONING_OFF: Workaround = {
  helps: ({ text }) => /reasoning_effort.{0,20}none/.test(text),
  warning: "over Chat Completions it takes tools only with reasoning off, so that is off. See wire_api.",
};

export const CHAT_WORKAROUNDS = [
  NO_STREAM_OPTIONS,
  NO_CACHE_CONTROL,
  OTHER_TOKENS_KEY,
  ALWAYS_REASONING,
  REASONING_OFF,
];

/** What this model left with a message for its later requests. */
function keptIn(message: Message, id: string): { fields?: JsonObject; calls?: Json[]; thought?: string } {
  return message.role === "assistant" && isObject(message.native) && message.native.chat === id ? message.native : {};
}

function assistantOnWire(message: AssistantMessage, id: string): JsonObject {
  const { fields, calls: extras = [], thought = "" } = keptIn(message, id);
  const calls = message.calls.map((call, index) => ({
    id: call.id,
    type: "function",
    function: { name: sendableName(call.tool), arguments: JSON.stringify(sendableArguments(call.args)) },
    ...(extras[index] ? { extra_content: extras[index] } : {}),
  }));
  const text = thought + message.text;
  return {
    role: "assistant",
    content: calls.length > 0 && text.trim() === "" ? null : sendableText(text),
    ...(calls.length > 0 && { tool_calls: calls }),
    ...fields,
  };
}

function attachmentOnWire(data: string): JsonObject {
  const url = `data:${mediaTypeOf(data)};base64,${data}`;
  if (isPdf(data)) return { type: "file", file: { filename: PDF_NAME, file_data: url } };
  return { type: "image_url", image_url: { url } };
}

function messageOnWire(message: Message, id: string, standard: JsonObject): JsonObject {
  switch (message.role) {
    case "user": {
      const [text, parts] = [sendableText(message.text), message.attachments?.map(attachmentOnWire)];
      return { role: "user", content: parts ? [{ type: "text", text }, ...parts] : text };
    }
    case "assistant":
      return { ...standard, ...assistantOnWire(message, id) };
    case "tool":
      return { role: "tool", tool_call_id: message.call, content: sendableText(message.text) };
  }
}

/** All of the body but its messages. */
function settingsOnWire(name: string, modern: boolean, request: WireRequest): object {
  const { workarounds, tools, conversation } = request;
  const claude = name.includes("claude");
  const functions = tools.map(({ name, description, schema }) => {
    const parameters = claude ? withPlainKeys(sendableSchema(schema)) : sendableSchema(schema);
    return { type: "function", function: { name: sendableName(name), description, parameters } };
  });
  // OpenRouter, whose names for Claude these are, caches only when it is asked to.
  const caches = /^~?anthropic\//.test(name) && conversation !== undefined && !workarounds.has(NO_CACHE_CONTROL);
  return {
    model: name,
    stream: true,
    stream_options: workarounds.has(NO_STREAM_OPTIONS) ? undefined : { include_usage: true },
    temperature: request.temperature,
    [modern === workarounds.has(OTHER_TOKENS_KEY) ? "max_tokens" : "max_completion_tokens"]: request.maxTokens,
    reasoning_effort: workarounds.has(REASONING_OFF) && tools.length > 0 ? "none" : request.effort,
    cache_control: caches ? { type: "ephemeral" } : undefined,
    tools: tools.length > 0 ? functions : undefined,
  };
}

const BODY_END = Buffer.from("]}");
const afterComma = (message: JsonObject) => Buffer.from(`,${JSON.stringify(message)}`);

/** `modern`: the model is known to want `max_completion_tokens`. */
export function chatWire(endpoint: Endpoint, { id, name }: ModelTarget, modern: boolean): Wire {
  const url = new URL(`${endpoint.baseUrl}/chat/completions${endpoint.query}`);
  const writer = (standard: JsonObject) => cached((each: Message) => afterComma(messageOnWire(each, id, standard)));
  const [plain, reasoned] = [writer({}), writer({ reasoning_content: "" })];

  return async (request) => {
    const { system, messages, workarounds, signal, onActivity } = request;
    const reasons =
      workarounds.has(ALWAYS_REASONING) ||
      messages.some((message) => keptIn(message, id).fields?.reasoning_content !== undefined);
    const [first = Buffer.alloc(0), ...rest] = [
      ...(system?.trim() ? [afterComma({ role: "system", content: sendableText(system) })] : []),
      ...messages.map(reasons ? reasoned : plain),
    ];
    const head = `${JSON.stringify(settingsOnWire(name, modern, request)).slice(0, -1)},"messages":[`;
    const body = Buffer.concat([Buffer.from(head), first.subarray(1), ...rest, BODY_END]);
    const headers = { "content-type": "application/json", ...headersWith(endpoint, request.token) };
    return readChatReply(await send({ url, headers, body, signal, onActivity }), id, request);
  };
}
