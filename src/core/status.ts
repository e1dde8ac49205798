import { DEFAULT_CHECKS } from "./limits/settings.js";
import type { Counters, Limits, ProviderWait, Question, Usage } from "./stored/index.js";
import { dollars, totalTokens } from "./usage.js";

/** What a session answers to the `status` query. */
export interface SessionStatus {
  kind: "session";
  counters: Counters;
  limits: Limits;
  /** In ISO 8601. Null while a person is awaited, since the clock stands still. */
  deadline: string | null;
  /** What the session is doing, in a few words each. */
  in_flight: string[];
  questions: Question[];
  usage: Usage;
  last_warning: string | null;
  /** Present while it waits for its provider. */
  provider_wait?: ProviderWait;
}

/** Each counter of a session, for a table: its name, its value, its limit and the key of that. */
export function counterRows({ counters, limits, usage }: Pick<SessionStatus, "counters" | "limits" | "usage">) {
  const { max_session_usd: usd } = limits;
  return [
    ["Model calls", counters.iterations, limits.max_agent_iterations, "max_agent_iterations"],
    ["Seconds", Math.round(counters.seconds), limits.max_session_seconds, "max_session_seconds"],
    ["Repeats", counters.repeats, limits.repeat_detection === "off" ? "off" : limits.max_repeats, "max_repeats"],
    ["Denials in a row", counters.consecutive_denials, limits.max_consecutive_denials, "max_consecutive_denials"],
    ...(counters.checks === undefined
      ? []
      : [["Checks", counters.checks, limits.max_checks ?? DEFAULT_CHECKS, "max_checks"]]),
    ["Tokens", totalTokens(usage), limits.max_session_tokens ?? "none", "max_session_tokens"],
    ["Cost", dollars(usage.cost_usd), usd === null ? "none" : dollars(usd), "max_session_usd"],
  ];
}

/** What a run or a sub-workflow answers. Its usage is that of the nodes that have ended. */
export interface RunStatus {
  kind: "run";
  workflow: string;
  node: string | null;
  counters: { iterations: number };
  limits: { max_iterations: number; timeout_seconds: number | null; max_run_usd: number | null };
  deadline: string | null;
  questions: Question[];
  usage: Usage;
}

export const REPORT_SIGNAL = "curfewReport";
export const SET_LIMITS = "set_limits";
/** Why a session refuses any update once it has begun to close. */
export const SESSION_ENDING = "The session is ending.";
/** A signal that each live workflow of a run is sent. Unlike an update, it waits on the server for a worker. */
export const LIMITS_SIGNAL = "curfewLimits";

/** The summaries of the timers that only bound something else. */
export const TIMERS = { deadline: "deadline", run: "the run's timeout", answer: "time to answer" };

/** An update of a group's, for an item that has not started. */
export const ORDER_ITEM = "curfewOrder";

/** Says since when and until when, with `time` to word the times. */
export function waitWords({ cause, since, until, named }: ProviderWait, time: (iso: string) => string): string {
  const end = named ? `until ${time(until)}, as it asks` : `until ${time(until)} at most`;
  return `${cause === "outage" ? "an outage" : "a rate limit"} since ${time(since)}, ${end}`;
}
