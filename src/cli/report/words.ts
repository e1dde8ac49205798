// What the Markdown and the page both say of a run, and in each of its rows.

import { isObject, type Json } from "../../core/json.js";
import type { StopReason } from "../../core/stored/index.js";
import { NO_ITEMS, tallyWords } from "../../core/tally.js";
import { oneLine, plural } from "../../core/text.js";
import type { Report } from "../../readers/report.js";
import type { ItemReport } from "../../readers/report-rows.js";
import { unmarkIntegers } from "../../system/long-integers.js";
import { uncoloured } from "../../system/safe.js";
import type { ConnectFlags } from "../flags.js";
import { cost, outcomeWords, since, spending, tokens } from "../view/words.js";

/** A report, with the flags that its commands need to reach the same server. */
export type Shown = Report & { flags?: ConnectFlags };

/** No text is cut to less than this. */
export const LEAST_CHARS = 200;

const STOPS: Record<StopReason, [happened: string, next: string]> = {
  max_session_seconds: ["ran out of time", "Let it go on"],
  timeout_seconds: ["ran out of time", "Let it go on"],
  max_agent_iterations: ["used up its model calls", "Let it go on"],
  max_session_tokens: ["used up its tokens", "Let it go on"],
  max_session_usd: ["spent its own budget", "Let it go on"],
  max_conversation_usd: ["its conversation cost too much", "Start it afresh"],
  max_run_usd: ["the run's budget ran out", "Go on with a larger budget"],
  budget_usd: ["the run's budget ran out", "Go on with a larger budget"],
  max_iterations: ["took too many steps", "Raise max_iterations in its file"],
  max_failures: ["too many of its items failed", "Mend the cause, and try it again"],
  max_consecutive_denials: ["was denied again and again", "Grant what it needs, or advise it"],
  max_repeats: ["went round in circles", "Try it again with advice"],
  max_checks: ["its check kept failing", "Try it again with advice"],
  guard: ["one of your guards stopped it", "Try it again with advice"],
  sample: ["ran only a sample", "Run the rest"],
  gave_up: ["the agent gave up", "Give it what it lacks"],
  needs_review: ["needs your review", "Accept it, or advise it"],
  unchanged: ["changed nothing", "Read why, then drop it or advise it"],
  secret: ["its change holds a secret", "Have it take the secret out"],
};

const exitOf = ({ output }: ItemReport) => isObject(output) && "stderr" in output && Number(output.exit_code);
const wasAccepted = ({ state, attempts }: ItemReport): boolean =>
  state === "completed" && attempts.at(-2)?.reason === "needs_review" && !tokens(attempts.at(-1)?.usage);

export const isDone = (row: ItemReport): boolean => row.state === "completed" && !exitOf(row);

/** The start of a text, for a row. */
export const gist = (text?: string | null): string => oneLine(uncoloured(text ?? ""), 140);

/** A value as a cell shows it: a text as it is, and anything else as JSON. */
export function valueText(value: Json = null): string {
  const json = unmarkIntegers(JSON.stringify(value));
  return typeof value === "string" && json.startsWith('"') ? value : json.replace(/^null$/, "");
}

/** A row's answer, a field to a line. The answer of an item with a branch is its change. */
export function answerOf({ output, branch, group }: ItemReport): string {
  if (branch || !group) return "";
  const fields = Object.entries(isObject(output) ? output : { output });
  if (fields.length < 2) return valueText(fields[0]?.[1]);
  return fields.map(([name, value]) => `${name}: ${valueText(value)}`).join("\n");
}

/** The start of a row's answer, on one line. */
export const answerGist = (row: ItemReport): string => gist(answerOf(row).replaceAll("\n", " · "));

export function headline({ items, steps, state, unattended }: Report): string {
  const tally = { ...NO_ITEMS, running: 0, interrupted: 0, waiting: 0, "not exiting with 0": 0 };
  const open = (item: ItemReport) => (unattended && item.state === "running" ? "interrupted" : item.state);
  for (const item of items) tally[exitOf(item) ? "not exiting with 0" : open(item)]++;
  const failed = steps.filter((step) => step.state === "failed" || step.state === "stopped").length;
  const lead = unattended ? "no worker" : (state !== "completed" || items.length === 0) && state;
  const counts = [tallyWords(tally), failed > 0 && `${plural(failed, "step")} not done`].filter(Boolean).join(", ");
  return lead && counts ? `${lead} (${counts})` : lead || counts;
}

export const totals = (run: Report): string => [since(run.started_at, run.ended_at), ...spending(run.usage)].join(", ");

/** What happened to a row, and what to do about it. Only `cause` holds words that others wrote. */
export function verdictOf(row: ItemReport, report: Report): [happened: string, next?: string, cause?: string] {
  const { state, reason, message } = row;
  if (reason) return [...STOPS[reason], reason === "needs_review" ? gist(message?.split("\n")[0]) : undefined];
  if (state === "failed") return ["failed", "Mend the cause, and try it again", gist(message)];
  if (state === "waiting") return ["waits for you", "Answer it", gist(row.questions[0]?.text)];
  if (state === "running" && report.unattended) return ["interrupted", "Start a worker"];
  if (state !== "completed") return [state === "queued" ? "not started" : state];
  if (wasAccepted(row)) return ["done, as you accepted"];
  return [message && isDone(row) ? "done, with failures within" : outcomeWords(state, exitOf(row))];
}

function checkWords({ runs, failures, passed }: NonNullable<ItemReport["checks"]>, row: ItemReport): string {
  if (wasAccepted(row)) return "waived";
  if (!passed && runs > failures && row.reason === "needs_review") return "passed, but in doubt";
  if (passed && runs > 0) return failures > 0 ? `passed after ${plural(failures, "failure")}` : "passed";
  return failures > 0 ? `failed ${failures}×` : "not run";
}

function changeWords({ file_count, insertions, deletions, ...rest }: NonNullable<ItemReport["change"]>): string {
  const size = file_count === 0 ? "no change" : `${plural(file_count, "file")} +${insertions} -${deletions}`;
  return rest.kept || rest.ignored?.[0] || rest.aside?.[0] || rest.secrets?.[0] ? `${size}, more off the branch` : size;
}

/** The figures in a row's columns. The cost is in tokens for a model with no known price. */
export function figuresOf(row: ItemReport): [checks: string, denials: string, change: string, cost: string] {
  const { checks, denials, change, usage } = row;
  const spent = cost(usage) || (tokens(usage) && `${tokens(usage)} tokens`);
  return [checks ? checkWords(checks, row) : "", String(denials || ""), change ? changeWords(change) : "", spent];
}
