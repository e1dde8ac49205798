// What model calls consume, through Temporal's meter. Usage is counted where the call is made, so once for each call.
import { Context } from "@temporalio/activity";
import type { Usage } from "../../src/core/stored/index.js";
import { oneLine } from "../../src/core/text.js";
import type { Resources } from "../worker/resources.js";

/** A session's input names the model, and some servers answer to any name. */
const MAX_MODELS = 100;
const models = new Set<string>();

/** Gives what a call to `model` has `made`, having counted its usage. */
export function counted<Made extends { usage?: Usage }>({ taskQueue }: Resources, model: string, made: Made): Made {
  const { usage } = made;
  if (!usage) return made;
  if (models.size < MAX_MODELS) models.add(model);
  const label = models.has(model) ? oneLine(model, 200).toWellFormed() : "other";
  // The activity's own queue may be named after a host or a process.
  const meter = Context.current().metricMeter.withTags({ taskQueue, model: label });
  const tokens = meter.createCounter("curfew_tokens", undefined, "Tokens that models read and wrote");
  for (const type of ["input", "output", "cache_read", "cache_write"] as const)
    tokens.add(Math.round(usage[`${type}_tokens`]), { type });
  // Temporal's counters take whole numbers.
  const cost = meter.createCounter("curfew_cost_microdollars", undefined, "Cost, in millionths of a US dollar");
  cost.add(Math.round(usage.cost_usd * 1e6));
  return made;
}
