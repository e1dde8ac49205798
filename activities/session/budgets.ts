import type { Client } from "@temporalio/client";
import type { ModelOutcome } from "../../src/core/activities.js";
import { CurfewError } from "../../src/core/errors.js";
import type { Budget } from "../../src/core/lineage.js";
import { throughOutage } from "../../src/system/outage.js";
import type { Model } from "../model/types.js";

export function requirePrice(model: Model): void {
  if (model.priced) return;
  throw new CurfewError(
    `The model "${model.id}" has no known price, so a limit in dollars (max_session_usd, max_run_usd) cannot hold. ` +
      "Give its price under workflow.cost.pricing or the library's prices, or use max_session_tokens.",
  );
}

/** The first budget that is used up. Each session asks before each call, so only calls in flight overshoot. */
export async function spentBudget(client: Client, budgets: readonly Budget[] = []): Promise<ModelOutcome | undefined> {
  for (const budget of budgets) {
    const spent = await client.workflow.getHandle(budget.id).query<number>("curfewSpent");
    if (spent >= budget.usd) return { kind: "over_budget", budget, spent };
  }
  return undefined;
}

/** Tells each budget of a call. A paid reply is never thrown away for want of a server, so it keeps trying. */
export async function charge(
  client: Client,
  budgets: readonly Budget[] = [],
  usd: number,
  signal: AbortSignal,
): Promise<void> {
  for (const { id } of usd > 0 ? budgets : []) {
    await throughOutage(client, signal, () => client.workflow.getHandle(id).signal("curfewSpend", usd)).catch(() => {});
  }
}
