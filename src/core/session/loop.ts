import type { GuardStop } from "../guards/index.js";
import { countCorrection } from "../limits/retries.js";
import { spentLimit, stop } from "../limits/stops.js";
import type { Failure, ModelReplied } from "../stored/index.js";
import { runCalls } from "./calls.js";
import { checkAnswer } from "./check.js";
import { bringsOwnTools } from "./coding-agent.js";
import type { Effects } from "./effects.js";
import { askModel } from "./model.js";
import type { Session } from "./session.js";
import { gaveUp, needsReview } from "./unfinished.js";

type LoopEnd = { kind: "answered"; reply: ModelReplied } | { kind: "failed"; failure: Failure };
type TurnOutcome = LoopEnd | { kind: "worked" | "corrected" | "steered" | "waited" | "compacted" | "retrying" | "cut" };

export async function runLoop(session: Session, effects: Effects): Promise<LoopEnd | { kind: "history_is_long" }> {
  while (!effects.historyIsLong()) {
    const turn = await takeTurn(session, effects);
    if (turn.kind === "answered" || turn.kind === "failed") return turn;
  }
  return { kind: "history_is_long" };
}

async function takeTurn(session: Session, effects: Effects): Promise<TurnOutcome> {
  const { state, clock, rules } = session;
  const spent = () => spentLimit(state, rules);
  // A person's message that came too late for the answer gets a reply of its own, if the limits leave room.
  const steered = () => state.inbox.length > 0 && clock.leftMs > 0 && !spent();
  if (clock.leftMs <= 0) throw effects.outOfTime();
  const limit = spent();
  if (limit) return { kind: "failed", failure: limit };

  deliverMessages(session);
  urgeToFinish(session);
  const reply = await askModel(session, effects);
  if (reply.kind !== "reply") return reply;
  const blocked = session.mayGiveUp && !steered() && gaveUp(reply, session.input.output);
  if (blocked) return { kind: "failed", failure: blocked };

  const calls = await runCalls(session, effects, reply);
  if (calls.stopped !== undefined) return { kind: "failed", failure: stop("guard", calls.stopped) };
  const verdict = reply.fault?.kind === "runaway" ? session.observe({ type: "runaway" }) : calls.stuck;
  const stopped = verdict?.kind === "stop" && (await askOrStop(session, effects, verdict));
  if (stopped) return { kind: "failed", failure: stopped };
  const voided = calls.voidAnswer();

  const fault = reply.fault ?? (voided?.by === "failure" ? { kind: "no_answer", text: voided.text } : undefined);
  if (fault) {
    const failure = countCorrection(state, fault, session.retry);
    if (failure) return { kind: "failed", failure };
    // Where the reply has calls, their results have said it.
    if (reply.entry.calls.length === 0) session.tell(fault.text);
    if (verdict?.kind === "warn") session.tell(verdict.text);
    return { kind: "corrected" };
  }
  if (!reply.answer && rules.renewsCorrections) state.corrections = 0;
  if (!reply.answer || voided) return { kind: "worked" };
  if (steered()) return { kind: "steered" };
  if (session.input.check === undefined) {
    const doubt = session.options.unattended && needsReview(reply, state.calls);
    return doubt ? { kind: "failed", failure: doubt } : { kind: "answered", reply };
  }
  const checked = await checkAnswer(session, effects, session.input.check, reply);
  if (typeof checked !== "string") return { kind: "failed", failure: checked };
  if (checked === "again") return { kind: "corrected" };
  return steered() ? { kind: "steered" } : { kind: "answered", reply };
}

function deliverMessages(session: Session): void {
  for (const text of session.state.inbox.splice(0)) {
    session.log.write({ role: "user", text });
    session.observe({ type: "user" });
  }
}

function urgeToFinish(session: Session): void {
  const { state, input, options, rules } = session;
  const left = state.limits.max_agent_iterations - state.iterations;
  if (left > rules.lastReplies) {
    if (state.urgedAt !== undefined) session.tell(`Your limit was raised: you now have ${left} replies left.`);
    state.urgedAt = undefined;
  } else if (state.urgedAt !== state.iterations && (options.allTools || input.tools?.length || bringsOwnTools(state))) {
    state.urgedAt = state.iterations;
    session.tell(
      left === 1
        ? "This is your last reply. Finish now: give your final answer with what you have."
        : `You have ${left} replies left, this one included. Finish with what you have.`,
    );
  }
}

/** Gives a guard's stop, unless a person puts the agent on another path. */
async function askOrStop(
  { state }: Session,
  effects: Effects,
  { reason, message }: GuardStop,
): Promise<Failure | undefined> {
  // A person has already stepped in. Their message clears the counts, and the model has yet to read it.
  if (state.inbox.length > 0) return undefined;
  if (state.limits.on_stuck === "stop") return stop(reason, message);
  const text = await effects.ask({
    kind: "stuck",
    text: `${message}\n\nAnswer "stop", or tell the agent what to do.`,
    choices: [{ value: "stop", label: "Stop the session" }],
    free_text: true,
  });
  if (text === "stop") return stop(reason, message);
  state.inbox.push(text?.trim() || "Go on.");
  return undefined;
}
