// The workflow around the agent loop, which is in src/core/session/loop.ts.
import { CancellationScope, defineQuery, defineUpdate, setHandler, uuid4, workflowInfo } from "@temporalio/workflow";
import { withPlaceholders } from "../src/core/attachments.js";
import { isObject, type Json, quoteLongIntegers } from "../src/core/json.js";
import { changeProblem, limitsDollars } from "../src/core/limits/changes.js";
import { underCeilings } from "../src/core/limits/layers.js";
import { resolveLimits, startingLimits } from "../src/core/limits/settings.js";
import { RULES_VERSION, rulesOf } from "../src/core/rules/index.js";
import { unmeasuredIn } from "../src/core/session/coding-agent.js";
import { areStepOptions, type ExactSessionResult, isName, sessionInputProblem } from "../src/core/session/input.js";
import { messageFrom } from "../src/core/session/kept.js";
import { runLoop } from "../src/core/session/loop.js";
import { initialState, Session } from "../src/core/session/session.js";
import { SESSION_ENDING, SET_LIMITS } from "../src/core/status.js";
import type { Limits, StoredSessionInput, Terms, Unmeasured } from "../src/core/stored/index.js";
import { withState } from "../src/core/transcript.js";
import { addUsage, totalTokens } from "../src/core/usage.js";
import { patienceMs, shortActivity } from "./common/dispatch.js";
import { fail, ignoreLoss, raise } from "./common/failures.js";
import { Lifecycle, rawJson } from "./common/lifecycle.js";
import { changeCap, onLimitsChange } from "./common/limits.js";
import { postStop } from "./common/notices.js";
import { setMemos } from "./common/visibility.js";
import { TemporalEffects } from "./session/effects.js";

/** What a session that continues as new has in its transcript by then. */
const IN_TRANSCRIPT = { prompt: "", messages: undefined, attachments: undefined };

export function runSession(given: StoredSessionInput): Promise<ExactSessionResult> {
  const life = new Lifecycle("leaf");
  return life.run(async () => {
    const session = open(given, life);
    const { input, options, state } = session;
    const { accepted } = options;
    if (accepted)
      return { output: JSON.parse(accepted), exact: accepted, usage: state.usage, counters: session.counters };
    const effects = new TemporalEffects(session);
    let finishing = false;
    const wrote = () => options.file && options.root !== undefined && state.wrote && { wrote: state.wrote };
    const finish = async (ending: string): Promise<void> => {
      finishing = true;
      await saveAndReport(session, effects);
      effects.show(ending);
    };
    life.place = () => effects.lastDoing;
    life.onFailure = async (failure) => {
      if (session.rules.countsAgents && state.agent?.queue) await endAgent(session, state.agent.queue);
      const { counters } = session;
      await finish(failure.message);
      if (!options.depth && failure.reason !== "cancelled") await postStop(state.lineage, failure);
      const { usage, lastText: last_text, lastCalls: last_calls } = state;
      return { ...failure, counters, usage, last_text, last_calls, ...wrote() };
    };
    listen(session, effects, () => life.ending || finishing);
    effects.time.deadline().then(
      () => life.abort(effects.outOfTime()),
      () => undefined,
    );
    if (!input.curfew?.state) await beginTranscript(session);

    const end = await runLoop(session, effects);
    if (end.kind === "failed") throw raise(end.failure);
    if (end.kind === "history_is_long")
      return life.continueAsNew(() => [{ ...input, ...IN_TRANSCRIPT, curfew: { ...options, state } }]);
    await CancellationScope.nonCancellable(() => finish("Finished."));
    const json = end.reply.answer?.json;
    const output = json === undefined ? end.reply.entry.text : (JSON.parse(json) as Json);
    const exact = (options.file || options.unattended) && json !== undefined && json !== JSON.stringify(output);
    const rest = { usage: state.usage, counters: session.counters, ...(exact && { exact: json }), ...wrote() };
    if (!session.rules.keepsDigits || json === undefined || quoteLongIntegers(json) === json)
      return { output, ...rest };
    // The worker's own trace of the session reads its usage.
    const whole = rawJson(`{"output":${json},${JSON.stringify(rest).slice(1)}`);
    return Object.assign(whole, { output, ...rest });
  });
}

