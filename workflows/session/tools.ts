import type { ToolOutcome } from "../../src/core/activities.js";
import { denialStop } from "../../src/core/guards/index.js";
import type { GuardStop } from "../../src/core/guards/types.js";
import type { ToolResult } from "../../src/core/messages.js";
import { APPROVE } from "../../src/core/questions.js";
import { clip, oneLine } from "../../src/core/text.js";
import { type Entry, FINAL_RESULT, INTERRUPTED, type PlannedCall, type Result } from "../../src/core/transcript.js";
import { dispatch } from "../common/dispatch.js";
import { code } from "../common/visibility.js";
import { delegate } from "./delegate.js";
import { afterCut, type Replied } from "./model.js";
import type { Session } from "./session.js";
import { outOfTime, stuck } from "./stops.js";

/** A call on its way to a result. */
interface Task {
  call: PlannedCall;
  /** The number of its result in the transcript. */
  n: number;
  key: string;
  /** What its activity gave, if it ran ahead of its turn. */
  early?: ToolOutcome;
  result?: Result;
}

/** Their inputs share one message to the server, which takes 4 MB. */
const SIDE_BY_SIDE = 16;
const LAST_CALLS = 5;
const NOT_RUN = "This call was not run, because a guard stopped the agent first.";
const NOT_TAKEN = "This answer was not taken, because a call beside it was denied. Read its result, and answer again.";

/**
 * Gives each of a reply's calls a result, showing each to the guards in the order given. With `refused`, an answer
 * among them does not stand: it was written in the belief that the calls beside it would go through.
 */
export async function runCalls(session: Session, { entry: reply, fault }: Replied): Promise<{ refused: boolean }> {
  const { log } = session;
  const tasks = reply.calls
    .filter(({ effect, problem }) => effect || problem)
    .map((call, index): Task => ({ call, n: log.reserve(), key: `${log.ref.key}-${reply.id}-${index}` }));
  for (const [index, task] of tasks.entries()) {
    if (!task.early) await runAhead(session, tasks.slice(index, index + SIDE_BY_SIDE));
    // These are bounded by the corrections. Shown to the guards, they could get a call withheld that has never run.
    if (fault?.kind === "cut_off" || (task.call.tool === FINAL_RESULT && session.input.output)) {
      settle(session, task, { text: task.call.problem ?? "", error: true });
      continue;
    }
    const stop = await runCall(session, task);
    if (!stop) continue;
    for (const each of tasks) if (!each.result) settle(session, each, { text: NOT_RUN, error: true, withheld: true });
    await stuck(session, stop);
    break;
  }
  // A call that was withheld because it was denied before has no flag, but the guard has counted it.
  const refused = tasks.some(
    ({ result }) => result?.denied || (result?.withheld && session.counters.consecutive_denials),
  );
  for (const { id, tool, effect, problem } of refused ? reply.calls : []) {
    if (!effect && !problem) log.write({ role: "tool", call: id, tool, text: NOT_TAKEN, error: true });
  }
  return { refused };
}

/** Runs the read-only calls at the head of `tasks` side by side. */
async function runAhead(session: Session, tasks: Task[]): Promise<void> {
  const end = tasks.findIndex(({ call }) => call.effect !== "read");
  const reads = end === -1 ? tasks : tasks.slice(0, end);
  if (reads.length < 2) return;
  const run = async (task: Task): Promise<void> => {
    task.early = await attempt(session, task);
  };
  await Promise.all(reads.map(run));
}

