// Names, texts and schemas in a form that every provider takes.
import { cached, getOrAdd } from "../../src/core/cached.js";
import { hash } from "../../src/core/hash.js";
import type { Json, JsonObject } from "../../src/core/json.js";
import { isObject, listOf, mapValues, objectOf, tryParseJson } from "../../src/core/json.js";
import type { ToolCall } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { KEYWORDS, pointedAt } from "../../src/schema/keywords.js";
import type { ModelRequest } from "./types.js";

/** OpenAI wants a name for each. */
export const PDF_NAME = "attachment.pdf";

const ACCEPTED_NAME = /^[A-Za-z_][\w-]{0,63}$/;

/** A name that every provider accepts. The result depends on nothing else, so it is the same in every request. */
export function sendableName(name: string): string {
  if (ACCEPTED_NAME.test(name)) return name;
  const stem = name.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_");
  return `${stem.slice(0, 55)}_${hash(name).slice(0, 8)}`;
}

/** A message's text. Several providers refuse one that is blank, or that has half a character. */
export function sendableText(text: string): string {
  return /\S/.test(text) ? text.toWellFormed() : "(empty)";
}

/** A call's arguments as an object, which is all that providers take, even if the model wrote something else. */
export function sendableArguments(args: string): JsonObject {
  const parsed = tryParseJson(args);
  return isObject(parsed) ? (parsed as JsonObject) : { invalid_arguments: args.toWellFormed() };
}

/** `calls` with the tools' own names, ids that no other call of the conversation has, and `{}` for no arguments. */
export function tidyCalls(calls: readonly ToolCall[], { messages: earlier, tools }: ModelRequest): ToolCall[] {
  if (calls.length === 0) return [];
  const taken = new Set([""]);
  for (const message of earlier) if (message.role === "assistant") for (const call of message.calls) taken.add(call.id);
  return calls.map(({ id, tool, args }) => {
    let unique = id;
    // Nine letters and digits is the one form that Mistral takes, and all others take it too.
    while (taken.has(unique)) unique = hash(`${unique}/${earlier.length}/${taken.size}`).slice(0, 9);
    taken.add(unique);
    const offered = tools.find(({ name }) => sendableName(name) === tool);
    return { id: unique, tool: offered?.name ?? tool, args: /\S/.test(args) ? args : "{}" };
  });
}

const CHOICES = ["anyOf", "oneOf"];
const MAX_DEPTH = 100;

const distinct = (values: Json[]) => [...new Map(values.map((each) => [JSON.stringify(each), each])).values()];
const either = (schemas: Json[]): Json => (schemas.length === 1 ? (schemas[0] ?? {}) : { anyOf: schemas });

/** `schema` less its malformed keywords, with `items` for each list and a property for each required name. */
function repair(schema: Json, root: JsonObject, depth = 0): JsonObject {
  const inner = (each: Json) => repair(each, root, depth + 1);
  const node: JsonObject = {};
  for (const [keyword, value] of Object.entries(depth < MAX_DEPTH ? objectOf(schema) : {})) {
    const shape = KEYWORDS.get(keyword);
    if (shape?.holds === "map" && keyword !== "dependencies") node[keyword] = mapValues(value, inner);
    else if (keyword === "$schema" || shape?.fits(value) === false) continue;
    else if (keyword === "$ref" && !pointedAt(value, root)) continue;
    else if (shape?.holds !== "schemas" || typeof value === "boolean") node[keyword] = value;
    else node[keyword] = Array.isArray(value) ? value.map(inner) : inner(value);
  }
  if ([node.type].flat().includes("array") || "items" in node) {
    const tuple = listOf(node.prefixItems ?? node.items);
    if (!isObject(node.items)) node.items = tuple.length > 0 ? either(distinct(tuple)) : {};
  }
  if (node.required && (node.properties || node.type === "object")) {
    const given = objectOf(node.properties);
    const missing = listOf(node.required).filter((name) => !Object.hasOwn(given, String(name)));
    node.properties = { ...given, ...Object.fromEntries(missing.map((name) => [name, {}])) };
  }
  return node;
}

/** Each property that `root` or one of its parts or alternatives has, and those that all alternatives require. */
function fieldsOf(root: JsonObject) {
  const variants = new Map<string, Json[]>();
  const seen = new Set<JsonObject>();
  const visit = (node: Json | undefined): Json[] => {
    if (!isObject(node) || seen.has(node)) return [];
    seen.add(node);
    for (const [name, each] of Object.entries(objectOf(node.properties))) getOrAdd(variants, name, () => []).push(each);
    const ofParts = [pointedAt(node.$ref, root), ...listOf(node.allOf)].flatMap(visit);
    const [first = [], ...others] = CHOICES.flatMap((keyword) => listOf(node[keyword])).map(visit);
    return [...listOf(node.required), ...ofParts, ...first.filter((name) => others.every((all) => all.includes(name)))];
  };
  const required = distinct(visit(root));
  const properties = Object.fromEntries([...variants].map(([name, schemas]) => [name, either(distinct(schemas))]));
  return { properties, required };
}

function describing(schema: JsonObject, note: string): JsonObject {
  return { ...schema, description: [schema.description, clip(note, 2000)].filter(Boolean).join(" ") };
}

/** Providers want one plain object at the top. Alternatives are merged into it, and told to the model in words. */
function flatten(root: JsonObject): JsonObject {
  const { anyOf, oneOf, allOf, $ref, not: _not, enum: _enum, const: _const, ...rest } = root;
  if (!(anyOf || oneOf || allOf || $ref)) return rest;
  // A reference into an alternative now leads nowhere.
  const merged = { ...rest, ...fieldsOf(root) };
  const choices = anyOf ?? oneOf;
  const flat = repair(merged, merged);
  return choices ? describing(flat, `The arguments must fit one of these: ${JSON.stringify(choices)}`) : flat;
}

/**
 * One schema that a provider dislikes fails the whole request. The form that is sent may allow more than the original
 * does. Answers are checked against the original, and tools check their own input.
 */
export const sendableSchema = cached((schema: JsonObject): JsonObject => {
  return { properties: {}, ...flatten(repair(schema, schema)), type: "object" };
});

/** For Claude, which refuses an argument with a name such as `$filter`. The model is told of those in words. */
export const withPlainKeys = cached((schema: JsonObject): JsonObject => {
  const isPlain = (name: Json) => /^[\w.-]{1,64}$/.test(String(name));
  const all = Object.entries(objectOf(schema.properties));
  const odd = all.filter(([name]) => !isPlain(name));
  if (odd.length === 0) return schema;
  const needed = listOf(schema.required).filter((name) => !isPlain(name));
  const plain = {
    ...schema,
    properties: Object.fromEntries(all.filter(([name]) => isPlain(name))),
    required: listOf(schema.required).filter(isPlain),
    additionalProperties: true,
  };
  const more = { properties: Object.fromEntries(odd), required: needed };
  return describing(plain, `It also has these arguments: ${JSON.stringify(more)}`);
});
