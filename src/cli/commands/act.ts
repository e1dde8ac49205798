// The commands that change a live run. Each needs a worker.
import { setTimeout as sleep } from "node:timers/promises";
import * as act from "../../client/act.js";
import type { Link } from "../../client/connection.js";
import { CurfewError } from "../../core/errors.js";
import { ownQueue } from "../../core/ids.js";
import type { Answer, ItemOrder, RunLimits } from "../../core/stored/index.js";
import { plural } from "../../core/text.js";
import { locate } from "../../readers/locate.js";
import type { CurfewWorker } from "../../worker/curfew-worker.js";
import type { OperateFlags } from "../flags.js";
import { loadWorker } from "../running/context.js";
import { closeWorker } from "../signals.js";
import { printResult, say } from "../terminal.js";
import { cell } from "../view/words.js";

const NAMED = 3;
const LINGER_MS = 10_000;

function named(sessions: string[]): string {
  return sessions.length > NAMED ? plural(sessions.length, "session") : sessions.map((id) => cell(id)).join(", ");
}

/** The id of what `given` names. With `queued`, that is an item that has not started, and `order` has been left for it. */
async function locateOrOrder({ client }: Link, given: string, order: Omit<ItemOrder, "index">) {
  const { id, queued } = await locate(client, given);
  return { id, queued: queued !== undefined && (await act.orderItem(client, id, order)) };
}

/** A crashed run is closed by a worker that holds no file, so it needs no file or key, and can call no model or tool. */
async function cancelAndWindUp(link: Link, id: string) {
  const taskQueue = ownQueue(id);
  let worker: CurfewWorker | undefined;
  const state = await act.cancel(link.client, id, async () => {
    worker = await (await loadWorker()).startWorker(link, { taskQueue, needsHost: true, warn: say });
  });
  // The run's budgets and its notifier close after it.
  const open = `TaskQueue = ${JSON.stringify(taskQueue)} AND ExecutionStatus = "Running"`;
  const due = Date.now() + LINGER_MS;
  while (worker && Date.now() < due && (await link.client.workflow.count(open)).count > 0) await sleep(100);
  await closeWorker(worker);
  return state;
}

export async function cancel(link: Link, given: string, flags: OperateFlags): Promise<void> {
  const { id, queued } = await locateOrOrder(link, given, { cancel: true });
  if (queued) return printResult(flags, { id, queued }, () => `Cancelled ${cell(given)}, which will not start.`);
  const state = await cancelAndWindUp(link, id);
  printResult(flags, { id, state }, () => {
    if (state === "cancelled") return `Cancelled ${cell(given)}.`;
    return state === "running" ? `${cell(given)} is being cancelled.` : `${cell(given)} ended first (${state}).`;
  });
}

export async function steer(link: Link, given: string, text: string, flags: OperateFlags): Promise<void> {
  const { id, queued } = await locateOrOrder(link, given, { text });
  if (queued)
    return printResult(
      flags,
      { id, queued },
      () => `Kept for ${cell(given)}. The model reads it when the item starts.`,
    );
  const sessions = await act.steer(link.client, id, text);
  printResult(flags, { id, sessions }, () => `Sent to ${named(sessions)}. The model reads it at its next call.`);
}

export async function answer({ client }: Link, given: string, value: string, flags: OperateFlags & Partial<Answer>) {
  const { id, queued } = await locate(client, given);
  if (queued) throw new CurfewError(`"${given}" has not started, so it has asked nothing.`);
  const taken = await act.answer(client, id, { value, question: flags.question, by: flags.by });
  const [question, words] = [cell(taken.question), cell(taken.value, 200)];
  printResult(flags, { id, ...taken }, () =>
    taken.denied
      ? `Denied the call in ${question}: only "approve" approves one. The agent reads: ${words}`
      : `Answered ${question}: ${words}`,
  );
}

export async function limit(link: Link, given: string, limits: RunLimits, flags: OperateFlags): Promise<void> {
  const changed = (whose: string) => `Changed ${Object.keys(limits).join(", ")} for ${whose}.`;
  const { id, queued } = await locateOrOrder(link, given, { limits });
  if (queued) return printResult(flags, { id, queued }, () => changed(cell(given)));
  const sessions = await act.setLimits(link.client, id, limits);
  printResult(flags, { id, sessions, limits }, () => changed("max_run_usd" in limits ? cell(given) : named(sessions)));
}
