// A reply's calls. Each is shown to the guards, run, and shown to them again with its result.
import { bytesIn, ROOM } from "../attachments.js";
import { denialStop, type GuardStop } from "../guards/index.js";
import { hash } from "../hash.js";
import { limitsLeft } from "../limits/stops.js";
import { APPROVE } from "../questions.js";
import type { HandOver, ModelReplied, ToolOutcome, ToolRun } from "../stored/activities.js";
import type { ToolResult } from "../stored/messages.js";
import type { PlannedCall, Reply, Result, ServerState } from "../stored/transcript.js";
import { clip } from "../text.js";
import { callOutcome, FINAL_RESULT, INTERRUPTED_RESULT, isPlanned, NOT_RUN, withState } from "../transcript.js";
import { agentFieldsOfRun, canWithhold } from "./coding-agent.js";
import type { Effects } from "./effects.js";
import type { Session } from "./session.js";
import { waitForServer } from "./waits.js";

/** A call on its way to a result. */
interface PendingCall extends PlannedCall {
  /** The number of the call's result in the transcript. */
  n: number;
  key: string;
  /** For the worker's guards. */
  before(): ToolRun["before"];
  /** What the model took its MCP servers to hold. It has read no result of this reply, so it knows of no loss since. */
  states(): ServerState[] | undefined;
  /** What the call's activity gave, if it ran ahead of its turn. */
  early?: ToolAnswer;
  result?: Result;
  /** The call's share of `ATTACHED_BYTES`. */
  room?: number;
}

type ToolAnswer = Exclude<ToolOutcome, HandOver | { kind: "wait" }>;

interface CallsOutcome {
  /** A guard has stopped the agent, and the calls after that one did not run. */
  stuck?: GuardStop;
  /** One of the worker's own guards has stopped the agent, for this reason. */
  stopped?: string;
  /** Tells the model if its answer does not stand, since it was written in the belief that the calls would go through. */
  voidAnswer(): Voided | undefined;
}

type Voided = { by: "denial" | "failure"; text: string };

/** Calls that run side by side share one message to the server, which takes 4 MB. */
const SIDE_BY_SIDE = 16;
/** For all the results of one reply. A workflow task loads them, and one that cannot finish in time is retried for ever. */
const ATTACHED_BYTES = 2 * ROOM.bytes;
const CALLS_REMEMBERED = 5;

/** Gives each of a reply's calls a result, in the order given. */
export async function runCalls(
  session: Session,
  effects: Effects,
  { entry: reply, fault }: ModelReplied,
): Promise<CallsOutcome> {
  const { log } = session;
  const { ref } = log;
  const { servers } = session.state;
  // For each server, the earliest state that is known counts. One that is lost matches nothing.
  const states = () =>
    [...(servers ?? []), ...calls.flatMap(({ result }) => result?.state ?? [])].reduceRight<ServerState[] | undefined>(
      (known, { server, id = "lost" }) => withState(known, { server, id }),
      undefined,
    );
  const beside = (index: number) => calls.slice(0, index).map(({ result }) => callOutcome(result));
  const calls: PendingCall[] = reply.calls.filter(isPlanned).map((call, index) => ({
    ...call,
    n: log.reserve(),
    key: `${ref.key}-${reply.id}-${index}`,
    states,
    before: () => (index === 0 ? ref : { ...ref, beside: beside(index) }),
  }));
  const voidAnswer = () => voidAnswerIn(session, reply, calls);
  for (const [index, call] of calls.entries()) {
    call.room = calls.reduce((left, { result }) => left - bytesIn(result?.attachments), ATTACHED_BYTES);
    if (!call.early) await runAhead(session, effects, calls.slice(index, index + SIDE_BY_SIDE), call.room);
    // The corrections bound cut replies and wrong answers. Guards that saw them could withhold a call that never ran.
    if (fault?.kind === "cut_off" || (call.tool === FINAL_RESULT && session.input.output)) {
      settle(session, call, { text: call.problem ?? "", error: true });
      continue;
    }
    const stuck = await runGuarded(session, effects, call);
    const stopped = call.result?.stop;
    if (!stuck && stopped === undefined) continue;
    for (const each of calls) if (!each.result) settle(session, each, { text: NOT_RUN, error: true, withheld: true });
    return { stuck, stopped, voidAnswer };
  }
  return { voidAnswer };
}

