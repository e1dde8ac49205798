// Which of a session's models is asked, and what the session is told when none can be.

import { setTimeout as sleep } from "node:timers/promises";
import type { ModelCall, ModelOutcome } from "../../src/core/activities.js";
import type { Usage } from "../../src/core/usage.js";
import type { Trouble } from "../model/availability.js";
import type { Model, ModelFault } from "../model/types.js";

/** A longer wait is the workflow's, where it shows in the Web UI and holds no slot. */
export const SHORT_WAIT_MS = 100;

/** A request that failed. With `trouble`, the fault is the provider's. */
export interface Refused {
  kind: "refused";
  fault: ModelFault;
  trouble?: Trouble;
  usage?: Usage;
}

export interface Asking {
  call: ModelCall;
  signal: AbortSignal;
  /** Makes one request. */
  ask(model: Model): Promise<ModelOutcome | Refused>;
}

/** `trouble` is there if another model might do better. */
type Tried = { outcome: ModelOutcome; trouble?: Trouble };

/** Asks the first model that is not away, spent or gone. */
export async function askInOrder(models: Model[], asking: Asking): Promise<ModelOutcome> {
  const { leftMs = 0 } = asking.call.outage ?? {};
  const startedAt = Date.now();
  const passed: Required<Tried>[] = [];
  for (const model of models) {
    const isLast = model === models.at(-1);
    const { outcome, trouble } = await tryModel(model, asking, isLast);
    if (!trouble) return models.length > 1 ? credited(outcome, model, passed[0]?.trouble) : outcome;
    passed.push({ outcome, trouble });
    const bearable = trouble.cause === "rate_limit" && !asking.call.outage?.waits ? Number.POSITIVE_INFINITY : leftMs;
    if (!model.availability.lasting && (outcome.kind === "wait" ? outcome.ms : 0) < bearable) break;
  }
  return bestOf(passed, Date.now() - startedAt);
}

async function tryModel(model: Model, { call, signal, ask }: Asking, isLast: boolean): Promise<Tried> {
  const { availability } = model;
  const { waits = false, proven = false } = call.outage ?? {};
  availability.proven ||= proven;
  let turnMs = model.admit(call.waited === true);
  for (; turnMs > 0 && turnMs <= SHORT_WAIT_MS; turnMs = model.admit(true)) await sleep(turnMs, undefined, { signal });
  const known = availability.trouble;
  if (turnMs > 0)
    return known?.cause === "rate_limit" ? waiting(known, turnMs) : { outcome: { kind: "wait", ms: turnMs } };

  const canWaitFor = ({ cause, until }: Trouble) => waits && (cause === "outage" || until !== undefined);
  // One that can neither wait nor go elsewhere makes its own request, and takes what comes.
  const heeds = known && (canWaitFor(known) || (!isLast && availability.lasting));
  const result = heeds ? await availability.through(signal, () => ask(model)) : await ask(model);
  if (typeof result === "number") {
    const trouble = availability.trouble ?? (known as Trouble);
    if (canWaitFor(trouble)) return waiting(trouble, result);
    const fault = trouble.cause === "outage" ? "transient" : "fatal";
    return { outcome: { kind: "fault", fault, message: trouble.message }, trouble };
  }
  if (result.kind !== "refused") return { outcome: result };
  const { trouble, usage } = result;
  const { fault, message, retryAfterMs } = result.fault;
  if (fault === "rate_limit") return waiting(trouble as Trouble, Math.max(model.admit(false), SHORT_WAIT_MS));
  // What has been paid for must be counted, which only a fault is.
  if (trouble && canWaitFor(trouble) && !usage) return waiting(trouble, availability.pauseMs);
  return { outcome: { kind: "fault", fault, message, retryAfterMs, usage }, trouble: usage ? undefined : trouble };
}

function waiting(trouble: Trouble, leastMs: number): Required<Tried> {
  const { cause, message, until = 0 } = trouble;
  const namedMs = until - Date.now();
  const away = {
    cause: cause === "outage" ? cause : "rate_limit",
    message,
    ...(namedMs > 0 && { named: true as const }),
  } as const;
  return { outcome: { kind: "wait", ms: Math.max(namedMs, leastMs), away }, trouble };
}

/** The shortest wait, or else the fault that is worth another attempt, with what each model was told. */
function bestOf(passed: Required<Tried>[], tookMs: number): ModelOutcome {
  const rank = (outcome: ModelOutcome) =>
    outcome.kind === "wait"
      ? outcome.ms
      : Number.MAX_SAFE_INTEGER - Number("fault" in outcome && outcome.fault !== "fatal");
  const best = passed.map(({ outcome }) => outcome).reduce((a, b) => (rank(b) < rank(a) ? b : a));
  const message = passed.map(({ trouble }) => trouble.message).join(" ");
  if (best.kind === "wait" && best.away) return { ...best, away: { ...best.away, message, tookMs } };
  return best.kind === "fault" ? { ...best, message } : best;
}

/** Says which model did the work, and for a fallback why. */
function credited(outcome: ModelOutcome, { id }: Model, first: Trouble | undefined): ModelOutcome {
  if (!("usage" in outcome) || !outcome.usage) return outcome;
  const usage = { ...outcome.usage, models: { [id]: outcome.usage } };
  if (outcome.kind !== "reply") return { ...outcome, usage };
  return { ...outcome, usage, entry: { ...outcome.entry, model: id }, passedOver: first?.message };
}
