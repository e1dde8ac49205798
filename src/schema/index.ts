import { type Context, createContext, Script } from "node:vm";
import { type OutputUnit, type Schema, validate } from "@cfworker/json-schema";
import { LRUCache } from "lru-cache";
import { getOrAdd } from "../core/cached.js";
import { codeOf, messageOf } from "../core/errors.js";
import { isObject, type Json, type JsonObject } from "../core/json.js";
import { clip, oneLine, plural } from "../core/text.js";
import { pointerKeys } from "./keywords.js";
import { type PreparedSchema, prepare, referenced } from "./prepare.js";
import { listProblems, pathText } from "./wording.js";

/** For all the work on one value. */
const TIME_LIMIT_MS = 1000;
const TIMED_OUT = "ERR_SCRIPT_EXECUTION_TIMEOUT";

/** By JSON text, since each activity brings its own copy of a schema. */
const cache = new LRUCache<string, PreparedSchema>({ max: 200 });

/** Why `schema` is no usable JSON Schema, or undefined if it is one. */
export function schemaProblem(schema: unknown): string | undefined {
  const prepared = load(schema);
  return typeof prepared === "string" ? prepared : undefined;
}

/** What is wrong with `value`, each problem with its path, in words for a model. Empty if it fits. Never throws. */
export function checkSchema(schema: JsonObject, value: Json): string[] {
  const prepared = load(schema);
  if (typeof prepared === "string") return [`The schema cannot be used: ${prepared}`];
  const { root, draft, lookup } = prepared;
  let errors: OutputUnit[] = [];
  try {
    withinTimeLimit(() => {
      // Stopping at the first problem is cheap, and leaves something to report if finding them all is not.
      errors = validate(value, root, draft, lookup, true).errors;
      if (errors.length > 0) errors = validate(value, root, draft, lookup, false).errors;
    });
  } catch (error) {
    if (errors.length === 0) return [`(top level): could not be checked, because ${whyUnchecked(error)}`];
  }
  if (errors.length === 0) return [];
  const problems = explain(errors, prepared, value);
  return problems.length > 0 ? problems : ["(top level): does not fit the schema"];
}

/** A string says why the schema is unusable. */
function load(schema: unknown): PreparedSchema | string {
  if (!isObject(schema)) return 'a JSON Schema must be an object, such as {"type": "object"}.';
  try {
    const text = JSON.stringify(schema);
    return getOrAdd<string, PreparedSchema>(cache, text, () =>
      withinTimeLimit(() => prepare(JSON.parse(text) as Schema)),
    );
  } catch (error) {
    if (codeOf(error) === TIMED_OUT) return "the schema is too large to be checked.";
    return error instanceof RangeError ? "the schema is nested too deeply." : `${oneLine(messageOf(error), 500)}.`;
  }
}

function whyUnchecked(error: unknown): string {
  if (codeOf(error) === TIMED_OUT)
    return "that took more than a second. Make it shorter, and mind the schema's patterns";
  return error instanceof RangeError ? "it is too large or nested too deeply" : `of an error: ${messageOf(error)}`;
}

const runTask = new Script("task()");
let context: Context | undefined;

/** Only `vm` can interrupt synchronous work, a regular expression that backtracks included. */
function withinTimeLimit<T>(task: () => T): T {
  context ??= createContext();
  context.task = task;
  try {
    return runTask.runInContext(context, { timeout: TIME_LIMIT_MS }) as T;
  } finally {
    context.task = undefined;
  }
}

/** Errors with these keywords only announce the ones that follow. */
const WRAPPERS = new Set(
  `$ref $recursiveRef allOf if properties patternProperties additionalProperties unevaluatedProperties items
  prefixItems additionalItems unevaluatedItems dependentSchemas`.split(/\s+/),
);
const BOUNDS: Record<string, string> = {
  minimum: "at least",
  maximum: "at most",
  exclusiveMinimum: "above",
  exclusiveMaximum: "below",
  multipleOf: "a multiple of",
};
const COUNTED: Record<string, string> = { Length: "character", Items: "item", Properties: "field" };
const MAX_EXPLAINED = 100;

