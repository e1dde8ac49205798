// Puts a reply together from an AI SDK model's stream.

import type { LanguageModelV2StreamPart, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { isObject, type Json } from "../../../src/core/json.js";
import type { ToolCall } from "../../../src/core/stored/index.js";
import { finishOf, type WireReply, type WireRequest } from "../connection.js";
import { endedEarly } from "../faults.js";
import { withoutThinking } from "../thinking.js";
import { count, type Tokens, tokensFrom } from "../usage.js";
import type { Block } from "./ai-prompt.js";

type StreamPart = LanguageModelV2StreamPart | LanguageModelV3StreamPart;
export type AiStream = AsyncIterable<StreamPart>;
type FinishPart = Extract<StreamPart, { type: "finish" }>;

function tokensOf({ usage, providerMetadata }: FinishPart): Tokens {
  const { inputTokens: input, outputTokens: output } = usage;
  if (typeof input === "object" && typeof output === "object")
    return tokensFrom({ input: input.total, output: output.total, read: input.cacheRead, written: input.cacheWrite });
  // In version 2, Anthropic's package alone leaves cached tokens out of the input.
  const anthropic = providerMetadata?.anthropic;
  const read = count("cachedInputTokens" in usage && usage.cachedInputTokens);
  const written = count(anthropic?.cacheCreationInputTokens);
  return tokensFrom({ input: count(input) + (anthropic ? read + written : 0), output, read, written });
}

function endingOf({ finishReason, providerMetadata }: FinishPart, empty: boolean): ReturnType<typeof finishOf> {
  // Version 2 gives no raw reason, so its "other" may be any server's word for a reply that is whole.
  const { unified, raw } =
    typeof finishReason === "string" ? { unified: finishReason, raw: empty ? finishReason : "" } : finishReason;
  // This is how the packages report a stream that stopped with no last event.
  if (unified === "unknown" || (unified === "other" && raw === undefined)) throw endedEarly();
  const own = finishOf(raw ?? "");
  if (unified === "other" || own.finish === "overflow") return own;
  const details = providerMetadata?.anthropic?.stopDetails;
  const explained = isObject(details) ? [details.category, details.explanation] : [];
  return { finish: finishOf(unified).finish, reason: [raw || unified, ...explained].filter(Boolean).join(", ") };
}

interface Passage {
  type: "text" | "reasoning";
  text: string;
  meta?: Block["meta"];
}

type ReplyPart = Passage | (Block & { type: "call" });
type PassagePart = Extract<StreamPart, { type: `${Passage["type"]}-${string}` }>;
const isOfPassage = (part: StreamPart): part is PassagePart => /^(text|reasoning)-(start|delta|end)$/.test(part.type);

export async function readAiReply(stream: AiStream, owner: string, request: WireRequest): Promise<WireReply> {
  const parts: ReplyPart[] = [];
  const open = new Map<string, Passage>();
  const calls: ToolCall[] = [];
  let finish: FinishPart | undefined;
  for await (const part of stream) {
    request.signal.throwIfAborted();
    request.onActivity();
    for (const warning of (part.type === "stream-start" && part.warnings) || [])
      if (warning.type === "unsupported") request.warn(warning.details ?? `${warning.feature} is not supported.`);
    const delta = ("delta" in part && part.delta) || "";
    if (delta) request.onWritten(delta);
    if (part.type === "error") throw part.error;
    if (part.type === "finish") finish = part;
    // A tool that the provider ran itself is not ours to run.
    if (part.type === "tool-call" && !part.providerExecuted) {
      calls.push({ id: part.toolCallId ?? "", tool: part.toolName ?? "", args: part.input ?? "" });
      parts.push({ type: "call", meta: part.providerMetadata });
    }
    if (!isOfPassage(part)) continue;
    const type = part.type.startsWith("text") ? "text" : "reasoning";
    const key = `${type}/${part.id}`;
    let passage = part.type.endsWith("start") ? undefined : open.get(key);
    if (!passage) {
      passage = { type, text: "" };
      open.set(key, passage);
      parts.push(passage);
    }
    for (const [provider, meta] of Object.entries(part.providerMetadata ?? {}))
      passage.meta = { ...passage.meta, [provider]: { ...passage.meta?.[provider], ...meta } };
    passage.text += delta;
    if (delta && type === "text") request.onText?.(delta);
  }
  if (!finish) throw endedEarly();
  const message = messageOf(parts, calls, owner);
  return { message, ...endingOf(finish, message.text === "" && calls.length === 0), tokens: tokensOf(finish) };
}

function messageOf(parts: ReplyPart[], calls: ToolCall[], owner: string): WireReply["message"] {
  const text = withoutThinking(parts.map((part) => (part.type === "text" ? part.text : "")).join(""));
  const blocks = parts.map((part) =>
    part.type === "text" ? { type: part.type, length: part.text.length, meta: part.meta } : part,
  );
  if (!blocks.some((block) => block.type === "reasoning" || block.meta)) return { role: "assistant", text, calls };
  // Through JSON, so that the message is the same before and after it has been in a history.
  return { role: "assistant", text, calls, native: JSON.parse(JSON.stringify({ owner, blocks })) as Json };
}
