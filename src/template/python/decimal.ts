// Exact decimal digits of a float. JavaScript's own methods round a tie up, where Python rounds it to the even digit.
import { spend } from "../bounds.js";
import { repeat } from "./strings.js";

/** No float has a digit other than 0 past this many places. */
const MAX_PLACES = 1100;

export function divideToEven(numerator: bigint, denominator: bigint): bigint {
  const quotient = numerator / denominator;
  const twice = 2n * (numerator % denominator);
  return twice > denominator || (twice === denominator && quotient % 2n === 1n) ? quotient + 1n : quotient;
}

/** The digits of `size × 10^places`, rounded to a whole number. `size` is finite and not negative. */
function scaledDigits(size: number, places: number): string {
  const used = Math.max(-MAX_PLACES, Math.min(places, MAX_PLACES));
  let [whole, halvings] = [size, 0];
  for (; whole % 1 !== 0; halvings += 16) whole *= 65536;
  spend(15 + (Math.abs(used) + halvings) / 4 + (size > 1e30 ? 100 : 0));
  const power = 10n ** BigInt(Math.abs(used));
  const [numerator, denominator] = [BigInt(whole), 1n << BigInt(halvings)];
  const rounded =
    used < 0 ? divideToEven(numerator, denominator * power) : divideToEven(numerator * power, denominator);
  return rounded.toString() + repeat("0", places - used);
}

/** `round(value, places)`. */
export function roundFloat(value: number, places: number): number {
  if (!Number.isFinite(value) || value === 0 || places > MAX_PLACES) return value;
  const size = Number(`${scaledDigits(Math.abs(value), places)}e${Math.min(-places, MAX_PLACES)}`);
  return value < 0 ? -size : size;
}

function withPoint(digits: string, places: number, alwaysPoint: boolean): string {
  if (places === 0) return alwaysPoint ? `${digits}.` : digits;
  const padded = digits.padStart(places + 1, "0");
  return `${padded.slice(0, -places)}.${padded.slice(-places)}`;
}

export function fixed(size: number, places: number, alwaysPoint = false): string {
  return withPoint(scaledDigits(size, places), places, alwaysPoint);
}

/** The first `count` digits, and the power of ten of the first. */
function significant(size: number, count: number): [digits: string, exponent: number] {
  spend(15);
  const exponent = Number(size.toExponential(30).split("e")[1]);
  const digits = scaledDigits(size, count - 1 - exponent);
  return digits.length > count ? [digits.slice(0, count), exponent + 1] : [digits, exponent];
}

function suffix(exponent: number): string {
  return `e${exponent < 0 ? "-" : "+"}${`${Math.abs(exponent)}`.padStart(2, "0")}`;
}

export function scientific(size: number, places: number, alwaysPoint: boolean): string {
  const [digits, exponent] = significant(size, places + 1);
  return withPoint(digits, places, alwaysPoint) + suffix(exponent);
}

/** The `g` format. With `likeRepr`, the format with no letter: a whole number keeps `.0`, which takes up a digit. */
export function general(size: number, precision: number, keepZeros: boolean, likeRepr = false): string {
  const count = keepZeros ? precision || 1 : Math.min(precision || 1, MAX_PLACES);
  const [digits, exponent] = significant(size, count);
  const positional = exponent >= -4 && exponent < (likeRepr ? count - 1 : count);
  let text = withPoint(digits, positional ? count - 1 - exponent : count - 1, keepZeros);
  if (!keepZeros && text.includes(".")) {
    let end = text.length;
    while (text[end - 1] === "0") end--;
    text = text.slice(0, text[end - 1] === "." ? end - 1 : end);
  }
  if (!positional) return text + suffix(exponent);
  return likeRepr && !text.includes(".") ? `${text}.0` : text;
}
