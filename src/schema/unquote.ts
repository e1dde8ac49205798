// Some models write a list, an object or a number as JSON text within a string.

import { attempt } from "../core/errors.js";
import { isObject, type JsonObject, tryParseJson } from "../core/json.js";
import { dumpJson, parseJson } from "../template/json.js";
import { isDict, typeName, type Value } from "../template/values.js";
import { pointedAt } from "./keywords.js";

type Schema = Record<string, unknown>;

/** A string whose text starts as JSON's other types do. Most arguments have none, and need no second reading. */
const QUOTED_JSON = /"(\s|\\[nrt])*([[{\d-]|true|false)/;

/** `schemas`, with all that they refer to, combine or offer as alternatives. */
export function expand(schemas: unknown[], root: JsonObject): Schema[] {
  const found = new Set(schemas.filter(isObject));
  for (const { $ref, allOf, anyOf, oneOf } of found) {
    for (const each of [pointedAt($ref, root), allOf, anyOf, oneOf].flat()) if (isObject(each)) found.add(each);
  }
  return [...found];
}

/** The types that `schema` names. One that names none, and leads to no other, takes text. */
function typesOf({ type, enum: values, properties, items, $ref, allOf, anyOf, oneOf }: Schema): unknown[] {
  if (type) return [type].flat().map((each) => (each === "integer" ? "number" : each));
  if (Array.isArray(values)) return values.map((each) => typeof each);
  if (properties || items) return [properties ? "object" : "array"];
  return $ref || allOf || anyOf || oneOf ? [] : ["string"];
}

function read(text: string, types: unknown[]): Value {
  if (types.includes("string") || tryParseJson(text) === undefined) return text;
  const value = parseJson(text);
  // Such a number would reach a tool with other digits.
  return typeof value !== "bigint" && value !== null && types.includes(typeName(value)) ? value : text;
}

function mend(given: Value, schemas: unknown[], root: JsonObject): Value {
  const all = expand(schemas, root);
  if (all.length === 0) return given;
  const value = typeof given === "string" ? read(given, all.flatMap(typesOf)) : given;
  if (Array.isArray(value)) {
    const at = (index: number) =>
      all.map(({ prefixItems, items }) => {
        const tuple = prefixItems ?? items;
        return (Array.isArray(tuple) ? tuple[index] : undefined) ?? items;
      });
    return value.map((item, index) => mend(item, at(index), root));
  }
  if (!isDict(value)) return value;
  return new Map([...value].map(([key, item]) => [key, mend(item, schemasAt(key, all), root)]));
}

/** What each of `schemas` says of an object's field `key`. */
export function schemasAt(key: string, schemas: Schema[]): unknown[] {
  return schemas.map(({ properties, additionalProperties }) =>
    isObject(properties) && Object.hasOwn(properties, key) ? properties[key] : additionalProperties,
  );
}

/** The JSON text `json`, with each string that spells a value put as that value, where `schema` wants it and no string. */
export function unquote(json: string, schema: JsonObject): string {
  if (!QUOTED_JSON.test(json) || tryParseJson(json) === undefined) return json;
  // If the value is too large or too deep, its reader will say so.
  return attempt(() => dumpJson(mend(parseJson(json), [schema], schema), { strict: true })) ?? json;
}
