// The commands that change a live run. Each needs a worker.

import type { Client } from "@temporalio/client";
import { CurfewError } from "../../core/errors.js";
import type { RunLimits } from "../../core/limits/settings.js";
import type { ItemOrder } from "../../core/status.js";
import { plural } from "../../core/text.js";
import type { Link } from "../../runtime/connection.js";
import { type OperateFlags, operate, type Watch } from "../inspect/link.js";
import { cell } from "../view/words.js";

const NAMED = 3;

function named(sessions: string[]): string {
  return sessions.length > NAMED ? plural(sessions.length, "session") : sessions.map((id) => cell(id)).join(", ");
}

/** Does `act` to what `given` names or, if that is an item that has not started, leaves `order` for it. */
function actOn<Result>(
  given: string,
  order: Omit<ItemOrder, "index">,
  act: (watch: Watch, client: Client, id: string) => Promise<Result>,
) {
  return async (watch: Watch, { client }: Link): Promise<Result | { id: string; queued: true }> => {
    const { id, queued } = await watch.locate(client, given);
    return queued && (await watch.orderItem(client, id, order)) ? { id, queued: true } : act(watch, client, id);
  };
}

export function cancel(given: string, options: OperateFlags): Promise<number> {
  return operate(
    options,
    actOn(given, { cancel: true }, async (watch, client, id) => ({ id, state: await watch.cancel(client, id) })),
    (result) => {
      if ("queued" in result) return `Cancelled ${cell(given)}, which will not start.`;
      const { state } = result;
      if (state === "cancelled") return `Cancelled ${cell(given)}.`;
      return state === "running" ? `${cell(given)} is being cancelled.` : `${cell(given)} ended first (${state}).`;
    },
  );
}

export function steer(given: string, text: string, options: OperateFlags): Promise<number> {
  return operate(
    options,
    actOn(given, { text }, async (watch, client, id) => ({ id, sessions: await watch.steer(client, id, text) })),
    (result) =>
      "queued" in result
        ? `Kept for ${cell(given)}. The model reads it when the item starts.`
        : `Sent to ${named(result.sessions)}. The model reads it at its next call.`,
  );
}

export function answer(
  given: string,
  value: string,
  options: OperateFlags & { question?: string; by?: string },
): Promise<number> {
  return operate(
    options,
    async (watch, { client }) => {
      const { id, queued } = await watch.locate(client, given);
      if (queued) throw new CurfewError(`"${given}" has not started, so it has asked nothing.`);
      return { id, ...(await watch.answer(client, id, { value, question: options.question, by: options.by })) };
    },
    ({ question, value, denied }) =>
      denied
        ? `Denied the call in ${cell(question)}: only "approve" approves one. The agent reads: ${cell(value, 200)}`
        : `Answered ${cell(question)}: ${cell(value, 200)}`,
  );
}

export function limit(given: string, limits: RunLimits, options: OperateFlags): Promise<number> {
  return operate(
    options,
    actOn(given, { limits }, async (watch, client, id) => ({
      id,
      sessions: await watch.setLimits(client, id, limits),
      limits,
    })),
    (result) => {
      const whose = "queued" in result || "max_run_usd" in limits ? cell(given) : named(result.sessions);
      return `Changed ${Object.keys(limits).join(", ")} for ${whose}.`;
    },
  );
}
