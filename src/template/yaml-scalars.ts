// The types of YAML 1.2 scalars, with the additions that Python's readers make: `1_000`, `0b11` and timestamps.
import { floatIn, parseInteger } from "./python/numbers.js";
import type { Value } from "./values.js";

const TIMESTAMP =
  /^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|([+-])(\d\d?)(?::(\d\d))?))?$/;

function integer(text: string): Value | undefined {
  return /^[+-]?\d\w*$/.test(text) && !/^[+-]?0[XOB]/.test(text) ? parseInteger(text, 0) : undefined;
}

function real(text: string): Value | undefined {
  if (/^([+-]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) return floatIn(text.replace(".", ""));
  return /^[+-]?\.?\d/.test(text) ? floatIn(text) : undefined;
}

function boolean(text: string): Value | undefined {
  return /^(true|True|TRUE|false|False|FALSE)$/.test(text) ? text.length === 4 : undefined;
}

/** A date and time in ISO form. A date alone is in that form already. */
function timestamp(text: string): string | undefined {
  const [, year, month, day, hour, minute, second, fraction = "", zone, sign = "+", hours, minutes] =
    TIMESTAMP.exec(text) ?? [];
  if (year === undefined) return undefined;
  const two = (digits = "") => digits.padStart(2, "0");
  const micros = fraction.slice(0, 6).padEnd(6, "0");
  const time = `${two(hour)}:${minute}:${second}${micros === "000000" ? "" : `.${micros}`}`;
  return `${year}-${two(month)}-${two(day)}T${time}${zone ? `${sign}${two(hours)}:${two(minutes)}` : ""}`;
}

const BY_TAG = new Map<string, (text: string) => Value | undefined>([
  ["!!str", (text) => text],
  ["!!int", integer],
  ["!!float", real],
  ["!!bool", boolean],
  ["!!null", () => null],
]);

/** The value of a scalar, or undefined if its tag is unknown or does not fit it. */
export function yamlScalar(text: string, unquoted: boolean, tag?: string): Value | undefined {
  if (tag !== undefined) return BY_TAG.get(tag)?.(text);
  if (!unquoted) return text;
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  return boolean(text) ?? integer(text) ?? real(text) ?? timestamp(text) ?? text;
}
