// Python counts code points where JavaScript counts UTF-16 units. Every function here pays for its work.
import { allocate, scan, spend, Writer } from "../bounds.js";

const { min } = Math;

const SURROGATE = /[\ud800-\udfff]/;
/** What Python calls white space, for use inside a character class. */
export const SPACE = "\\t-\\r\\x1c-\\x20\\x85\\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000";
const ONE_SPACE = new RegExp(`[${SPACE}]`);
export const WORDS = new RegExp(`[^${SPACE}]+`, "g");
// biome-ignore lint/suspicious/noControlCharactersInRegex: Python ends a line at each of these.
const LINE_END = /\r\n|[\n-\r\x1c-\x1e\x85\u2028\u2029]/g;

export function isSpace(char: string): boolean {
  return ONE_SPACE.test(char);
}

function isPair(text: string, at: number): boolean {
  return (text.charCodeAt(at) & 0xfc00) === 0xd800 && (text.charCodeAt(at + 1) & 0xfc00) === 0xdc00;
}

export function characters(text: string): string[] {
  spend(1 + text.length * 1.5);
  return [...text];
}

export function countPoints(text: string): number {
  scan(text);
  if (!SURROGATE.test(text)) return text.length;
  spend(text.length / 16);
  let count = 0;
  for (let at = 0; at < text.length; at += isPair(text, at) ? 2 : 1) count++;
  return count;
}

/** The offset of the code point at `index`, which counts from the end if negative. It reads no further than it must. */
export function offsetOf(text: string, index: number): number {
  if (index >= text.length) return text.length;
  if (-index >= text.length) return 0;
  const distance = index < 0 ? -index : index;
  scan(text, distance);
  const passed = index < 0 ? text.slice(index) : text.slice(0, index);
  if (!SURROGATE.test(passed)) return index < 0 ? text.length + index : index;
  spend(distance / 16);
  let at = index < 0 ? text.length : 0;
  if (index < 0) for (let left = distance; left > 0 && at > 0; left--) at -= isPair(text, at - 2) ? 2 : 1;
  else for (let left = distance; left > 0 && at < text.length; left--) at += isPair(text, at) ? 2 : 1;
  return at;
}

/** `text[start:stop]`. */
export function substring(text: string, start: number, stop = text.length): string {
  scan(text, 0);
  return text.slice(offsetOf(text, start), offsetOf(text, stop));
}

export function characterAt(text: string, index: number): string | undefined {
  return substring(text, index, index === -1 ? text.length : index + 1) || undefined;
}

/** A native search for a long needle can take quadratic time, so it gets only this much of one. */
const HEAD = 16;

/** The offset of `needle` at or after `from`, or -1. The caller has paid for `scan(text, 0)`. */
export function search(text: string, needle: string, from = 0): number {
  const head = needle.slice(0, HEAD);
  for (let start = from; ; ) {
    const at = text.indexOf(head, start);
    spend(1 + ((at < 0 ? text.length : at) - start) / (head.length > 1 ? 16 : 64));
    if (at < 0 || needle.length <= HEAD) return at;
    scan(needle);
    if (text.slice(at, at + needle.length) === needle) return at;
    start = at + 1;
  }
}

/** The offset of the last `needle` that ends by `end`, or -1. */
export function searchBack(text: string, needle: string, end = text.length): number {
  const head = needle.slice(0, 4);
  for (let start = end - needle.length; start >= 0; ) {
    const at = text.lastIndexOf(head, start);
    spend(1 + (start - at) / 16);
    if (at < 0) break;
    scan(needle);
    if (text.slice(at, at + needle.length) === needle) return at;
    start = at - 1;
  }
  return -1;
}

/** Splits at up to `limit` separators; all of them if it is negative. */
export function split(text: string, separator: string, limit = -1): string[] {
  scan(text, 0);
  const parts: string[] = [];
  let from = 0;
  while (parts.length !== limit) {
    const at = search(text, separator, from);
    if (at < 0) break;
    spend(1);
    parts.push(text.slice(from, at));
    from = at + separator.length;
  }
  parts.push(text.slice(from));
  return parts;
}

