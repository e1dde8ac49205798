// The data that templates read and that steps store. Unlike plain JSON it keeps the order of keys, and tells 2.0 from 2.
import { bounded } from "./bounds.js";
import { Float } from "./python/numbers.js";
import { isList, isMapping } from "./python/objects.js";
import { str } from "./python/print.js";

/** A whole `number` is an int, and any other a float. `float` makes a float of any number. */
export type Value = null | boolean | number | bigint | Float | string | Value[] | Dict;
export type Dict = Map<string, Value>;

export function isDict(value: unknown): value is Dict {
  return isMapping(value);
}

/** The size of an int or a float. A boolean is no number here. */
export function numberOf(value: Value | undefined): number | undefined {
  if (typeof value === "number" || typeof value === "bigint") return Number(value);
  return value instanceof Float ? value.value : undefined;
}

/** What `{{ value }}` prints. */
export function pyStr(value: Value): string {
  return bounded(() => str(value));
}

/** The type, by the name that a workflow file gives it. */
export function typeName(value: Value): "string" | "number" | "boolean" | "array" | "object" | "null" {
  if (value === null) return "null";
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "boolean";
  if (isList(value)) return "array";
  return isDict(value) ? "object" : "number";
}

/** The value at `path`, if every link before it is a mapping. */
export function valueAt(root: Value, path: readonly string[]): Value | undefined {
  return path.reduce<Value | undefined>((value, key) => (isDict(value) ? value.get(key) : undefined), root);
}
