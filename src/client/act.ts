// Acting on live workflows. All of it needs a worker, and fails within seconds if there is none.

import { setTimeout as sleep } from "node:timers/promises";
import {
  type Client,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
} from "@temporalio/client";
import { CurfewError } from "../core/errors.js";
import { failureOf } from "../core/failure.js";
import { ownQueue } from "../core/ids.js";
import { BUDGET } from "../core/limits/budget.js";
import { changeProblem } from "../core/limits/changes.js";
import { checkLimits } from "../core/limits/settings.js";
import { APPROVE, matchAnswer } from "../core/questions.js";
import { LIMITS_SIGNAL, ORDER_ITEM, SESSION_ENDING, SET_LIMITS } from "../core/status.js";
import type { Answer, ItemOrder, LimitsChange, RunLimits } from "../core/stored/index.js";
import { clip } from "../core/text.js";
import { totalTokens } from "../core/usage.js";
import { closeOf } from "../history/children.js";
import type { OwnWorkflow } from "../history/executions.js";
import { isRun } from "../history/executions.js";
import { type TreeNode, treeOf, usageOf } from "../history/tree.js";
import { Workers } from "../history/workers.js";
import { howToCarryOn } from "../readers/advice.js";
import { askedFrom, liveFrom } from "../readers/live.js";
import { type State, standingOf } from "../readers/state.js";
import { unlessClosed } from "../system/outage.js";
import { mapSome, settlesWithin } from "../system/wait.js";

const UPDATE_MS = 30_000;
const CLOSE_MS = 20_000;

async function requireWorker(client: Client, id: string, target: OwnWorkflow): Promise<void> {
  if (await new Workers(client).answerFor(target.id)) return;
  const advice = howToCarryOn(target.taskQueue);
  throw new CurfewError(`No worker is running "${id}", so nothing was changed. First ${advice}.`);
}

async function findOpen(node: TreeNode): Promise<OwnWorkflow> {
  const found = await node.find();
  if (found.open) return found;
  throw new CurfewError(`"${node.id}" has already ended (${standingOf(await node.close()).state}).`);
}

const justEnded = (id: string): string => `"${id}" has just ended.`;

/** Gives why the update was refused, if it was. */
async function update(client: Client, id: string, name: string, argument: object): Promise<string | undefined> {
  const send = () => client.workflow.getHandle(id).executeUpdate(name, { args: [argument] });
  try {
    await client.withDeadline(Date.now() + UPDATE_MS, send);
    return undefined;
  } catch (error) {
    if (error instanceof WorkflowUpdateFailedError) return failureOf(error).message;
    if (error instanceof WorkflowNotFoundError) return justEnded(id);
    if (!(error instanceof WorkflowUpdateRPCTimeoutOrCancelledError)) throw error;
    throw new CurfewError(`The worker of "${id}" stopped answering. The change may still be made when one returns.`);
  }
}

/** Sends an update to a session, or to each live session of a run. Gives the ids of those that took it. */
async function updateSessions(client: Client, id: string, name: string, argument: object): Promise<string[]> {
  await requireWorker(client, id, await findOpen(treeOf(client, id)));
  const node = treeOf(client, id);
  const found = await findOpen(node);
  const live = found.kind === "session" ? [found] : await liveFrom(node);
  const sessions = live.filter(({ kind }) => kind === "session");
  const refusals = await mapSome(sessions, (session) => update(client, session.id, name, argument));
  const took = sessions.filter((_, index) => refusals[index] === undefined).map((session) => session.id);
  const refuser = sessions.findIndex(
    ({ id }, at) => ![undefined, SESSION_ENDING, justEnded(id)].includes(refusals[at]),
  );
  if (refuser >= 0 && sessions.length > 1) {
    const others = took.length > 0 ? `It was changed only for ${clip(took.join(", "), 500)}.` : "Nothing was changed.";
    throw new CurfewError(`${sessions[refuser]?.id}: ${refusals[refuser]} ${others}`);
  }
  if (took.length > 0) return took;
  throw new CurfewError(refusals[0] ?? `"${id}" has no live session now. \`curfew status\` shows what it is doing.`);
}

/** Adds a user message to a session, or to each live session of a run. Gives their ids. */
export async function steer(client: Client, id: string, text: string): Promise<string[]> {
  if (typeof text !== "string" || text.trim() === "") throw new CurfewError("The message must not be blank.");
  return updateSessions(client, id, "steer", { text });
}

/** Changes the limits of a session, or of each live session of a run, and a run's cap. Gives the sessions' ids. */
export async function setLimits(client: Client, id: string, limits: RunLimits): Promise<string[]> {
  checkLimits(limits, "run");
  if (Object.keys(limits).length === 0) throw new CurfewError("Name a limit, such as max_session_seconds.");
  if (limits.max_run_usd === undefined) return updateSessions(client, id, SET_LIMITS, limits);
  await requireWorker(client, id, await findOpen(treeOf(client, id)));
  return changeRunLimits(client, id, limits);
}

