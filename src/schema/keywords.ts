// What each keyword of a JSON Schema must hold. The validator takes that on trust, and would let a mistyped rule pass
// every value or none. Unknown keywords are allowed, as the standard says.
import { unescape as decode } from "node:querystring";
import { isObject, type JsonObject } from "../core/json.js";

interface Shape {
  wants: string;
  fits(value: unknown): boolean;
  /** Where the keyword's schemas are: it is one (or a list of them), or it maps names to them. */
  holds?: "schemas" | "map";
}

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];

const isSchema = (value: unknown) => typeof value === "boolean" || isObject(value);
const isNames = (value: unknown) => Array.isArray(value) && value.every((each) => typeof each === "string");
const isSchemas = (value: unknown) => Array.isArray(value) && value.every(isSchema);
const mapOf = (fits: Shape["fits"]) => (value: unknown) => isObject(value) && Object.values(value).every(fits);
const isTypes = (types: unknown[]) => types.length > 0 && types.every((each) => TYPES.includes(each as string));

const ONE_SCHEMA = "not if then else contains propertyNames";
const THE_REST = "additionalProperties unevaluatedProperties additionalItems unevaluatedItems";
const COMBINED = "allOf anyOf oneOf prefixItems";
const BY_NAME = "properties patternProperties dependentSchemas $defs definitions";
const SIZES = "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties";

const SHAPES: [keywords: string, wants: string, fits: Shape["fits"], holds?: Shape["holds"]][] = [
  ["type", `one of ${TYPES.join(", ")}, or a list of them`, (value) => isTypes([value].flat())],
  [`${ONE_SCHEMA} ${THE_REST}`, "a schema", isSchema, "schemas"],
  ["items", "a schema", (value) => isSchema(value) || isSchemas(value), "schemas"],
  [COMBINED, "a list of one or more schemas", (value) => isSchemas(value) && value.length > 0, "schemas"],
  [BY_NAME, "an object whose values are schemas", mapOf(isSchema), "map"],
  ["dependencies", "an object of schemas or lists of names", mapOf((each) => isSchema(each) || isNames(each)), "map"],
  ["dependentRequired", "an object of lists of names", mapOf(isNames)],
  ["required", "a list of names", isNames],
  ["enum", "a list of one or more values", (value) => Array.isArray(value) && value.length > 0],
  [SIZES, "a whole number, 0 or more", (value) => Number.isInteger(value) && (value as number) >= 0],
  ["minimum maximum exclusiveMinimum exclusiveMaximum", "a number", Number.isFinite],
  ["multipleOf", "a number above 0", (value) => typeof value === "number" && value > 0],
  ["uniqueItems", "true or false", (value) => typeof value === "boolean"],
  ["pattern format $ref $id $anchor $schema", "a string", (value) => typeof value === "string"],
  ["$dynamicRef", "replaced by $ref, since it is not supported", () => false],
];

export const KEYWORDS: ReadonlyMap<string, Shape> = new Map(
  SHAPES.flatMap(([keywords, wants, fits, holds]) => keywords.split(" ").map((key) => [key, { wants, fits, holds }])),
);

/** Keywords whose schemas judge the same value again, not a part of it. */
export const IN_PLACE = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"];

/** The object schemas that a well-formed keyword holds, each with the keys that lead to it. */
export function schemasIn(keyword: string, value: unknown): [PropertyKey[], Record<string, unknown>][] {
  const holds = KEYWORDS.get(keyword)?.holds;
  if (!holds) return [];
  if (holds === "schemas" && isObject(value)) return [[[keyword], value]];
  const entries: [PropertyKey, unknown][] = Array.isArray(value) ? [...value.entries()] : Object.entries(value ?? {});
  return entries.flatMap(([key, each]) => (isObject(each) ? [[[keyword, key], each]] : []));
}

/** The keys that a JSON pointer such as `#/$defs/name` leads through. */
export function pointerKeys(pointer: string): string[] {
  const [, ...steps] = pointer.split("/");
  return steps.map((step) => decode(step).replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** The part of `root` that a `$ref` such as `#/$defs/name` points at, if there is one. */
export function pointedAt(ref: unknown, root: JsonObject): JsonObject | undefined {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined;
  let part: unknown = root;
  for (const key of pointerKeys(ref))
    part = typeof part === "object" && part !== null ? Reflect.get(part, key) : undefined;
  return isObject(part) ? (part as JsonObject) : undefined;
}
