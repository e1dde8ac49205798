// The guards of one conversation of another maker's agent, which its hooks show one event at a time.
import { GO, type Verdict } from "../core/guards/index.js";
import { isObject, type Json } from "../core/json.js";
import { type Call, type CallResult, createGuards, type GuardLimits } from "./guards.js";

export type HookEvent =
  | { type: "user" | "compacted" }
  /** A `mark` that is the last reply's begins no new one. */
  | { type: "reply"; mark?: string }
  | { type: "call"; id?: string; call: Call }
  | { type: "result"; id?: string; call: Call; result: CallResult };

/** Plain JSON of bounded size. */
export interface HookState {
  guards?: Json;
  /** A stop stands until a person writes, since not every agent ends when it is told to. */
  stop?: Verdict;
  mark?: string;
  /** How many of this reply's calls have begun and not ended. */
  running?: number;
  /** The ids of the last calls that were counted. An agent may report one call twice, or a withheld one as failed. */
  counted?: string[];
}

const IDS_KEPT = 200;

/** A command's `description` is for the screen, and a model rewords it freely. */
export function callOf(tool: string, args: unknown, readOnly: readonly string[]): Call {
  const compared = isObject(args) && "command" in args ? { ...args, description: undefined } : args;
  return { tool, args: compared, readOnly: readOnly.includes(tool) };
}

/** Counts the events in `conversation`, and gives its stop or else the last warning. */
export function judge(conversation: HookState, events: HookEvent[], limits: GuardLimits): Verdict {
  const verdicts = events.map((event) => judgeOne(conversation, event, limits));
  if (conversation.stop?.kind === "stop") return conversation.stop;
  return verdicts.findLast(({ kind }) => kind === "warn") ?? GO;
}

function judgeOne(state: HookState, event: HookEvent, limits: GuardLimits): Verdict {
  if (event.type === "user") Object.assign(state, { guards: undefined, stop: undefined, running: 0 });
  if (state.stop?.kind === "stop") return GO;
  const guards = createGuards(limits, state.guards);
  const { running = 0, counted = [] } = state;
  let verdict = GO;
  if (event.type === "compacted") guards.compacted();
  if (event.type === "reply" && (event.mark === undefined || event.mark !== state.mark)) {
    guards.reply();
    Object.assign(state, { mark: event.mark, running: 0 });
  }
  if (event.type === "call") {
    // A call that is still running, such as an edit, may change what this one brings. So its result must judge it.
    if (running === 0) verdict = guards.call(event.call);
    state.counted = counted.filter((id) => id !== event.id);
    if (verdict.kind === "go") state.running = running + 1;
    else if (event.id) state.counted = [...state.counted, event.id].slice(-IDS_KEPT);
  }
  if (event.type === "result" && !counted.includes(event.id ?? "")) {
    verdict = guards.result(event.call, event.result);
    state.running = Math.max(0, running - 1);
    if (event.id) state.counted = [...counted, event.id].slice(-IDS_KEPT);
  }
  state.guards = guards.state;
  if (verdict.kind === "stop") state.stop = { ...verdict, message: `Stopped by curfew. ${verdict.message}` };
  return verdict;
}
