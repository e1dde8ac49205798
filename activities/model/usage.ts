// What a reply consumed. Budgets must hold on servers that report nothing, so what is missing is estimated.
import { tokensIn } from "../../src/core/attachments.js";
import { cached } from "../../src/core/cached.js";
import type { Message, Usage } from "../../src/core/stored/index.js";
import type { ModelRequest } from "./types.js";

export type Tokens = Omit<Usage, "cost_usd" | "models">;

/** Bytes of UTF-8 and not characters, so that scripts which take more tokens for a character count for more. */
const BYTES_PER_TOKEN = 4;

/** A count from a provider, which may have left it out or sent nonsense. */
export function count(value: unknown): number {
  return typeof value === "number" && Number.isFinite(value) && value > 0 ? value : 0;
}

/** A provider's counts, with the cache's reads and writes among the input. */
export function tokensFrom(counts: Partial<Record<"input" | "output" | "read" | "written", unknown>>): Tokens {
  const cache = { cache_read_tokens: count(counts.read), cache_write_tokens: count(counts.written) };
  return { input_tokens: count(counts.input), output_tokens: count(counts.output), ...cache };
}

const bytesOf = cached((message: Message): number => {
  if (message.role !== "assistant")
    return Buffer.byteLength(message.text) + tokensIn(message.attachments) * BYTES_PER_TOKEN;
  const thinking = message.native ? JSON.stringify(message.native) : "";
  return Buffer.byteLength(message.text + thinking + message.calls.map(({ tool, args }) => tool + args).join(""));
});

const guess = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN);

export function tokensSent(request: Pick<ModelRequest, "system" | "tools" | "messages">): number {
  const { system = "", tools, messages } = request;
  const offered = JSON.stringify(tools.map(({ name, description, schema }) => [name, description, schema]));
  return guess(messages.reduce((sum, message) => sum + bytesOf(message), Buffer.byteLength(system + offered)));
}

/** `tokens` with a guess for each count that is missing, or undefined if none is. */
export function estimate(tokens: Tokens, request: ModelRequest, reply: Message): Tokens | undefined {
  const input = tokens.input_tokens || tokensSent(request);
  const output = tokens.output_tokens || guess(bytesOf(reply));
  const complete = input === tokens.input_tokens && output === tokens.output_tokens;
  return complete ? undefined : { ...tokens, input_tokens: input, output_tokens: output, estimated: true };
}

/** A guess at what a request cost that was cut after so many characters of its reply. */
export function unreported(request: ModelRequest, written: number): Tokens {
  return { ...tokensFrom({ input: tokensSent(request), output: guess(written) }), estimated: true };
}
