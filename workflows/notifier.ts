import * as wf from "@temporalio/workflow";
import { NOTIFIER } from "../src/core/ids.js";
import type { Delivery, Notice, NotifierState, Posted } from "../src/core/stored/index.js";
import { shortActivity } from "./common/dispatch.js";
import { ignoreLoss } from "./common/failures.js";
import { historyIsLong } from "./common/lifecycle.js";

const HOUR_MS = 3600_000;
/** A message names so many notices, and counts the rest. */
const NAMED = 10;
/** So many questions get a message each before they begin to share them. */
const SINGLE_QUESTIONS = 5;
/** After each message of stops, the next waits twice as long. */
const STOP_GAP = { firstMs: 5000, longestMs: HOUR_MS };
const QUESTION_GAP_MS = 2000;
const REMEMBERED = 1000;

/**
 * Sends a run's notices, one message at a time. It is a workflow of its own so that a receiver that is slow or down
 * holds up nothing, and so that what waits meanwhile can share a message.
 */
export async function keepNotifying(carried?: NotifierState): Promise<void> {
  const fresh = { outbox: [], seen: [], notBefore: {}, stopGapMs: STOP_GAP.firstMs };
  const state: NotifierState = (wf.workflowInfo().continuedFromExecutionRunId && carried) || fresh;
  const startedAt = Date.now();
  let posts = 0;
  wf.setHandler(wf.defineSignal<[Posted]>(NOTIFIER.signal), (posted) => {
    if (typeof posted?.notice?.key === "string" && !state.seen.includes(posted.notice.key)) take(state, posted);
    posts++;
  });
  for (let ended = false; ; ) {
    // Each run of this workflow has a timeout of a week, for when no worker comes back to it.
    if (historyIsLong(2000) || Date.now() - startedAt > 24 * HOUR_MS) return wf.makeContinueAsNewFunc()(state);
    const { outbox } = state;
    const ending = outbox.some((each) => typeOf(each) === "ended");
    const waitMs = (each: Delivery) => (ending ? 0 : (state.notBefore[typeOf(each)] ?? 0) - Date.now());
    const due = outbox.find((each) => waitMs(each) <= 0);
    if (due) {
      await send(state, due);
      ended = typeOf(due) === "ended";
      continue;
    }
    if (ended && outbox.length === 0) return;
    const before = posts;
    await wf.condition(() => posts > before, Math.min(STOP_GAP.longestMs, ...outbox.map(waitMs)));
    if (outbox.length === 0) return;
  }
}

const typeOf = ({ notices: [first] }: Delivery): Notice["type"] => first.type;

function take(state: NotifierState, { notice, ...run }: Posted): void {
  state.seen = [...state.seen.slice(1 - REMEMBERED), notice.key];
  const alike = state.outbox.filter((each) => typeOf(each) === notice.type);
  const shares = notice.type === "stopped" || (notice.type === "question" && alike.length > SINGLE_QUESTIONS);
  const shared = shares && alike.at(-1);
  if (!shared) state.outbox.push({ ...run, notices: [notice], count: 1 });
  else if (shared.count++ < NAMED) shared.notices.push(notice);
}

async function send(state: NotifierState, delivery: Delivery): Promise<void> {
  const { outbox, notBefore } = state;
  outbox.splice(outbox.indexOf(delivery), 1);
  const retry = { initialInterval: 500, maximumInterval: "1m" } as const;
  const options = { startToCloseTimeout: "1m", scheduleToCloseTimeout: 72 * HOUR_MS, retry } as const;
  await shortActivity("curfewNotify", delivery, `send: ${typeOf(delivery)}`, options).catch(ignoreLoss);
  if (typeOf(delivery) === "question" && delivery.count > 1) notBefore.question = Date.now() + QUESTION_GAP_MS;
  if (typeOf(delivery) !== "stopped") return;
  notBefore.stopped = Date.now() + state.stopGapMs;
  state.stopGapMs = Math.min(state.stopGapMs * 2, STOP_GAP.longestMs);
}
