// Reads a part of a file by its schema. One walk goes down both, so zod judges each value where its place is known.
// It never judges a mapping as a whole: a rule between keys belongs in the compiler.
import * as z from "zod";
import { parseDouble } from "../../template/python/numbers.js";
import type { Cursor } from "../read/tree.js";
import { explain, reportUnfollowed, reportUnknown } from "./explain.js";
import { unfollowed } from "./parts.js";

const TRUE = /^(true|t|yes|y|on|1)$/i;
const FALSE = /^(false|f|no|n|off|0)$/i;

/** The keys of the user's own notes. */
export const NOTE = /^(description$|x-)/;

/**
 * The data at `at`. What does not fit is reported and left out, so that the rest can still be checked; the result is
 * undefined if a key that the part cannot do without is among it.
 */
export function parse<Schema extends z.core.$ZodType>(schema: Schema, at: Cursor): z.infer<Schema> | undefined;
export function parse(schema: z.core.$ZodType, at: Cursor): unknown {
  const { tree } = at;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodLazy) return parse(schema.unwrap(), at);
  const options = schema instanceof z.ZodUnion ? schema.options : [schema];
  const mapping = options.find((option) => option instanceof z.ZodObject);
  const list = options.find((option) => option instanceof z.ZodArray);
  if (tree?.kind === "mapping") {
    if (mapping) return parseObject(mapping, at);
    return schema instanceof z.ZodRecord ? parseRecord(schema, at) : checked(schema, {}, at);
  }
  if (tree?.kind === "list") {
    const items = list ? at.items().map((item) => parse(list.element, item)) : [];
    return items.includes(undefined) ? undefined : checked(list ?? schema, items, at);
  }
  // A key that takes a list or one value, as `network` does, reads a text as that value.
  const single = (list && options[0]) ?? schema;
  return checked(schema, tree && "value" in tree ? coerce(single, tree.value) : null, at);
}

function checked(schema: z.core.$ZodType, value: unknown, at: Cursor): unknown {
  const { data, error } = z.safeParse(schema, value);
  for (const issue of error?.issues ?? []) explain(issue, at);
  return data;
}

export function coerce(schema: z.core.$ZodType, value: string | number | boolean): unknown {
  if (schema instanceof z.ZodNullable) return coerce(schema.unwrap(), value);
  if (schema instanceof z.ZodNumber && typeof value === "string") return parseDouble(value) ?? value;
  if (!(schema instanceof z.ZodBoolean)) return value;
  return TRUE.test(String(value)) ? true : FALSE.test(String(value)) ? false : value;
}

function parseObject(schema: z.ZodObject, at: Cursor): object | undefined {
  const data: Record<string, unknown> = {};
  for (const [key, child] of at.entries()) {
    const wanted: z.ZodType | undefined = Object.hasOwn(schema.shape, key) ? schema.shape[key] : undefined;
    const keepsNull = wanted instanceof z.ZodOptional && wanted.unwrap() instanceof z.ZodNullable;
    if (!wanted && NOTE.test(key)) dropNote(key, at);
    else if (!wanted) reportUnknown(schema, key, child);
    else if (unfollowed.has(wanted)) reportUnfollowed(wanted, child);
    else if (child.given || keepsNull) data[key] = parse(wanted, child);
  }
  const needed = Object.keys(schema.shape).filter((key) => schema.shape[key].type !== "optional");
  for (const key of needed) if (!at.has(key)) checked(schema.shape[key].nonoptional(), undefined, at.get(key));
  return needed.every((key) => data[key] !== undefined) ? fitting(data) : undefined;
}

const fitting = (data: object) => Object.fromEntries(Object.entries(data).filter(([, value]) => value !== undefined));

function parseRecord(schema: z.ZodRecord, at: Cursor): object {
  const data: Record<string, unknown> = {};
  for (const [key, child] of at.entries()) {
    if (key === "__proto__") child.key.error('"__proto__" cannot be used as a name.', "Rename it.");
    // Among names, a note is told by its value: a header may be x-api-key, and an input may be description.
    else if (NOTE.test(key) && schema.valueType instanceof z.ZodObject && child.text !== undefined) dropNote(key, at);
    else data[key] = parse(schema.valueType, child);
  }
  return fitting(data);
}

/** Takes an `x-` note out of the tree, so that no digest covers it and its variables need not be set. */
function dropNote(key: string, { tree }: Cursor): void {
  if (tree?.kind === "mapping" && key !== "description") tree.entries.delete(key);
}
