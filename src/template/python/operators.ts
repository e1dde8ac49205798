import { fail, join, spend } from "../bounds.js";
import type { Arithmetic, Comparison } from "../syntax/ast.js";
import { asIndex, contains, mappingOf, viewOf } from "./collections.js";
import { equals, isTuple, order, slotOf } from "./compare.js";
import { power, ratio } from "./decimal.js";
import { aligned, character, formatFloat, formatInteger, type Spec } from "./format-spec.js";
import { escapeHtml } from "./html.js";
import * as num from "./numbers.js";
import { isFloat, isNumeric, toDouble, truncate } from "./numbers.js";
import { defined, isList, isMapping, kindOf, Markup, type Obj, plain, Sequence, tuple } from "./objects.js";
import { ascii, repr, str } from "./print.js";
import { countPoints, repeat, substitute, substring } from "./strings.js";

type OnNumbers = Exclude<Arithmetic, "~">;

// Reading a global is slow inside a `vm` context, where workflows run.
const { isSafeInteger } = Number;
const { round } = Math;

export function arithmetic(operator: Arithmetic, a: Obj, b: Obj): Obj {
  if (operator === "~") return join(str(a), str(b));
  if (num.isNumeric(a) && num.isNumeric(b)) return onNumbers(operator, a, b);
  if (operator === "%" && typeof a === "string") return percent(a, b);
  if (operator === "%" && a instanceof Markup) return new Markup(percent(a.text, escapedValues(b)));
  let result: Obj | undefined;
  if (operator === "+") result = concatenated(a, b);
  else if (operator === "*") result = num.isNumeric(a) ? repeated(b, a) : repeated(a, b);
  else if (operator === "-") result = difference(a, b);
  return result ?? fail(`"${operator}" does not work between ${kindOf(a)} and ${kindOf(b)}.`);
}

function escapedValues(values: Obj): Obj {
  const safe = (value: Obj) => (num.isNumeric(value) ? value : escapeHtml(value));
  if (isMapping(values)) return mappingOf([...values].map(([key, value]) => [key, safe(value)]));
  return isTuple(values) ? tuple(values.items.map(safe)) : safe(values);
}

function concatenated(a: Obj, b: Obj): Obj | undefined {
  if (typeof a === "string" && typeof b === "string") return join(a, b);
  if (typeof plain(a) === "string" && typeof plain(b) === "string")
    return new Markup(join(escapeHtml(a).text, escapeHtml(b).text));
  if (!(isList(a) && isList(b)) && !(isTuple(a) && isTuple(b))) return undefined;
  const [first, second] = [viewOf(a), viewOf(b)];
  // Copying is fast, and `all = all + [one]` in a loop is how many templates build a list.
  spend(2 + first.length / 8 + second.length / 2);
  const items = first.slice();
  // `concat` measured ten times slower than this inside a `vm` context.
  for (const item of second) items.push(item);
  return isList(a) ? items : tuple(items);
}

function repeated(value: Obj, times: Obj): Obj | undefined {
  if (!num.isInt(times) && typeof times !== "boolean") return undefined;
  const count = Math.max(0, asIndex(times));
  if (typeof value === "string") return repeat(value, count);
  if (value instanceof Markup) return new Markup(repeat(value.text, count));
  if (!isList(value) && !isTuple(value)) return undefined;
  const items = viewOf(value);
  const length = items.length && items.length * count;
  spend(2 + length / 2);
  const result: Obj[] = [];
  for (let index = 0; index < length; index++) result.push(items[index % items.length] ?? null);
  return isList(value) ? result : tuple(result);
}

/** `a.keys() - b`. Python gives a set, in no fixed order; a list in the keys' order serves the same uses. */
function difference(a: Obj, b: Obj): Obj | undefined {
  if (!(a instanceof Sequence && a.kind === "dict_keys")) return undefined;
  const others = mappingOf(viewOf(b).map((key) => [key, null]));
  spend(a.items.length);
  return a.items.filter((key) => !contains(others, key));
}

function onNumbers(operator: OnNumbers, a: num.Numeric, b: num.Numeric): Obj {
  const [x, y] = [num.exact(a), num.exact(b)];
  const divides = operator === "/" || operator === "//" || operator === "%";
  if ((divides && y === 0) || (operator === "**" && x === 0 && y < 0)) fail("Division by zero.");
  const whole = !num.isFloat(a) && !num.isFloat(b);
  if (whole && operator === "/" && !(isSafeInteger(x) && isSafeInteger(y)))
    return num.float(ratio(BigInt(x), BigInt(y)));
  if (!whole || operator === "/" || (operator === "**" && y < 0))
    return num.float(ON_DOUBLES[operator](num.toDouble(a), num.toDouble(b)));
  if (operator !== "**" && typeof x === "number" && typeof y === "number" && isSafeInteger(x) && isSafeInteger(y)) {
    const result = ON_DOUBLES[operator](x, y) + 0;
    if (isSafeInteger(result)) return result;
  }
  num.spendOn(BigInt(x));
  num.spendOn(BigInt(y));
  return num.narrow(ON_BIG_INTEGERS[operator](BigInt(x), BigInt(y)));
}

