// The commands that change a live run. Each needs a worker.
import type { RunLimits } from "../../core/limits/settings.js";
import { plural } from "../../core/text.js";
import { type OperateFlags, operate } from "../inspect/link.js";
import { cell } from "../view/words.js";

const NAMED = 3;

function named(sessions: string[]): string {
  return sessions.length > NAMED ? plural(sessions.length, "session") : sessions.map((id) => cell(id)).join(", ");
}

export function cancel(id: string, options: OperateFlags): Promise<number> {
  return operate(
    options,
    async (watch, { client }) => ({ id, state: await watch.cancel(client, id) }),
    ({ state }) => {
      if (state === "cancelled") return `Cancelled ${cell(id)}.`;
      return state === "running" ? `${cell(id)} is being cancelled.` : `${cell(id)} ended first (${state}).`;
    },
  );
}

export function steer(id: string, text: string, options: OperateFlags): Promise<number> {
  return operate(
    options,
    async (watch, { client }) => ({ id, sessions: await watch.steer(client, id, text) }),
    ({ sessions }) => `Sent to ${named(sessions)}. The model reads it at its next call.`,
  );
}

export function answer(id: string, value: string, options: OperateFlags & { question?: string }): Promise<number> {
  return operate(
    options,
    async (watch, { client }) => ({ id, ...(await watch.answer(client, id, { value, question: options.question })) }),
    ({ question, value, denied }) =>
      denied
        ? `Denied the call in ${cell(question)}: only "approve" approves one. The agent reads: ${cell(value, 200)}`
        : `Answered ${cell(question)}: ${cell(value, 200)}`,
  );
}

export function limit(id: string, limits: RunLimits, options: OperateFlags): Promise<number> {
  return operate(
    options,
    async (watch, { client }) => ({ id, sessions: await watch.setLimits(client, id, limits), limits }),
    ({ sessions }) =>
      `Changed ${Object.keys(limits).join(", ")} for ${"max_run_usd" in limits ? cell(id) : named(sessions)}.`,
  );
}
