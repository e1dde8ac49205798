// How a built-in takes its arguments.
import { fail } from "../bounds.js";
import { type Args, kindOf, type Obj, plain } from "../python/objects.js";

/** A filter, a test or a method. `name` is for messages. */
export type Builtin<Self = Obj, Result = Obj> = (self: Self, args: Args, name: string) => Result;

/** Spelled as an object, looked up as a Map: a template must not find `constructor` in it. */
export function table<T>(entries: Record<string, T>): ReadonlyMap<string, T> {
  return new Map(Object.entries(entries));
}

/**
 * A built-in with the parameters in `signature`, given by position or by name. One that ends in `?` is optional, and
 * needs a default in `body`. `aliases` has further names that parameters may be given by.
 */
export function takes<Self = Obj, Result = Obj>(
  signature: string,
  body: (self: Self, ...args: Obj[]) => Result,
  aliases?: ReadonlyMap<string, string>,
): Builtin<Self, Result> {
  const written = signature === "" ? [] : signature.split(" ");
  const params = written.map((param) => param.replace("?", ""));
  const required = written.filter((param) => !param.endsWith("?"));
  return (self, { positional, named }, name) => {
    if (positional.length > params.length)
      fail(`"${name}" takes ${params.length || "no"} argument${params.length === 1 ? "" : "s"} at most.`);
    const values = positional.map(plain);
    for (const [given, value] of named) {
      const key = aliases?.get(given) ?? given;
      const index = params.indexOf(key);
      if (index < 0) fail(`"${name}" has no argument "${key}".`);
      if (index < positional.length) fail(`"${name}" got "${key}" twice.`);
      values[index] = plain(value);
    }
    const missing = required.find((_, index) => values[index] === undefined);
    if (missing) fail(`"${name}" needs the argument "${missing}".`);
    return body(self, ...values);
  };
}

export function asText(given: Obj): string {
  const value = plain(given);
  return typeof value === "string" ? value : fail(`Expected a string, but got ${kindOf(value)}.`);
}

export function optional<T>(value: Obj, as: (value: Obj) => T): T | undefined {
  return value === null ? undefined : as(value);
}
