import { sleep, workflowInfo } from "@temporalio/workflow";
import type { Cut, ModelCall, ModelOutcome } from "../../src/core/activities.js";
import { DEFAULT_RETRY, type Retry } from "../../src/core/plan.js";
import { clip, plural } from "../../src/core/text.js";
import type { Entry, Reply } from "../../src/core/transcript.js";
import { addUsage } from "../../src/core/usage.js";
import { dispatch } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import { index } from "../common/visibility.js";
import type { Session } from "./session.js";
import { overBudget } from "./stops.js";

export type Replied = Extract<ModelOutcome, { kind: "reply" }>;
type Fault = Extract<ModelOutcome, { kind: "fault" }>;

const LAST_CALLS = 3;
const MAX_OVERFLOWS = 3;
/** With fewer replies than this between two compactions, the model is reading what cannot fit. */
const REPLIES_BETWEEN_COMPACTIONS = 3;
const MAX_LAST_TEXT = 8000;

/** Makes one attempt at the next reply. Gives undefined after a wait, a fault or a compaction: ask again. */
export async function askModel(session: Session): Promise<Replied | undefined> {
  const { state, log } = session;
  session.deliver();
  urgeToFinish(session);
  const outcome = await send(session);
  if (outcome.kind === "cut") {
    await afterCut(session);
    return undefined;
  }
  if (outcome.worker) settleIn(session, outcome.worker);
  switch (outcome.kind) {
    case "reply":
      log.accept(outcome.entry);
      state.usage = addUsage(state.usage, outcome.usage);
      state.iterations++;
      state.struggle = { faults: 0, overflows: 0, waited: false };
      state.cutOffs = outcome.fault?.kind === "cut_off" ? state.cutOffs + 1 : 0;
      if (outcome.entry.text.trim()) state.lastText = clip(outcome.entry.text, MAX_LAST_TEXT);
      session.observe({ type: "reply" });
      return outcome;
    case "compacted":
      log.accept(outcome.entry);
      state.usage = addUsage(state.usage, outcome.usage);
      afterCompaction(session);
      return undefined;
    case "wait":
      await session.wait(outcome.ms, "a wait for the rate limit");
      state.struggle.waited = true;
      return undefined;
    case "over_budget":
      throw overBudget(outcome.budget, outcome.spent);
    case "fault":
      state.struggle.waited = false;
      await recover(session, outcome);
      return undefined;
  }
}

async function send(session: Session): Promise<ModelOutcome | Cut> {
  const label = `model call ${session.state.iterations + 1}`;
  const entries = session.log.take();
  const { historyLength } = workflowInfo();
  const call = modelCall(session, entries);
  try {
    return await session.doing(label, () => dispatch("curfewModel", call, session.route(label)));
  } catch (error) {
    // An activity that is cancelled in the task that made it leaves no trace, so its input is not in the history.
    if (workflowInfo().historyLength === historyLength) session.log.restore(entries);
    throw error;
  }
}

function modelCall({ state, log, clock, counters }: Session, entries: Entry[]): ModelCall {
  const { struggle, limits, usage } = state;
  const { budgets } = state.lineage;
  return {
    transcript: log.ref,
    entries: entries.length > 0 ? entries : undefined,
    progress: { counters, usage },
    deadline: clock.deadline,
    first: state.iterations === 0 || undefined,
    priced: limits.max_session_usd !== null || Boolean(budgets?.length) || undefined,
    budgets,
    waited: struggle.waited || undefined,
    overflows: struggle.window === "full" ? struggle.overflows : undefined,
    compacted: struggle.window === "compacted" || undefined,
  };
}

/** A call is cut with time left if its deadline has since moved, or if the worker's clock is ahead. Do not spin. */
export async function afterCut({ clock }: Session): Promise<void> {
  if (clock.leftMs > 0) await sleep(Math.min(clock.leftMs, 250), { summary: "after an interrupted call" });
}

function afterCompaction(session: Session): void {
  const { state } = session;
  state.struggle = { faults: 0, overflows: state.struggle.overflows, waited: false, window: "compacted" };
  // The guards forget what was read. If they did so on every turn, reading and compacting could go round unseen.
  const replies = state.iterations - (state.compactedAt ?? Number.NEGATIVE_INFINITY);
  if (replies >= REPLIES_BETWEEN_COMPACTIONS) session.observe({ type: "compacted" });
  state.compactedAt = state.iterations;
}

