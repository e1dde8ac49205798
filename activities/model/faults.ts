// The one place that decides what a failed request means.
import { CurfewError } from "../../src/core/errors.js";
import { isObject, tryParseJson } from "../../src/core/json.js";
import { oneLine } from "../../src/core/text.js";
import type { ModelFault } from "./types.js";

type Kind = ModelFault["fault"];

/** A response that is no success. The fields are named as in the AI SDK's `APICallError`, so that both read alike. */
export class HttpError extends Error {
  constructor(
    readonly statusCode: number,
    readonly responseBody: string,
    readonly responseHeaders: Record<string, unknown> = {},
  ) {
    super(responseBody);
  }
}

/** A fault whose kind is known where it is found. */
export class KnownFault extends Error {
  constructor(
    readonly kind: Kind,
    message: string,
  ) {
    super(message);
  }
}

export function endedEarly(): KnownFault {
  return new KnownFault("transient", "the stream ended before the reply was complete");
}

const OVERFLOW = anyOf(
  /context_length_exceeded|maximum context length|exceeds? the context window/, // OpenAI, Azure, vLLM, OpenRouter
  /prompt is too long|exceed context limit|request_too_large|context_window_exceeded/, // Anthropic
  /input token count.{0,40}exceeds the maximum/, // Google
  /prompt token count of \d+ exceeds|model_max_prompt_tokens_exceeded/, // Copilot
  /exceed_context_size|exceeds the available context size/, // llama.cpp
  /input is too long|maximum prompt length|reduce the length of the messages/, // Bedrock, xAI, Groq
  /greater than the context length|longer than the maximum model length|prompt too long/, // LM Studio, vLLM, Ollama
);

// Google words its limits for a minute as an exceeded quota too, so the word alone decides nothing.
const QUOTA_SPENT = anyOf(
  /insufficient_quota|billing_hard_limit|billing_not_active|billing_error|quota_exceeded/,
  /spend_limit|usage_limit_exceeded|credit_balance_exhausted|reached your specified .{0,20}usage limits/,
  /credit balance is too low|insufficient (balance|credits?|funds)|credits are depleted|spend(ing)? (cap|limit)/,
  /"quotaId":\s*"[^"]*PerDay|quota exceeded for metric[^"]{0,200}limit: 0\b/,
);
const QUOTA_WORDING = /exceeded your current quota/i;
const GOOGLE_LIMIT = /RESOURCE_EXHAUSTED/;
/** One request is larger than a minute's allowance. No wait helps, but a shorter conversation does. */
const OVER_ALLOWANCE = /request too large for/i;

/** An error within a stream has no status of its own, so its type or code stands in. */
const STATUS_BY_CODE: [RegExp, number][] = [
  [/rate_?limit|too_many_requests|RESOURCE_EXHAUSTED/i, 429],
  [/authentication|invalid_api_key|UNAUTHENTICATED/i, 401],
  [/permission|authorization/i, 403],
  [/not_found/i, 404],
  [/invalid_(request|prompt|argument)|content_(filter|policy)/i, 400],
  [/timeout|DEADLINE_EXCEEDED/i, 408],
];

/** Trying again cannot mend a certificate, a setting or a prompt that a model's package cannot express. */
const LASTING = /CERT|ERR_SSL|ERR_TLS|EPROTO|ERR_INVALID_|AI_(Load|Unsupported|InvalidArgument|InvalidPrompt|NoSuch)/;

const ADVICE: Record<number, string> = {
  401: "Check the API key.",
  403: "Check that the key may use this model.",
  404: "Check the model's name and the base URL.",
};

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map((pattern) => pattern.source).join("|"), "i");
}

/** What can be read from something thrown, whichever provider or package shaped it. */
interface Evidence {
  /** Of a response that was no success. */
  status?: number;
  headers: Record<string, unknown>;
  /** The provider's or the system's own description. */
  words: string;
  /** Names, types and codes, from the outermost error to its root cause. */
  codes: string;
  /** All of it, to search. */
  text: string;
}

