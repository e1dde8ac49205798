// What workflows tell people: those who follow a run, and the receiver of its file's `notify`.
import { workflowInfo } from "@temporalio/workflow";
import { unfinished } from "../../src/core/events.js";
import { hash } from "../../src/core/hash.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { Failure, Lineage, Notice, Question, RunState } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { shortActivity, uncancellableActivity } from "./dispatch.js";

const MAX_NOTICE = 4000;

/** Says something to whoever follows the run. */
export function notice(text: string): Promise<void> {
  return shortActivity("curfewRecord", { notice: clip(text, MAX_NOTICE) }, "a notice");
}

const keyOf = (what: string): string => hash(`${workflowInfo().runId} ${what}`);

/** Posting waits only for Temporal, and never for the receiver. */
async function post({ root, notify: file }: Lineage, notice: Notice): Promise<void> {
  if (!file) return;
  await uncancellableActivity("curfewPost", { root, file, notice }, `notify: ${notice.type}`).catch(() => undefined);
}

export function postQuestion(lineage: Lineage, { text, call, choices, ...rest }: Question): Promise<void> {
  const shown = call && { ...call, args: clip(call.args, MAX_NOTICE) };
  const question = { ...rest, text: clip(text, MAX_NOTICE), choices: choices.slice(0, 50), call: shown };
  return post(lineage, { type: "question", key: keyOf(question.id), question });
}

export function postStop(lineage: Lineage, { reason, message }: Failure): Promise<void> {
  const session = workflowInfo().workflowId;
  return post(lineage, { type: "stopped", key: keyOf("stop"), session, reason, message: clip(message, MAX_NOTICE) });
}

export function postEnd({ setting, flawed, items }: RunState, cost_usd: number, failure?: Failure): Promise<void> {
  const { lineage } = setting;
  const state = failure ? unfinished(failure).status : "completed";
  const [reason, message] = failure ? [failure.reason, clip(failure.message, MAX_NOTICE)] : [null, null];
  const counts = rulesOf(lineage.rules).notifiesOfItems && { items };
  return post(lineage, { type: "ended", key: keyOf("end"), state, reason, message, cost_usd, flawed, ...counts });
}