const ON_DOUBLES: Record<OnNumbers, (x: number, y: number) => number> = {
  "+": (x, y) => x + y,
  "-": (x, y) => x - y,
  "*": (x, y) => x * y,
  "/": (x, y) => x / y,
  "%"(x, y) {
    const rest = x % y;
    if (rest === 0) return y < 0 ? -0 : 0;
    return rest < 0 === y < 0 ? rest : rest + y;
  },
  "//"(x, y) {
    const rest = x % y;
    const quotient = -round((rest - x) / y) - (rest !== 0 && rest < 0 !== y < 0 ? 1 : 0);
    return quotient === 0 ? 0 * (x / y) : quotient;
  },
  "**"(x, y) {
    const result = power(x, y);
    const real = Number.isFinite(result) || !Number.isFinite(x) || !Number.isFinite(y);
    return real ? result : fail("The power is too large for a float, or is no real number.");
  },
};

const ON_BIG_INTEGERS: Record<Exclude<OnNumbers, "/">, (x: bigint, y: bigint) => bigint> = {
  "+": (x, y) => x + y,
  "-": (x, y) => x - y,
  "*": (x, y) => x * y,
  "%": (x, y) => ((x % y) + y) % y,
  "//": (x, y) => (x - (((x % y) + y) % y)) / y,
  "**"(x, y) {
    if (x >= -1n && x <= 1n) return y === 0n ? 1n : y % 2n === 0n ? x * x : x;
    if (BigInt((x < 0n ? -x : x).toString(2).length - 1) * y > num.MAX_DIGITS * 4) throw num.tooManyDigits();
    const result = x ** y;
    num.spendOn(result);
    return result;
  },
};

export function signed(value: Obj, negative: boolean): Obj {
  if (!num.isNumeric(value)) fail(`A sign needs a number, not ${kindOf(value)}.`);
  if (num.isFloat(value)) return negative ? num.float(-num.toDouble(value)) : value;
  return onNumbers(negative ? "-" : "+", 0, value);
}

export const COMPARE: Record<Comparison, (a: Obj, b: Obj) => boolean> = {
  "==": equals,
  "!=": (a, b) => !equals(a, b),
  "<": (a, b) => order(a, b) < 0,
  "<=": (a, b) => order(a, b) <= 0,
  ">": (a, b) => order(a, b) > 0,
  ">=": (a, b) => order(a, b) >= 0,
  in: (a, b) => contains(b, a),
  "not in": (a, b) => !contains(b, a),
  is: (a, b) => identical(defined(a), defined(b)),
  "is not": (a, b) => !identical(defined(a), defined(b)),
};

export function identical(a: Obj, b: Obj): boolean {
  return typeof a === "string" && typeof b === "string" ? equals(a, b) : a === b;
}

const FIELD = /%(?:\(([^)]*)\))?([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?[hlL]?(.?)/gs;

/** `text % values`. */
function percent(text: string, values: Obj): string {
  const positional = isTuple(values) ? values.items : [values];
  let used = 0;
  const next = () => (used < positional.length ? (positional[used++] ?? null) : fail("The format needs more values."));
  const size = (written: string) => (written === "*" ? asIndex(next()) : Number(written));

  const result = substitute(text, FIELD, ([field, key, flags = "", width = "", precision, type = ""]) => {
    if (field === "%%") return "%";
    spend(6);
    const signedWidth = size(width);
    const left = flags.includes("-") || signedWidth < 0;
    const zeros = !left && flags.includes("0") && !"srac".includes(type);
    const spec: Spec = {
      fill: zeros ? "0" : " ",
      align: left ? "<" : zeros ? "=" : ">",
      plus: flags.includes("+") ? "+" : flags.includes(" ") ? " " : "",
      alternate: flags.includes("#"),
      width: Math.abs(signedWidth),
      precision: precision === undefined ? undefined : Math.max(0, size(precision)),
      type,
    };
    if (!/[sracdiuoxXeEfFgG]/.test(type))
      fail(`"${substring(field, 0, 40)}" is no format. Write %% for a percent sign.`);
    return convert(key === undefined ? next() : named(values, key), spec);
  });
  // Python lets a value that can be indexed go unused.
  if (used < positional.length && !isMapping(values) && !isList(values)) fail("The format takes fewer values.");
  return result;
}

function named(values: Obj, key: string): Obj {
  if (!isMapping(values)) fail(`A format with names needs a mapping, not ${kindOf(values)}.`);
  const value = values.get(slotOf(values, key));
  return value === undefined ? fail(`The format needs a value for "${substring(key, 0, 40)}".`) : value;
}

function convert(value: Obj, spec: Spec): string {
  const { type } = spec;
  if ("sra".includes(type)) {
    const text = type === "s" ? str(value) : type === "r" ? repr(value) : ascii(value);
    return aligned(substring(text, 0, spec.precision), spec);
  }
  if (type === "c" && typeof value === "string" && countPoints(value) === 1) return aligned(value, spec);
  if (!isNumeric(value) || (isFloat(value) && "coxX".includes(type))) fail(`%${type} does not fit ${kindOf(value)}.`);
  if (type === "c") return aligned(character(truncate(value)), spec);
  return "diuoxX".includes(type) ? formatInteger(truncate(value), spec) : formatFloat(toDouble(value), spec);
}
