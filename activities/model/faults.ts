// The one place that decides what a failed request means, whether curfew made it or a coding agent did.
import { CurfewError } from "../../src/core/errors.js";
import { defined, isObject, tryParseJson } from "../../src/core/json.js";
import type { Usage } from "../../src/core/stored/index.js";
import { oneLine } from "../../src/core/text.js";
import { askedWaitMs } from "../../src/system/retry-after.js";

export interface ModelFault {
  kind: "failed";
  /**
   * `transient`: a 5xx, a refused connection or a cut stream. `timeout`: a 408, a silent stream or the request's time limit.
   * `rate_limit`: a 429 that is worth waiting out. `overflow`: the conversation does not fit the window. `fatal`: all else.
   */
  fault: "transient" | "timeout" | "rate_limit" | "overflow" | "fatal";
  /** For a person: the model, the HTTP status, the provider's words and what to do. */
  message: string;
  retryAfterMs?: number;
  /**
   * The fault is the provider's or the account's, and not this request's. Two of them may be either: an address that is
   * `unreachable` may be a slip, and a server that is `erring`, as with a 500, may fail only at this request.
   */
  away?: "outage" | "unreachable" | "erring" | "quota" | "key" | "gone";
  /** A gateway's 502 or 504 is an outage, yet may be what one slow request always gets. */
  gateway?: true;
  /** What a reply that was of no use has cost. */
  usage?: Usage;
}

type FaultKind = ModelFault["fault"];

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
    readonly kind: FaultKind,
    message: string,
  ) {
    super(message);
  }
}

export function endedEarly(): KnownFault {
  return new KnownFault("transient", "the stream ended before the reply was complete");
}

/** An answer to a request that the server will not take as it is. */
export interface Refusal {
  status: number;
  /** All that the server said: codes, the parameter at fault and its words. */
  text: string;
}

/** Each server has its own sentence, so an overflow is a size that is named together with a sign that it was passed. */
const SIZE = anyOf(
  /context[ _-]?(length|window|size|limit)|(prompt|input|sequence|model)[ _-]?(length|len\b)|\bn_ctx\b/,
  /(prompt|input|total|model|message)s?[ _-]token|token[ _-](limit|count)|\d tokens/,
);
const PASSED = anyOf(
  /exceed|overflow|too (long|large|big|many|much)|(longer|larger|greater|more) than|over the|beyond|not fit|\bfull\b/,
  /maximum|must (be|have) (<|less|at most)|should be|\d tokens.{0,80}\d tokens/,
);
const TOO_LONG = anyOf(
  /(prompt|input|request|conversation|messages?|context)[ _](is |are |was )?too[ _](long|large)|too many tokens/,
  /reduce the length of the (messages|prompt|input)|上下文.{0,20}(超|过长)|(输入|prompt).{0,10}(超长|过长)/,
);
/** The limit on the reply is at fault, which no shorter conversation mends, unless the window is named too. */
const OUTPUT_LIMIT = /max_?(completion_|output_|new_)?tokens|(output|completion) tokens/i;

/** Words for an account whose money or day's quota is spent, which no wait of minutes helps. */
const SPENT = anyOf(
  /billing_hard_limit|billing_not_active|billing_error|spend_limit|credit_balance_exhausted/,
  /reached your specified .{0,20}usage limits|credit balance is too low|credits are depleted|spend(ing)? (cap|limit)/,
  /out of (extra )?usage|free usage exceeded|exhausted your daily quota|quota exceeded\. check your plan/,
  /out of credits|key limit exceeded|budget_exceeded|budget has been exceeded/,
  /insufficient[ _](balance|credits?|funds)|"quotaId":\s*"[^"]*PerDay|quota exceeded for metric[^"]{0,200}limit: 0\b/,
);
/** OpenAI means a spent account by these. Google, Alibaba and Cerebras use them for a minute's allowance too. */
const QUOTA = /insufficient_quota|quota_exceeded|usage_limit_exceeded|exceeded your current quota/i;
const PASSING = anyOf(
  /per[ _-]?(second|sec|minute|min|hour)|\/(s|sec|min)\b|\b[TRQ]P[SMH]\b|this minute|throttl|concurren/,
  /#(token|rate)-limit|RESOURCE_EXHAUSTED|(try again|retry|slow down) (shortly|in a (moment|minute|few))/,
);
/** A quota that is back within this time was a throttle. */
const THROTTLE_MS = 300_000;
const THROTTLED = /(rate|usage)[ _-]?limit|throttl|too[ _]many[ _]requests/i;
/** Google and Anthropic refuse a key or an account with a 400 or a 403. */
const KEY_REFUSED = anyOf(
  /API_KEY_INVALID|(invalid|incorrect) (x-)?api.?key|api.?key.{0,30}(not valid|not found|expired|revoked|leaked|disabled)/,
  /CONSUMER_SUSPENDED|(account|organi[sz]ation|consumer).{0,60}(disabled|deactivated|suspended)/,
);

