import type * as stored from "../stored/index.js";

export interface Pause {
  for: "outage" | "rate_limit" | "retry" | "server";
  server?: stored.ServerWait;
  /** The clock stands still meanwhile. */
  excused?: boolean;
}

/**
 * All that the loop does outside itself. The workflow passes Temporal's activities, timers and children, and a test
 * passes plain functions. Each promise rejects only when the session ends under it: cancelled, or at its deadline.
 */
export interface Effects {
  callModel(call: stored.ModelCall): Promise<stored.ModelOutcome | stored.Cut>;
  runTool(run: stored.ToolRun): Promise<stored.ToolOutcome | stored.Cut>;
  /** Runs the user's own activity or workflow for a call. */
  handOver(work: stored.HandOver, run: stored.ToolRun): Promise<stored.Ended>;
  runCheck(run: stored.CheckRun): Promise<stored.CheckOutcome | stored.Cut>;
  /** Runs a sub-agent. Its usage and its denials are in the state by the time that it has ended. */
  delegate(
    input: stored.StoredSessionInput,
  ): Promise<({ answer: string } | { failure: stored.Failure }) & { calls?: stored.CallTally }>;
  /** Asks a person, with the clock stopped. Gives undefined if `seconds` pass with no answer. */
  ask(question: Omit<stored.Question, "id">, seconds?: number): Promise<string | undefined>;
  wait(ms: number, pause: Pause): Promise<void>;
  /** Says that the session waits for its provider or, with nothing, that it has ceased to. */
  showWait(wait?: stored.ProviderWait): Promise<void>;
  /** Says something to whoever follows the session. */
  notice(text: string): Promise<void>;
  /** A call is cut with time left if its deadline has since moved, or if the worker's clock is ahead. Do not spin. */
  pauseAfterCut(): Promise<void>;
  /** The session has learnt that it may set its search attributes. */
  index(): void;
  /** The error that ends the session at its deadline. A call that aborts itself may be ahead of the deadline's timer. */
  outOfTime(): Error;
  historyIsLong(): boolean;
  random(): number;
}
