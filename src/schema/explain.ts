// The validator's messages leave out what a model needs to correct itself, such as the pattern or the value.
import type { OutputUnit, Schema } from "@cfworker/json-schema";
import { isObject, type Json } from "../core/json.js";
import { clip, plural } from "../core/text.js";
import { pointerKeys } from "./keywords.js";
import { type PreparedSchema, referenced } from "./prepare.js";
import { listProblems, pathText } from "./wording.js";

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
const MAX_EXPLAINED = 100;

export function explain(errors: OutputUnit[], prepared: PreparedSchema, value: Json): string[] {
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
  const bound = keyword.startsWith("min") ? "at least" : "at most";
  switch (keyword) {
    case "type":
      return `must be of type ${[rule].flat().join(" or ")}, not ${shown(found)}`;
    case "required":
      return `the required field ${error.slice(error.indexOf('"'), -1)} is missing`;
    case "enum":
      return `must be one of ${clip(JSON.stringify(rule), 600)}, not ${shown(found)}`;
    case "const":
      return `must be ${clip(JSON.stringify(rule), 600)}, not ${shown(found)}`;
    case "pattern":
      return `must match the pattern ${prepared.patterns.get(String(rule))}, which ${shown(found)} does not`;
    case "format":
      return `must be a valid ${rule}, not ${shown(found)}`;
    case "minLength":
    case "maxLength":
      return `must have ${bound} ${plural(Number(rule), "character")}, not ${[...String(found)].length}`;
    case "minItems":
    case "maxItems":
      return `must have ${bound} ${plural(Number(rule), "item")}, not ${(found as unknown[]).length}`;
    case "minProperties":
    case "maxProperties":
      return `must have ${bound} ${plural(Number(rule), "field")}, not ${Object.keys(found as object).length}`;
    case "anyOf":
    case "oneOf":
      return `must fit ${keyword === "oneOf" ? "exactly " : ""}one of ${plural((rule as unknown[]).length, "alternative")}`;
    default:
      return error.replace(/^Instance\b/, "The value");
  }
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