const MODEL_GONE = anyOf(
  /model_not_(found|supported|available)|DeploymentNotFound|model_decommissioned|not_found_error.{0,200}model:/,
  /(model|deployment).{0,150}(shut down|retired|deprecated|decommissioned|discontinued|no longer|end of.{0,5}life)/,
  /(model|deployment).{0,150}(not (found|exist|available))|(unknown|invalid|not a valid|no such) model|no endpoints found/,
);

export const WANTS_RESPONSES = anyOf(
  /\/responses\b|responses (api|endpoint)|unsupported_api_for_model|chatCompletion operation does not work/,
  /(not (supported|accessible)|unsupported).{0,80}chat[/ ]completions/,
);
/** One request is larger than a minute's allowance. No wait helps, but a shorter conversation does. */
const OVER_ALLOWANCE = /request too large for/i;

/** An error within a stream has no status of its own, so its type or code stands in. */
const STATUS_BY_CODE: [RegExp, number][] = [
  [
    /(rate|usage).?limit|too.many.requests|RESOURCE_EXHAUSTED|\bquota\b|(hit|reached) your .{0,30}limit|(?<!context )limit reached/i,
    429,
  ],
  [/authenticat|invalid_api_key|unauthorized|not logged in|\/login/i, 401],
  [/permission|authorization/i, 403],
  [/not_found/i, 404],
  [/invalid_(request|prompt|argument)|content_(filter|policy)/i, 400],
  [/timed? ?out|DEADLINE_EXCEEDED/i, 408],
  [/overloaded|UNAVAILABLE|bad.gateway|high (demand|load)|(at|no) capacity/i, 503],
  [/\bapi_error|server.error|\bINTERNAL\b/i, 500],
];
/** A number is a status only where it opens the words or is named as one, so "131,502 tokens" is none. */
const STATUS_IN_WORDS = /(?:^|\b(?:http|status|status.?code|code|error)\W{1,4})([45]\d\d)\b(?![,.]\d| tokens)/i;

const OUTAGES = [502, 503, 504, 529];
const UNREACHABLE = anyOf(
  /\bE(CONNREFUSED|CONNRESET|NOTFOUND|AI_AGAIN|(NET|HOST)(UNREACH|DOWN)|TIMEDOUT|PIPE)\b|UND_ERR_(SOCKET|CONNECT)/,
  /(unable to|cannot|could not) connect|connection (error|refused|reset)|fetch failed|error sending request|stream disconnected/,
);
/** Google names a wait of seconds beside these, though they last the day or for good. */
const NO_RESET = /PerDay|limit: 0\b/;

/** Trying again cannot mend a certificate, a setting or a prompt that a model's package cannot express. */
const LASTING = /CERT|ERR_SSL|ERR_TLS|EPROTO|ERR_INVALID_|AI_(Load|Unsupported|InvalidArgument|InvalidPrompt|NoSuch)/;

const ADVICE: Record<number, string> = {
  403: "Check that the key may use this model.",
  404: "Check the model's name and the base URL. To choose another model, pass --model NAME.",
  407: "Check the name and password in HTTPS_PROXY or HTTP_PROXY.",
};
const CHOOSE_ANOTHER =
  "Choose another model: pass --model NAME, or set default_model in the file, or model on the step or session.";
const USE_RESPONSES =
  "This model needs the Responses API: give the provider wire_api: responses, and an address that serves it.";

export function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map((pattern) => pattern.source).join("|"), "i");
}

/** What can be read from something thrown, whichever provider or package shaped it. */
interface Evidence {
  /** The HTTP status, if the error came from a response. */
  status?: number;
  headers: Record<string, unknown>;
  /** The provider's or the system's own description. */
  words: string;
  /** Names, types and codes, from the outermost error to its root cause. */
  codes: string;
  /** The codes and all the messages, to search in. */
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
    // OpenRouter puts the words of the provider behind it there, as JSON text or as they are.
    const raw = isObject(layer.metadata) ? layer.metadata.raw : undefined;
    const wrapped = typeof raw === "string" ? (tryParseJson(raw) ?? raw) : raw;
    next = body ?? layer.error ?? (wrapped || undefined) ?? layer.response ?? layer.cause ?? layer.errors;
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
  const words = strings("responseBody", "message", "detail").findLast((message) => message.trim() !== "") ?? "";
  const headers = layers.map((layer) => layer.responseHeaders).find(isObject) ?? {};
  const text = [codes, ...strings("message", "param", "responseBody").map((each) => each.slice(0, 20_000))].join("\n");
  return { status, headers, words, codes, text };
}

function isOverflow(text: string): boolean {
  if (OUTPUT_LIMIT.test(text) && !/context|input|prompt/i.test(text)) return false;
  return TOO_LONG.test(text) || text.split("\n").some((part) => SIZE.test(part) && PASSED.test(part));
}

