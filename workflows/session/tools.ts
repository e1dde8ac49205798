import type { ToolOutcome } from "../../src/core/activities.js";
import { denialStop } from "../../src/core/guards/index.js";
import type { GuardStop } from "../../src/core/guards/types.js";
import type { ToolResult } from "../../src/core/messages.js";
import { APPROVE } from "../../src/core/questions.js";
import { clip, oneLine } from "../../src/core/text.js";
import { type Entry, FINAL_RESULT, type PlannedCall, type Reply, type Result } from "../../src/core/transcript.js";
import { dispatch } from "../common/dispatch.js";
import { code } from "../common/visibility.js";
import { delegate } from "./delegate.js";
import { afterCut } from "./model.js";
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
  settled?: boolean;
}

/** Their inputs share one message to the server, which takes 4 MB. */
const SIDE_BY_SIDE = 16;
const LAST_CALLS = 5;
const INTERRUPTED =
  "This call was interrupted, and its outcome is unknown: it may or may not have taken effect. " +
  "Check before you make it again.";

/** Gives each of a reply's calls a result, showing each to the guards in the order given. */
export async function runCalls(session: Session, reply: Entry<Reply>): Promise<void> {
  const { log } = session;
  const tasks = reply.calls
    .filter(({ effect, problem }) => effect || problem)
    .map((call, index): Task => ({ call, n: log.reserve(), key: `${log.ref.key}-${reply.id}-${index}` }));
  for (const [index, task] of tasks.entries()) {
    if (!task.early) await runAhead(session, tasks.slice(index, index + SIDE_BY_SIDE));
    const stop = await runCall(session, task);
    if (!stop) continue;
    const text = "This call was not run, because the session was stopped first.";
    for (const each of tasks) if (!each.settled) settle(session, each, { text, error: true, withheld: true });
    return stuck(session, stop);
  }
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
  // A refused answer is bounded by the corrections, and is no tool call.
  if (tool === FINAL_RESULT && session.input.output)
    return void settle(session, task, { text: problem ?? "", error: true });

  const call = { tool, args, readOnly: effect === "read" };
  const last: (typeof state.lastCalls)[number] = { tool: clip(tool, 200), args: clip(args, 1000) };
  state.lastCalls = [...state.lastCalls.slice(1 - LAST_CALLS), last];
  state.toolCalls++;
  const before = session.observe({ type: "call", call });
  if (before.kind === "stop") return before;
  if (before.kind === "warn" && !task.settled) {
    settle(session, task, { text: "", error: true, withheld: true });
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
    const refusal = await seekApproval(session, task.call, outcome.seconds);
    if (refusal) return settle(session, task, refusal);
    outcome = await attempt(session, task, true);
  }
  switch (outcome.kind) {
    case "result":
      return outcome.entry;
    case "delegate":
      return settle(session, task, { ...(await delegate(session, outcome.prompt)), delegated: true });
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
      ...{ file, folder, depth, approved },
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
      task.settled = true;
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
  { tool, args }: PlannedCall,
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
  task.settled = true;
  return log.write<Result>({ role: "tool", call: task.call.id, tool: task.call.tool, ...result }, task.n);
}
