// Which limits hold where: a run's own over a step's, over its file's, over those of the files that call it.
// A worker's ceilings, the most that it lets a session have of each limit, hold over them all.
import type { Rules } from "../rules/index.js";
import type { RunStatus } from "../status.js";
import type { AgentStep, FilePlan, Limits, RunLimits, Setting } from "../stored/index.js";
import { CEILING_KEYS, type Ceilings } from "../stored/index.js";
import { DEFAULT_CHECKS, layerLimits, resolveLimits, startingLimits } from "./settings.js";

export function stepLimits(
  { inherited, overrides, skipGates }: Pick<Setting, "inherited" | "overrides" | "skipGates">,
  step: AgentStep,
  rules: Rules,
): Limits {
  const given = layerLimits(inherited, step.limits, overrides, skipGates ? { on_stuck: "stop" } : {});
  return startingLimits(rules, given, step.timeoutSeconds);
}

export function runLimitsOf(file: FilePlan, overrides?: RunLimits): RunStatus["limits"] {
  const { max_run_usd = null } = layerLimits({ max_run_usd: file.maxRunUsd }, overrides);
  return { max_iterations: file.maxIterations, timeout_seconds: file.timeoutSeconds ?? null, max_run_usd };
}

/** The ceilings that `limits` pass. No limit at all passes any ceiling. */
export function ceilingsPassed(limits: RunLimits, ceilings: Ceilings = {}): Ceilings {
  const passed = CEILING_KEYS.filter((key) => (limits[key] ?? Infinity) > (ceilings[key] ?? Infinity));
  return Object.fromEntries(passed.map((key) => [key, ceilings[key]]));
}

export function underCeilings(limits: Limits, ceilings: Ceilings = {}): Limits {
  const unguarded = limits.repeat_detection === "off" && ceilings.max_repeats !== undefined;
  const lowered = ceilingsPassed({ max_checks: DEFAULT_CHECKS, ...limits }, ceilings);
  return resolveLimits(limits, lowered, unguarded ? { repeat_detection: "progress" } : {});
}