/** `error`, then what it wraps, and so on. */
function layersOf(error: unknown): Record<string, unknown>[] {
  const layers: Record<string, unknown>[] = [];
  for (let next = error; next !== undefined && next !== null && layers.length < 8; ) {
    const layer: unknown = Array.isArray(next) ? next[0] : next;
    if (!isObject(layer)) return [...layers, { message: String(layer) }];
    layers.push(layer);
    const body = typeof layer.responseBody === "string" ? tryParseJson(layer.responseBody) : undefined;
    next = body ?? layer.error ?? layer.response ?? layer.cause ?? layer.errors;
  }
  return layers;
}

function evidenceOf(error: unknown): Evidence {
  const layers = layersOf(error);
  const strings = (...keys: string[]) =>
    layers.flatMap((layer) => keys.map((key) => layer[key])).filter((value) => typeof value === "string");
  const status = layers
    .flatMap((layer) => [layer.statusCode, layer.status, layer.code])
    .map(Number)
    .find((value) => value >= 300 && value < 600);
  const codes = strings("name", "type", "code", "status").join(" ");
  const words = strings("message", "detail").findLast((message) => message.trim() !== "") ?? "";
  const headers = layers.map((layer) => layer.responseHeaders).find(isObject) ?? {};
  const text = [codes, ...strings("message", "responseBody").map((each) => each.slice(0, 20_000))].join("\n");
  return { status, headers, words, codes, text };
}

/** The wait that a provider asks for. One that is already over counts as none, so that the back-off applies. */
function retryAfterMs({ headers, text }: Evidence, now: number): number | undefined {
  const after = String(headers["retry-after"] ?? "");
  const candidates = [
    Number(headers["retry-after-ms"] ?? headers["x-ms-retry-after-ms"]),
    Number.isNaN(Number(after)) ? Date.parse(after) - now : Number(after) * 1000,
    Number(/(?:"retryDelay":\s*"|try again in |retry in )([\d.]+)s/i.exec(text)?.[1]) * 1000,
  ];
  const wait = candidates.find((ms) => Number.isFinite(ms) && ms > 0);
  return wait === undefined ? undefined : Math.ceil(wait);
}

function judge({ status: given, codes, text }: Evidence): [Kind, advice?: string] {
  const status = given ?? STATUS_BY_CODE.find(([pattern]) => pattern.test(codes))?.[1];
  if (status === 402 || QUOTA_SPENT.test(text) || (QUOTA_WORDING.test(text) && !GOOGLE_LIMIT.test(text))) {
    return ["fatal", "The account's quota is spent: check its plan and billing."];
  }
  if (status === 429) return [OVER_ALLOWANCE.test(text) ? "overflow" : "rate_limit"];
  if (status === 413 || OVERFLOW.test(text)) return ["overflow"];
  if (status === undefined) return [LASTING.test(codes) ? "fatal" : "transient"];
  if (status === 408) return ["timeout"];
  if (status >= 500) return ["transient"];
  return ["fatal", status < 400 ? "Redirects are not followed: check the base URL." : ADVICE[status]];
}

function blot(text: string, secrets: readonly string[]): string {
  return secrets.reduce((rest, secret) => {
    if (secret.length >= 8) return rest.replaceAll(secret, "***");
    // A local server's key is often a short word, which may be part of other words.
    return rest.replace(/[\w-]+/g, (word) => (word === secret ? "***" : word));
  }, text);
}

function sentence(words: string): string {
  return /[.!?…]$/.test(words) ? words : `${words}.`;
}

/** What `error`, thrown by a request to `model`, means. No one of `secrets` is in the message. */
export function classify(error: unknown, model: string, secrets: readonly string[], now = Date.now()): ModelFault {
  const say = (words: string) => sentence(oneLine(blot(words, secrets), 600));
  if (error instanceof KnownFault || error instanceof CurfewError) {
    const fault = error instanceof KnownFault ? error.kind : "fatal";
    return { kind: "fault", fault, message: `The request to ${model} failed: ${say(error.message)}` };
  }
  const evidence = evidenceOf(error);
  const [fault, advice] = judge(evidence);
  const status = evidence.status === undefined ? "" : ` with HTTP ${evidence.status}`;
  const words = say(evidence.words || "no reason was given");
  const message = `The request to ${model} failed${status}: ${words}${advice ? ` ${advice}` : ""}`;
  const wait = fault === "fatal" || fault === "overflow" ? undefined : retryAfterMs(evidence, now);
  return { kind: "fault", fault, message, ...(wait !== undefined && { retryAfterMs: wait }) };
}
