// What the model and the user are told about a loop.
import type { CallFingerprint, Limits, Shown } from "../stored/index.js";
import { describe, succeeded } from "./fingerprint.js";
import type { GuardStop, TriedCall } from "./types.js";

/** One of the counts that show a loop, with the values at which it warns and stops. */
export interface LoopSign {
  kind: "in a row" | "anywhere" | "same result" | "same error" | "cycle" | "rereading" | "dead ends" | "creeping";
  count: number;
  warnAt: number;
  stopAt: number;
}

const MOST_SHOWN = 8;

const CAUSES: Record<LoopSign["kind"], (count: number) => string> = {
  "in a row": (count) => `repeated the same call ${count} times in a row`,
  anywhere: (count) => `repeated the same call ${count} times`,
  "same result": (count) => `repeated a call ${count} times with the same result and nothing new in between`,
  "same error": (count) => `repeated an attempt ${count} times with the same error and nothing new in between`,
  cycle: (count) => `repeated earlier calls ${count} times in a row and got nothing new`,
  rereading: (count) =>
    `repeated earlier calls ${count} times in a row, across summaries of the conversation, and got nothing new`,
  creeping: (count) => `repeated the same call ${count} times, with results that hardly differ`,
  "dead ends": (count) => `repeated attempts that lead nowhere: ${count} calls in a row failed or found nothing`,
};

const cause = ({ kind, count }: LoopSign): string => CAUSES[kind](count);

/** The distinct calls behind a finding, in the order in which they last came. */
function evidence({ kind, count }: LoopSign, trail: Shown[]): string[] {
  const span = ["in a row", "anywhere", "creeping"].includes(kind) ? 1 : kind === "dead ends" ? count : trail.length;
  const calls = trail.slice(-span);
  const distinct = calls.filter((each, at) => calls.findLastIndex(({ key }) => key === each.key) === at);
  const lines = distinct.slice(-MOST_SHOWN).map((each) => `  ${each.text}`);
  return distinct.length > MOST_SHOWN ? ["  …", ...lines] : lines;
}

function advice({ kind }: LoopSign, { ended }: CallFingerprint): string {
  if (ended === "denied") return "This is refused, and asking again will not change that. Use what you are allowed.";
  if (kind === "rereading") return "All of this does not fit your context at once. Act on one part before the next.";
  if (kind === "creeping") return "If this is getting somewhere, do the rest in one call.";
  if (kind === "dead ends") return "What you are after may not exist here. Check what you are assuming.";
  if (!succeeded(ended)) return "Read the error and deal with its cause; small changes to the call will not.";
  return "Use the result that you already have. If you are waiting for something, wait within the call that checks.";
}

export function repeatWarning(finding: LoopSign, trail: Shown[], { call, outcome, withheld }: TriedCall): string {
  return [
    `Warning: ${withheld ? `${describe(call)} was not run. ` : ""}You have ${cause(finding)}:`,
    ...evidence(finding, trail),
    `${advice(finding, outcome)} Try another approach, or finish and say what is in your way. If this goes on, the session will be stopped.`,
  ].join("\n");
}

function remedy({ kind }: LoopSign): string {
  if (kind === "rereading")
    return "What the agent reads does not fit its context window. Give it a smaller task, or a model with a larger window.";
  return kind === "same error" || kind === "dead ends"
    ? "Fix what fails, or tell the agent in its prompt what to do instead. If it needs more tries, raise max_repeats."
    : "Tell the agent in its prompt what to do instead. If it is meant to poll, add the tool to polling_tools; otherwise raise max_repeats or change repeat_detection.";
}

export function repeatStop(finding: LoopSign, trail: Shown[], limits: Limits): GuardStop {
  const message = [
    `The agent ${cause(finding)} (max_repeats: ${limits.max_repeats}).`,
    ...evidence(finding, trail),
    remedy(finding),
  ].join("\n");
  return { kind: "stop", reason: "max_repeats", message };
}
