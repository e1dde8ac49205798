// An int is a whole `number`, or a `bigint` past 2^53. A float is any other `number`, or a `Float` if it is whole.
import { BoundError, fail, spend } from "../bounds.js";

// Reading a global is slow inside a `vm` context, where workflows run.
const { isInteger, isSafeInteger, isFinite: isFiniteNumber } = Number;

/** A float with a whole value, which a bare `number` could not tell from an int. */
export class Float {
  constructor(readonly value: number) {}
}

export type Int = number | bigint;
export type Numeric = number | bigint | Float | boolean;

/** Python has the same limit on the integers that it prints. */
export const MAX_DIGITS = 4300;
const WORD = 2n ** 256n;
let ceiling: bigint | undefined;

export function float(value: number): number | Float {
  return isInteger(value) ? new Float(value) : value;
}

export function isInt(value: unknown): value is Int {
  return typeof value === "number" ? isInteger(value) : typeof value === "bigint";
}

export function isFloat(value: unknown): value is number | Float {
  return typeof value === "number" ? !isInteger(value) : value instanceof Float;
}

/** Booleans count as numbers, as they do in Python. */
export function isNumeric(value: unknown): value is Numeric {
  return typeof value === "number" || typeof value === "boolean" || typeof value === "bigint" || value instanceof Float;
}

/** The value in a form that `<` compares exactly. */
export function exact(value: Numeric): number | bigint {
  if (typeof value === "boolean") return value ? 1 : 0;
  return typeof value === "object" ? value.value : value;
}

export function toDouble(value: Numeric): number {
  const number = exact(value);
  if (typeof number === "number") return number;
  const rounded = Number(number);
  return isFiniteNumber(rounded) ? rounded : fail("The integer is too large to become a float.");
}

export function tooManyDigits(): BoundError {
  return new BoundError(`The integer is too large: the limit is ${MAX_DIGITS} digits.`);
}

/** Pays for one operation on `value`. */
export function spendOn(value: bigint): void {
  spend(value < WORD && value > -WORD ? 4 : 2000);
}

/** `value` in the form that an int of its size has. */
export function narrow(value: bigint): Int {
  if (value <= 9007199254740991n && value >= -9007199254740991n) return Number(value);
  ceiling ??= 10n ** BigInt(MAX_DIGITS);
  if ((value < 0n ? -value : value) >= ceiling) throw tooManyDigits();
  return value;
}

/** Drops the fraction, as `int()` does. */
export function truncate(value: Numeric): Int {
  const number = exact(value);
  if (typeof number === "bigint") return number;
  if (!isFiniteNumber(number)) fail(`${floatText(number)} cannot become an integer.`);
  const whole = Math.trunc(number) + 0;
  return isSafeInteger(whole) ? whole : BigInt(whole);
}

export function intText(value: Int, radix = 10): string {
  if (typeof value === "number" && isSafeInteger(value)) return value.toString(radix);
  spendOn(BigInt(value));
  return BigInt(value).toString(radix);
}

/** Python's `repr` of a float. Both languages choose the shortest digits, but lay them out differently. */
export function floatText(value: number): string {
  if (!isFiniteNumber(value)) return value > 0 ? "inf" : value < 0 ? "-inf" : "nan";
  if (value === 0) return 1 / value < 0 ? "-0.0" : "0.0";
  spend(3);
  const size = value < 0 ? -value : value;
  if (size >= 1e-4 && size < 1e16) return isInteger(value) ? `${value}.0` : `${value}`;
  return value.toExponential().replace(/e([+-])(\d)$/, "e$10$2");
}

const PREFIXES: Record<string, number> = { "0b": 2, "0o": 8, "0x": 16 };

/** `int(text, base)`, or undefined where Python raises. */
export function parseInteger(text: string, base = 10): Int | undefined {
  const [, sign, body] = /^([+-]?)(\w+)$/.exec(text.trim()) ?? [];
  if (body === undefined) return undefined;
  const marked = PREFIXES[body.slice(0, 2).toLowerCase()];
  const prefixed = marked !== undefined && (base === 0 || base === marked);
  const radix = prefixed ? marked : base || 10;
  const spaced = prefixed ? body.slice(2).replace(/^_/, "") : body;
  if (radix < 2 || radix > 36 || spaced.length > MAX_DIGITS || /^$|^_|__|_$/.test(spaced)) return undefined;
  const size = readDigits(spaced.replaceAll("_", ""), radix);
  return size === undefined ? undefined : narrow(sign === "-" ? -size : size);
}

function readDigits(digits: string, radix: number): bigint | undefined {
  if (radix === 10) return /^\d+$/.test(digits) ? BigInt(digits) : undefined;
  if (radix === 16) return /^[\da-f]+$/i.test(digits) ? BigInt(`0x${digits}`) : undefined;
  const values = [...digits].map((digit) => Number.parseInt(digit, radix));
  return values.some(Number.isNaN) ? undefined : values.reduce((sum, digit) => sum * BigInt(radix) + BigInt(digit), 0n);
}

/** `float(text)`, or undefined where Python raises. */
export function parseDouble(text: string): number | undefined {
  const trimmed = text.trim();
  if (/^[+-]?nan$/i.test(trimmed)) return Number.NaN;
  if (/^[+-]?inf(inity)?$/i.test(trimmed)) return trimmed.startsWith("-") ? -Infinity : Infinity;
  if (trimmed.length > MAX_DIGITS) return undefined;
  const bare = trimmed.replace(/(?<=\d)_(?=\d)/g, "");
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(bare) ? Number(bare) : undefined;
}

/** The same as a value, which stays a float if it is whole. */
export function floatIn(text: string): number | Float | undefined {
  const number = parseDouble(text);
  return number === undefined ? undefined : float(number);
}