function urgeToFinish({ state, log, input, options }: Session): void {
  const left = state.limits.max_agent_iterations - state.iterations;
  if (left > LAST_CALLS && state.urgedAt !== undefined) {
    state.urgedAt = undefined;
    log.write({ role: "user", by: "curfew", text: `Your limit was raised: you now have ${left} replies left.` });
  }
  if (left > LAST_CALLS || state.urgedAt === state.iterations || !(options.allTools || input.tools?.length)) return;
  state.urgedAt = state.iterations;
  const text =
    left === 1
      ? "This is your last reply. Finish now: give your final answer with what you have."
      : `You have ${left} replies left, this one included. Finish with what you have.`;
  log.write({ role: "user", by: "curfew", text });
}

/** Learns, from the first worker to answer, what a session that a plain client started cannot know. */
function settleIn({ state, options }: Session, worker: NonNullable<ModelOutcome["worker"]>): void {
  const { lineage } = state;
  state.priced = worker.priced;
  // For a file's session, the file's affinity decides.
  if (options.pin || (worker.hostBound && !options.file)) lineage.host ??= worker.host;
  if (lineage.indexed !== undefined) return;
  lineage.indexed = worker.indexed;
  index(lineage, { CurfewAgent: options.agent });
}

async function recover(session: Session, { fault, message, retryAfterMs }: Fault): Promise<void> {
  const { struggle } = session.state;
  if (fault === "overflow") {
    if (++struggle.overflows > MAX_OVERFLOWS) {
      throw fail("ProviderError", `The conversation does not fit the model's window, even when compacted. ${message}`);
    }
    struggle.window = "full";
    struggle.lastFault = message;
    return;
  }
  if (fault === "too_long") throw fail("ProviderError", `${message} ${struggle.lastFault}`);
  const retry = session.options.retry ?? DEFAULT_RETRY;
  const covered = fault !== "fatal" && retry.on.includes(fault === "timeout" ? "timeout" : "provider_error");
  if (++struggle.faults >= retry.attempts || !covered) {
    throw fail("ProviderError", struggle.faults > 1 ? `${message} (${plural(struggle.faults, "attempt")})` : message);
  }
  struggle.lastFault = message;
  await session.wait(pauseMs(retry, struggle.faults, retryAfterMs), "a pause before a retry");
}

function pauseMs({ backoff, delaySeconds }: Retry, attempt: number, retryAfterMs: number | undefined): number {
  const capMs = Math.max(30, delaySeconds) * 1000;
  if (retryAfterMs !== undefined) return Math.min(retryAfterMs, capMs);
  const ms = delaySeconds * 1000 * (backoff === "fixed" ? 1 : 2 ** (attempt - 1));
  return Math.min(ms, capMs) * (1 + Math.random() / 4);
}

/** Tells the model why its reply was no answer, or fails the session once it has been told often enough. */
export function correct({ state, log, options }: Session, reply: Reply, fault: NonNullable<Replied["fault"]>): void {
  const retry = options.retry ?? DEFAULT_RETRY;
  // Each attempt has its own corrections. Replies that fill max_tokens are the dearest, and get only one attempt's.
  if (state.cutOffs > retry.corrections) {
    const cause = `The model's reply was cut off at the limit on output tokens, ${plural(state.cutOffs, "time")} in a row.`;
    throw fail("ProviderError", `${cause} Raise max_tokens or the model's context window, or ask for less.`);
  }
  const allowed = (retry.corrections + 1) * (retry.on.includes("provider_error") ? retry.attempts : 1);
  if (fault.kind !== "cut_off" && ++state.corrections >= allowed) {
    const cause = `The model gave no usable answer in ${plural(state.corrections, "attempt")}.`;
    const type = fault.kind === "wrong_answer" ? "ValidationError" : "ProviderError";
    throw fail(type, `${cause} It was last told: ${fault.text}`);
  }
  // Where the reply has calls, their results have said it.
  if (reply.calls.length === 0) log.write({ role: "user", by: "curfew", text: fault.text });
}
