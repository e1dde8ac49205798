import { fail, spend } from "../bounds.js";
import { asIndex, each, entriesOf, lengthOf, listOf, put, reader, slice, viewOf } from "../python/collections.js";
import { equals, order, slotOf, sorted, truthy } from "../python/compare.js";
import type { Mapping, Obj } from "../python/objects.js";
import { defined, Group, isMapping, kindOf, plain, Stream, tuple, Undefined } from "../python/objects.js";
import { arithmetic } from "../python/operators.js";
import { str } from "../python/print.js";
import { characterAt, joinAll, lower, split, substring } from "../python/strings.js";
import { item } from "./access.js";
import { type Builtin, takes } from "./define.js";

type Getter = (value: Obj) => Obj;

/** Reads a dotted path such as `user.emails.0`. With no path it gives the value itself. */
export function getter(path: Obj, fallback: Obj = null): Getter {
  if (path === null) return (value) => value;
  const keys =
    typeof path === "string" ? split(path, ".").map((key) => (/^\d{1,15}$/.test(key) ? Number(key) : key)) : [path];
  const missing = fallback ?? new Undefined(() => `An item has no "${substring(str(path), 0, 100)}".`);
  return (start) => {
    let value = start;
    for (const key of keys) {
      spend(1);
      const found = item(defined(value), key);
      value = found === undefined ? missing : found;
    }
    return value;
  };
}

function sortKey(path: Obj, caseSensitive: Obj, fallback: Obj = null): Getter {
  const get = getter(path, fallback);
  if (truthy(caseSensitive)) return get;
  return (value) => {
    const key = plain(get(value));
    return typeof key === "string" ? lower(key) : key;
  };
}

function orMissing(value: Obj | undefined, which: string): Obj {
  return value === undefined ? new Undefined(() => `There is no ${which} item, because the sequence is empty.`) : value;
}

function extreme(sign: number, which: string): Builtin {
  return takes("case_sensitive? attribute?", (value, caseSensitive = false, path = null) => {
    const key = sortKey(path, caseSensitive);
    let best: { item: Obj; key: Obj } | undefined;
    for (const item of each(value)) {
      const candidate = { item, key: key(item) };
      if (!best || order(candidate.key, best.key) * sign > 0) best = candidate;
    }
    return orMissing(best?.item, which);
  });
}

function* batches(value: Obj, size: number, filler: Obj): Generator<Obj> {
  let batch: Obj[] = [];
  for (const item of each(value)) {
    if (batch.length === size) {
      spend(2);
      yield batch;
      batch = [];
    }
    batch.push(item);
  }
  if (batch.length === 0) return;
  if (filler !== null) spend(Math.max(0, size - batch.length));
  while (filler !== null && batch.length < size) batch.push(filler);
  yield batch;
}

function* columns(value: Obj, count: number, filler: Obj): Generator<Obj> {
  if (count === 0) fail("Division by zero.");
  const items = listOf(value);
  const [size, longer] = [Math.floor(items.length / count), items.length % count];
  for (let index = 0, start = 0; index < count; index++) {
    spend(3);
    const column = items.slice(start, start + size + (index < longer ? 1 : 0));
    start += column.length;
    yield filler !== null && index >= longer ? [...column, filler] : column;
  }
}

function* unique(value: Obj, key: Getter): Generator<Obj> {
  const seen: Mapping = new Map();
  for (const item of each(value)) {
    const slot = slotOf(seen, key(item));
    if (seen.has(slot)) continue;
    put(seen, slot, null);
    yield item;
  }
}

function groups(value: Obj, key: Getter, shown: Getter): Obj {
  const found: { key: Obj; items: Obj[] }[] = [];
  for (const item of sorted(listOf(value), key)) {
    const last = found.at(-1);
    if (last && equals(last.key, key(item))) last.items.push(item);
    else found.push({ key: key(item), items: [item] });
  }
  spend(found.length * 4);
  return found.map(({ items }) => new Group("tuple", [shown(items[0] ?? null), items]));
}

function itemsOf(value: Obj): Obj[] {
  return isMapping(value) ? entriesOf(value).map(tuple) : fail(`Expected a mapping, but got ${kindOf(value)}.`);
}

/** A filter that gives a generator. */
function lazy(signature: string, items: (value: Obj, ...args: Obj[]) => Iterator<Obj>): Builtin {
  return takes(signature, (value, ...args) => new Stream(items(value, ...args)));
}

export const SEQUENCE_FILTERS: Record<string, Builtin> = {
  batch: lazy("linecount fill_with?", (value, size, filler = null) => batches(value, asIndex(size), filler)),
  count: takes("", lengthOf),
  dictsort: takes("case_sensitive? by? reverse?", (value, caseSensitive = false, by = "key", reverse = false) => {
    if (by !== "key" && by !== "value") fail('"dictsort" sorts by "key" or by "value".');
    return sorted(itemsOf(value), sortKey(by === "key" ? 0 : 1, caseSensitive), truthy(reverse));
  }),
  first: takes("", (value) => orMissing(typeof value === "string" ? characterAt(value, 0) : reader(value)(), "first")),
  groupby: takes("attribute default? case_sensitive?", (value, path, fallback = null, caseSensitive = false) =>
    groups(value, sortKey(path, caseSensitive, fallback), getter(path, fallback)),
  ),
  items: lazy("", (value) => each(value instanceof Undefined ? [] : itemsOf(value))),
  join: takes("d? attribute?", (value, separator = "", path = null) => {
    const get = getter(path);
    return joinAll(
      listOf(value).map((item) => str(get(item))),
      str(separator),
    );
  }),
  last: takes("", (value) =>
    orMissing(typeof value === "string" ? characterAt(value, -1) : viewOf(value).at(-1), "last"),
  ),
  length: takes("", lengthOf),
  list: takes("", listOf),
  max: extreme(1, "largest"),
  min: extreme(-1, "smallest"),
  random: takes("", (value) => {
    const items = viewOf(value);
    return orMissing(items[Math.floor(Math.random() * items.length)], "random");
  }),
  reverse: takes("", (value) => {
    if (typeof plain(value) === "string") return slice(value, [null, null, -1]);
    const items = listOf(value).reverse();
    return value instanceof Stream ? items : new Stream(each(items));
  }),
  slice: lazy("slices fill_with?", (value, count, filler = null) => columns(value, asIndex(count), filler)),
  sort: takes("reverse? case_sensitive? attribute?", (value, reverse = false, caseSensitive = false, paths = null) => {
    const keys = (typeof paths === "string" ? split(paths, ",") : [paths]).map((path) => sortKey(path, caseSensitive));
    // In a list, equal keys that have no order, such as two Nones, do not fail.
    return sorted(listOf(value), (item) => keys.map((key) => key(item)), truthy(reverse));
  }),
  sum: takes("attribute? start?", (value, path = null, start = 0) => {
    const get = getter(path);
    spend(1);
    return listOf(value).reduce<Obj>((sum, item) => arithmetic("+", sum, get(item)), start);
  }),
  unique: lazy("case_sensitive? attribute?", (value, cased = false, path = null) =>
    unique(value, sortKey(path, cased)),
  ),
};
