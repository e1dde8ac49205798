import { fail, spend } from "../bounds.js";
import { asIndex, lengthOf, mappingOf } from "../python/collections.js";
import { truthy } from "../python/compare.js";
import { float } from "../python/numbers.js";
import { type Args, kindOf, Markup, Namespace, type Obj, PyRange, Thing } from "../python/objects.js";
import { str } from "../python/print.js";
import { capitalize, joinAll } from "../python/strings.js";
import { entriesOfCall } from "./container-methods.js";
import { type Builtin, takes } from "./define.js";
import { doubleOf, integerOf } from "./number-filters.js";

/** A function that belongs to no value. */
export function callable(name: string, builtin: Builtin<null>): Thing {
  return new Thing(`function ${name}`, (args) => builtin(null, args, name));
}

const parameterless = (name: string, body: () => Obj): Thing => callable(name, takes("", body));

function functions(entries: Record<string, Builtin<null>>): ReadonlyMap<string, Obj> {
  return new Map(Object.entries(entries).map(([name, builtin]) => [name, callable(name, builtin)]));
}

function cycler(items: Obj[]): Thing {
  if (items.length === 0) fail('"cycler" needs at least one value.');
  let turns = 0;
  const reset = () => {
    turns = 0;
    return null;
  };
  return new Thing("cycler", undefined, (name) => {
    if (name === "current") return items[turns % items.length];
    if (name === "pos") return turns % items.length;
    if (name === "next") return parameterless(name, () => items[turns++ % items.length] ?? null);
    return name === "reset" ? parameterless(name, reset) : undefined;
  });
}

function range(_: null, { positional, named }: Args): PyRange {
  const numbers = positional.map(asIndex);
  const [start = 0, stop, step = 1] = numbers.length === 1 ? [0, ...numbers] : numbers;
  if (stop === undefined || numbers.length > 3 || named.size > 0) fail('"range" takes 1 to 3 integers.');
  if (step === 0) fail('The step of "range" cannot be 0.');
  if (!numbers.every(Number.isSafeInteger)) fail('The numbers are too large for "range".');
  return new PyRange(start, stop, step);
}

const FILLER =
  "lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor incididunt ut labore".split(" ");

/** Filler text. Jinja's is random; this is the same every time. */
function lipsum(_: null, count: Obj = 5, html: Obj = true, least: Obj = 20, most: Obj = 100): Obj {
  const [number, length] = [Math.max(0, asIndex(count)), Math.max(1, Math.floor((asIndex(least) + asIndex(most)) / 2))];
  spend(number * (10 + length));
  const paragraphs = Array.from({ length: number }, (_, start) => {
    const chosen = Array.from({ length }, (_, index) => FILLER[(start + index) % FILLER.length]);
    return `${capitalize(chosen.join(" "))}.`;
  });
  if (!truthy(html)) return joinAll(paragraphs, "\n\n");
  const tagged = paragraphs.map((text) => `<p>${text}</p>`);
  return new Markup(joinAll(tagged, "\n"));
}

/** What every template can call. */
export const GLOBALS = functions({
  cycler: (_, { positional }) => cycler(positional),
  dict: (_, args, name) => mappingOf(entriesOfCall(args, name)),
  joiner: takes("sep?", (_, separator = ", ") => {
    let calls = 0;
    return parameterless("joiner", () => (calls++ === 0 ? "" : separator));
  }),
  lipsum: takes("n? html? min? max?", lipsum),
  namespace: (_, args, name) => new Namespace(mappingOf(entriesOfCall(args, name))),
  range,
});

function noNumber(value: Obj): never {
  return fail(`There is no number in ${typeof value === "string" ? `"${value.slice(0, 40)}"` : kindOf(value)}.`);
}

/** What a bare `when` can call. The workflow sandbox seeds `Math.random`, so a replay draws the same numbers. */
export const WHEN_FUNCTIONS = functions({
  float: takes("x?", (_, value = 0) => float(doubleOf(value) ?? noNumber(value))),
  int: takes("x? base?", (_, value = 0, base = 10) => integerOf(value, asIndex(base)) ?? noNumber(value)),
  len: takes("obj", (_, value) => lengthOf(value)),
  rand: takes("", () => float(Math.random())),
  randint: takes("top", (_, top) => Math.trunc(Math.random() * (doubleOf(top) ?? noNumber(top)))),
  str: takes("object?", (_, value = "") => str(value)),
});