function voidAnswerIn({ log, counters, rules }: Session, reply: Reply, calls: PendingCall[]): Voided | undefined {
  const answers = reply.calls.filter((call) => !isPlanned(call));
  const results = calls.flatMap(({ tool, result }) => (result && tool !== FINAL_RESULT ? result : []));
  // A call that was withheld because it was denied before has no flag, but the guard has counted it.
  const denied = results.some(({ denied, withheld }) => denied || (withheld && counters.consecutive_denials));
  if (answers.length === 0 || !(denied || results.some(rules.voidsAnswer))) return undefined;
  const text = `This answer was not taken, because a call beside it ${denied ? "was denied" : "failed"}. Read its result, and answer again.`;
  for (const { id, tool } of answers) log.write({ role: "tool", call: id, tool, text, error: true });
  return { by: denied ? "denial" : "failure", text };
}

/** Runs the read-only calls at the head of `calls` side by side. */
async function runAhead(session: Session, effects: Effects, calls: PendingCall[], room: number): Promise<void> {
  const end = calls.findIndex(({ effect }) => effect !== "read");
  const reads = end === -1 ? calls : calls.slice(0, end);
  if (reads.length < 2) return;
  const run = async (call: PendingCall): Promise<void> => {
    call.room = Math.floor(room / reads.length);
    call.early = await runTool(session, effects, call);
  };
  await Promise.all(reads.map(run));
}

async function runGuarded(session: Session, effects: Effects, pending: PendingCall): Promise<GuardStop | undefined> {
  const { state, log } = session;
  const { id, tool, args, effect, problem } = pending;
  const call = { tool, args, readOnly: effect === "read" };
  const last: (typeof state.lastCalls)[number] = { tool: clip(tool, 200), args: clip(args, 1000) };
  state.lastCalls = [...state.lastCalls.slice(1 - CALLS_REMEMBERED), last];
  state.toolCalls++;
  // To wait for a command that is still running is no repeat, so the guards see only a wait that ends.
  if (pending.waits) pending.early = await runTool(session, effects, pending);
  if (pending.result?.pending) return undefined;

  const before = canWithhold(pending) ? session.observe({ type: "call", call }) : undefined;
  if (before?.kind === "stop") return before;
  if (before?.kind === "warn") {
    settle(session, pending, { text: problem ?? "", error: true, withheld: true });
    return void log.write({ role: "warning", call: id, text: before.text });
  }
  const result: Result = problem
    ? settle(session, pending, { text: problem, error: true, denied: false })
    : await runApproved(session, effects, pending);
  if (result.pending) return undefined;
  last.result = clip(result.text, 1000);
  const denied = session.tally(result);
  const after = session.observe({ type: "result", call, result: { ...result, denied }, delegated: result.delegated });
  if (after.kind === "warn") log.write({ role: "warning", call: id, text: after.text });
  if (after.kind === "stop") return after;
  return result.delegated ? denialStop(state.guards.denials, state.limits) : undefined;
}

async function runApproved(session: Session, effects: Effects, call: PendingCall): Promise<Result> {
  let outcome = call.early ?? (await runTool(session, effects, call));
  // The worker asks again if the tool would now get other arguments than were shown, as after a deploy.
  for (let round = 1; outcome.kind === "needs_approval"; round++) {
    const refusal = await seekApproval(effects, call.tool, outcome);
    if (refusal) return settle(session, call, { ...refusal, unapproved: session.rules.reviewsDenied || undefined });
    const shown = session.rules.pinsApprovals ? hash(outcome.args) : undefined;
    outcome = await runTool(session, effects, call, { round, shown });
  }
  if (outcome.kind === "result") return outcome.entry;
  return settle(session, call, { ...(await delegate(session, effects, outcome)), delegated: true });
}

