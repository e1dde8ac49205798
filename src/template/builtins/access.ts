// `a.b` and `a[b]`. Each gives undefined for what is not there.
import { fail, spend } from "../bounds.js";
import { asIndex, viewOf } from "../python/collections.js";
import { canBeKey, slotOf, spendOnKey } from "../python/compare.js";
import { formatValue } from "../python/format-spec.js";
import { exact, intText, isFloat, isInt, isNumeric, type Numeric, truncate } from "../python/numbers.js";
import type { Obj } from "../python/objects.js";
import { Group, isList, isMapping, PyRange, plain, Sequence, Stream, Thing } from "../python/objects.js";
import { ascii, repr, str } from "../python/print.js";
import { characterAt, matches, substitute, substring } from "../python/strings.js";
import { LIST_METHODS, MAPPING_METHODS, SEQUENCE_METHODS } from "./container-methods.js";
import { type Builtin, table, takes } from "./define.js";
import { STRING_METHODS } from "./string-methods.js";

const NUMBER_METHODS = table<Builtin<Numeric>>({
  is_integer: takes("", (number) => isInt(exact(number))),
  bit_length: takes("", (number) =>
    isFloat(number) ? fail("A float has no bit_length.") : intText(truncate(number), 2).replace(/^[-0]/, "").length,
  ),
});

/** The formatting methods read keys and attributes, so they cannot live with the other methods of strings. */
const FORMAT_METHODS = table<Builtin<string>>({
  format: (text, { positional, named }) => format(text, positional, (key) => named.get(key)),
  format_map: takes("mapping", (text, mapping) => format(text, [], (key) => item(mapping, key))),
});

function method<Self>(methods: ReadonlyMap<string, Builtin<Self>>, self: Self, name: string): Thing | undefined {
  const found = methods.get(name);
  return found && new Thing(`method ${name}`, (args) => found(self, args, name));
}

/** A method or a field, never a key. */
export function member(given: Obj, name: string): Obj | undefined {
  const target = plain(given);
  if (target instanceof Thing) return target.attribute(name);
  if (typeof target === "string") return method(STRING_METHODS, target, name) ?? method(FORMAT_METHODS, target, name);
  if (isMapping(target)) return method(MAPPING_METHODS, target, name);
  if (isList(target)) return method(LIST_METHODS, target, name);
  if (isNumeric(target)) return method(NUMBER_METHODS, target, name);
  if (target instanceof Group && (name === "grouper" || name === "list")) return target.items[name === "list" ? 1 : 0];
  if (target instanceof PyRange && (name === "start" || name === "stop" || name === "step")) return target[name];
  return target instanceof Sequence ? method(SEQUENCE_METHODS, target.items, name) : undefined;
}

/** A key of that name wins over a method. */
export function attribute(target: Obj, name: string): Obj | undefined {
  const value = isMapping(target) ? target.get(name) : undefined;
  return value === undefined ? member(target, name) : value;
}

export function item(given: Obj, written: Obj): Obj | undefined {
  const [target, key] = [plain(given), plain(written)];
  if (typeof key === "string") return attribute(target, spendOnKey(key));
  if (isMapping(target)) return canBeKey(key) ? target.get(slotOf(target, key)) : undefined;
  if (!isInt(key) && typeof key !== "boolean") return undefined;
  if (typeof target === "string") return characterAt(target, asIndex(key));
  const indexed = isList(target) || target instanceof Sequence || target instanceof Stream;
  return indexed ? viewOf(target).at(asIndex(key)) : undefined;
}

const FIELD = /\{\{|\}\}|\{([^{}!:]*)(?:!([rsa]))?(?::((?:[^{}]|\{[^{}]{0,100}\}){0,100}))?\}|[{}]/g;
const LINK = /\.([^.[]*)|\[([^\]]*)\]?/g;

/** `text.format(…)`. */
function format(text: string, positional: Obj[], named: (name: string) => Obj | undefined): string {
  let automatic = 0;

  function field(name: string): Obj {
    const cut = name.search(/[.[]|$/);
    const head = name.slice(0, cut);
    let value = head === "" ? positional[automatic++] : /^\d+$/.test(head) ? positional[Number(head)] : named(head);
    for (const [, dotted, key = ""] of matches(name.slice(cut), LINK))
      if (value !== undefined) value = item(value, dotted ?? (/^\d{1,15}$/.test(key) ? Number(key) : key));
    return value === undefined ? fail(`The format needs a value for {${substring(name, 0, 40)}}.`) : plain(value);
  }

  function expand(part: string): string {
    return substitute(part, FIELD, ([whole, name, conversion, spec = ""]) => {
      if (name === undefined) return whole.length === 2 ? whole.charAt(0) : fail(`The format has a lone "${whole}".`);
      spend(4);
      const value = field(name);
      const convert = conversion === "r" ? repr : conversion === "a" ? ascii : conversion ? str : plain;
      return formatValue(convert(value), spec.includes("{") ? expand(spec) : spec);
    });
  }

  return expand(text);
}
