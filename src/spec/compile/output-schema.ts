// Turns a step's `output` into JSON Schema.

import { messageOf } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { translatePattern } from "../../core/pattern.js";
import type { Cursor } from "../read/tree.js";
import type { FieldData, StepData } from "../schema/nodes.js";

/** The one type that each constraint applies to. */
const CONSTRAINTS = {
  pattern: "string",
  minLength: "string",
  maxLength: "string",
  minimum: "number",
  maximum: "number",
} as const;

export function outputSchema({ output: fields }: StepData, step: Cursor): JsonObject | undefined {
  if (!fields) return undefined;
  const at = step.get("output");
  for (const [name, { required }] of Object.entries(fields)) {
    if (required !== false) continue;
    const hint = "Use nullable: true, or move it into an object's properties.";
    at.get(name, "required").error("A top-level output field cannot be optional.", hint);
  }
  return { type: "object", ...properties(fields, at) };
}

function properties(fields: Record<string, FieldData>, at: Cursor): JsonObject {
  const entries = Object.entries(fields);
  return {
    properties: Object.fromEntries(entries.map(([name, field]) => [name, fieldSchema(field, at.get(name))])),
    required: entries.filter(([, field]) => field.required !== false).map(([name]) => name),
  };
}

function fieldSchema(field: FieldData, at: Cursor): JsonObject {
  checkField(field, at);
  const { type, nullable, description } = field;
  const schema: JsonObject = { type: nullable ? [type, "null"] : type };
  if (description !== undefined) schema.description = description;
  if (field.enum) schema.enum = nullable ? [...field.enum, null] : field.enum;
  for (const key of Object.keys(CONSTRAINTS) as (keyof typeof CONSTRAINTS)[])
    if (field[key] !== undefined) schema[key] = field[key];
  if (type === "array" && field.items) schema.items = fieldSchema(field.items, at.get("items"));
  if (type !== "object" || !field.properties) return schema;
  return { ...schema, ...properties(field.properties, at.get("properties")) };
}

function checkField(field: FieldData, at: Cursor): void {
  const { type } = field;
  for (const [key, wanted] of Object.entries(CONSTRAINTS))
    if (at.has(key) && type !== wanted) at.get(key).key.error(`${key} is only for a ${wanted} field.`);
  for (const [key, wanted] of Object.entries({ items: "array", properties: "object" }))
    if (at.has(key) && type !== wanted) at.get(key).key.warn(`${key} is ignored: it is for an ${wanted}.`);
  for (const [low, high] of [
    ["minLength", "maxLength"],
    ["minimum", "maximum"],
  ] as const) {
    if ((field[low] ?? -Infinity) > (field[high] ?? Infinity))
      at.get(low).error(`${low} is above ${high}, so no value can fit.`);
  }
  if (field.pattern !== undefined) checkPattern(field.pattern, at.get("pattern"));
  const stray = field.enum?.findIndex((value) => typeof value !== type) ?? -1;
  if (stray >= 0) {
    const hint =
      type === "string" ? "Put it in quotes." : "enum lists strings, numbers or booleans of the field's type.";
    at.get("enum", stray).error(`This value of enum is not of the type ${type}.`, hint);
  }
}

function checkPattern(pattern: string, at: Cursor): void {
  try {
    translatePattern(pattern);
  } catch (error) {
    const hint = 'To match a bracket itself, put a backslash before it. For "any text" write .* and not *.';
    at.error(`pattern is not a usable regular expression: ${messageOf(error)}.`, hint);
  }
}