function open(given: StoredSessionInput, life: Lifecycle): Session {
  const problem = sessionInputProblem(given) ?? originProblem(given);
  if (problem) throw fail("ValidationError", problem);
  // Clients in other languages send null for what they leave out.
  const input = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null)) as StoredSessionInput;
  const { curfew = {} } = input;
  const key = (): string => uuid4().replaceAll("-", "").slice(0, 20);
  const state = curfew.state ?? initialState(input, { id: workflowInfo().workflowId, at: Date.now(), key: key() });
  if (!curfew.state && curfew.root === undefined) {
    // No workflow of ours started it.
    Object.assign(state.lineage, { rules: RULES_VERSION, unchecked: !areStepOptions(curfew) || undefined });
  }
  life.adopt(state.lineage);
  if (!curfew.state) state.limits = startingLimits(rulesOf(state.lineage.rules), input.limits, curfew.timeoutSeconds);
  return new Session(input, state, { now: () => Date.now(), newId: () => uuid4().slice(0, 8) });
}

/** The `curfew` key is taken on trust only from a parent workflow, or from this one's earlier run. */
function originProblem({ curfew, continue_from }: StoredSessionInput): string | undefined {
  const { workflowId, parent, continuedFromExecutionRunId } = workflowInfo();
  const trusted = continuedFromExecutionRunId || (parent && isObject(curfew) && !curfew.state);
  if (!trusted && !areStepOptions(curfew ?? {})) return `The input's "curfew" is for curfew's own use. Leave it out.`;
  if (continue_from !== workflowId) return undefined;
  return `continue_from: "${workflowId}" is this session's own id. Give the follow-up a new one.`;
}

async function beginTranscript(session: Session): Promise<void> {
  const { input, options, log, state } = session;
  const { continue_from: id, model, fallback_models, output, check } = input;
  const fallbacks = fallback_models?.length ? fallback_models : undefined;
  const { file, folder, depth, provider, effort, resume, advice } = options;
  const { entries, ending, usd } = id
    ? await shortActivity("curfewLoadTranscript", { id, optional: resume }, "copy the earlier conversation")
    : { entries: [] };
  for (const entry of entries) {
    log.accept(entry);
    if (entry.role === "tool") state.servers = withState(state.servers, entry.state);
    // A resume does not make a guess good: some call of the conversation must still work.
    if (options.unattended && entry.role === "tool" && !state.calls?.worked) session.tally(entry);
  }
  if (state.calls) state.calls.denials = 0;
  for (const message of input.messages?.flatMap(messageFrom) ?? []) log.write({ ...message, given: true });
  state.earlierUsd = usd || undefined;
  // An earlier session's system prompt is kept in the input, for sub-agents.
  input.system ??= entries.findLast((entry) => entry.role === "setup")?.system;
  const tools = options.allTools ? ("all" as const) : (input.tools ?? []);
  const asked = { system: input.system, model, fallbacks, tools, output, check };
  const scope = { file, folder, branch: state.lineage.branch, depth, provider, effort };
  const mayGiveUp = session.mayGiveUp || undefined;
  log.write({ role: "setup", ...asked, mayGiveUp, earlierUsd: state.earlierUsd, ...scope });
  const resumed = resume && entries.length > 0;
  // A session that had finished was not stopped, and needs only the advice.
  const lead = resumed ? (ending !== undefined || !advice) && resumption(ending) : input.prompt;
  const text = advice ? [lead, advice].filter(Boolean).join("\n\n") : lead || "";
  if (resumed || !input.attachments?.length) log.write({ role: "user", text });
  else log.write({ role: "user", text: withPlaceholders(text, input.attachments), attachedIn: workflowInfo().runId });
}

