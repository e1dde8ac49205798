// The JSON Schema that editors check and complete workflow files with.
import * as z from "zod";
import { isObject, type Json, type JsonObject, mapValues } from "../core/json.js";
import { forEach, parallel, step } from "./schema/nodes.js";
import { NOTE } from "./schema/parse.js";
import { root, workflow } from "./schema/settings.js";

/** What an editor sees of `${NAME}`, or of the path after `!file`, which it knows by a dot or a slash. */
const UNRESOLVED: JsonObject = { type: "string", pattern: "\\$\\{|[./\\\\]" };

/** The schema accepts every file that loads, in curfew's own keys. The loader makes more checks than a schema can. */
export function workflowJsonSchema(): JsonObject {
  const fanOut = forEach.extend({ agent: step.describe("The step to run for each item.") });
  const file = root.extend({
    workflow: workflow.describe("The workflow's name, inputs and settings."),
    agents: z.array(step).describe("The steps, of every type."),
    parallel: z.array(parallel).optional().describe("Groups of steps that run side by side."),
    for_each: z.array(fanOut).optional().describe("Groups that run one step for each item of a list."),
  });
  const { $schema, definitions, ...schema } = z.toJSONSchema(file, { target: "draft-7", io: "input" }) as JsonObject;
  return {
    $schema: $schema ?? null,
    title: "curfew workflow file",
    ...loosenWithin(schema),
    definitions: mapValues(definitions, (definition) => loosen(definition, false)),
  };
}

/** Widens `schema` by the other spellings that the loader takes: a text for any value, and null for an optional one. */
function loosen(schema: Json | undefined, optional: boolean): Json {
  if (!isObject(schema)) return schema ?? true;
  const { description, ...inner } = loosenWithin(schema);
  const others: JsonObject[] = optional ? [{ type: "null" }] : [];
  if (inner.enum || inner.type === "object" || inner.type === "array") others.push(UNRESOLVED);
  else if (inner.type === "boolean") others.push({ type: "string" }, { enum: [0, 1] });
  else if (inner.type !== undefined && inner.type !== "string") others.push({ type: "string" });
  const widened = others.length > 0 && Object.keys(inner).length > 0 ? { anyOf: [inner, ...others] } : inner;
  return description === undefined ? widened : { description, ...widened };
}

function loosenWithin(schema: JsonObject): JsonObject {
  const { properties, required, items, additionalProperties: rest, anyOf, propertyNames: _, ...result } = schema;
  const isOptional = (key: string) => !(Array.isArray(required) && required.includes(key));
  if (properties) result.properties = mapValues(properties, (value, key) => loosen(value, isOptional(key)));
  if (rest === false) result.patternProperties = { [NOTE.source]: true };
  if (required) result.required = required;
  if (items) result.items = loosen(items, false);
  if (rest !== undefined) result.additionalProperties = loosen(rest, false);
  if (Array.isArray(anyOf)) result.anyOf = anyOf.map((option) => loosen(option, false));
  return result;
}
