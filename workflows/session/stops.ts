import type { StopReason } from "../../src/core/failure.js";
import type { GuardStop } from "../../src/core/guards/types.js";
import type { Budget } from "../../src/core/session.js";
import { plural } from "../../src/core/text.js";
import { dollars, totalTokens } from "../../src/core/usage.js";
import { hostAway } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import type { Session } from "./session.js";

function stop(reason: StopReason, message: string): Error {
  return fail("ProviderError", message, { reason });
}

/** The stop that the session has earned, if it may not call the model again. */
export function limitReached(session: Session): Error | undefined {
  const { limits, iterations, usage } = session.state;
  const { max_agent_iterations: calls, max_session_tokens: tokens, max_session_usd: usd } = limits;
  if (session.clock.leftMs <= 0) return outOfTime(session);
  if (iterations >= calls) {
    return stop(
      "max_agent_iterations",
      `The agent made ${plural(iterations, "model call")} without finishing (max_agent_iterations: ${calls}). ` +
        "Raise max_agent_iterations, or give it a smaller task.",
    );
  }
  if (tokens !== null && totalTokens(usage) >= tokens) {
    return stop(
      "max_session_tokens",
      `The agent used ${totalTokens(usage)} tokens without finishing (max_session_tokens: ${tokens}). ` +
        "Raise max_session_tokens, or give it a smaller task.",
    );
  }
  if (usd !== null && usage.cost_usd >= usd) {
    return stop(
      "max_session_usd",
      `The agent spent ${dollars(usage.cost_usd)} without finishing (max_session_usd: ${usd}). ` +
        "Raise max_session_usd, or use a cheaper model.",
    );
  }
  return undefined;
}

export function outOfTime(session: Session): Error {
  const { limits, waitedMs, lineage, struggle } = session.state;
  const { timeoutSeconds } = session.options;
  const own = timeoutSeconds !== undefined && timeoutSeconds <= limits.max_session_seconds;
  const [key, seconds] = own
    ? (["timeout_seconds", timeoutSeconds] as const)
    : (["max_session_seconds", limits.max_session_seconds] as const);
  const doing = session.status.in_flight.slice(0, 3).join(", ") || session.lastInFlight;
  const waited = waitedMs + (session.waitingSince === undefined ? 0 : Date.now() - session.waitingSince);
  const message = [
    `The agent ran out of time${doing ? ` during ${doing}` : ""} (${key}: ${seconds}).`,
    waited > 0 &&
      `It spent ${(Math.min(waited / 1000, seconds)).toFixed(1)} s of that waiting on rate limits and retries.`,
    struggle.lastFault,
    session.hostAway ? hostAway(lineage) : `Raise ${key} if the task needs longer.`,
  ];
  return fail(own ? "AgentTimeoutError" : "ProviderError", message.filter(Boolean).join(" "), { reason: key });
}

export function overBudget(budget: Budget, spent: number): Error {
  const message = `The run has spent ${dollars(spent)} (max_run_usd: ${budget.usd}). Raise max_run_usd and resume it.`;
  return fail("ProviderError", message, { reason: "max_run_usd", budget: budget.id });
}

/** Stops the session for a guard or, under `on_stuck: ask`, lets a person put it on another path. */
export async function stuck(session: Session, { reason, message }: GuardStop): Promise<void> {
  // A person has already stepped in. Their message clears the counts, and the model has yet to read it.
  if (session.state.inbox.length > 0) return;
  if (session.state.limits.on_stuck === "stop") throw stop(reason, message);
  const text = await session.ask({
    kind: "stuck",
    text: `${message}\n\nAnswer "stop", or tell the agent what to do.`,
    choices: [{ value: "stop", label: "Stop the session" }],
    free_text: true,
  });
  if (text === "stop") throw stop(reason, message);
  session.state.inbox.push(text?.trim() || "Go on.");
}
