// Puts a reply together from an AI SDK model's stream.

import type { LanguageModelV2StreamPart, LanguageModelV3StreamPart, SharedV3ProviderOptions } from "@ai-sdk/provider";
import { isObject, type Json } from "../../../src/core/json.js";
import type { ToolCall } from "../../../src/core/stored/index.js";
import { finishOf, type Listener, type WireReply } from "../connection.js";
import { endedEarly } from "../faults.js";
import { withoutThinking } from "../thinking.js";
import { count, type Tokens, tokensFrom } from "../usage.js";
import type { Block } from "./ai-prompt.js";

export type StreamPart = LanguageModelV2StreamPart | LanguageModelV3StreamPart;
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
  meta?: SharedV3ProviderOptions;
}

type PassagePart = Extract<StreamPart, { type: `${Passage["type"]}-${string}` }>;
const isOfPassage = (part: StreamPart): part is PassagePart => /^(text|reasoning)-(start|delta|end)$/.test(part.type);

export class AiReply {
  readonly #parts: (Passage | (Block & { type: "call" }))[] = [];
  readonly #open = new Map<string, Passage>();
  readonly #calls: ToolCall[] = [];
  #finish: FinishPart | undefined;

  constructor(readonly listener: Listener) {}

  add(part: StreamPart): void {
    if ("delta" in part && part.delta) this.listener.onWritten(part.delta);
    if (part.type === "error") throw part.error;
    if (part.type === "finish") this.#finish = part;
    if (isOfPassage(part)) this.#addToPassage(part);
    // A tool that the provider ran itself is not ours to run.
    if (part.type !== "tool-call" || part.providerExecuted) return;
    this.#calls.push({ id: part.toolCallId ?? "", tool: part.toolName ?? "", args: part.input ?? "" });
    this.#parts.push({ type: "call", meta: part.providerMetadata });
  }

  #addToPassage(part: PassagePart): void {
    const type = part.type.startsWith("text") ? "text" : "reasoning";
    const key = `${type}/${part.id}`;
    let passage = part.type.endsWith("start") ? undefined : this.#open.get(key);
    if (!passage) {
      passage = { type, text: "" };
      this.#open.set(key, passage);
      this.#parts.push(passage);
    }
    for (const [provider, meta] of Object.entries(part.providerMetadata ?? {}))
      passage.meta = { ...passage.meta, [provider]: { ...passage.meta?.[provider], ...meta } };
    if (!("delta" in part) || !part.delta) return;
    passage.text += part.delta;
    if (type === "text") this.listener.onText?.(part.delta);
  }

  finish(owner: string): WireReply {
    if (!this.#finish) throw endedEarly();
    const text = withoutThinking(this.#parts.map((part) => (part.type === "text" ? part.text : "")).join(""));
    const blocks = this.#parts.map((part) =>
      part.type === "text" ? { type: part.type, length: part.text.length, meta: part.meta } : part,
    );
    const kept = blocks.some((block) => block.type === "reasoning" || block.meta);
    // Through JSON, so that the message is the same before and after it has been in a history.
    const native = kept && { native: JSON.parse(JSON.stringify({ owner, blocks })) as Json };
    return {
      message: { role: "assistant", text, calls: this.#calls, ...native },
      ...endingOf(this.#finish, text === "" && this.#calls.length === 0),
      tokens: tokensOf(this.#finish),
    };
  }
}