/** Each match of a global pattern that matches no empty text. `replace` would collect them all before we could stop. */
export function* matches(text: string, pattern: RegExp): Generator<RegExpExecArray> {
  scan(text, 0);
  for (let from = 0; ; ) {
    pattern.lastIndex = from;
    const match = pattern.exec(text);
    const end = match ? pattern.lastIndex : text.length;
    spend(3 + (end - from) / (pattern.unicode ? 4 : 16));
    if (!match) return;
    from = end;
    yield match;
  }
}

export function substitute(text: string, pattern: RegExp, replacement: (match: RegExpExecArray) => string): string {
  let out: Writer | undefined;
  let from = 0;
  for (const match of matches(text, pattern)) {
    out ??= new Writer();
    out.write(text.slice(from, match.index) + replacement(match));
    from = match.index + match[0].length;
  }
  out?.write(text.slice(from));
  return out ? out.text() : text;
}

export function splitLines(text: string, keepEnds = false): string[] {
  const lines: string[] = [];
  let from = 0;
  for (const match of matches(text, LINE_END)) {
    const end = match.index + match[0].length;
    lines.push(text.slice(from, keepEnds ? end : match.index));
    from = end;
  }
  if (from < text.length) lines.push(text.slice(from));
  return lines;
}

export function joinAll(parts: readonly string[], separator: string): string {
  spend(parts.length);
  allocate(parts.reduce((sum, part) => sum + part.length, separator.length * Math.max(0, parts.length - 1)));
  return parts.join(separator);
}

export function replace(text: string, old: string, fresh: string, limit = -1): string {
  if (old !== "") return joinAll(split(text, old, limit), fresh);
  const gaps = ["", ...characters(text), ""];
  const cut = limit < 0 ? gaps.length : limit;
  const rest = gaps.slice(cut);
  return joinAll(rest.length > 0 ? [...gaps.slice(0, cut), rest.join("")] : gaps, fresh);
}

export function strip(text: string, sides: "both" | "left" | "right" = "both", chars?: string): string {
  scan(text, 0);
  const set = chars === undefined ? undefined : new Set(characters(chars));
  const goes = (char: string) => {
    spend(0.5);
    return set ? set.has(char) : isSpace(char);
  };
  let [start, end] = [0, text.length];
  while (sides !== "right" && start < end) {
    const width = isPair(text, start) ? 2 : 1;
    if (!goes(text.slice(start, start + width))) break;
    start += width;
  }
  while (sides !== "left" && start < end) {
    const width = isPair(text, end - 2) ? 2 : 1;
    if (!goes(text.slice(end - width, end))) break;
    end -= width;
  }
  return text.slice(start, end);
}

export function repeat(text: string, count: number): string {
  if (count <= 0 || text === "") return "";
  allocate(text.length * count);
  return text.repeat(count);
}

/** Pads to `width`. `before` says how much of the gap goes on the left. */
export function pad(text: string, width: number, fill: string, before: (gap: number) => number): string {
  const gap = width <= 0 ? 0 : width - countPoints(text);
  if (gap <= 0) return text;
  return joinAll([repeat(fill, before(gap)), text, repeat(fill, gap - before(gap))], "");
}

export function center(text: string, width: number, fill = " "): string {
  return pad(text, width, fill, (gap) => Math.floor(gap / 2) + (gap & width & 1));
}

export function lower(text: string): string {
  spend(1 + text.length / 4);
  return text.toLowerCase();
}

export function upper(text: string): string {
  spend(1 + text.length / 4);
  return text.toUpperCase();
}

export function capitalize(text: string): string {
  spend(6);
  const cut = offsetOf(text, 1);
  const head = upper(text.slice(0, cut));
  // One letter can become two, as ß does, and only the first of them is a capital.
  return substring(head, 0, 1) + lower(substring(head, 1) + text.slice(cut));
}

/** Orders by code point, where `<` would put astral characters before U+E000. */
export function compareText(a: string, b: string): number {
  const length = min(a.length, b.length);
  scan(a, 0);
  scan(b, 0);
  let at = 0;
  while (at < length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  spend(at / 16);
  return at === length ? a.length - b.length : (a.codePointAt(at) ?? 0) - (b.codePointAt(at) ?? 0);
}
