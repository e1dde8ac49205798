// The tables of filters and tests, and the filters that apply others by name.
import { didYouMean } from "../../core/text.js";
import { fail, spend, TemplateError } from "../bounds.js";
import { each, isIterable } from "../python/collections.js";
import { equals, truthy } from "../python/compare.js";
import { isFloat, isInt, isNumeric } from "../python/numbers.js";
import type { Args, Obj } from "../python/objects.js";
import { defined, isMapping, Markup, plain, Sequence, Stream, Thing, Undefined } from "../python/objects.js";
import { arithmetic, COMPARE, identical } from "../python/operators.js";
import { str } from "../python/print.js";
import { substring } from "../python/strings.js";
import type { Comparison } from "../syntax/ast.js";
import { member } from "./access.js";
import { asText, type Builtin, table, takes } from "./define.js";
import { NUMBER_FILTERS } from "./number-filters.js";
import { getter, SEQUENCE_FILTERS } from "./sequence-filters.js";
import { isLower, isUpper } from "./string-methods.js";
import { TEXT_FILTERS } from "./text-filters.js";
import { WEB_FILTERS } from "./web-filters.js";

export function builtin(kind: "filter" | "test", name: string): Builtin {
  const known = kind === "filter" ? FILTERS : TESTS;
  const found = known.get(name);
  if (found) return found;
  const hint = didYouMean(name, known.keys()).trim() || undefined;
  throw Object.assign(new TemplateError(`The ${kind} "${name.slice(0, 100)}" is not supported.`), { hint });
}

/** The filter or test that the first argument names, with the other arguments bound. */
function byName(kind: "filter" | "test", { positional: [first = null, ...positional], named }: Args) {
  const name = asText(first);
  const apply = builtin(kind, name);
  return (value: Obj): Obj => {
    spend(2 + positional.length + named.size);
    return apply(value, { positional, named }, name);
  };
}

function* mapped(value: Obj, args: Args): Generator<Obj> {
  if (!truthy(value)) return;
  const convert = args.positional.length > 0 ? byName("filter", args) : byAttribute(null, args, "map");
  for (const item of each(value)) yield convert(item);
}

const byAttribute = takes("attribute default?", (_, path, fallback = null) => getter(path, fallback));

function selecting(keep: boolean, onAttribute: boolean): Builtin {
  function* selected(value: Obj, { positional, named }: Args, name: string): Generator<Obj> {
    if (!truthy(value)) return;
    if (onAttribute && positional.length === 0) fail(`"${name}" needs the name of an attribute.`);
    const get = getter(onAttribute ? (positional[0] ?? null) : null);
    const rest = positional.slice(onAttribute ? 1 : 0);
    const test = rest.length > 0 ? byName("test", { positional: rest, named }) : truthy;
    for (const item of each(value)) if (test(get(item)) === keep) yield item;
  }
  return (value, args, name) => new Stream(selected(value, args, name));
}

/** Conductor's `default` fires on None too, and takes its value under two more names. Its alias `d` does neither. */
function orDefault(asInConductor: boolean): Builtin {
  const choose = (value: Obj, fallback: Obj = "", onFalse: Obj = false) => {
    const absent = value instanceof Undefined || (asInConductor && value === null);
    return absent || (truthy(onFalse) && !truthy(value)) ? fallback : value;
  };
  const aliases = table({ default: "default_value", v: "default_value" });
  return takes("default_value? boolean?", choose, asInConductor ? aliases : undefined);
}

export const FILTERS: ReadonlyMap<string, Builtin> = table<Builtin>({
  ...NUMBER_FILTERS,
  ...SEQUENCE_FILTERS,
  ...TEXT_FILTERS,
  ...WEB_FILTERS,
  attr: takes("name", (value, given) => {
    const name = substring(asText(given), 0, 1000);
    const found = member(defined(value), name);
    return found === undefined ? new Undefined(() => `There is no attribute "${name}".`) : found;
  }),
  d: orDefault(false),
  default: orDefault(true),
  map: (value, args) => new Stream(mapped(value, args)),
  reject: selecting(false, false),
  rejectattr: selecting(false, true),
  select: selecting(true, false),
  selectattr: selecting(true, true),
});

type Test = Builtin<Obj, boolean>;

const is = (test: (value: Obj) => boolean): Test => takes("", test);

function comparing(operator: Comparison, ...names: string[]): Record<string, Test> {
  const test: Test = takes("other", COMPARE[operator]);
  return Object.fromEntries([operator, ...names].map((name) => [name, test]));
}

function isSequence(value: Obj): boolean {
  if (value instanceof Undefined) return value.lenient;
  return value instanceof Sequence ? !value.kind.startsWith("dict") : !(value instanceof Stream) && isIterable(value);
}

export const TESTS: ReadonlyMap<string, Test> = table<Test>({
  ...comparing("==", "eq", "equalto"),
  ...comparing("!=", "ne"),
  ...comparing("<", "lt", "lessthan"),
  ...comparing("<=", "le"),
  ...comparing(">", "gt", "greaterthan"),
  ...comparing(">=", "ge"),
  boolean: is((value) => typeof value === "boolean"),
  callable: is((value) => value instanceof Undefined || (value instanceof Thing && value.call !== undefined)),
  defined: is((value) => !(value instanceof Undefined)),
  divisibleby: takes("num", (value, divisor) => equals(arithmetic("%", value, divisor), 0)),
  escaped: is((value) => value instanceof Markup),
  even: is((value) => equals(arithmetic("%", value, 2), 0)),
  false: is((value) => value === false),
  filter: is((value) => isNameIn(FILTERS, value)),
  float: is(isFloat),
  in: takes("seq", COMPARE.in),
  integer: is(isInt),
  iterable: is(isIterable),
  lower: is((value) => isLower(str(value))),
  mapping: is(isMapping),
  none: is((value) => value === null),
  number: is(isNumeric),
  odd: is((value) => equals(arithmetic("%", value, 2), 1)),
  sameas: takes("other", identical),
  sequence: is(isSequence),
  string: is((value) => typeof plain(value) === "string"),
  test: is((value) => isNameIn(TESTS, value)),
  true: is((value) => value === true),
  undefined: is((value) => value instanceof Undefined),
  upper: is((value) => isUpper(str(value))),
});

function isNameIn(known: ReadonlyMap<string, Builtin>, value: Obj): boolean {
  const text = plain(value);
  return typeof text === "string" && text.length < 100 && known.has(text);
}
