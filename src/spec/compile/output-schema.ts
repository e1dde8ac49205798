// Turns a step's `output` into JSON Schema.
import type { JsonObject } from "../../core/json.js";
import { translatePattern } from "../../core/pattern.js";
import { messageOf } from "../../core/text.js";
import type { Cursor } from "../read/tree.js";
import type { Diagnostics } from "../report.js";
import type { FieldData } from "../schema/parts.js";

/** The one type that each constraint applies to. */
const CONSTRAINTS = {
  pattern: "string",
  minLength: "string",
  maxLength: "string",
  minimum: "number",
  maximum: "number",
} as const;

export function outputSchema(fields: Record<string, FieldData>, at: Cursor, report: Diagnostics): JsonObject {
  for (const [name, { required }] of Object.entries(fields)) {
    if (required !== false) continue;
    const hint = "Use nullable: true, or move it into an object's properties.";
    report.error(at.get(name, "required").place, "A top-level output field cannot be optional.", hint);
  }
  return { type: "object", ...properties(fields, at, report) };
}

function properties(fields: Record<string, FieldData>, at: Cursor, report: Diagnostics): JsonObject {
  const entries = Object.entries(fields);
  return {
    properties: Object.fromEntries(entries.map(([name, field]) => [name, fieldSchema(field, at.get(name), report)])),
    required: entries.filter(([, field]) => field.required !== false).map(([name]) => name),
  };
}

function fieldSchema(field: FieldData, at: Cursor, report: Diagnostics): JsonObject {
  checkField(field, at, report);
  const { type, nullable, description } = field;
  const schema: JsonObject = { type: nullable ? [type, "null"] : type };
  if (description !== undefined) schema.description = description;
  if (field.enum) schema.enum = nullable ? [...field.enum, null] : field.enum;
  for (const key of Object.keys(CONSTRAINTS) as (keyof typeof CONSTRAINTS)[]) {
    if (field[key] !== undefined) schema[key] = field[key];
  }
  if (type === "array" && field.items) schema.items = fieldSchema(field.items, at.get("items"), report);
  if (type !== "object" || !field.properties) return schema;
  return { ...schema, ...properties(field.properties, at.get("properties"), report) };
}

function checkField(field: FieldData, at: Cursor, report: Diagnostics): void {
  const { type } = field;
  for (const [key, wanted] of Object.entries(CONSTRAINTS)) {
    if (at.has(key) && type !== wanted) report.error(at.get(key).keyPlace, `${key} is only for a ${wanted} field.`);
  }
  for (const [key, wanted] of [
    ["items", "array"],
    ["properties", "object"],
  ] as const) {
    if (at.has(key) && type !== wanted) report.warn(at.get(key).keyPlace, `${key} is ignored: it is for an ${wanted}.`);
  }
  for (const [low, high] of [
    ["minLength", "maxLength"],
    ["minimum", "maximum"],
  ] as const) {
    if ((field[low] ?? -Infinity) > (field[high] ?? Infinity)) {
      report.error(at.get(low).place, `${low} is above ${high}, so no value can fit.`);
    }
  }
  if (field.pattern !== undefined) checkPattern(field.pattern, at.get("pattern"), report);
  const stray = field.enum?.findIndex((value) => typeof value !== type) ?? -1;
  if (stray >= 0) {
    const hint =
      type === "string" ? "Put it in quotes." : "enum lists strings, numbers or booleans of the field's type.";
    report.error(at.get("enum", stray).place, `This value of enum is not of the type ${type}.`, hint);
  }
}

function checkPattern(pattern: string, at: Cursor, report: Diagnostics): void {
  try {
    translatePattern(pattern);
  } catch (error) {
    const hint = 'To match a bracket itself, put a backslash before it. For "any text" write .* and not *.';
    report.error(at.place, `pattern is not a usable regular expression: ${messageOf(error)}.`, hint);
  }
}
