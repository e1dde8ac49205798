// Which of a session's models is asked, and what the session is told when none can be.
import { setTimeout as sleep } from "node:timers/promises";
import type { Away, ModelCall, ModelOutcome, Usage } from "../../src/core/stored/index.js";
import { addUsage, NO_USAGE } from "../../src/core/usage.js";
import type { ProviderProblem } from "../model/availability.js";
import type { ModelFault } from "../model/faults.js";
import { SHORT_WAIT_MS } from "../model/pace.js";
import type { Model } from "../model/types.js";

/** A request that has failed so often before may be at fault itself. */
const SUSPECT_AFTER = 2;
/** A reply as recent as this shows that the provider is serving. */
const SERVING_MS = 1000;

export interface Requests {
  call: ModelCall;
  signal: AbortSignal;
  /** Makes one request. */
  ask(model: Model): Promise<ModelOutcome | ModelFault>;
  /** Makes the least request that there is, and gives its cost if it is served. */
  probe(model: Model): Promise<Usage | undefined>;
}

/** `problem` is there if another model might do better, and `now` if this one is not worth waiting for. */
type Tried = { outcome: ModelOutcome; problem?: ProviderProblem; now?: boolean };
type Passed = Tried & { problem: ProviderProblem };

/** Asks the first model that is not away, spent or gone. */
export async function askInOrder(models: Model[], requests: Requests): Promise<ModelOutcome> {
  const { leftMs = 0 } = requests.call.outage ?? {};
  const startedAt = Date.now();
  const passed: Passed[] = [];
  for (const model of models) {
    const isLast = model === models.at(-1);
    const { problem, now, ...tried } = await tryModel(model, requests, isLast);
    const outcome = models.length > 1 ? credited(tried.outcome, model.id, passed[0]?.problem.message) : tried.outcome;
    if (!problem) return withProbes(outcome, passed);
    passed.push({ outcome, problem });
    const bearable = problem.cause === "rate_limit" && !requests.call.outage?.waits ? Number.POSITIVE_INFINITY : leftMs;
    if (!now && !model.availability.lasting && (outcome.kind === "wait" ? outcome.ms : 0) < bearable) break;
  }
  return withProbes({ ...bestOf(passed, Date.now() - startedAt), usage: undefined } as ModelOutcome, passed);
}

/** Adds what the probes of the models that were passed over have cost. */
function withProbes(outcome: ModelOutcome, passed: Passed[]): ModelOutcome {
  const paid = passed.flatMap((each) => each.outcome.usage ?? []);
  return paid.length > 0 ? { ...outcome, usage: paid.reduce(addUsage, outcome.usage ?? NO_USAGE) } : outcome;
}

async function tryModel(model: Model, { call, signal, ask, probe }: Requests, isLast: boolean): Promise<Tried> {
  const { availability } = model;
  const { pace } = availability;
  const { waits = false, proven = false, failures = 0 } = call.outage ?? {};
  availability.reached ||= proven;
  let turnMs = pace.admit(call.waited === true);
  for (; turnMs > 0 && turnMs <= SHORT_WAIT_MS; turnMs = pace.admit(true)) await sleep(turnMs, undefined, { signal });
  const known = availability.problem;
  if (turnMs > 0)
    return known?.cause === "rate_limit" ? waiting(known, turnMs) : { outcome: { kind: "wait", ms: turnMs } };

  const canWaitFor = ({ cause, until }: ProviderProblem) => waits && (cause === "outage" || until !== undefined);
  // A session that can neither wait nor go elsewhere makes its own request, and takes what comes.
  const holdsBack = known && (canWaitFor(known) || (!isLast && availability.lasting));
  const result = holdsBack ? await availability.through(signal, () => ask(model)) : await ask(model);
  if (typeof result === "number") {
    const problem = availability.problem ?? (known as ProviderProblem);
    if (canWaitFor(problem)) return waiting(problem, result);
    const fault = problem.cause === "outage" ? "transient" : "fatal";
    const halts = isDead(problem.cause, model);
    return { outcome: { kind: "fault", fault, message: problem.message, halts }, problem };
  }
  if (result.kind !== "failed") return { outcome: result };
  const { fault, message, retryAfterMs, away, gateway, usage } = result;
  const problem = availability.refused(result);
  if (fault === "rate_limit") return waiting(problem as ProviderProblem, Math.max(pace.admit(false), SHORT_WAIT_MS));
  const erring = away === "erring" || gateway === true;
  const suspect = erring && failures >= SUSPECT_AFTER;
  // A request that was paid for is never made without limit.
  if (problem && canWaitFor(problem) && !usage) {
    const serving = Date.now() - availability.repliedAt < SERVING_MS;
    const paid = suspect && !serving && !retryAfterMs ? await probe(model) : undefined;
    const alone = suspect && (serving || paid !== undefined);
    const erred = erring ? (alone ? "alone" : "perhaps_alone") : undefined;
    return { ...waiting(problem, availability.pauseMs, erred, paid), now: alone };
  }
  const outcome = { kind: "fault", fault, message, retryAfterMs, usage, halts: isDead(away, model) } as const;
  // A provider that has never answered is not waited for, but the session's last attempt goes to the next model.
  if (!suspect || problem) return { outcome, problem: usage ? undefined : problem };
  // If the provider serves nothing at all, the later items would only be lost too.
  const served = usage ?? (call.item ? await probe(model) : undefined);
  const last = { ...outcome, usage: served, halts: (call.item !== undefined && !served) || undefined };
  return { outcome: last, problem: { cause: "outage", message, since: Date.now() }, now: true };
}

/** Whether every later request is sure to fail too. A model that has never replied may be only one item's slip. */
function isDead(cause: string | undefined, { availability }: Model): true | undefined {
  return cause === "quota" || cause === "key" || (cause === "gone" && availability.repliedAt > 0) || undefined;
}

export function waiting(problem: ProviderProblem, leastMs: number, erred?: Away["erred"], usage?: Usage): Passed {
  const { cause, message, until = 0 } = problem;
  const namedMs = until - Date.now();
  const named = namedMs > 0 || undefined;
  const away = { cause: cause === "outage" ? cause : "rate_limit", message, erred, named } as const;
  return { outcome: { kind: "wait", ms: Math.max(namedMs, leastMs), away, usage }, problem };
}

/** The shortest wait, or else the fault that is worth another attempt, with what each model was told. */
function bestOf(passed: Passed[], tookMs: number): ModelOutcome {
  const rank = (outcome: ModelOutcome) =>
    outcome.kind === "wait"
      ? outcome.ms
      : Number.MAX_SAFE_INTEGER - Number("fault" in outcome && outcome.fault !== "fatal");
  const best = passed.map(({ outcome }) => outcome).reduce((a, b) => (rank(b) < rank(a) ? b : a));
  const message = passed.map(({ problem }) => problem.message).join(" ");
  if (best.kind === "wait" && best.away) return { ...best, away: { ...best.away, message, tookMs } };
  return best.kind === "fault" ? { ...best, message } : best;
}

/** Says which model did the work, and for a fallback why. */
export function credited(outcome: ModelOutcome, id: string, passedOver?: string): ModelOutcome {
  if (!outcome.usage) return outcome;
  const usage = { ...outcome.usage, models: { [id]: outcome.usage } };
  if (outcome.kind !== "reply") return { ...outcome, usage };
  return { ...outcome, usage, entry: { ...outcome.entry, model: id }, passedOver };
}
