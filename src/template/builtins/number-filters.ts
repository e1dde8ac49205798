import { fail, spend } from "../bounds.js";
import { asIndex } from "../python/collections.js";
import { truthy } from "../python/compare.js";
import { divideToEven, fixed, roundFloat } from "../python/decimal.js";
import * as py from "../python/numbers.js";
import { defined, kindOf, type Obj, plain } from "../python/objects.js";
import { arithmetic, signed } from "../python/operators.js";
import { type Builtin, takes } from "./define.js";

function asNumber(value: Obj): py.Numeric {
  return py.isNumeric(value) ? value : fail(`Expected a number, but got ${kindOf(value)}.`);
}

/** `float(value)`, or undefined where Python raises. */
export function doubleOf(given: Obj): number | undefined {
  const value = plain(defined(given));
  if (typeof value !== "string") return py.isNumeric(value) ? py.toDouble(value) : undefined;
  spend(4 + value.length / 4);
  return py.parseDouble(value);
}

/** `int(value, base)`, or undefined where Python raises. */
export function integerOf(given: Obj, base = 10): py.Int | undefined {
  const value = plain(defined(given));
  if (typeof value !== "string") return py.isNumeric(value) && !Number.isNaN(value) ? py.truncate(value) : undefined;
  spend(8 + Math.min(value.length, py.MAX_DIGITS) * (base === 10 ? 0.5 : 8) + value.length / 16);
  return py.parseInteger(value, base);
}

function roundInteger(value: py.Int, places: number): py.Int {
  if (places >= 0) return value;
  const unit = 10n ** BigInt(Math.min(-places, py.MAX_DIGITS + 1));
  py.spendOn(unit);
  py.spendOn(BigInt(value));
  const size = divideToEven(BigInt(value < 0 ? -value : value), unit) * unit;
  return py.narrow(value < 0 ? -size : size);
}

function round(value: Obj, places: Obj = 0, method: Obj = "common"): Obj {
  const number = asNumber(value);
  if (method === "common") {
    if (!py.isFloat(number)) return roundInteger(py.truncate(number), asIndex(places ?? 0));
    const rounded = roundFloat(py.toDouble(number), asIndex(places ?? 0));
    return places === null ? py.truncate(rounded) : py.float(rounded);
  }
  if (method !== "ceil" && method !== "floor") fail('The method of "round" is "common", "ceil" or "floor".');
  const scale = arithmetic("**", 10, places);
  const scaled = py.toDouble(asNumber(arithmetic("*", number, scale)));
  return arithmetic("/", py.truncate(method === "ceil" ? Math.ceil(scaled) : Math.floor(scaled)), scale);
}

function fileSize(value: Obj, binary: Obj = false): string {
  const bytes = doubleOf(value) ?? fail(`Expected a number, but got ${kindOf(value)}.`);
  const base = truthy(binary) ? 1024 : 1000;
  if (bytes === 1) return "1 Byte";
  if (bytes < base || !Number.isFinite(bytes)) return `${py.intText(py.truncate(bytes))} Bytes`;
  let power = 1;
  while (power < 8 && bytes >= base ** (power + 1)) power++;
  const unit = base === 1024 ? `${"KMGTPEZY"[power - 1]}iB` : `${"kMGTPEZY"[power - 1]}B`;
  const size = (base * bytes) / base ** (power + 1);
  return `${Number.isFinite(size) ? fixed(size, 1) : "inf"} ${unit}`;
}

export const NUMBER_FILTERS: Record<string, Builtin> = {
  abs: takes("", (value) => {
    const number = asNumber(value);
    return py.isFloat(number) ? py.float(Math.abs(py.toDouble(number))) : signed(number, py.truncate(number) < 0);
  }),
  filesizeformat: takes("binary?", fileSize),
  float: takes("default?", (value, fallback = py.float(0)) => {
    const number = doubleOf(value);
    return number === undefined ? fallback : py.float(number);
  }),
  int: takes("default? base?", (value, fallback = 0, base = 10) => {
    const whole = integerOf(value, asIndex(base));
    if (whole !== undefined) return whole;
    const number = doubleOf(value);
    return number !== undefined && Number.isFinite(number) ? py.truncate(number) : fallback;
  }),
  round: takes("precision? method?", round),
};