/** Changes an open run's limits, for its live sessions and for those to come. It needs no worker. Gives the live ones' ids. */
export async function changeRunLimits(client: Client, id: string, changes: RunLimits): Promise<string[]> {
  const node = treeOf(client, id);
  const run = await findOpen(node);
  if (!isRun(run.type))
    throw new CurfewError(`max_run_usd is a whole run's limit, and "${id}" is no run. A session's is max_session_usd.`);
  const used = await usageOf(await node.attempts());
  // A run that began before 0.3.0 has no terms, and shows only by its usage that its models have no price.
  const free = totalTokens(used) > 0 && used.cost_usd === 0;
  const terms = (await run.memo("curfewTerms")) ?? { agents: free ? [{ dollars: "model" }] : [] };
  const problem = changeProblem(changes, terms, await run.memo("curfewLimits"));
  if (problem) throw new CurfewError(`${problem} Nothing was changed.`);
  const { max_run_usd: usd, ...limits } = changes;
  const cap = usd === undefined ? undefined : { id: `${id}/${BUDGET.path}`, usd, spent: used.cost_usd };
  const change: LimitsChange = { limits, cap };
  const told = new Map<string, OwnWorkflow>();
  // The second round is for children that their parents were starting during the first.
  for (let round = 0; round < 2; round++) {
    const live = (await liveFrom(treeOf(client, id))).filter((each) => !told.has(each.id));
    await mapSome(live, (each) => signal(client, each.id, LIMITS_SIGNAL, change));
    for (const each of live) told.set(each.id, each);
  }
  return [...told.values()].flatMap((each) => (each.kind === "session" ? each.id : []));
}

/** Leaves `order` with the group of an item that has not started. False if the item has started meanwhile. */
export async function orderItem(client: Client, id: string, order: Omit<ItemOrder, "index">): Promise<boolean> {
  if (order.limits) checkLimits(order.limits);
  if (order.text?.trim() === "") throw new CurfewError("The message must not be blank.");
  const cut = id.lastIndexOf("/");
  const group = await treeOf(client, id.slice(0, cut)).find();
  if (!group.open) throw new CurfewError(`"${id}" was never started, and its group has ended.`);
  await requireWorker(client, id, group);
  const refusal = await update(client, group.id, ORDER_ITEM, { ...order, index: Number(id.slice(cut + 1)) });
  if (refusal === undefined) return true;
  // The group has taken the item up, and the server is about to start it.
  await sleep(1000);
  if (!(await treeOf(client, id).describe())) throw new CurfewError(refusal);
  return false;
}

const signal = (client: Client, id: string, name: string, ...args: object[]) =>
  unlessClosed(client.workflow.getHandle(id).signal(name, ...args));

/** Answers the one open question at or below `id`, or the one that `given` names. Gives its id and the value taken. */
export async function answer(
  client: Client,
  id: string,
  given: Answer,
): Promise<{ question: string; value: string; denied?: true }> {
  const node = treeOf(client, id);
  const found = await findOpen(node);
  const asked = await askedFrom(node);
  const match = matchAnswer([...asked.keys()], given);
  if ("refusal" in match) throw new CurfewError(match.refusal);
  const asker = asked.get(match.question) ?? found;
  await requireWorker(client, id, asker);
  // With the question named, an answer that comes second cannot land on the next one.
  const taken = { question: match.question.id, value: match.value };
  const refusal = await update(client, asker.id, "answer", { ...taken, terminal: given.terminal, by: given.by });
  if (refusal) throw new CurfewError(refusal);
  return match.question.kind === "approval" && match.value !== APPROVE ? { ...taken, denied: true } : taken;
}

/**
 * Cancels a workflow and all below it. Gives how it ended, or `running` if it is still winding down. `standIn` starts a
 * worker for a run that has a task queue to itself, and has lost the command that served it.
 */
export async function cancel(client: Client, id: string, standIn?: () => Promise<void>): Promise<State> {
  const node = treeOf(client, id);
  const found = await findOpen(node);
  await signal(client, id, "cancel");
  const waiting = new AbortController();
  const ending = client.withAbortSignal(waiting.signal, () => node.reader.ending(found));
  try {
    const probe = client.withAbortSignal(waiting.signal, () => new Workers(client).answerFor(id));
    if (!(await Promise.race([ending, probe]))) {
      // Unlike the signal, Temporal's own cancellation shows with no worker, and so lets the run be deleted.
      await client.workflow.getHandle(id).cancel();
      if (!standIn || found.taskQueue !== ownQueue(id))
        throw new CurfewError(
          `The cancellation of "${id}" is recorded, but no worker is running it. ` +
            `It takes effect as soon as one does: ${howToCarryOn(found.taskQueue)}.`,
        );
      // Otherwise a session could fail for what that worker lacks, before the cancellation has come down to it.
      await mapSome(await liveFrom(treeOf(client, id)), (each) => signal(client, each.id, "cancel"));
      await standIn();
    }
    return (await settlesWithin(ending, CLOSE_MS)) ? standingOf(closeOf(await ending)).state : "running";
  } finally {
    waiting.abort();
  }
}