function resumption(ending: string | undefined): string {
  const why = ending === undefined ? "." : `: ${ending}`;
  return `This session was stopped${why}\n\nA person has now resumed it, with fresh limits. Go on from where you were.`;
}

/** A stop may come between a coding agent's model calls and the outcome that would have told of them. */
async function endAgent({ state, log }: Session, taskQueue: string): Promise<void> {
  const input = { key: log.ref.key, tokens: totalTokens(state.usage), budgets: state.lineage.budgets };
  const once = { taskQueue, scheduleToStartTimeout: patienceMs(state.lineage), retry: { maximumAttempts: 1 } };
  const used = await shortActivity("curfewEndAgent", input, "end the coding agent", once).catch(ignoreLoss);
  if (used) [state.usage, state.iterations] = [addUsage(state.usage, used.usage), state.iterations + used.modelCalls];
}

/** Puts what is unsent in the history, for a follow-up to find, and tells the parent session what was spent. */
async function saveAndReport({ state, log }: Session, effects: TemporalEffects): Promise<void> {
  // With no transcript yet, a follow-up goes on from this session's own `continue_from`.
  if (log.ref.count > 0) for (const text of state.inbox.splice(0)) log.write({ role: "user", text });
  const entries = log.take();
  await Promise.all([
    effects.report({ usage: state.usage, denials: state.guards.denials, calls: state.calls }),
    entries.length > 0 && shortActivity("curfewRecord", { entries }, "save the last messages").catch(ignoreLoss),
  ]);
}

/** Answers the `status` query, and takes messages and limits until the session `isEnding`. */
function listen(session: Session, effects: TemporalEffects, isEnding: () => boolean): void {
  const { state, input, options, rules } = session;
  const refuse = (problem: string | undefined): void => {
    if (isEnding()) throw fail("ValidationError", SESSION_ENDING);
    if (problem) throw fail("ValidationError", problem);
  };
  setHandler(defineQuery("status"), () => effects.status, { description: "Counters, limits and what is in flight." });
  setHandler(defineUpdate<void, [{ text: string }]>("steer"), ({ text }) => void state.inbox.push(text), {
    description: 'Adds a user message: {"text": "…"}.',
    validator: (message: unknown) => {
      const fits = isObject(message) && isName(message.text);
      refuse(fits ? undefined : 'steer takes an object with a text that is not blank, such as {"text": "Wrap up."}.');
    },
  });
  const terms = (asked?: Unmeasured): Terms => ({
    ceilings: state.ceilings,
    agents: [{ ...unmeasuredIn(state), ...asked, max_repeats: state.limits.max_repeats }],
  });
  const check = (changes: Partial<Limits>, asked?: Unmeasured) =>
    refuse(changeProblem(changes, terms(asked), {}, "session"));
  const setLimits = (changes: Partial<Limits>): Limits => {
    state.limits = underCeilings(resolveLimits(state.limits, changes), state.ceilings);
    if (rules.checksChanges) setMemos({ curfewLimits: state.limits });
    effects.show();
    return state.limits;
  };
  onLimitsChange(
    () => ({ terms: rules.checksChanges ? terms() : undefined }),
    (change) => {
      changeCap(state.lineage, change);
      setLimits(change.limits);
    },
  );
  const update = async (changes: Partial<Limits>): Promise<Limits> => {
    // Only a reply tells what can be counted, and the first may be long in coming.
    if (rules.checksChanges && state.priced === undefined && (limitsDollars(changes) || changes.max_session_tokens)) {
      const { file, provider } = options;
      const setup = { file, provider, model: input.model, fallbacks: input.fallback_models };
      check(changes, await shortActivity("curfewUnmeasured", setup, "check new limits"));
    }
    return setLimits(changes);
  };
  setHandler(defineUpdate<Limits, [Partial<Limits>]>(SET_LIMITS), update, {
    description: 'Changes limits: {"max_session_seconds": 3600}.',
    validator: (changes: Partial<Limits>) => check(changes),
    unfinishedPolicy: "ABANDON",
  });
}
