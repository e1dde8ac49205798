// What strings, lists, mappings and the other iterables have in common.
import { afterwards, fail, scan, spend } from "../bounds.js";
import { equals, isTuple, slotOf } from "./compare.js";
import { isInt } from "./numbers.js";
import type { Mapping, Obj } from "./objects.js";
import * as py from "./objects.js";
import { characters, countPoints, search, substring } from "./strings.js";

export function isIterable(value: Obj): boolean {
  if (value instanceof py.Undefined) return value.lenient || value.fail();
  return (
    typeof py.plain(value) === "string" ||
    py.isList(value) ||
    py.isMapping(value) ||
    value instanceof py.Sequence ||
    value instanceof py.Stream
  );
}

/** The items, for free if they are stored as such. A generator is not used up. */
export function viewOf(value: Obj): readonly Obj[] {
  if (py.isList(value)) return value;
  if (value instanceof py.Sequence) return value.items;
  if (value instanceof py.Stream) return value.peek();
  if (typeof value === "string") return characters(value);
  if (value instanceof py.Markup) return characters(value.text);
  if (value instanceof py.Undefined && value.lenient) return [];
  if (!py.isMapping(value)) fail(`Expected something to loop over, but got ${py.kindOf(value)}.`);
  spend(value.size / 4);
  return [...value.keys()];
}

/** A function that gives each item in turn, and then undefined. */
export function reader(value: Obj): () => Obj | undefined {
  if (value instanceof py.Stream) return () => value.next();
  const items = viewOf(value);
  let index = 0;
  return () => {
    spend(0.5);
    return items[index++];
  };
}

export function* each(value: Obj): Generator<Obj> {
  const next = reader(value);
  for (let item = next(); item !== undefined; item = next()) yield item;
}

/** A new list of the items. */
export function listOf(value: Obj): Obj[] {
  if (value instanceof py.Stream) return [...each(value)];
  const items = viewOf(value);
  spend(1 + items.length / 2);
  return items.slice();
}

export function lengthOf(given: Obj): number {
  const value = py.plain(given);
  if (typeof value === "string") return countPoints(value);
  if (py.isMapping(value)) return value.size;
  return isIterable(value) ? viewOf(value).length : fail(`There is no length to ${py.kindOf(value)}.`);
}

export function contains(given: Obj, wanted: Obj): boolean {
  const [container, item] = [py.plain(given), py.plain(wanted)];
  if (py.isMapping(container)) return container.has(slotOf(container, item));
  if (typeof container === "string") {
    if (typeof item !== "string") fail(`Only a string can be in a string, not ${py.kindOf(item)}.`);
    scan(container, 0);
    return search(container, item) >= 0;
  }
  if (!isIterable(container)) fail(`Nothing can be in ${py.kindOf(container)}.`);
  for (const other of each(container)) if (equals(other, item)) return true;
  return false;
}

export function put(mapping: Mapping, key: Obj, value: Obj): void {
  spend(2);
  mapping.set(slotOf(mapping, key), value);
}

export function mappingOf(entries: Iterable<readonly [Obj, Obj]>): Mapping {
  spend(4);
  const mapping: Mapping = py.newMap();
  for (const [key, value] of entries) put(mapping, key, value);
  return mapping;
}

export function entriesOf(mapping: Mapping): [Obj, Obj][] {
  spend(mapping.size);
  return [...mapping];
}

/** The items of `value`, which must be exactly `count`. */
export function unpack(value: Obj, count: number): readonly Obj[] {
  const items = value instanceof py.Stream ? listOf(value) : viewOf(value);
  return items.length === count ? items : fail(`Expected ${count} values to unpack, but got ${items.length}.`);
}

/** The entries of a mapping, or of a list of pairs. */
export function pairsOf(value: Obj): [Obj, Obj][] {
  return py.isMapping(value) ? entriesOf(value) : listOf(value).map((pair) => unpack(pair, 2) as [Obj, Obj]);
}

/** A whole number, for use as an index or a size. */
export function asIndex(value: Obj): number {
  if (typeof value === "number" && isInt(value)) return value;
  return isInt(value) || typeof value === "boolean"
    ? Number(value)
    : fail(`Expected an integer, but got ${py.kindOf(value)}.`);
}

/** `target[start:stop:step]`. */
export function slice(given: Obj, [from = null, to = null, by = null]: Obj[]): Obj {
  const target = py.plain(given);
  const [start, stop] = [from === null ? undefined : asIndex(from), to === null ? undefined : asIndex(to)];
  const step = by === null ? 1 : asIndex(by);
  if (step === 0) fail("The step of a slice cannot be 0.");
  if (typeof target === "string" && step === 1) return substring(target, start ?? 0, stop);
  if (py.isMapping(target) || !isIterable(target)) fail(`There are no slices of ${py.kindOf(target)}.`);
  const items = viewOf(target);
  const [lowest, highest] = step > 0 ? [0, items.length] : [-1, items.length - 1];
  const clamp = (index: number) => (index < 0 ? Math.max(index + items.length, lowest) : Math.min(index, highest));
  const first = start === undefined ? (step > 0 ? lowest : highest) : clamp(start);
  const end = stop === undefined ? (step > 0 ? highest : lowest) : clamp(stop);
  if (target instanceof py.PyRange)
    return new py.PyRange(target.start + first * target.step, target.start + end * target.step, target.step * step);
  const taken: Obj[] = [];
  for (let index = first; step > 0 ? index < end : index > end; index += step) taken.push(items[index] ?? null);
  spend(2 + taken.length);
  return typeof target === "string" ? taken.join("") : isTuple(target) ? py.tuple(taken) : taken;
}

const changed = new Set<Obj[] | Mapping>();

/**
 * Call this before changing a list or a mapping, which may belong to the caller's scope. The change is undone when the
 * render ends. So a render costs nothing for what it leaves alone, and two names for one list both see a change.
 */
export function willChange<T extends Obj[] | Mapping>(container: T): T {
  if (changed.has(container)) return container;
  const either: Obj[] | Mapping = container;
  spend(8 + (py.isList(either) ? either.length / 2 : either.size * 2));
  const original = [...either];
  changed.add(either);
  afterwards(() => {
    changed.delete(either);
    if (py.isList(either)) return refill(either, original);
    either.clear();
    for (const [key, item] of original as [Obj, Obj][]) either.set(key, item);
  });
  return container;
}

export function refill(list: Obj[], items: Obj[]): void {
  list.length = 0;
  for (const item of items) list.push(item);
}
