// To the loop, a coding agent is a model that makes one call at a time. This is all that workflows know of the
// difference. The worker's side of it is activities/session/coding-agent.ts.
import type { ModelOutcome, ModelReplied, PlannedCall, SessionState, Unmeasured } from "../stored/index.js";
import type { Session } from "./session.js";

/** Notes which worker holds the session's coding agent, or else its own MCP servers. */
export function noteHolder({ state, rules }: Session, { agent, queue }: ModelOutcome): void {
  if (agent) state.agent = agent;
  if (queue && rules.staysWithServers) state.holder = { queue };
}

/** The worker that calls go to first. `dispatch` clears its queue once it has gone. */
export const holderOf = (state: SessionState): { queue?: string } | undefined => state.agent ?? state.holder;

export const bringsOwnTools = (state: SessionState): boolean => state.agent !== undefined;

/** Tells the worker of a limit on tokens, which not every agent can keep to. */
export const agentFieldsOfCall = ({ state, rules }: Session) => ({
  metered: (rules.metersAgents && state.limits.max_session_tokens !== null) || undefined,
});

export const agentFieldsOfRun = ({ state }: Session) => ({ byAgent: state.agent && (true as const) });

/** An outcome that only puts the id of the agent's conversation in the history, or what it has consumed. */
export const onlyTells = (outcome: ModelOutcome) => outcome.kind === "opened" || outcome.kind === "counted";

export const modelCallsIn = (outcome: ModelOutcome, { rules }: Session): number =>
  (rules.countsAgents ? outcome.modelCalls : undefined) ?? Number(outcome.kind === "reply" && isNewReply(outcome));

/** An agent's calls come as a reply each, and those that its model wrote together count as one. */
export const isNewReply = (reply: ModelReplied): boolean => !reply.sameReply;

/** An agent may start a call without asking, and the guards then see only its result. */
export const canWithhold = (call: PlannedCall): boolean => !call.watched;

/** What cannot be counted of the session's work, as far as its replies have shown. */
export function unmeasuredIn({ agent, priced }: SessionState): Unmeasured {
  if (agent) return agent.metered && priced ? {} : { dollars: "agent", tokens: !agent.metered || undefined };
  return priced === false ? { dollars: "model" } : {};
}
