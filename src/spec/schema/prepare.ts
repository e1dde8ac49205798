import * as z from "zod";
import { lazily } from "../../core/cached.js";
import { nearest } from "../../core/text.js";
import { maskSecrets } from "../mask.js";
import type { Cursor } from "../read/tree.js";
import { quote, suggest } from "../report.js";
import { forEach, parallel, step } from "./nodes.js";
import { unfollowed } from "./parts.js";
import { root, workflow } from "./settings.js";

const NUMBER = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const TRUE = /^(true|t|yes|y|on|1)$/i;
const FALSE = /^(false|f|no|n|off|0)$/i;

/** The keys of the user's own notes. */
export const NOTE = /^(description$|x-)/;

export function prepare(schema: z.core.$ZodType, at: Cursor): unknown {
  const { tree } = at;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodLazy)
    return prepare(schema.unwrap(), at);
  if (schema instanceof z.ZodUnion) {
    const mapping = schema.options.find((option) => option instanceof z.ZodObject);
    if (mapping) return prepare(mapping, at);
    const [single, list] = schema.options;
    if (single && list instanceof z.ZodArray) return prepare(tree?.kind === "list" ? list : single, at);
  }
  if (tree?.kind === "list")
    return schema instanceof z.ZodArray ? at.items().map((item) => prepare(schema.element, item)) : [];
  if (tree?.kind !== "mapping") return tree && "value" in tree ? coerce(schema, tree.value) : null;
  if (schema instanceof z.ZodObject) return prepareObject(schema, at);
  return schema instanceof z.ZodRecord ? prepareRecord(schema, at) : {};
}

export function coerce(schema: z.core.$ZodType, value: string | number | boolean): unknown {
  if (schema instanceof z.ZodNumber && typeof value === "string") {
    const digits = value.trim().replace(/(?<=\d)_(?=\d)/g, "");
    return NUMBER.test(digits) ? Number(digits) : value;
  }
  if (!(schema instanceof z.ZodBoolean)) return value;
  return TRUE.test(String(value)) ? true : FALSE.test(String(value)) ? false : value;
}

function prepareObject(schema: z.ZodObject, at: Cursor): object {
  const data: Record<string, unknown> = {};
  for (const [key, child] of at.entries()) {
    const wanted: z.ZodType | undefined = Object.hasOwn(schema.shape, key) ? schema.shape[key] : undefined;
    const keepsNull = wanted instanceof z.ZodOptional && wanted.unwrap() instanceof z.ZodNullable;
    if (!wanted && NOTE.test(key)) dropNote(key, at);
    else if (!wanted) reportUnknown(schema, key, child);
    else if (unfollowed.has(wanted)) reportUnfollowed(wanted, child);
    else if (child.given || keepsNull) data[key] = prepare(wanted, child);
  }
  return data;
}

function prepareRecord(schema: z.ZodRecord, at: Cursor): object {
  const data: Record<string, unknown> = {};
  for (const [key, child] of at.entries()) {
    if (key === "__proto__") child.key.error('"__proto__" cannot be used as a name.', "Rename it.");
    // Among names, a note is told by its value: a header may be x-api-key, and an input may be description.
    else if (NOTE.test(key) && schema.valueType instanceof z.ZodObject && child.text !== undefined) dropNote(key, at);
    else data[key] = prepare(schema.valueType, child);
  }
  return data;
}

/** Takes an `x-` note out of the tree, so that no digest covers it and its variables need not be set. */
function dropNote(key: string, { tree }: Cursor): void {
  if (tree?.kind === "mapping" && key !== "description") tree.entries.delete(key);
}

function reportUnfollowed(schema: z.ZodType, at: Cursor): void {
  const { severity = "error", advice, unless } = unfollowed.get(schema) ?? {};
  if (!at.given || (unless !== undefined && at.text === unless)) return;
  const message = severity === "error" ? `curfew cannot keep to "${at.label}".` : `"${at.label}" is ignored.`;
  at.report.add(severity, at.keyPlace, message, advice);
}

function reportUnknown(schema: z.ZodObject, key: string, at: Cursor): void {
  const known = Object.keys(schema.shape).filter((each) => !unfollowed.has(schema.shape[each]));
  const meant = nearest(key, [...known, ...keyHomes().keys()]);
  const misplaced = meant !== undefined && !(meant in schema.shape);
  const here = misplaced && !nearest(key, known) ? undefined : suggest(key, known, "The keys here are");
  const hint = [misplaced && homeOf(meant), here].filter(Boolean).join(" ");
  at.key.error(`Unknown key ${quote(maskSecrets(key))}.`, hint || undefined);
}

/** Where each key belongs, such as "under workflow.limits", for the message about one that stands somewhere else. */
const keyHomes = lazily(() => {
  const found = new Map<string, string[]>();
  const walk = (schema: z.core.$ZodType, path: string, place = `under ${path}`): void => {
    if (schema instanceof z.ZodOptional) walk(schema.unwrap(), path);
    if (schema instanceof z.ZodArray) walk(schema.element, path);
    if (schema instanceof z.ZodRecord) walk(schema.valueType, `${path}.NAME`);
    if (schema instanceof z.ZodUnion) for (const option of schema.options) walk(option, path);
    for (const [key, inner] of schema instanceof z.ZodObject ? Object.entries(schema.shape) : []) {
      found.set(key, [...(found.get(key) ?? []), place]);
      walk(inner, path.endsWith(" ") ? path + key : `${path}.${key}`);
    }
  };
  walk(root, "", "at the top of the file");
  walk(workflow, "workflow");
  walk(step, "a step's ", "on a step");
  walk(parallel, "a group's ", "on a parallel group");
  walk(forEach, "a group's ", "on a for_each group");
  return found;
});

export function homeOf(key: string): string {
  return `${key} belongs ${[...new Set(keyHomes().get(key))].join(", or ")}.`;
}
