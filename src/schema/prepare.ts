import { dereference, type Schema, type SchemaDraft } from "@cfworker/json-schema";
import { messageOf } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { translatePattern } from "../core/pattern.js";
import { clip } from "../core/text.js";
import { IN_PLACE, KEYWORDS, schemasIn } from "./keywords.js";
import { pathText } from "./wording.js";

/** A checked copy of a schema, ready for the validator. */
export interface PreparedSchema {
  root: Schema;
  draft: SchemaDraft;
  /** The schema's parts by URI. */
  lookup: Record<string, Schema | boolean>;
  /** Each pattern as it was written, by its translation. */
  patterns: Map<string, string>;
}

/** Takes `root` over and changes it. Throws, with the reason, if it is no usable schema. */
export function prepare(root: Schema): PreparedSchema {
  const named = String(root.$schema);
  const draft = /draft-04/.test(named) ? "4" : /draft-0[67]/.test(named) ? "7" : "2020-12";
  const prepared: PreparedSchema = { root, draft, lookup: {}, patterns: new Map() };
  const places = new Map<Schema, PropertyKey[]>();
  inspect(root, [], prepared.draft, places);
  prepared.lookup = dereference(root);
  // The map grows as references lead to parts that no keyword holds.
  for (const [schema, path] of places) {
    const target = referenced(schema, prepared);
    if (schema.$ref !== undefined && target === undefined)
      throw fault(
        [...path, "$ref"],
        `names "${clip(schema.$ref, 200)}", which is not in this schema; nothing is fetched`,
      );
    if (isObject(target)) inspect(target, [...path, "$ref"], prepared.draft, places);
    translatePatterns(schema, path, prepared.patterns);
  }
  const finished = new Map<Schema, boolean>();
  for (const [schema, path] of places)
    if (loops(schema, prepared, finished)) throw fault(path, "leads back to itself through $ref without end");
  return prepared;
}

export function referenced(schema: Schema, { lookup }: PreparedSchema): Schema | boolean | undefined {
  if (schema.$ref === undefined) return undefined;
  return lookup[(schema.__absolute_ref__ ?? schema.$ref).replace(/#$/, "")];
}

function fault(path: PropertyKey[], what: string): Error {
  return new Error(`${pathText(path) || "the schema"} ${what}`);
}

function inspect(schema: Schema, path: PropertyKey[], draft: SchemaDraft, places: Map<Schema, PropertyKey[]>): void {
  if (places.has(schema)) return;
  places.set(schema, path);
  for (const [keyword, value] of Object.entries(schema)) {
    const shape = KEYWORDS.get(draft === "4" && keyword.startsWith("exclusiveM") ? "uniqueItems" : keyword);
    if (shape && !shape.fits(value))
      throw fault([...path, keyword], `must be ${shape.wants}, not ${clip(JSON.stringify(value), 80)}`);
    for (const [keys, inner] of schemasIn(keyword, value)) inspect(inner, [...path, ...keys], draft, places);
  }
}

function translatePatterns(schema: Schema, path: PropertyKey[], patterns: Map<string, string>): void {
  const translate = (pattern: string, keyword: string) => {
    try {
      const source = translatePattern(pattern);
      patterns.set(source, pattern);
      return source;
    } catch (error) {
      throw fault([...path, keyword], `is not a valid regular expression: ${messageOf(error)}`);
    }
  };
  if (schema.pattern !== undefined) schema.pattern = translate(schema.pattern, "pattern");
  if (schema.patternProperties === undefined) return;
  // The padding keeps apart two patterns that translate alike.
  const entries = Object.entries(schema.patternProperties).map(([pattern, inner], index) => [
    `${translate(pattern, "patternProperties")}(?:){${index}}`,
    inner,
  ]);
  schema.patternProperties = Object.fromEntries(entries);
}

/** Whether judging a value by `schema` can come back to a schema in progress with that same value. */
function loops(schema: Schema, prepared: PreparedSchema, finished: Map<Schema, boolean>): boolean {
  if (finished.has(schema)) return !finished.get(schema);
  finished.set(schema, false);
  const inner = IN_PLACE.flatMap((keyword) => schemasIn(keyword, schema[keyword]).map(([, each]) => each));
  const found = [referenced(schema, prepared), ...inner].some(
    (each) => isObject(each) && loops(each, prepared, finished),
  );
  finished.set(schema, true);
  return found;
}
