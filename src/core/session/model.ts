// One attempt at the model's next reply.

import { overBudget } from "../limits/budget.js";
import { countFault, pauseMs, wrongRepliesAllowed } from "../limits/retries.js";
import type { Failure, ModelCall, ModelOutcome, ModelReplied } from "../stored/index.js";
import { clip } from "../text.js";
import { addUsage } from "../usage.js";
import { agentFieldsOfCall, isNewReply, modelCallsIn, noteHolder, onlyTells } from "./coding-agent.js";
import type { Effects } from "./effects.js";
import type { Session } from "./session.js";
import { outageTerms, waitForProvider, waitForServer } from "./waits.js";

type ModelTurn =
  ModelReplied | { kind: "failed"; failure: Failure } | { kind: "waited" | "compacted" | "retrying" | "cut" };

/** With fewer replies than this between two compactions, the model is reading what cannot fit. */
const REPLIES_BETWEEN_COMPACTIONS = 3;
const MAX_LAST_TEXT = 8000;

export async function askModel(session: Session, effects: Effects): Promise<ModelTurn> {
  const { state, log, retry } = session;
  const outcome = await effects.callModel(nextCall(session));
  if (outcome.kind === "cut") {
    await effects.pauseAfterCut();
    return outcome;
  }
  learnOfWorker(session, effects, outcome);
  noteHolder(session, outcome);
  if (outcome.lacking) state.lacking = outcome.lacking;
  if (outcome.usage) state.usage = addUsage(state.usage, outcome.usage);
  state.iterations += modelCallsIn(outcome, session);
  if ("entry" in outcome) log.accept(outcome.entry);
  if (outcome.kind !== "wait") await effects.showWait();
  if (onlyTells(outcome)) return { kind: "waited" };
  switch (outcome.kind) {
    case "reply":
      state.struggle = { faults: 0, overflows: 0, waited: false };
      state.cutOffs = outcome.fault?.kind === "cut_off" ? state.cutOffs + 1 : 0;
      if (outcome.entry.text.trim()) state.lastText = clip(outcome.entry.text, MAX_LAST_TEXT);
      if (isNewReply(outcome)) session.observe({ type: "reply" });
      await noteStandIn(session, effects, outcome);
      return outcome;
    case "ceilings":
      session.keepTo(outcome.ceilings);
      return { kind: "waited" };
    case "compacted": {
      state.struggle = { faults: 0, overflows: state.struggle.overflows, waited: false, window: "compacted" };
      // The guards forget what was read. If they did so on every turn, reading and compacting could go round unseen.
      const replies = state.iterations - (state.compactedAt ?? -Infinity);
      if (replies >= REPLIES_BETWEEN_COMPACTIONS) session.observe({ type: "compacted" });
      state.compactedAt = state.iterations;
      return { kind: "compacted" };
    }
    case "wait": {
      if (outcome.server) return waitForServer(session, effects, outcome.server).then(() => ({ kind: "waited" }));
      const failure = await waitForProvider(session, effects, outcome);
      state.struggle.waited = true;
      return failure ? { kind: "failed", failure } : { kind: "waited" };
    }
    case "over_budget":
      // The cap has been changed since the call was made.
      if (!state.lineage.budgets?.some(({ id, usd }) => id === outcome.budget.id && usd <= outcome.budget.usd))
        return { kind: "retrying" };
      return {
        kind: "failed",
        failure: overBudget(outcome.budget, session.rules.totalsSpending ? undefined : outcome.spent),
      };
    case "fault": {
      const failure = countFault(state.struggle, outcome, retry);
      if (failure) return { kind: "failed", failure };
      if (outcome.fault === "overflow") return { kind: "retrying" };
      const ms = pauseMs(retry, state.struggle.faults, outcome.retryAfterMs, effects.random);
      await effects.wait(ms, { for: "retry" });
      return { kind: "retrying" };
    }
  }
}

async function noteStandIn({ state }: Session, effects: Effects, { entry, passedOver }: ModelReplied): Promise<void> {
  const standIn = passedOver === undefined ? undefined : entry.model;
  if (standIn === state.standIn) return;
  state.standIn = standIn;
  await effects.notice(standIn ? `${standIn} has taken over. ${passedOver}` : `${entry.model} is answering again.`);
}

function nextCall(session: Session): ModelCall {
  const { state, log, clock, counters, rules, retry } = session;
  const { struggle: attempts, limits, usage, iterations, corrections } = state;
  const { budgets } = state.lineage;
  const entries = log.take();
  const last = iterations + 1 >= limits.max_agent_iterations || corrections + 1 >= wrongRepliesAllowed(retry);
  return {
    transcript: log.ref,
    entries: entries.length > 0 ? entries : undefined,
    progress: { counters, usage },
    deadline: clock.deadline,
    first: iterations === 0 || undefined,
    last: (last && rules.marksLastReply) || undefined,
    cutsRunaway: (rules.cutsRunaways && limits.repeat_detection === "progress") || undefined,
    priced: limits.max_session_usd !== null || Boolean(budgets?.length || limits.max_conversation_usd) || undefined,
    ...agentFieldsOfCall(session),
    budgets,
    heeds: rules.heedsWorkers || undefined,
    ceilings: state.ceilings,
    lacking: state.lacking,
    stream: session.input.stream || undefined,
    waited: attempts.waited || undefined,
    overflows: attempts.window === "full" ? attempts.overflows : undefined,
    compacted: attempts.window === "compacted" || undefined,
    outage: outageTerms(session),
  };
}

/** Learns, from the first worker to answer, what a session that a plain client started cannot know. */
function learnOfWorker({ state, options }: Session, effects: Effects, { worker }: ModelOutcome): void {
  if (!worker) return;
  const { lineage } = state;
  state.priced = worker.priced;
  lineage.heartbeatMs ??= worker.heartbeatMs;
  // For a file's session, the file's affinity decides.
  if (options.pin || (worker.hostBound && !options.file)) lineage.host ??= worker.host;
  if (lineage.indexed !== undefined) return;
  lineage.indexed = worker.indexed;
  effects.index();
}
