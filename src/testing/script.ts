import type { JsonObject } from "../core/json.js";
import type { Message } from "../core/stored/index.js";

/** What a script sees of one request. */
export interface ScriptedRequest {
  /** The first user message. */
  prompt: string;
  system: string | undefined;
  /** How many replies the conversation holds: 0 in its first request. */
  turn: number;
  messages: Message[];
  /** The text of every tool result so far. */
  results: string[];
  /** The names of the tools on offer. */
  tools: string[];
  /** Aborts when the request is given up. */
  signal: AbortSignal;
}

export interface ScriptedReply {
  text?: string;
  /** A string for `args` is passed on as it is, so it can be broken JSON. */
  calls?: { tool: string; args?: object | string }[];
  /** Calls `final_result` with these arguments. */
  answer?: JsonObject;
  /** Waits this long first. */
  delayMs?: number;
  /** Never replies. */
  hang?: true;
  /** Fails as a provider does with this HTTP status. */
  error?: { status: number; message?: string; retryAfterSeconds?: number };
  /** By default, 100 tokens of input and 20 of output. */
  usage?: { input_tokens?: number; output_tokens?: number };
}

/** A reply for each turn of a conversation, or a function that gives it. A string is a reply of that text. */
export type Script<Reply = ScriptedReply, Request = ScriptedRequest> =
  readonly (Reply | string)[] | ((request: Request) => Reply | string | Promise<Reply | string>);

export function requestOf(seen: Pick<ScriptedRequest, "system" | "messages" | "tools" | "signal">): ScriptedRequest {
  const { messages } = seen;
  return {
    ...seen,
    prompt: messages.find((message) => message.role === "user")?.text ?? "",
    turn: messages.filter((message) => message.role === "assistant").length,
    results: messages.filter((message) => message.role === "tool").map((message) => message.text),
  };
}

/** The script's reply to `request`. Throws if it has none. */
export async function play<Reply, Request extends ScriptedRequest>(script: Script<Reply, Request>, request: Request) {
  const reply = typeof script === "function" ? await script(request) : script[request.turn];
  if (reply === undefined || reply === null)
    throw new Error(`it has no reply for turn ${request.turn}, counting from 0`);
  return typeof reply === "string" ? { text: reply } : reply;
}

/** A reply's calls, its answer included, with their arguments as text. */
export function callsOf({ calls = [], answer }: ScriptedReply): { tool: string; args: string }[] {
  return [...calls, ...(answer === undefined ? [] : [{ tool: "final_result", args: answer }])].map(
    ({ tool, args = {} }) => ({ tool, args: typeof args === "string" ? args : JSON.stringify(args) }),
  );
}

/** `text` in up to three pieces, with no character split. */
export function piecesOf(text = ""): string[] {
  const cuts = [0, 1, 2, 3].map((third) => {
    const cut = Math.ceil((text.length * third) / 3);
    return /[\udc00-\udfff]/.test(text[cut] ?? "") && cut > 0 ? cut + 1 : cut;
  });
  return [0, 1, 2].map((index) => text.slice(cuts[index], cuts[index + 1])).filter(Boolean);
}

export function tokensOf({ usage }: ScriptedReply): { input: number; output: number } {
  return { input: usage?.input_tokens ?? 100, output: usage?.output_tokens ?? 20 };
}