async function runCall(session: Session, task: Task): Promise<GuardStop | undefined> {
  const { state } = session;
  const { id, tool, args, effect, problem } = task.call;
  const call = { tool, args, readOnly: effect === "read" };
  const last: (typeof state.lastCalls)[number] = { tool: clip(tool, 200), args: clip(args, 1000) };
  state.lastCalls = [...state.lastCalls.slice(1 - LAST_CALLS), last];
  state.toolCalls++;
  const before = session.observe({ type: "call", call });
  if (before.kind === "stop") return before;
  if (before.kind === "warn") {
    settle(session, task, { text: problem ?? "", error: true, withheld: true });
    return void session.log.write({ role: "warning", call: id, text: before.text });
  }
  const result = problem
    ? settle(session, task, { text: problem, error: true, denied: false })
    : await resultOf(session, task);
  last.result = clip(result.text, 1000);
  const after = session.observe({ type: "result", call, result, delegated: result.delegated });
  if (after.kind === "warn") session.log.write({ role: "warning", call: id, text: after.text });
  if (after.kind === "stop") return after;
  return result.delegated ? denialStop(state.guards.denials, state.limits) : undefined;
}

async function resultOf(session: Session, task: Task): Promise<Result> {
  let outcome = task.early ?? (await attempt(session, task));
  if (outcome.kind === "needs_approval") {
    const refusal = await seekApproval(session, { tool: task.call.tool, args: outcome.args }, outcome.seconds);
    if (refusal) return settle(session, task, refusal);
    outcome = await attempt(session, task, true);
  }
  switch (outcome.kind) {
    case "result":
      return outcome.entry;
    case "delegate":
      return settle(session, task, { ...(await delegate(session, outcome.prompt, outcome.maxChars)), delegated: true });
    case "needs_approval":
      return settle(session, task, { text: "The worker did not take the approval.", error: true, denied: true });
  }
}

/** Runs the tool's activity. A call that is safe to repeat is repeated if it is cut with time left. */
async function attempt(session: Session, task: Task, approved?: true): Promise<ToolOutcome> {
  const { id, tool, args, effect } = task.call;
  const { file, folder, depth } = session.options;
  const { log, clock, input } = session;
  for (;;) {
    const run = {
      file,
      folder,
      depth,
      approved,
      key: log.ref.key,
      n: task.n,
      call: { id, tool, args },
      idempotencyKey: task.key,
      context: input.context,
      deadline: clock.deadline,
      once: effect === "once" ? `${task.key}${approved ? "-approved" : ""}` : undefined,
    };
    const route = session.route(code(`${tool} ${oneLine(args, 110)}`, 110));
    const outcome = await session.doing(`a call to ${clip(tool, 80)}`, () => dispatch("curfewTool", run, route));
    if (outcome.kind === "result") {
      log.accept(outcome.entry);
      task.result = outcome.entry;
    }
    if (outcome.kind !== "cut") return outcome;
    if (clock.leftMs <= 0) throw outOfTime(session);
    await afterCut(session);
    if (run.once)
      return { kind: "result", entry: settle(session, task, { text: INTERRUPTED, error: true, denied: false }) };
  }
}

/** Gives the denial that the model reads, or undefined if the call may run. */
async function seekApproval(
  session: Session,
  { tool, args }: Pick<PlannedCall, "tool" | "args">,
  seconds?: number,
): Promise<ToolResult | undefined> {
  const words = await session.ask(
    {
      kind: "approval",
      text: `The agent wants to call ${tool} with ${args}`,
      call: { tool, args },
      choices: [{ value: APPROVE, label: APPROVE }],
      free_text: true,
    },
    seconds,
  );
  if (words === APPROVE) return undefined;
  const text =
    words === undefined
      ? `This call was denied and did not run: nobody approved it within ${seconds} s.`
      : `A person denied this call, so it did not run.${words.trim() ? ` They said: ${words}` : ""}`;
  return { text, error: true, denied: true };
}

/** Gives a call a result that the workflow makes. */
function settle({ log }: Session, task: Task, result: Omit<Result, "role" | "call" | "tool">): Entry<Result> {
  const entry = log.write<Result>({ role: "tool", call: task.call.id, tool: task.call.tool, ...result }, task.n);
  task.result = entry;
  return entry;
}
