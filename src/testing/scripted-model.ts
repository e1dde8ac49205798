import { once } from "node:events";
import { ReadableStream } from "node:stream/web";
import { setTimeout as sleep } from "node:timers/promises";
import type { LanguageModelV3CallOptions, LanguageModelV3Message, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { APICallError } from "@ai-sdk/provider";
import { cached } from "../core/cached.js";
import { failAs } from "../core/errors.js";
import type { Message } from "../core/stored/index.js";
import type { AiSdkModel } from "../settings/served.js";
import type { Script, ScriptedReply, ScriptedRequest } from "./script.js";
import { callsOf, piecesOf, play, requestOf, tokensOf } from "./script.js";

export interface ScriptedModel extends AiSdkModel {
  /** Every request so far, in the order of arrival. */
  readonly requests: ScriptedRequest[];
}

function contentOf(parts: readonly { type: string; text?: string; data?: unknown }[]) {
  const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const attachments = parts.flatMap(({ data }) => (typeof data === "string" ? data : []));
  return { text, ...(attachments.length > 0 && { attachments }) };
}

// Cached, since every request is kept and each repeats the messages of the one before.
const messagesOf = cached((message: LanguageModelV3Message): Message[] => {
  if (message.role === "system") return [];
  if (message.role === "tool") {
    return message.content.flatMap((part) => {
      if (part.type !== "tool-result" || !("value" in part.output)) return [];
      const { output } = part;
      const error = output.type === "error-text" && { error: true };
      const content = output.type === "content" ? contentOf(output.value) : { text: String(output.value) };
      return { role: "tool", call: part.toolCallId, tool: part.toolName, ...content, ...error };
    });
  }
  if (message.role === "user") return [{ role: "user", ...contentOf(message.content) }];
  const { text } = contentOf(message.content);
  const calls = message.content.flatMap((part) =>
    part.type === "tool-call" ? { id: part.toolCallId, tool: part.toolName, args: JSON.stringify(part.input) } : [],
  );
  return [{ role: "assistant", text, calls }];
});

function partsOf(reply: ScriptedReply, turn: number): LanguageModelV3StreamPart[] {
  const calls = callsOf(reply);
  const { input, output } = tokensOf(reply);
  return [
    { type: "text-start", id: "text" },
    ...piecesOf(reply.text).map((delta) => ({ type: "text-delta" as const, id: "text", delta })),
    { type: "text-end", id: "text" },
    ...calls.map(({ tool, args }, index) => ({
      type: "tool-call" as const,
      toolCallId: `call_${turn}_${index}`,
      toolName: tool,
      input: args,
    })),
    {
      type: "finish",
      finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop", raw: undefined },
      usage: {
        inputTokens: { total: input, noCache: input, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: output, text: output, reasoning: 0 },
      },
    },
  ];
}

async function respond(script: Script, request: ScriptedRequest): Promise<ReadableStream<LanguageModelV3StreamPart>> {
  const { signal } = request;
  // A fault in a test must end it, not be retried.
  const reply: ScriptedReply = await play(script, request).catch(failAs("the script failed:"));
  if (reply.delayMs) await sleep(reply.delayMs, undefined, { signal });
  if (reply.hang && !signal.aborted) await once(signal, "abort");
  signal.throwIfAborted();
  if (reply.error) {
    const { status, message = "scripted error", retryAfterSeconds } = reply.error;
    const responseHeaders = { "retry-after": String(retryAfterSeconds) };
    throw new APICallError({ message, url: "", requestBodyValues: {}, statusCode: status, responseHeaders });
  }
  return ReadableStream.from(partsOf(reply, request.turn));
}

/** A model that replies as `script` says, for tests that need no provider. */
export function scriptedModel(script: Script): ScriptedModel {
  const requests: ScriptedRequest[] = [];
  return {
    specificationVersion: "v3",
    provider: "scripted",
    modelId: "scripted",
    requests,
    async doStream({ prompt, tools = [], abortSignal }: LanguageModelV3CallOptions) {
      const request = requestOf({
        system: prompt.find((message) => message.role === "system")?.content,
        messages: prompt.flatMap(messagesOf),
        tools: tools.map((tool) => tool.name),
        signal: abortSignal ?? new AbortController().signal,
      });
      requests.push(request);
      return { stream: await respond(script, request) };
    },
  };
}
