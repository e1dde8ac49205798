import { fail, spend } from "../bounds.js";
import { asIndex, entriesOf, listOf, mappingOf, pairsOf, put, refill, willChange } from "../python/collections.js";
import { equals, slotOf, sorted, truthy } from "../python/compare.js";
import { type Args, type Mapping, NO_NAMES, type Obj, Sequence, Thing, tuple } from "../python/objects.js";
import { type Builtin, table, takes } from "./define.js";

function indexOf(items: readonly Obj[], wanted: Obj, start = 0, stop = items.length): number {
  const [from, to] = [start, stop].map((index) => (index < 0 ? Math.max(0, index + items.length) : index));
  for (let index = from ?? 0; index < items.length && index < (to ?? 0); index++)
    if (equals(items[index] ?? null, wanted)) return index;
  return fail("The value is not in the list.");
}

export const SEQUENCE_METHODS = table<Builtin<readonly Obj[]>>({
  count: takes("value", (items, wanted) => items.filter((item) => equals(item, wanted)).length),
  index: takes("value start? stop?", (items, wanted, start = 0, stop = items.length) =>
    indexOf(items, wanted, asIndex(start), asIndex(stop)),
  ),
});

/** A method that changes its list or mapping, and gives None. */
function changes<Self extends Obj[] | Mapping>(signature: string, change: (self: Self, ...args: Obj[]) => unknown) {
  return takes<Self>(signature, (self, ...args) => {
    change(willChange(self), ...args);
    return null;
  });
}

/** Pays for moving the items that follow `index`. */
function shifting(list: Obj[], index: number): number {
  spend(Math.max(0, list.length - index) / 16);
  return index;
}

export const LIST_METHODS = table<Builtin<Obj[]>>({
  ...Object.fromEntries(SEQUENCE_METHODS),
  append: changes("object", (list, item) => list.push(item)),
  clear: changes("", (list) => refill(list, [])),
  copy: takes("", listOf),
  extend: changes("iterable", (list, more) => {
    for (const item of listOf(more)) list.push(item);
  }),
  insert: changes("index object", (list, given, item) => {
    const index = asIndex(given);
    list.splice(shifting(list, index < 0 ? Math.max(0, index + list.length) : index), 0, item);
  }),
  pop: takes("index?", (list, given = -1) => {
    const index = asIndex(given) < 0 ? asIndex(given) + list.length : asIndex(given);
    if (index < 0 || index >= list.length) fail("The list has no such item to pop.");
    return willChange(list).splice(shifting(list, index), 1)[0] ?? null;
  }),
  remove: changes("value", (list, item) => list.splice(shifting(list, indexOf(list, item)), 1)),
  reverse: changes("", (list) => refill(list, listOf(list).reverse())),
  sort: changes("key? reverse?", (list, key = null, reverse = false) => {
    const call = key instanceof Thing ? key.call : undefined;
    if (key !== null && !call) fail("The key of a sort must be a macro or a method.");
    const keyOf = (item: Obj) => (call ? call({ positional: [item], named: NO_NAMES }) : item);
    refill(list, sorted(listOf(list), keyOf, truthy(reverse)));
  }),
});

/** The entries that `dict(…)` makes of its arguments. */
export function entriesOfCall({ positional, named }: Args, name: string): [Obj, Obj][] {
  if (positional.length > 1) fail(`"${name}" takes 1 argument with no name at most.`);
  return [...positional.flatMap(pairsOf), ...named];
}

function view(kind: Sequence["kind"], items: Iterable<Obj>, size: number): Sequence {
  spend(2 + size / 4);
  return new Sequence(kind, [...items]);
}

export const MAPPING_METHODS = table<Builtin<Mapping>>({
  clear: changes("", (mapping) => mapping.clear()),
  copy: takes("", mappingOf),
  fromkeys: takes("iterable value?", (_, keys, value = null) => mappingOf(listOf(keys).map((key) => [key, value]))),
  get: takes("key default?", (mapping, key, fallback = null) => {
    const value = mapping.get(slotOf(mapping, key));
    return value === undefined ? fallback : value;
  }),
  items: takes("", (mapping) => view("dict_items", entriesOf(mapping).map(tuple), mapping.size)),
  keys: takes("", (mapping) => view("dict_keys", mapping.keys(), mapping.size)),
  pop: takes("key default?", (mapping, key, ...fallback) => {
    const slot = slotOf(mapping, key);
    const [value] = mapping.has(slot) ? [mapping.get(slot)] : fallback;
    willChange(mapping).delete(slot);
    return value === undefined ? fail("The mapping has no such key to pop.") : value;
  }),
  popitem: takes("", (mapping) => {
    const last = entriesOf(mapping).at(-1) ?? fail("The mapping is empty.");
    willChange(mapping).delete(last[0]);
    return tuple(last);
  }),
  setdefault: takes("key default?", (mapping, key, fallback = null) => {
    if (!mapping.has(slotOf(mapping, key))) put(willChange(mapping), key, fallback);
    return mapping.get(slotOf(mapping, key)) ?? null;
  }),
  update: (mapping, args, name) => {
    for (const [key, value] of entriesOfCall(args, name)) put(willChange(mapping), key, value);
    return null;
  },
  values: takes("", (mapping) => view("dict_values", mapping.values(), mapping.size)),
});
