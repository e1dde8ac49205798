import { CurfewError } from "../errors.js";
import { defined, isObject, tryParseJson } from "../json.js";
import type { Rules } from "../rules/index.js";
import type { Limits, RunLimits } from "../stored/index.js";
import { clip, didYouMean } from "../text.js";

export const DEFAULT_OUTAGE_SECONDS = 1800;
export const DEFAULT_CHECKS = 5;

const DEFAULT_LIMITS: Readonly<Limits> = {
  max_session_seconds: 1800,
  max_agent_iterations: 100,
  max_consecutive_denials: 5,
  warn_repeats: 3,
  max_repeats: 7,
  repeat_detection: "progress",
  polling_tools: [],
  denial_patterns: [],
  max_session_tokens: null,
  max_session_usd: null,
  on_stuck: "stop",
};

/** What a value of an input must be, in words and as a test. */
export type Field = [wants: string, fits: (value: unknown) => boolean];

const isPositive = (value: unknown): boolean => Number.isFinite(value) && (value as number) > 0;

const wholeFrom = (least: number): Field => [
  `a whole number, ${least} or more`,
  (value) => Number.isInteger(value) && (value as number) >= least,
];
const positive: Field = ["a number above 0", isPositive];
const orNone = ([wants, fits]: Field): Field => [wants, (value) => value === null || fits(value)];
export const oneOf = (...words: unknown[]): Field => [`one of ${words.join(", ")}`, (value) => words.includes(value)];
const isWords = (value: unknown): boolean => typeof value === "string" && value.trim() !== "";
const texts: Field = ["a list of texts that are not blank", (value) => Array.isArray(value) && value.every(isWords)];

const RULES: Record<keyof RunLimits, Field> = {
  max_session_seconds: positive,
  max_agent_iterations: wholeFrom(1),
  max_consecutive_denials: wholeFrom(1),
  warn_repeats: wholeFrom(2),
  max_repeats: wholeFrom(2),
  repeat_detection: oneOf("progress", "consecutive", "any", "off"),
  polling_tools: texts,
  denial_patterns: texts,
  max_session_tokens: orNone(wholeFrom(1)),
  max_session_usd: orNone(positive),
  on_stuck: oneOf("stop", "ask"),
  max_outage_seconds: ["a number, 0 or more", (value) => value === 0 || isPositive(value)],
  session_clock: oneOf("wall", "working"),
  max_checks: wholeFrom(1),
  max_conversation_usd: orNone(positive),
  max_run_usd: orNone(positive),
};

export const LIMIT_KEYS = Object.keys(RULES).filter((key) => key !== "max_run_usd") as (keyof Limits)[];

export type LimitsOf = "session" | "run";

/** Why `value` cannot be the limit `key`, or undefined if it can. */
export function limitProblem(key: string, value: unknown, target: LimitsOf = "session"): string | undefined {
  const keys: string[] = target === "run" ? Object.keys(RULES) : LIMIT_KEYS;
  if (!keys.includes(key))
    return `"${clip(key, 80)}" is not a limit.${didYouMean(key, keys) || ` The limits are ${keys.join(", ")}.`}`;
  const [wants, fits] = RULES[key as keyof RunLimits];
  if (value === undefined || fits(value)) return undefined;
  const shown = typeof value === "number" ? String(value) : JSON.stringify(value);
  return `${key} must be ${wants}, not ${clip(shown, 80)}.`;
}

/** What is wrong with an object of limits, or undefined if nothing is. */
export function limitsProblem(limits: unknown, target: LimitsOf = "session"): string | undefined {
  if (!isObject(limits)) return 'limits must be an object, such as {"max_agent_iterations": 30}.';
  const problems = Object.entries(limits).flatMap(([key, value]) => limitProblem(key, value, target) ?? []);
  const { warn_repeats: warn, max_repeats: max } = limits;
  if (typeof warn === "number" && typeof max === "number" && warn > max && problems.length === 0)
    return `warn_repeats (${warn}) must not be above max_repeats (${max}).`;
  return problems.slice(0, 10).join(" ") || undefined;
}

export function checkLimits(limits: unknown, target: LimitsOf = "session"): void {
  const problem = limitsProblem(limits, target);
  if (problem) throw new CurfewError(problem);
}

/** Later layers win, limit by limit. */
export function layerLimits(...layers: (RunLimits | undefined)[]): RunLimits {
  return Object.assign({}, ...layers.map((layer) => defined(layer ?? {})));
}

/** A session's limits, from checked layers over the defaults. `warn_repeats` comes down to a lower `max_repeats`. */
export function resolveLimits(...layers: (RunLimits | undefined)[]): Limits {
  const { max_run_usd: _, ...limits } = { ...DEFAULT_LIMITS, ...layerLimits(...layers) };
  return { ...limits, warn_repeats: Math.min(limits.warn_repeats, limits.max_repeats) };
}

/** The limits that a session starts with. A deadline that someone set, here or as `timeoutSeconds`, stays wall time. */
export function startingLimits(rules: Rules, given: RunLimits = {}, timeoutSeconds?: number): Limits {
  const session_clock = (given.max_session_seconds ?? timeoutSeconds) === undefined ? "working" : "wall";
  const longer = rules.followsStepTimeout && (timeoutSeconds ?? 0) > DEFAULT_LIMITS.max_session_seconds;
  return resolveLimits(
    rules.outlastsOutages ? { max_outage_seconds: DEFAULT_OUTAGE_SECONDS, session_clock } : {},
    longer ? { max_session_seconds: timeoutSeconds } : {},
    given,
  );
}

/** The value that `text` spells for the limit `key`, as in `--limit key=text`. Check it with `limitProblem`. */
export function limitFromText(key: string, text: string): unknown {
  const trimmed = text.trim();
  if (key === "polling_tools" || key === "denial_patterns") {
    const list = tryParseJson(trimmed);
    if (Array.isArray(list)) return list;
    // A pattern may hold a comma; a tool's name may not.
    const parts = key === "polling_tools" ? trimmed.split(",") : [trimmed];
    return parts.map((part) => part.trim()).filter(Boolean);
  }
  if (/^(none|null)$/i.test(trimmed)) return null;
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(trimmed) ? Number(trimmed) : trimmed;
}
