import { sift } from "../attachments.js";
import { CurfewError } from "../errors.js";
import { isObject } from "../json.js";
import { type Field, limitsProblem } from "../limits/settings.js";
import { EFFORTS, type Effort, type JsonText, type SessionResult } from "../stored/index.js";
import { clip, didYouMean } from "../text.js";
import { hasTexts, keptProblem } from "./kept.js";

/** A run also gets the answer as written, where plain JSON would lose the order of keys or a `2.0`. */
export type ExactSessionResult = SessionResult & { exact?: JsonText; wrote?: true };

const isText = (value: unknown): boolean => typeof value === "string";
export const isName = (value: unknown): boolean => typeof value === "string" && value.trim() !== "";

const FIELDS = new Map<string, Field>([
  ["prompt", ["a text", isText]],
  ["attachments", ["a list of files in base64", (value) => Array.isArray(value) && value.every(isText)]],
  ["system", ["a text", isText]],
  ["model", ['a name, such as "openai/gpt-5.6-terra"', isName]],
  ["fallback_models", ["a list of model names", (value) => Array.isArray(value) && value.every(isName)]],
  ["tools", ["a list of tool names", (value) => Array.isArray(value) && value.every(isName)]],
  ["output", ["a JSON Schema", isObject]],
  ["check", ["the name of one of the worker's checks", isName]],
  ["limits", ["an object", isObject]],
  ["context", ["an object", isObject]],
  ["continue_from", ["the id of a session", isName]],
  ["messages", ["a list", Array.isArray]],
  ["stream", ["true or false", (value) => typeof value === "boolean"]],
]);

const isAmount = (value: unknown): boolean => typeof value === "number" && value >= 0;
const isRetry = (value: unknown): boolean =>
  isObject(value) && [value.attempts, value.delaySeconds, value.corrections].every(isAmount) && Array.isArray(value.on);

const STEP_OPTIONS = new Map<string, (value: unknown) => boolean>([
  ["file", (value) => hasTexts(value, "name", "path")],
  ["agent", isText],
  ["provider", isText],
  ["effort", (value) => EFFORTS.includes(value as Effort)],
  ["folder", (value) => hasTexts(value, "digest", "values")],
  ["branch", isText],
  ["allTools", (value) => typeof value === "boolean"],
  ["resume", (value) => typeof value === "boolean"],
  ["advice", isText],
  ["retry", isRetry],
]);

/**
 * Whether `options` are such as a client may give, as the library does to follow up a file's step. They only name
 * what the worker holds. The others reach beyond the session, or could leave it running for ever.
 */
export function areStepOptions(options: unknown): boolean {
  if (!isObject(options)) return false;
  return Object.entries(options).every(([key, value]) => STEP_OPTIONS.get(key)?.(value));
}

/** Far above any real schema or context, and far below what overflows the stack when it is written as JSON. */
const MAX_NESTING = 200;

function nestsDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((each) => nestsDeeperThan(levels - 1, each));
}

/** A null field counts as left out. */
export function fieldsProblem(input: object, fields: ReadonlyMap<string, Field>): string | undefined {
  for (const [key, value] of Object.entries(input)) {
    if (value === undefined || value === null) continue;
    if (nestsDeeperThan(MAX_NESTING, value))
      return `The input's "${clip(key, 80)}" is nested more than ${MAX_NESTING} levels deep.`;
    const field = fields.get(key);
    if (!field) {
      const hint = limitsProblem({ [key]: value }) ? didYouMean(key, fields.keys()) : ' Put it under "limits".';
      return `The input has an unknown key, "${clip(key, 80)}".${hint}`;
    }
    if (!field[1](value)) return `The input's "${key}" must be ${field[0]}.`;
  }
  return undefined;
}

/** What is wrong with a session's input, or undefined if nothing is. Only an `own` one may have the key `curfew`. */
export function sessionInputProblem(input: unknown, own = true): string | undefined {
  if (!isObject(input)) return 'The input must be an object, such as {"prompt": "Say hello."}.';
  const problem = fieldsProblem(own ? { ...input, curfew: null } : input, FIELDS);
  if (problem) return problem;
  // A workflow file's step may have only a system prompt.
  if (!(input.curfew ? isText : isName)(input.prompt)) return 'The input needs a "prompt" that is not blank.';
  if (input.messages && input.continue_from) return 'The input has both "messages" and "continue_from". Give one.';
  const [unusable] = sift((input.attachments ?? []) as string[]).problems;
  return unusable ?? keptProblem((input.messages ?? []) as unknown[]) ?? limitsProblem(input.limits ?? {});
}

export function checkSessionInput<Input>(input: Input): Input {
  const problem = sessionInputProblem(input);
  if (problem) throw new CurfewError(problem);
  return input;
}