/** The validator's messages leave out what a model needs to correct itself, such as the pattern or the value. */
function explain(errors: OutputUnit[], prepared: PreparedSchema, value: Json): string[] {
  const telling = errors.filter((error) => !WRAPPERS.has(error.keyword));
  const problems = telling.slice(0, MAX_EXPLAINED).map((error) => {
    const { keys, found } = locate(value, error.instanceLocation);
    const isName = /\/propertyNames\//.test(error.keywordLocation);
    const what = describe(error, isName ? String(keys.at(-1)) : found, prepared);
    const [, option] = /^.*\/(?:anyOf|oneOf)\/(\d+)\//.exec(error.keywordLocation) ?? [];
    return `${pathText(keys) || "(top level)"}: ${what}${option ? ` (for alternative ${Number(option) + 1})` : ""}`;
  });
  return listProblems(problems, telling.length);
}

function describe({ keyword, keywordLocation, error }: OutputUnit, found: unknown, prepared: PreparedSchema): string {
  const schema = owner(prepared, keywordLocation);
  const rule: unknown = schema[keyword];
  if (keyword === "false") return "is not allowed here; leave it out";
  if (rule === undefined) return error;
  if (keyword in BOUNDS) {
    const exclusive = schema[keyword.replace("m", "exclusiveM")] === true;
    return `must be ${BOUNDS[exclusive ? keyword.replace("m", "exclusiveM") : keyword]} ${rule}, not ${found}`;
  }
  const noun = COUNTED[keyword.replace(/^(min|max)/, "")];
  if (noun) {
    const size = (typeof found === "string" ? [...found] : Object.values(Object(found))).length;
    return `must have at ${keyword.startsWith("min") ? "least" : "most"} ${plural(Number(rule), noun)}, not ${size}`;
  }
  const alternatives = () => `one of ${plural((rule as unknown[]).length, "alternative")}`;
  const words: Record<string, () => string> = {
    type: () => `must be of type ${[rule].flat().join(" or ")}, not ${shown(found)}`,
    required: () => `the required field ${error.slice(error.indexOf('"'), -1)} is missing`,
    enum: () => `must be one of ${clip(JSON.stringify(rule), 600)}, not ${shown(found)}`,
    const: () => `must be ${clip(JSON.stringify(rule), 600)}, not ${shown(found)}`,
    pattern: () => `must match the pattern ${prepared.patterns.get(String(rule))}, which ${shown(found)} does not`,
    format: () => `must be a valid ${rule}, not ${shown(found)}`,
    anyOf: () => `must fit ${alternatives()}`,
    oneOf: () => `must fit exactly ${alternatives()}`,
  };
  return words[keyword]?.() ?? error.replace(/^Instance\b/, "The value");
}

function shown(value: unknown): string {
  // A container may be too large or too deep to print.
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "this array" : "this object";
  return clip(JSON.stringify(value) ?? "nothing", 80);
}

function locate(value: Json, pointer: string): { keys: PropertyKey[]; found: unknown } {
  const keys: PropertyKey[] = [];
  let found: unknown = value;
  for (const step of pointerKeys(pointer)) {
    keys.push(Array.isArray(found) ? Number(step) : step);
    found = (found as Record<string, unknown> | undefined)?.[step];
  }
  return { keys, found };
}

/** The schema that holds the keyword at `pointer`, which runs through references. */
function owner(prepared: PreparedSchema, pointer: string): Schema {
  let node: unknown = prepared.root;
  for (const step of pointerKeys(pointer).slice(0, -1)) {
    const schema = (node ?? {}) as Schema;
    node = step === "$ref" && typeof schema.$ref === "string" ? referenced(schema, prepared) : schema[step];
  }
  return isObject(node) ? node : {};
}
