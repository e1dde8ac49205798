import type { CallFingerprint, ToolResult } from "../stored/index.js";

export interface ObservedCall {
  tool: string;
  /** As the model wrote them; not always JSON. */
  args: string;
  readOnly: boolean;
}

/** A call and how it ended; for a withheld one, how it ended the last time that it ran. */
export interface TriedCall {
  call: ObservedCall;
  outcome: CallFingerprint;
  withheld: boolean;
  shown: string;
  /** Whether the rules are 0.1.0's. */
  v1: boolean;
}

/**
 * What the guards are told. Calls come one at a time, in the order that the model gave them. After a `call` whose
 * verdict is `go`, the next event is its `result`; after any other verdict there is no `result`.
 */
export type GuardEvent =
  /** The model replied, so it has read every warning given before. */
  | { type: "reply" }
  | { type: "call"; call: ObservedCall }
  /** `delegated` marks a sub-agent's answer, which neither adds to the denials nor clears them. */
  | { type: "result"; call: ObservedCall; result: ToolResult & { excused?: true }; delegated?: boolean }
  /** The reply was cut, because it repeated itself without end. */
  | { type: "runaway" }
  /** A person's message. */
  | { type: "user" }
  | { type: "compacted" };

export interface GuardStop {
  kind: "stop";
  reason: "max_repeats" | "max_consecutive_denials";
  /** The cause, the limit's key and value, and what to change. */
  message: string;
}

export type Verdict =
  | { kind: "go" }
  /** On a `call`: withhold it, and give the model `text` as its result. On a `result`: add `text` to it. */
  | { kind: "warn"; text: string }
  | GuardStop;

export const GO: Verdict = { kind: "go" };

/** A verdict, and the counts after it. */
export type Judged<State> = { state: State; verdict: Verdict };
