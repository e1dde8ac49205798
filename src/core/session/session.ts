import { type GuardEvent, guard, guardCounters, initialGuards, isDenial, type Verdict } from "../guards/index.js";
import { Clock } from "../limits/clock.js";
import { underCeilings } from "../limits/layers.js";
import { resolveLimits } from "../limits/settings.js";
import type { TimeLimit } from "../limits/stops.js";
import { type Rules, rulesOf } from "../rules/index.js";
import type * as stored from "../stored/index.js";
import { DEFAULT_RETRY, type SessionState, type StoredSessionInput } from "../stored/index.js";
import { NO_USAGE } from "../usage.js";
import { Log } from "./log.js";
import { countResult } from "./unfinished.js";

/** A session's input and state, and what follows from them. The class has no effects. */
export class Session {
  readonly options: Partial<stored.StepOptions>;
  rules: Rules;
  readonly retry: stored.Retry;
  readonly clock: Clock;
  readonly log: Log;
  readonly now: () => number;

  constructor(
    readonly input: stored.StoredSessionInput,
    readonly state: stored.SessionState,
    { now, newId }: { now(): number; newId(): string },
  ) {
    this.now = now;
    this.options = input.curfew ?? {};
    this.rules = rulesOf(state.lineage.rules);
    this.retry = this.options.retry ?? DEFAULT_RETRY;
    const setting = () => ({ seconds: this.timeLimit.seconds, working: state.limits.session_clock === "working" });
    this.clock = new Clock(state.clock, setting, now);
    this.log = new Log(state.log, newId);
  }

  get counters(): stored.Counters {
    const { iterations, toolCalls, warnings, guards, checks, calls } = this.state;
    const seconds = Math.round(this.clock.elapsedMs) / 1000;
    const checked = this.input.check !== undefined && { checks: checks?.runs ?? 0 };
    const denied = this.rules.reviewsDenied && { denials: calls?.denials ?? 0 };
    return { iterations, tool_calls: toolCalls, ...guardCounters(guards), ...denied, warnings, seconds, ...checked };
  }

  get timeLimit(): TimeLimit {
    const [own, { max_session_seconds: seconds }] = [this.options.timeoutSeconds ?? Infinity, this.state.limits];
    return own <= seconds ? { key: "timeout_seconds", seconds: own } : { key: "max_session_seconds", seconds };
  }

  get mayGiveUp(): boolean {
    return !!this.rules.allowsGivingUp && (this.options.mayGiveUp === true || this.input.check !== undefined);
  }

  /** Counts a result in the tally of calls, and gives whether it is a denial. */
  tally(result: stored.Result): boolean {
    const { state, rules } = this;
    const denied = !result.delegated && isDenial(result, state.limits.denial_patterns, rules);
    if (rules.reviewsDenied) state.calls = countResult(state.calls ?? { denials: 0 }, result, denied);
    return denied;
  }

  /** Takes on ceilings that are lower than those that the session knows. */
  keepTo(ceilings: stored.Ceilings): void {
    const { state } = this;
    state.ceilings = { ...state.ceilings, ...ceilings };
    state.limits = underCeilings(state.limits, state.ceilings);
  }

  /** Tells the guards, and gives their verdict. */
  observe(event: GuardEvent): Verdict {
    const { state, verdict } = guard(this.state.guards, event, this.state.limits, this.rules);
    this.state.guards = state;
    if (verdict.kind === "warn") {
      this.state.warnings++;
      this.state.lastWarning = verdict.text;
    }
    return verdict;
  }

  /** Adds a message of curfew's own for the model. */
  tell(text: string): void {
    this.log.write({ role: "user", by: "curfew", text });
  }
}

/** `key` names the transcript. */
export function initialState(
  { limits, curfew }: StoredSessionInput,
  start: { id: string; at: number; key: string },
): SessionState {
  const { root = start.id, rules, unchecked, indexed, host, hostSeconds, budgets, crowd, denials } = curfew ?? {};
  const { item, branch, proven, notify, heartbeatMs } = curfew ?? {};
  const handedDown = { host, hostSeconds, budgets, crowd, item, branch, proven, notify, heartbeatMs };
  return {
    lineage: { root, rules, unchecked, indexed, ...handedDown },
    limits: resolveLimits(limits),
    guards: { ...initialGuards(), ...(denials && { denials }) },
    clock: { usedMs: 0, since: start.at },
    log: { key: start.key, count: 0, checksum: 0, unsent: [] },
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
