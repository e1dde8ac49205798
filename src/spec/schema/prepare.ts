// Makes plain data of a tree, guided by a schema: texts become the numbers and booleans that they spell, null counts
// as left out, and unknown keys are reported.
import * as z from "zod";
import { LIMIT_KEYS } from "../../core/limits/settings.js";
import { nearest } from "../../core/text.js";
import { maskSecrets } from "../mask.js";
import type { Cursor } from "../read/tree.js";
import { type Diagnostics, quote, suggest } from "../report.js";
import { isClosed } from "./parts.js";

const NUMBER = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const TRUE = /^(true|t|yes|y|on|1)$/i;
const FALSE = /^(false|f|no|n|off|0)$/i;

const LIMIT_HOMES = new Map<string, string>([
  ...LIMIT_KEYS.map((key): [string, string] => [key, "under workflow.runtime, or on an agent step"]),
  ["max_iterations", "under workflow.limits"],
  ["max_run_usd", "under workflow.limits"],
  ["budget_usd", "under workflow.limits"],
  ["timeout_seconds", "under workflow.limits, or on an agent step"],
  ["max_failures", "on a for_each group"],
  ["max_concurrent", "on a for_each group"],
  ["needs_approval", "under workflow.runtime"],
]);

/** Where the limit that `key` spells, or nearly spells, has its effect. */
export function limitHint(key: string): string | undefined {
  const limit = nearest(key, LIMIT_HOMES.keys());
  return limit && `The limit ${limit} belongs ${LIMIT_HOMES.get(limit)}.`;
}

export function prepare(schema: z.core.$ZodType, at: Cursor, report: Diagnostics): unknown {
  const { tree } = at;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodLazy) {
    return prepare(schema.unwrap(), at, report);
  }
  if (schema instanceof z.ZodUnion) {
    const mapping = schema.options.find((option) => option instanceof z.ZodObject);
    if (mapping) return prepare(mapping, at, report);
  }
  switch (tree?.kind) {
    case "mapping":
      if (schema instanceof z.ZodObject) return prepareObject(schema, at, report);
      return schema instanceof z.ZodRecord ? prepareRecord(schema, at, report) : {};
    case "list":
      return schema instanceof z.ZodArray ? at.items().map((item) => prepare(schema.element, item, report)) : [];
    case "text":
    case "number":
    case "boolean":
      return coerce(schema, tree.value);
    default:
      return null;
  }
}

function coerce(schema: z.core.$ZodType, value: string | number | boolean): unknown {
  if (schema instanceof z.ZodNumber && typeof value === "string") {
    const digits = value.trim().replace(/(?<=\d)_(?=\d)/g, "");
    return NUMBER.test(digits) ? Number(digits) : value;
  }
  if (!(schema instanceof z.ZodBoolean)) return value;
  return TRUE.test(String(value)) ? true : FALSE.test(String(value)) ? false : value;
}

function prepareObject(schema: z.ZodObject, at: Cursor, report: Diagnostics): object {
  const data: Record<string, unknown> = {};
  for (const [key, child] of at.entries()) {
    const wanted: z.ZodType | undefined = Object.hasOwn(schema.shape, key) ? schema.shape[key] : undefined;
    const keepsNull = wanted instanceof z.ZodOptional && wanted.unwrap() instanceof z.ZodNullable;
    if (!wanted) reportUnknown(schema, key, child, report);
    else if (child.given || keepsNull) data[key] = prepare(wanted, child, report);
  }
  return data;
}

function prepareRecord(schema: z.ZodRecord, at: Cursor, report: Diagnostics): object {
  const data: Record<string, unknown> = {};
  for (const [key, child] of at.entries()) {
    if (key === "__proto__") report.error(child.keyPlace, '"__proto__" cannot be used as a name.', "Rename it.");
    else data[key] = prepare(schema.valueType, child, report);
  }
  return data;
}

function reportUnknown(schema: z.ZodObject, key: string, at: Cursor, report: Diagnostics): void {
  const known = Object.keys(schema.shape);
  const limit = nearest(key, [...known, ...LIMIT_HOMES.keys()]);
  const misplaced = limit !== undefined && !known.includes(limit);
  const hint = misplaced ? limitHint(key) : suggest(key, known, "The keys here are");
  const name = quote(maskSecrets(key));
  if (isClosed(schema)) report.error(at.keyPlace, `Unknown key ${name}.`, hint);
  else report.warn(at.keyPlace, `Unknown key ${name} is ignored.`, hint);
}