function statusOf({ status, codes }: Evidence): number | undefined {
  return status ?? STATUS_BY_CODE.find(([pattern]) => pattern.test(codes))?.[1];
}

type Diagnosis = [FaultKind, advice?: string, away?: ModelFault["away"]];

/** The makers' own clients let the header `x-should-retry` overrule the status. A wait that is named still holds. */
function diagnose(evidence: Evidence, waitMs: number | undefined): Diagnosis {
  const diagnosis = diagnoseByWords(evidence, waitMs);
  const [kind, , away] = diagnosis;
  const retry = evidence.headers["x-should-retry"];
  if (retry === "true" && kind === "fatal" && away !== "quota") return ["transient"];
  return retry === "false" && kind !== "fatal" && kind !== "overflow" && !waitMs ? ["fatal"] : diagnosis;
}

function diagnoseByWords(evidence: Evidence, waitMs: number | undefined): Diagnosis {
  const { codes, words, text } = evidence;
  const status = statusOf(evidence);
  const passing = PASSING.test(text) || (waitMs !== undefined && waitMs <= THROTTLE_MS);
  if (status === 402 || SPENT.test(text) || (QUOTA.test(text) && !passing))
    return ["fatal", "The account's quota is spent: check its plan and billing.", "quota"];
  if (OVER_ALLOWANCE.test(text) || status === 413) return ["overflow"];
  const throttled = QUOTA.test(text) || ((status === 400 || status === 403) && THROTTLED.test(`${codes} ${words}`));
  if (status === 429 || throttled) return ["rate_limit"];
  if (isOverflow(text)) return ["overflow"];
  const unreachable = evidence.status === undefined && UNREACHABLE.test(codes) ? "unreachable" : undefined;
  if (status === 401 || ((status ?? 0) < 500 && KEY_REFUSED.test(text))) return ["fatal", "Check the API key.", "key"];
  if (status === undefined) return LASTING.test(codes) ? ["fatal"] : ["transient", undefined, unreachable];
  if (status === 408) return ["timeout", undefined, unreachable];
  if (status === 409) return ["transient"];
  if (status >= 500) return ["transient", undefined, OUTAGES.includes(status) ? "outage" : "erring"];
  if (status < 400) return ["fatal", "Redirects are not followed: check the base URL."];
  if (WANTS_RESPONSES.test(text)) return ["fatal", USE_RESPONSES];
  return MODEL_GONE.test(text) ? ["fatal", CHOOSE_ANOTHER, "gone"] : ["fatal", ADVICE[status]];
}

/** What `error` says, if it is a refusal that a request in another form might not meet. */
export function refusalIn(error: unknown): Refusal | undefined {
  const evidence = evidenceOf(error);
  const { text } = evidence;
  const status = statusOf(evidence) ?? 0;
  // Some gateways pass a refusal on as their own fault, as llama.cpp does with one from a chat template.
  const refused =
    status >= 500
      ? /unsupported|not (support|implement)|\broles?\b|alternat|image input/i.test(text)
      : [400, 404, 405, 422].includes(status);
  const [kind, , away] = diagnose(evidence, undefined);
  return refused && away !== "key" && (kind === "fatal" || kind === "transient") ? { status, text } : undefined;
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

/** What the evidence means, with the advice that fits it. */
function readFault(evidence: Evidence, now: number) {
  const asked = askedWaitMs(evidence.headers, evidence.text, now);
  const [fault, advice, away] = diagnose(evidence, asked);
  const resets = away === "quota" && !NO_RESET.test(evidence.text);
  const retryAfterMs = (fault === "fatal" && !resets) || fault === "overflow" ? undefined : asked;
  return { ...evidence, fault, advice, away, retryAfterMs };
}

/** What a provider's error means that a coding agent has passed on. Its `words` stand in for the status and the codes. */
export function readAgentFault(words: string, now: number) {
  const status = Number(STATUS_IN_WORDS.exec(words)?.[1]) || undefined;
  return readFault({ status, headers: {}, words, codes: words, text: words }, now);
}

/** What `error`, thrown by a request to `model`, means. No one of `secrets` is in the message. */
export function classify(error: unknown, model: string, secrets: readonly string[], now = Date.now()): ModelFault {
  const say = (words: string) => sentence(oneLine(blot(words, secrets), 600));
  if (error instanceof KnownFault || error instanceof CurfewError) {
    const fault = error instanceof KnownFault ? error.kind : "fatal";
    return { kind: "failed", fault, message: `The request to ${model} failed: ${say(error.message)}` };
  }
  const { fault, advice, away, retryAfterMs, status, words } = readFault(evidenceOf(error), now);
  const how = status === undefined ? "" : ` with HTTP ${status}`;
  const message = `The request to ${model} failed${how}: ${say(words || "no reason was given")}${advice ? ` ${advice}` : ""}`;
  const gateway = status === 502 || status === 504 || undefined;
  return { kind: "failed", fault, message, ...defined({ retryAfterMs, away, gateway }) };
}
