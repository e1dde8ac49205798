// Reads a Chat Completions reply. Servers that call themselves compatible differ in details, so nothing is assumed.

import { text as readText } from "node:stream/consumers";
import { isObject, type Json, type JsonObject, listOf, objectOf, tryParseJson } from "../../../src/core/json.js";
import type { ToolCall } from "../../../src/core/stored/index.js";
import { oneLine } from "../../../src/core/text.js";
import { finishOf, type WireReply, type WireRequest } from "../connection.js";
import { endedEarly, KnownFault } from "../faults.js";
import { eventData, type PostResponse } from "../http.js";
import { withoutThinking } from "../thinking.js";
import { count, type Tokens, tokensFrom } from "../usage.js";

const stringOf = (value: unknown) => (typeof value === "string" ? value : "");

/** Content is a string, or with some servers a list of parts. */
function textOf(content: Json | undefined): string {
  return Array.isArray(content) ? content.map((part) => stringOf(objectOf(part).text)).join("") : stringOf(content);
}

function tokensOf(usage: JsonObject): Tokens {
  const details = objectOf(usage.prompt_tokens_details);
  const input = count(usage.prompt_tokens);
  // Some servers count reasoning in the total alone.
  const output = Math.max(count(usage.completion_tokens), count(usage.total_tokens) - input);
  const read = details.cached_tokens ?? usage.prompt_cache_hit_tokens;
  return tokensFrom({ input, output, read, written: details.cache_write_tokens });
}

interface PartialCall extends ToolCall {
  /** Gemini's signature of the thinking behind the call. */
  extra: Json;
}

class ChatReply {
  #text = "";
  #refused = false;
  #finishReason = "";
  #usage: JsonObject = {};
  readonly #calls: PartialCall[] = [];
  readonly #byIndex = new Map<unknown, PartialCall>();
  /** Thinking, under the keys that it came by, which are those that the server wants it back under. */
  readonly #thinking: { reasoning_content?: string; reasoning?: string; reasoning_details?: JsonObject[] } = {};

  constructor(readonly request: WireRequest) {}

  add(chunk: JsonObject): void {
    const choice = objectOf(listOf(chunk.choices)[0]);
    if (chunk.error || chunk.object === "error") throw chunk;
    if (choice.error) throw choice;
    if (isObject(chunk.usage)) this.#usage = objectOf(chunk.usage);
    this.#finishReason = stringOf(choice.finish_reason) || this.#finishReason;
    const delta = objectOf(choice.delta ?? choice.message);
    const piece = textOf(delta.content) + stringOf(delta.refusal);
    this.#refused ||= stringOf(delta.refusal) !== "";
    this.#text += piece;
    if (piece) this.request.onText?.(piece);
    // Some servers send the same thinking under several keys.
    const thinking = stringOf(delta.reasoning_content) || stringOf(delta.reasoning) || textOf(delta.reasoning_details);
    this.request.onWritten(piece + thinking);
    this.#addThinking(delta);
    for (const call of listOf(delta.tool_calls)) this.#addCall(objectOf(call));
  }

  #addThinking(delta: JsonObject): void {
    for (const key of ["reasoning_content", "reasoning"] as const)
      if (typeof delta[key] === "string") this.#thinking[key] = (this.#thinking[key] ?? "") + delta[key];
    for (const detail of listOf(delta.reasoning_details).map(objectOf)) {
      this.#thinking.reasoning_details ??= [];
      const last = this.#thinking.reasoning_details.at(-1);
      // A signature covers a whole block, so the pieces of its text are joined again.
      if (last?.type === "reasoning.text" && detail.type === last.type && detail.index === last.index) {
        last.text = stringOf(last.text) + stringOf(detail.text);
        if (detail.signature) last.signature = detail.signature;
      } else this.#thinking.reasoning_details.push(detail);
    }
  }

  #addCall(delta: JsonObject): void {
    const { name, arguments: args } = objectOf(delta.function);
    const [id, tool, index] = [stringOf(delta.id), stringOf(name), delta.index ?? undefined];
    let call = index === undefined ? this.#calls.at(-1) : this.#byIndex.get(index);
    // Some servers give every call the same index, or none. Then a second name starts a call, unless it is a repeat.
    const repeat = id ? id === call?.id : index !== undefined && tool === call?.tool;
    const complete = () => stringOf(args).startsWith("{") && tryParseJson(call?.args ?? "") !== undefined;
    if (!call || (tool && call.tool && (!repeat || complete()))) {
      call = { id: "", tool: "", args: "", extra: null };
      this.#calls.push(call);
      this.#byIndex.set(index, call);
    }
    call.id ||= id;
    call.tool ||= tool;
    const piece = typeof args === "string" ? args : args ? JSON.stringify(args) : "";
    call.args += piece;
    this.request.onWritten(piece);
    call.extra ??= delta.extra_content ?? null;
  }

  /** `closed`: the server marked the end, so that nothing is missing even if it gave no reason for finishing. */
  finish(id: string, closed: boolean): WireReply {
    const reason = this.#finishReason;
    if (!reason && !(closed && (this.#text || this.#calls.length > 0))) throw endedEarly();
    const text = withoutThinking(this.#text);
    // Some models, such as MiniMax's, need it back in place. One that is not closed would swallow what follows.
    const thought = text || this.#calls.length > 0 ? this.#text.slice(0, this.#text.length - text.length) : "";
    const calls = this.#calls.map((call) => ({ id: call.id, tool: call.tool, args: call.args }));
    const extras = this.#calls.map((call) => call.extra);
    const kept = thought !== "" || extras.some(Boolean) || Object.keys(this.#thinking).length > 0;
    const native = kept && {
      native: { chat: id, fields: { ...this.#thinking }, calls: extras, ...(thought && { thought }) },
    };
    return {
      message: { role: "assistant", text, calls, ...native },
      ...finishOf(this.#refused ? "refusal" : reason),
      tokens: tokensOf(this.#usage),
    };
  }
}

function chunkOf(data: string): JsonObject {
  const chunk = tryParseJson(data);
  if (isObject(chunk)) return chunk as JsonObject;
  throw new KnownFault("transient", `the reply is not Chat Completions JSON: ${oneLine(data, 2000)}`);
}

export async function readChatReply(response: PostResponse, id: string, request: WireRequest) {
  const reply = new ChatReply(request);
  // A server may ignore `stream`, and a wrong address may answer with a page.
  if (/application\/json|text\/html/.test(response.headers["content-type"] ?? "")) {
    reply.add(chunkOf(await readText(response.body)));
    return reply.finish(id, true);
  }
  for await (const data of eventData(response.body)) {
    if (data === "[DONE]") return reply.finish(id, true);
    if (data) reply.add(chunkOf(data));
  }
  return reply.finish(id, false);
}
