// The seam between what all models share (time limits, faults, pace, prices) and one way of talking to a provider.
import type { AssistantMessage, Effort } from "../../src/core/stored/index.js";
import type { ProviderSettings } from "../../src/settings/shared.js";
import type { Refusal } from "./faults.js";
import type { PriceListing } from "./prices.js";
import type { ModelReply, ModelRequest } from "./types.js";
import type { Tokens } from "./usage.js";

/** The model to connect to, and where it is set up. */
export interface ModelTarget {
  /** `provider/name`. */
  id: string;
  name: string;
  settings: ProviderSettings;
  env: NodeJS.ProcessEnv;
  /** Has a secret masked from now on, such as a token that came from signing in. */
  hide(secret: string): void;
}

export interface WireRequest extends ModelRequest {
  temperature?: number;
  maxTokens?: number;
  /** A bearer token, to be sent in place of the endpoint's own. */
  token?: string;
  /** The workarounds that are in force for this request. */
  workarounds: ReadonlySet<Workaround>;
  /** Called whenever the provider sends anything, a keep-alive too. */
  onActivity(): void;
  /** Gets all that the model writes, as it arrives: text, thinking and calls' arguments. */
  onWritten(piece: string): void;
  warn(message: string): void;
}

export interface WireReply {
  /** The calls have the tools' names as they were sent, and the provider's ids, which may be empty or repeated. */
  message: AssistantMessage;
  /** `overflow`: cut off by the context window. `abandoned`: the server gave up on it. */
  finish: ModelReply["finish"] | "overflow" | "abandoned";
  /** In the provider's words. */
  reason?: string;
  tokens: Tokens;
}

/** Makes one request. Whatever is thrown goes to `classify`. */
export type Wire = (request: WireRequest) => Promise<WireReply>;

/** A change to requests that some servers need, and that shows only when one refuses. */
export interface Workaround {
  /** Whether the change may get `request` past `refusal`. */
  helps(refusal: Refusal, request: WireRequest): boolean;
  /** Said once, if the change takes away something that the user asked for. */
  warning?: string;
  /** The change is not kept for later requests. */
  passing?: boolean;
}

export interface ModelConnection {
  wire: Wire;
  /** The levels of reasoning effort that the model has. */
  levels: readonly Effort[];
  listing: PriceListing;
  /** The workarounds that the wire knows. They are tried in order, before any setting is left out. */
  workarounds?: readonly Workaround[];
  /** Whether the wire takes attachments within a tool's result. If not, they follow in a user message. */
  attachesToResults?(workarounds: ReadonlySet<Workaround>): boolean;
  /** The wire takes no attachments at all. */
  blind?: boolean;
  /** The model is a test's script, which sees and counts exactly what its author wrote. */
  scripted?: boolean;
}

/** Each file of `providers/` but `custom.ts` exports one. */
export interface Provider {
  /** The variables that may hold the provider's key, and those that may hold a bearer token. */
  keyVariables: string[];
  tokenVariables?: string[];
  /** Rejects with a `CurfewError` if the model cannot be called as things are set up. */
  connect(target: ModelTarget): Promise<ModelConnection>;
  /** Ends the processes that the provider has started. */
  close?(): Promise<void>;
}

/** Servers have few words for a reply that is whole and many for one that is not, so only these count as whole. */
const COMPLETE =
  /^(stop(ped|_?sequence|_?word)?|eos(_token)?|end(_?turn|_of_text)?|tool[_-]?(calls?|use)|function_call|completed?|finish(ed)?|done|normal|success|null|none|)$/i;
const FILTERED = /content[_-]?filter|refusal|safety|sensitive|recitation|prohibited|blocklist|spii|guardrail/i;

/** What a provider's reason for ending a reply means, in any format. */
export function finishOf(reason: string): Pick<WireReply, "finish" | "reason"> {
  if (COMPLETE.test(reason)) return { finish: "complete" };
  if (/context|model_length/i.test(reason)) return { finish: "overflow", reason };
  if (/length|max_(output_)?tokens/i.test(reason)) return { finish: "length" };
  return { finish: FILTERED.test(reason) ? "filtered" : "abandoned", reason };
}

/** Providers publish no list of the levels of reasoning effort that a model has, so each provider's file goes by names. */
export const THREE_LEVELS: readonly Effort[] = ["low", "medium", "high"];

/** Orders versions: 5.10 comes after 5.2. Unknown if `pattern`, which captures major and minor, does not match. */
export function versionOf(name: string, pattern: RegExp): number | undefined {
  const match = pattern.exec(name);
  return match ? Number(match[1]) * 100 + Number(match[2] ?? 0) : undefined;
}
