// Truth, equality, order and keys.
import { afterwards, enter, fail, leave, scan, spend } from "../bounds.js";
import { exact, Float, intText, isInt, isNumeric, truncate } from "./numbers.js";
import type { Mapping, Obj } from "./objects.js";
import { isList, isMapping, kindOf, Markup, plain, Sequence, Stream, Undefined } from "./objects.js";
import { repr } from "./print.js";
import { compareText } from "./strings.js";

export function truthy(value: Obj): boolean {
  if (typeof value !== "object") return value !== false && value !== "" && value !== 0 && value !== 0n;
  if (value === null) return false;
  if (isList(value)) return value.length > 0;
  if (isMapping(value)) return value.size > 0;
  if (value instanceof Undefined) return value.lenient ? false : value.fail();
  if (value instanceof Sequence) return value.items.length > 0;
  if (value instanceof Float) return value.value !== 0;
  return !(value instanceof Markup) || value.text !== "";
}

export function equals(left: Obj, right: Obj): boolean {
  spend(0.5);
  const [a, b] = [plain(left), plain(right)];
  if (a instanceof Undefined || b instanceof Undefined) {
    for (const value of [a, b]) if (value instanceof Undefined && !value.lenient) value.fail();
    return a instanceof Undefined && b instanceof Undefined;
  }
  if (typeof a === "string") {
    if (typeof b !== "string" || a.length !== b.length) return false;
    scan(a);
    return a === b;
  }
  if (isNumeric(a)) return isNumeric(b) && exact(a) <= exact(b) && exact(a) >= exact(b);
  if (a === b) return true;
  enter();
  const same = sameContents(a, b);
  leave();
  return same;
}

function sameContents(a: Obj, b: Obj): boolean {
  if (isList(a)) return isList(b) && sameItems(a, b);
  if (isMapping(a)) return isMapping(b) && sameEntries(a, b);
  if (!(a instanceof Sequence && b instanceof Sequence) || a.kind !== b.kind) return false;
  if (a.kind === "tuple" || a.kind === "range") return sameItems(a.items, b.items);
  // Views of keys and of items compare as sets.
  return a.items.length === b.items.length && a.items.every((item) => b.items.some((other) => equals(item, other)));
}

function sameItems(a: readonly Obj[], b: readonly Obj[]): boolean {
  return a.length === b.length && a.every((item, index) => equals(item, b[index] ?? null));
}

function sameEntries(a: Mapping, b: Mapping): boolean {
  if (a.size !== b.size) return false;
  for (const [key, item] of a) {
    const other = b.get(slotOf(b, key));
    if (other === undefined || !equals(item, other)) return false;
  }
  return true;
}

/** Negative if `left` comes first, positive if `right` does, 0 if neither, and NaN if one is NaN. */
export function order(left: Obj, right: Obj): number {
  spend(1);
  const [a, b] = [plain(left), plain(right)];
  if (isNumeric(a) && isNumeric(b)) {
    const [x, y] = [exact(a), exact(b)];
    return x < y ? -1 : x > y ? 1 : x >= y ? 0 : Number.NaN;
  }
  if (typeof a === "string" && typeof b === "string") return compareText(a, b);
  if (isList(a) && isList(b)) return orderItems(a, b);
  if (isTuple(a) && isTuple(b)) return orderItems(a.items, b.items);
  return fail(`There is no order between ${kindOf(a)} and ${kindOf(b)}.`);
}

function orderItems(a: readonly Obj[], b: readonly Obj[]): number {
  const index = a.findIndex((item, at) => at >= b.length || !equals(item, b[at] ?? null));
  if (index < 0 || index >= b.length) return a.length - b.length;
  enter();
  const result = order(a[index] ?? null, b[index] ?? null);
  leave();
  return result;
}

export function isTuple(value: Obj): value is Sequence & { kind: "tuple" } {
  return value instanceof Sequence && value.kind === "tuple";
}

/** A stable sort by `key`, which is called once an item. */
export function sorted<T>(items: readonly T[], key: (item: T) => Obj, reverse = false): T[] {
  spend(items.length * 3);
  enter(2);
  const keyed = items.map((item) => ({ item, key: key(item) }));
  leave(2);
  keyed.sort((a, b) => (reverse ? order(b.key, a.key) : order(a.key, b.key)));
  return keyed.map(({ item }) => item);
}

/** One object for each float or tuple that is a key, since a Map compares objects by identity. */
const interned = new Map<string, Obj>();
/** V8 hashes a string longer than this by its length alone, so such keys collide. */
const HASHED = 16_383;
const longKeys = new Map<number, Set<string>>();

function forgetKeys(): void {
  interned.clear();
  longKeys.clear();
}

/** Pays for looking `key` up. */
export function spendOnKey(key: string): string {
  scan(key);
  if (key.length <= HASHED) return key;
  if (longKeys.size === 0) afterwards(forgetKeys);
  const rivals = longKeys.get(key.length) ?? new Set();
  spend((rivals.size * key.length) / 64);
  longKeys.set(key.length, rivals.add(key));
  return key;
}

function intern(key: Obj): Obj {
  if (interned.size === 0) afterwards(forgetKeys);
  const hash = spendOnKey(hashOf(key));
  const known = interned.get(hash);
  if (known === undefined) interned.set(hash, key);
  return known ?? key;
}

/** A text that equal keys share. */
function hashOf(key: Obj): string {
  spend(3);
  if (key instanceof Float || typeof key === "boolean") return intText(truncate(key));
  if (!canBeKey(key)) fail(`A key cannot be ${kindOf(key)}.`);
  if (!isTuple(key)) return repr(plain(key));
  enter();
  const parts = key.items.map(hashOf);
  leave();
  spend(parts.reduce((sum, part) => sum + part.length, 0) / 16);
  return `(${parts.join()})`;
}

export function canBeKey(key: Obj): boolean {
  if (key instanceof Undefined) return key.lenient || key.fail();
  return !isList(key) && !isMapping(key) && !(key instanceof Stream);
}

/** The key under which `mapping` holds `key`, or would hold it. In Python 1, 1.0 and True are one key. */
export function slotOf(mapping: Mapping, given: Obj): Obj {
  const key = plain(given);
  if (typeof key === "string") return spendOnKey(key);
  if (!canBeKey(key)) fail(`A key cannot be ${kindOf(key)}.`);
  if (isTuple(key)) return intern(key);
  // V8 hashes only the lowest bits of a big integer.
  spend(typeof key === "bigint" ? 2 + mapping.size : 2);
  if (mapping.has(key) || !(isInt(key) || typeof key === "boolean" || key instanceof Float)) return key;
  const whole = truncate(key);
  const asFloat = interned.size > 0 ? interned.get(intText(whole)) : undefined;
  const forms = [whole, asFloat, whole === 0 || whole === 1 ? whole === 1 : undefined];
  return forms.find((form) => form !== undefined && mapping.has(form)) ?? (key instanceof Float ? intern(key) : key);
}