/** A call that is safe to repeat is repeated if it is cut with time left. */
async function runTool(
  session: Session,
  effects: Effects,
  call: PendingCall,
  approval?: { round: number; shown?: string },
): Promise<ToolAnswer> {
  const { id, tool, args, effect, masked, n, key } = call;
  const { log, clock, input, options, rules } = session;
  const { file, folder, depth } = options;
  if (effect !== "read" && rules.tracksWrites) session.state.wrote = true;
  for (let waitedMs: number | undefined; ; ) {
    const attempt = `${"-approved".repeat(approval?.round ?? 0)}${waitedMs ? `-after-${waitedMs}` : ""}`;
    const once = effect === "once" ? key + attempt : undefined;
    const run: ToolRun = {
      branch: session.state.lineage.branch,
      ...agentFieldsOfRun(session),
      ...{ file, folder, depth, approved: approval && true, shown: approval?.shown, masked, n, once, waitedMs },
      states: call.states(),
      key: log.ref.key,
      call: { id, tool, args },
      idempotencyKey: key,
      context: input.context,
      deadline: clock.deadline,
      room: rules.takesAttachments ? call.room : undefined,
      counters: rules.tellsReaders ? session.counters : undefined,
      ...(rules.heedsWorkers && {
        heeds: true,
        before: call.before(),
        approvedBy: approval && session.state.answeredBy,
      }),
    };
    let outcome = await effects.runTool(run);
    while (outcome.kind === "hand_over")
      outcome = await effects.runTool({ ...run, once: undefined, ended: await effects.handOver(outcome, run) });
    if (outcome.kind === "result") {
      log.accept(outcome.entry);
      call.result = outcome.entry;
      session.state.servers = withState(session.state.servers, outcome.entry.state);
    }
    if (outcome.kind === "wait") {
      waitedMs = (waitedMs ?? 0) + outcome.server.ms;
      await waitForServer(session, effects, outcome.server);
      continue;
    }
    if (outcome.kind !== "cut") return outcome;
    if (clock.leftMs <= 0) throw effects.outOfTime();
    await effects.pauseAfterCut();
    if (once) return { kind: "result", entry: settle(session, call, INTERRUPTED_RESULT) };
  }
}

/** Gives the denial that the model reads, or undefined if the call may run. */
async function seekApproval(
  effects: Effects,
  tool: string,
  { args, seconds, why }: Extract<ToolOutcome, { kind: "needs_approval" }>,
): Promise<ToolResult | undefined> {
  const call = { tool, args };
  const choices = [{ value: APPROVE, label: APPROVE }];
  const asked = `The agent wants to call ${tool} with ${args}${why ? `\n\n${why}` : ""}`;
  const words = await effects.ask({ kind: "approval", text: asked, call, choices, free_text: true }, seconds);
  if (words === APPROVE) return undefined;
  const text =
    words === undefined
      ? `This call was denied and did not run: nobody approved it within ${seconds} s.`
      : `A person denied this call, so it did not run.${words.trim() ? ` They said: ${words}` : ""}`;
  return { text, error: true, denied: true };
}

/** Gives a sub-agent's answer, or why it has none. */
async function delegate(
  session: Session,
  effects: Effects,
  { prompt, maxChars = Infinity }: Extract<ToolOutcome, { kind: "delegate" }>,
): Promise<ToolResult & Pick<Result, "calls">> {
  const { state, options, input, clock, rules } = session;
  const limits = limitsLeft(state, clock.leftMs);
  if (!limits) return { text: "No time or budget is left for a sub-agent.", error: true, denied: false };
  const { system, model, fallback_models, tools, context } = input;
  const { file, agent, provider, effort, folder, allTools, retry, depth = 0 } = options;
  const step = { file, agent, provider, effort, folder, allTools, retry };
  const curfew = { ...state.lineage, ...step, depth: depth + 1, denials: state.guards.denials };
  const ended = await effects.delegate({ prompt, system, model, fallback_models, tools, context, limits, curfew });
  const { calls } = ended;
  if ("answer" in ended) {
    const { answer } = ended;
    return { text: answer.length > maxChars ? rules.cutAnswer(answer, maxChars) : answer, denied: false, calls };
  }
  const { message, last_text } = ended.failure;
  const partial = last_text ? `\n\nIts last words: ${last_text}` : "";
  return { text: `The sub-agent did not finish. ${message}${partial}`, error: true, denied: false, calls };
}

/** Gives a call a result that the workflow makes. */
function settle({ log }: Session, call: PendingCall, result: Omit<Result, "role" | "call" | "tool">) {
  const entry = log.write<Result>({ role: "tool", call: call.id, tool: call.tool, ...result }, call.n);
  call.result = entry;
  return entry;
}
