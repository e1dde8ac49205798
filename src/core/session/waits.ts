// Waiting for a provider, or an MCP server: for a turn, a rate limit or the end of an outage.
import { YEAR_MS } from "../limits/clock.js";
import { DEFAULT_OUTAGE_SECONDS } from "../limits/settings.js";
import { failsAlone, outlasted, waitPastDeadline } from "../limits/stops.js";
import type { Away, Failure, Limits, ModelCall, ModelOutcome, ServerWait } from "../stored/index.js";
import type { Effects } from "./effects.js";
import type { Session } from "./session.js";

/** A worker needs this long to find another model and ask it. */
const FALLBACK_MS = 2000;
/** A try with less time left than this would come to nothing. */
const LAST_TRY_MS = 500;

/** What the worker must know to tell an outage from a fault, and to fall back in time. */
export function outageTerms({ state, clock, retry, rules }: Session): ModelCall["outage"] {
  const { limits, struggle, iterations, lineage } = state;
  if (limits.max_outage_seconds === undefined) return undefined;
  const waits = limits.max_outage_seconds > 0;
  const attempts = struggle.faults + 1 < retry.attempts && retry.on.includes("provider_error") ? YEAR_MS : 0;
  const patience = waits ? patienceMs(limits, "outage") - (struggle.absence?.ms ?? 0) : attempts;
  return {
    waits,
    leftMs: Math.max(0, Math.min(patience, clock.working ? YEAR_MS : clock.leftMs - FALLBACK_MS)),
    proven: iterations > 0 || struggle.absence !== undefined || lineage.proven === true,
    failures: (rules.countsFailures && struggle.faults + (struggle.absence?.errors?.all ?? 0)) || undefined,
  };
}

/** Waits as the worker says, or gives the failure if that is more than the session can bear. */
export async function waitForProvider(
  session: Session,
  effects: Effects,
  { ms: askedMs, away }: Extract<ModelOutcome, { kind: "wait" }>,
): Promise<Failure | undefined> {
  const { state, clock, rules } = session;
  const { limits, struggle } = state;
  if (!away || limits.max_outage_seconds === undefined) {
    await effects.wait(askedMs, { for: "rate_limit", excused: clock.working });
    return undefined;
  }
  const { cause, message, named = false, tookMs = 0, erred } = away;
  const now = session.now();
  const { since = now - tookMs, ms: before = 0, errors } = struggle.absence ?? {};
  const absence = { cause, message, since, ms: before + tookMs, errors };
  struggle.absence = absence;
  const alone = erred === "alone" ? (errors?.alone ?? 0) + 1 : 0;
  if (erred) absence.errors = { all: (errors?.all ?? 0) + 1, alone };
  if (alone > PAUSES_ALONE_MS.length) return failsAlone(absence);
  const ms = Math.max(askedMs, PAUSES_ALONE_MS[alone - 1] ?? 0);
  const leftMs = patienceMs(limits, cause) - absence.ms;
  const waitMs = Math.min(ms, leftMs);
  const excused = clock.working && isBounded(limits, cause, absence.ms + waitMs);
  if (excused) clock.credit(tookMs);
  else if (cause === "outage") state.outageMs = (state.outageMs ?? 0) + tookMs;

  if (leftMs <= 0 || (named && ms > leftMs)) {
    const halts = (named && rules.haltsForQuotas) || undefined;
    return { ...outlasted(limits, absence, named ? ms : undefined), outageUntil: now, halts };
  }
  if (named && !excused && ms >= clock.leftMs)
    return { ...waitPastDeadline(session.timeLimit, ms, message), outageUntil: outageUntil(session) };

  const bound = Math.min(leftMs, excused ? Number.POSITIVE_INFINITY : clock.leftMs);
  const until = now + (named || !Number.isFinite(bound) ? ms : Math.min(bound, YEAR_MS));
  await effects.showWait({ cause, message, named, since: isoOf(since), until: isoOf(until) });
  await effects.wait(waitMs, { for: cause, excused });
  absence.ms += waitMs;
  return undefined;
}

/** Waits on the clock. A wait that would end just before the deadline lasts until then, so that the stop names it. */
export function waitForServer({ clock }: Session, effects: Effects, server: ServerWait): Promise<void> {
  const ms = clock.leftMs - server.ms < LAST_TRY_MS ? clock.leftMs + LAST_TRY_MS : server.ms;
  return effects.wait(ms, { for: "server", server });
}

/** When the limit runs out on the outage that the session is in, if it is in one. */
export function outageUntil({ state: { struggle, limits } }: Session): number | undefined {
  const { absence } = struggle;
  return absence?.cause === "outage" ? absence.since + patienceMs(limits, "outage") : undefined;
}

const isoOf = (ms: number): string => new Date(ms).toISOString();

/** The pauses of a request that errs while others are served. After the last, it has failed. */
const PAUSES_ALONE_MS = [1000, 2000, 4000, 8000, 8000];

/** How long a provider may stay away for this cause. Infinite where only the session's deadline ends the wait. */
function patienceMs({ max_outage_seconds: seconds = 0, session_clock }: Limits, cause: Away["cause"]): number {
  // Someone who sets only a long deadline has a rate limit waited out until then.
  const byDeadline = seconds === 0 || (seconds === DEFAULT_OUTAGE_SECONDS && session_clock !== "working");
  return cause === "rate_limit" && byDeadline ? Number.POSITIVE_INFINITY : seconds * 1000;
}

/** Whether a working clock may stand still for a wait that ends `ms` into an absence. One of the two must bound it. */
function isBounded(limits: Limits, cause: Away["cause"], ms: number): boolean {
  return Number.isFinite(patienceMs(limits, cause)) || ms <= DEFAULT_OUTAGE_SECONDS * 1000;
}
