// How options are declared. A table gives each option's check under its name, and the rest follows from that: the
// library's types, and what it refuses of JavaScript callers.
import * as z from "zod";
import { CurfewError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import { isName } from "../core/session/input.js";
import { clip, didYouMean } from "../core/text.js";
import { pathText } from "../schema/wording.js";

type Table = Record<string, z.ZodType>;

/**
 * The options that a table declares, each with its doc comment. The build drops the comments of a table that is spread
 * in from another file, so a public type extends that table's own type.
 */
export type Options<Declared extends Table> = { [Name in keyof Declared]?: z.output<Declared[Name]> };

// A message never quotes a value, since that may be a key.
export const text = z.string("must be a text");
export const name = z.string("must be a text that is not blank").refine(isName);
export const flag = z.boolean("must be true or false");
export const positive = z.number("must be a number above 0").positive();
export const amount = z.number("must be a number, 0 or more").min(0);
export const count = z.int("must be a whole number above 0").min(1);
export const texts = z.array(text, "must be a list");

export const is = <Value>(wants: string, fits: (value: unknown) => boolean): z.ZodType<Value> =>
  z.custom<Value>(fits, `must be ${wants}`);
export const callback = <Callback>() => is<Callback>("a function", (value) => typeof value === "function");
export const listOf = <Item>(item: z.ZodType<Item>): z.ZodType<readonly Item[]> => z.array(item, "must be a list");
export const byName = <Item>(item: z.ZodType<Item>) => z.record(text, item, "must be an object");
export const oneOf = <Word extends string>(...words: readonly Word[]): z.ZodType<Word> =>
  z.enum(words, `must be one of ${words.join(", ")}`);

export const hasMethods = (value: unknown, ...methods: string[]): boolean =>
  isObject(value) && methods.every((method) => typeof value[method] === "function");

/** An object with no other keys than the table's. Each is optional, unless it is one of `needed`. */
export function shape<Value>(table: Record<keyof Value, z.ZodType>, ...needed: (keyof Value & string)[]) {
  const names = Object.keys(table) as typeof needed;
  const fields = names.map((key) => [key, needed.includes(key) ? table[key] : table[key].optional()]);
  const checked: z.ZodType = z.strictObject(Object.fromEntries(fields), {
    error(issue) {
      if (issue.code !== "unrecognized_keys") return "must be an object";
      const [key = ""] = issue.keys;
      const hint = didYouMean(key, names) || ` The keys are ${names.join(", ")}.`;
      return `has no key "${clip(key, 80)}".${hint}`;
    },
  });
  return checked as z.ZodType<Value>;
}

/** Throws, in the name of the function `call`, unless `options` fit the table. */
export function checkOptions(call: string, table: Table, options: unknown, ...needed: string[]): void {
  // Compiling zod's fast path takes longer than one check without it.
  const { error } = shape(table, ...needed).safeParse(options, { jitless: true });
  const problems = (error?.issues ?? []).map(({ path, message }) => {
    const sentence = `${pathText(["options", ...path])} ${message}`;
    return /[.?]$/.test(sentence) ? sentence : `${sentence}.`;
  });
  if (problems.length > 0) throw new CurfewError(`${call}: ${problems.slice(0, 10).join(" ")}`);
}

/** The options that the table declares, and no others. Lists are copied, since the caller may change its own. */
export function pick<Declared extends Table>(table: Declared, options: NoInfer<Options<Declared>>): Options<Declared> {
  const given = Object.keys(table).filter((key) => options[key] !== undefined);
  const copy = (value: unknown) => (Array.isArray(value) ? [...value] : value);
  return Object.fromEntries(given.map((key) => [key, copy(options[key])])) as Options<Declared>;
}
