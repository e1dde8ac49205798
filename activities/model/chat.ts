// Chat Completions, spoken directly. It is the format of local models and gateways, and without a package in between
// the first request leaves sooner and each message is serialised once, not once a turn.
import { isObject, type Json, type JsonObject } from "../../src/core/json.js";
import type { AssistantMessage, Message } from "../../src/core/messages.js";
import { readChatReply } from "./chat-reply.js";
import type { Endpoint } from "./endpoints.js";
import { HttpError } from "./faults.js";
import { readRefusal, send } from "./http.js";
import { cached, offeredName, sendableArguments, sendableName, sendableSchema, sendableText } from "./sendable.js";
import type { OfferedTool } from "./types.js";
import type { Sampling, Wire, WireRequest } from "./wire.js";

export interface ChatOptions extends Sampling {
  /** Marks what this model leaves in a message's `native`. */
  id: string;
  name: string;
  endpoint: Endpoint;
  /** OpenAI's reasoning models refuse `max_tokens`, and many other servers know nothing else. */
  maxTokensKey: "max_tokens" | "max_completion_tokens";
}

function assistantOnWire(message: AssistantMessage, id: string): JsonObject {
  const native = (isObject(message.native) && message.native.chat === id ? message.native : {}) as JsonObject;
  const extras: Json[] = Array.isArray(native.calls) ? native.calls : [];
  const calls = message.calls.map((call, index) => ({
    id: call.id,
    type: "function",
    function: { name: sendableName(call.tool), arguments: JSON.stringify(sendableArguments(call.args)) },
    ...(extras[index] ? { extra_content: extras[index] } : {}),
  }));
  return {
    role: "assistant",
    content: calls.length > 0 && message.text.trim() === "" ? null : sendableText(message.text),
    ...(calls.length > 0 && { tool_calls: calls }),
    ...(native.fields as JsonObject | undefined),
  };
}

function messageOnWire(message: Message, id: string): JsonObject {
  switch (message.role) {
    case "user":
      return { role: "user", content: sendableText(message.text) };
    case "assistant":
      return assistantOnWire(message, id);
    case "tool":
      return { role: "tool", tool_call_id: message.call, content: sendableText(message.text) };
  }
}

function toolOnWire({ name, description, schema }: OfferedTool): JsonObject {
  return { type: "function", function: { name: sendableName(name), description, parameters: sendableSchema(schema) } };
}

/** The body up to the opening bracket of its messages. */
function bodyHead(options: ChatOptions, request: WireRequest): Buffer {
  const settings = JSON.stringify({
    model: options.name,
    stream: true,
    stream_options: { include_usage: true },
    temperature: options.temperature,
    [options.maxTokensKey]: options.maxTokens,
    reasoning_effort: request.effort,
    tools: request.tools.length > 0 ? request.tools.map(toolOnWire) : undefined,
  });
  return Buffer.from(`${settings.slice(0, -1)},"messages":[`);
}

const BODY_END = Buffer.from("]}");

export function chatWire(options: ChatOptions): Wire {
  const { id, endpoint } = options;
  const url = new URL(`${endpoint.baseUrl}/chat/completions${endpoint.query}`);
  const headers = { "content-type": "application/json", ...endpoint.headers };
  const afterComma = (message: JsonObject) => Buffer.from(`,${JSON.stringify(message)}`);
  const bytesOf = cached((message: Message) => afterComma(messageOnWire(message, id)));

  return async (request) => {
    const system = request.system?.trim()
      ? [afterComma({ role: "system", content: sendableText(request.system) })]
      : [];
    const [first, ...rest] = [...system, ...request.messages.map(bytesOf)];
    const body = [bodyHead(options, request), ...(first ? [first.subarray(1)] : []), ...rest, BODY_END];
    const response = await send({ url, headers, body, signal: request.signal, onActivity: request.onActivity });
    if (response.status >= 300)
      throw new HttpError(response.status, await readRefusal(response.body), response.headers);
    const reply = await readChatReply(response, id, request.onText);
    for (const call of reply.message.calls) call.tool = offeredName(call.tool, request.tools);
    return reply;
  };
}
