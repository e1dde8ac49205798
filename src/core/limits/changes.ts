// The one check of a change of limits, whichever way the change comes.
import { defined } from "../json.js";
import type { RunLimits, Terms } from "../stored/index.js";
import { ceilingsPassed } from "./layers.js";
import { type LimitsOf, limitsProblem } from "./settings.js";
import { AGENT_UNMETERED } from "./stops.js";

const UNPRICED = {
  model: "Its model has no known price, so a limit in dollars cannot hold. Use max_session_tokens.",
  template:
    "A template picks its model, which may have no price, so a limit in dollars might not hold. " +
    "Cancel the run and resume it with the limit, or use max_session_tokens.",
  agent: AGENT_UNMETERED,
};

export const limitsDollars = (limits: RunLimits): boolean =>
  Boolean(limits.max_session_usd || limits.max_conversation_usd || limits.max_run_usd);

/** Why `changes` cannot hold, if they cannot. `overrides` have been laid over the agents' own limits already. */
export function changeProblem(
  changes: RunLimits,
  { ceilings = {}, agents }: Terms = { agents: [] },
  overrides: RunLimits = {},
  target: LimitsOf = "run",
): string | undefined {
  const malformed = limitsProblem(changes, target);
  if (malformed) return malformed;
  const unguarded = changes.repeat_detection === "off" && { max_repeats: Infinity };
  const passed = Object.entries(ceilingsPassed({ ...ceilings, ...defined(changes), ...unguarded }, ceilings));
  if (passed.length > 0)
    return `That would pass the worker's ceilings (${passed.map(([key, most]) => `${key}: ${most}`).join(", ")}).`;
  for (const { step, dollars, tokens, max_repeats } of agents) {
    const most = Math.min(
      changes.max_repeats ?? overrides.max_repeats ?? max_repeats ?? Infinity,
      ceilings.max_repeats ?? Infinity,
    );
    const problem =
      (dollars && limitsDollars(changes) && UNPRICED[dollars]) ||
      (tokens && changes.max_session_tokens && AGENT_UNMETERED) ||
      ((changes.warn_repeats ?? 0) > most && limitsProblem({ warn_repeats: changes.warn_repeats, max_repeats: most }));
    if (problem) return `${step ? `The step "${step}"` : "The agent"} cannot take that. ${problem}`;
  }
  return undefined;
}
