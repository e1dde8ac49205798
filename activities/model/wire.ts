// The seam between what all models share (time limits, faults, pace, prices) and one way of talking to a provider.
import type { AssistantMessage } from "../../src/core/messages.js";
import type { Usage } from "../../src/core/usage.js";
import type { ModelReply, ModelRequest } from "./types.js";

export type Tokens = Omit<Usage, "cost_usd">;

export interface WireRequest extends ModelRequest {
  /** Called whenever the provider sends anything, a keep-alive too. */
  onActivity(): void;
}

export interface WireReply {
  /** Its calls have curfew's names for tools, and the provider's ids, which may be empty or repeated. */
  message: AssistantMessage;
  finish: ModelReply["finish"];
  tokens: Tokens;
}

/** Makes one request. Whatever it throws goes to `classify`. */
export type Wire = (request: WireRequest) => Promise<WireReply>;

/** Settings that hold for every request to a model. */
export interface Sampling {
  temperature?: number;
  maxTokens?: number;
}

/** A count from a provider, which may have left it out or sent nonsense. */
export function count(value: unknown): number {
  return typeof value === "number" && Number.isFinite(value) && value > 0 ? value : 0;
}
