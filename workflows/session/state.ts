import { uuid4, workflowInfo } from "@temporalio/workflow";
import type { FailureDetails } from "../../src/core/failure.js";
import { type GuardState, initialGuards } from "../../src/core/guards/index.js";
import { type Limits, resolveLimits } from "../../src/core/limits.js";
import type { Lineage, SessionInput, SessionOptions } from "../../src/core/session.js";
import { NO_USAGE, type Usage } from "../../src/core/usage.js";
import type { ClockState } from "./clock.js";
import type { LogState } from "./log.js";

/** The trouble that the next model call has had so far. A reply clears it. */
export interface Struggle {
  /** Failed attempts. */
  faults: number;
  overflows: number;
  /** It has waited for its turn under a rate limit. */
  waited: boolean;
  window?: "full" | "compacted";
  /** What the provider last said was wrong. */
  lastFault?: string;
}

/** All that a session remembers. It is plain JSON and bounded, since it travels through continue-as-new. */
export interface SessionState {
  lineage: Lineage;
  limits: Limits;
  guards: GuardState;
  clock: ClockState;
  log: LogState;
  usage: Usage;
  iterations: number;
  toolCalls: number;
  warnings: number;
  /** Replies that were meant as answers and were not. */
  corrections: number;
  /** Replies in a row that the limit on output tokens cut off. */
  cutOffs: number;
  delegations: number;
  asked: number;
  /** People's messages that the model has not been sent. */
  inbox: string[];
  struggle: Struggle;
  /** Time spent waiting out rate limits and faults. */
  waitedMs: number;
  /** The iteration before which the model was last told to finish. */
  urgedAt?: number;
  /** The iteration before which the conversation was last compacted. */
  compactedAt?: number;
  /** Whether the model has a price. The first worker to answer says so. */
  priced?: boolean;
  lastWarning?: string;
  lastText: string;
  lastCalls: NonNullable<FailureDetails["last_calls"]>;
}

/** A session's input as its history holds it. `state` is there after continue-as-new. */
export type StoredInput = SessionInput & { curfew?: Partial<SessionOptions> & { state?: SessionState } };

export function initialState({ limits, curfew = {} }: StoredInput): SessionState {
  const { root = workflowInfo().workflowId, indexed, host, hostSeconds, budgets, crowd, denials } = curfew;
  return {
    lineage: { root, indexed, host, hostSeconds, budgets, crowd },
    limits: resolveLimits(limits),
    guards: { ...initialGuards(), ...(denials && { denials }) },
    clock: { usedMs: 0, since: Date.now() },
    log: { key: uuid4().replaceAll("-", "").slice(0, 20), count: 0, checksum: 0, unsent: [] },
    usage: NO_USAGE,
    iterations: 0,
    toolCalls: 0,
    warnings: 0,
    corrections: 0,
    cutOffs: 0,
    delegations: 0,
    asked: 0,
    inbox: [],
    struggle: { faults: 0, overflows: 0, waited: false },
    waitedMs: 0,
    lastText: "",
    lastCalls: [],
  };
}
