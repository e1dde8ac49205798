import type { AssistantMessage, Effort, Message, Usage } from "../../src/core/stored/index.js";
import type { RunnableTool } from "../../src/tools/types.js";
import type { Availability } from "./availability.js";
import type { ModelFault } from "./faults.js";

export type OfferedTool = Pick<RunnableTool, "name" | "description" | "schema">;

export interface ModelRequest {
  /** The same for every request of one conversation, through crashes too. Absent for a one-off, such as a summary. */
  conversation?: string;
  system?: string;
  /** Unchanged messages are the same objects from one request to the next, so their conversions can be cached. */
  messages: readonly Message[];
  tools: readonly OfferedTool[];
  effort?: Effort;
  signal: AbortSignal;
  /** Whether a reply that repeats itself without end is cut. */
  cutsRunaway?: boolean;
  /** Gets the reply's text as it arrives. */
  onText?(piece: string): void;
}

export interface ModelReply {
  kind: "reply";
  message: AssistantMessage;
  /**
   * `length`: cut off by the limit on output tokens. `filtered`: withheld by the provider, or refused by the model.
   * `runaway`: the reply repeated itself without end, and none of it is kept.
   */
  finish: "complete" | "length" | "filtered" | "runaway";
  /** In the provider's words. For a runaway, what it repeated. */
  reason?: string;
  usage: Usage;
}

/** What one model costs and how much it can read. */
export interface Tariff {
  readonly priced: boolean;
  /** The user has set the price. */
  readonly given?: boolean;
  /** In tokens, if known. */
  readonly contextWindow?: number;
  /** In US dollars. */
  costOf(tokens: Omit<Usage, "cost_usd">): number;
}

export interface Model extends Tariff {
  /** `provider/name`. */
  readonly id: string;
  /** The limit on a reply, if one is set. */
  readonly maxTokens?: number;
  /** What this worker has seen of its provider. */
  readonly availability: Availability;
  /** Makes one request, and repeats it only in another form. Rejects only if `signal` aborts. A `rate_limit` holds the pace back. */
  call(request: ModelRequest): Promise<ModelReply | ModelFault>;
}
