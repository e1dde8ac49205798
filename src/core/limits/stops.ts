// When each limit that is not a guard's is reached, and what is said then.
import { failure } from "../failure.js";
import type { Rules } from "../rules/index.js";
import type { Absence, Failure, Limits, Lineage, SessionState, StopReason } from "../stored/index.js";
import { duration, plural } from "../text.js";
import { addUsd, dollars, totalTokens } from "../usage.js";

export const DEFAULT_HOST_SECONDS = 120;

export const AGENT_UNMETERED =
  "This agent does not report its tokens while it works, so max_session_tokens and limits in dollars cannot hold. " +
  "Use max_agent_iterations or max_session_seconds.";

export const stop = (reason: StopReason, message: string): Failure => failure("ProviderError", message, { reason });

/** The stop that a session has earned by its model calls, if it may make no more. */
export function spentLimit(state: SessionState, { namesCacheReads }: Rules): Failure | undefined {
  const { limits, iterations, usage, earlierUsd = 0 } = state;
  const reached = (key: StopReason & keyof Limits, what: string, or = "give it a smaller task"): Failure =>
    stop(key, `The agent ${what} without finishing (${key}: ${limits[key]}). Raise ${key}, or ${or}.`);
  const { max_agent_iterations: calls, max_session_tokens: tokens, max_session_usd: usd } = limits;
  if (iterations >= calls) return reached("max_agent_iterations", `made ${plural(iterations, "model call")}`);
  if (tokens !== null && totalTokens(usage) >= tokens) {
    const used = `used ${totalTokens(usage)} tokens`;
    if (!namesCacheReads || usage.cache_read_tokens === 0) return reached("max_session_tokens", used);
    const cached = `${used}, of which ${usage.cache_read_tokens} were cache reads,`;
    return reached("max_session_tokens", cached, "set max_session_usd, which counts cache reads at their lower price");
  }
  const inAll = addUsd(earlierUsd, usage.cost_usd);
  if (inAll >= (limits.max_conversation_usd ?? Infinity))
    return reached("max_conversation_usd", `has spent ${dollars(inAll)} on this conversation`, "start a new one");
  if (usd === null || usage.cost_usd < usd) return undefined;
  return reached("max_session_usd", `spent ${dollars(usage.cost_usd)}`, "use a cheaper model");
}

/** The lower of a session's two limits on time. `timeout_seconds` is its step's own. */
export type TimeLimit = { key: "timeout_seconds" | "max_session_seconds"; seconds: number };

export function timeStop(reason: TimeLimit["key"], message: string): Failure {
  return failure(reason === "timeout_seconds" ? "AgentTimeoutError" : "ProviderError", message, { reason });
}

const asksToWait = (ms: number): string => `The provider asks for a wait of ${duration(ms)}`;

/** The stop for a wait that the provider names, and that would end after the session's deadline. */
export function waitPastDeadline({ key, seconds }: TimeLimit, ms: number, words: string): Failure {
  const cause = `${asksToWait(ms)}, and the agent would run out of time (${key}: ${seconds}).`;
  return timeStop(key, `${cause} ${words} Resume it after that, raise ${key}, or give fallback_models.`);
}

/** With `namedMs`, the provider has named a wait that cannot end within the limit. */
export function outlasted({ max_outage_seconds: seconds }: Limits, absence: Absence, namedMs?: number): Failure {
  const what = namedMs
    ? `${asksToWait(namedMs)}, which is too long`
    : `The provider stayed away for ${duration(absence.ms)}`;
  const advice = "Resume it when the provider is back, raise max_outage_seconds, or give fallback_models.";
  return failure("ProviderError", `${what} (max_outage_seconds: ${seconds}). ${absence.message} ${advice}`);
}

export function failsAlone({ message, ms }: Absence): Failure {
  const cause = `The provider serves other requests, but has failed at this one for ${duration(ms)}.`;
  return failure("ProviderError", `${cause} ${message} Change what the agent sends, or give fallback_models.`);
}

export function hostAway({ host, hostSeconds = DEFAULT_HOST_SECONDS }: Lineage): string {
  return (
    `The host "${host?.name}" stayed away: this work is tied to it (affinity), and no worker there took it up. ` +
    `Start a worker on that host and resume, or raise affinity_timeout_seconds (${hostSeconds}). ` +
    "To go on elsewhere, without the files that are there, resume with --fresh."
  );
}

/** A sub-agent's limits: its parent's, less what that has used. Undefined if one of them is used up. */
export function limitsLeft({ limits, usage, earlierUsd = 0 }: SessionState, leftMs: number): Limits | undefined {
  const { max_session_tokens: tokens, max_session_usd: usd, max_conversation_usd: inAll } = limits;
  const left = {
    max_session_seconds: Math.floor(leftMs) / 1000,
    max_session_tokens: tokens === null ? null : tokens - totalTokens(usage),
    max_session_usd: usd === null ? null : addUsd(usd, -usage.cost_usd),
    ...(inAll && { max_conversation_usd: addUsd(inAll, -earlierUsd - usage.cost_usd) }),
  };
  if (Object.values(left).some((amount) => amount !== null && amount <= 0)) return undefined;
  // A stuck sub-agent is its parent's to deal with, and only the parent asks a person.
  return { ...limits, ...left, on_stuck: "stop" };
}
