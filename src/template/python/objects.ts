// Everything that a template can hold. Names are looked up in Maps and switches only, never as JavaScript properties.
import { enter, fail, leave, spend } from "../bounds.js";
import { type Float, isFloat, isNumeric } from "./numbers.js";

export type Obj =
  null | boolean | number | bigint | Float | string | Obj[] | Mapping | Sequence | Stream | Markup | Undefined | Thing;

/** A dict. Keys other than strings go through `slotOf`, which finds the equal key. */
export type Mapping = Map<Obj, Obj>;

export interface Args {
  positional: Obj[];
  named: ReadonlyMap<string, Obj>;
}

export const NO_NAMES: ReadonlyMap<string, Obj> = new Map();

// Reading a global is slow inside a `vm` context, where workflows run.
const { isArray } = Array;
const NativeMap = Map;

export function isList(value: unknown): value is Obj[] {
  return isArray(value);
}

export function isMapping(value: unknown): value is Mapping {
  return value instanceof NativeMap;
}

export function newMap<K, V>(): Map<K, V> {
  return new NativeMap();
}

/** A sequence that cannot change. */
export class Sequence {
  constructor(
    readonly kind: "tuple" | "range" | "dict_keys" | "dict_values" | "dict_items",
    readonly items: readonly Obj[],
  ) {}
}

export class PyRange extends Sequence {
  constructor(
    readonly start: number,
    readonly stop: number,
    readonly step: number,
  ) {
    const length = Math.max(0, Math.ceil((stop - start) / step));
    spend(4 + length / 2);
    const items: number[] = [];
    for (let index = 0; index < length; index++) items.push(start + index * step);
    super("range", items);
  }
}

/** An entry of `groupby`: a pair whose parts also have names. */
export class Group extends Sequence {}

export function tuple(items: readonly Obj[]): Sequence {
  spend(2);
  return new Sequence("tuple", items);
}

/** What `map`, `select` and their kin give. Like a Python generator it is lazy, always true, and used up by reading. */
export class Stream {
  private ahead: Obj[] = [];
  private position = 0;
  private running = false;

  constructor(private readonly source: Iterator<Obj>) {
    spend(4);
  }

  next(): Obj | undefined {
    return this.position < this.ahead.length ? this.ahead[this.position++] : this.pull();
  }

  /** The items that are left, without using them up. */
  peek(): Obj[] {
    spend(this.ahead.length / 4);
    const rest = this.ahead.slice(this.position);
    for (let item = this.pull(); item !== undefined; item = this.pull()) rest.push(item);
    this.ahead = rest;
    this.position = 0;
    return rest;
  }

  private pull(): Obj | undefined {
    if (this.running) fail("The result of a filter is being used to make itself.");
    spend(1);
    enter(2);
    this.running = true;
    const step = this.source.next();
    this.running = false;
    leave(2);
    return step.done ? undefined : step.value;
  }
}

/** Text that is known to be safe HTML. Nothing is escaped on output, but `escape`, `+` and `%` tell it apart. */
export class Markup {
  constructor(readonly text: string) {}
}

/** What a missing name or key gives. It may be passed around and tested; any other use fails. */
export class Undefined {
  constructor(
    /** Called only on failure, since most undefined values are just tested. */
    readonly why: () => string,
    /** An inline `if` with no `else` gives a value that prints as nothing, is false and is empty. */
    readonly lenient = false,
  ) {}

  fail(): never {
    return fail(this.why());
  }
}

/** A function, macro, module, namespace or other object that is no data. */
export class Thing {
  constructor(
    readonly kind: string,
    readonly call?: (args: Args) => Obj,
    readonly attribute: (name: string) => Obj | undefined = () => undefined,
    /** What it prints as, where that is not its kind. */
    readonly printed?: string,
  ) {}
}

export class Namespace extends Thing {
  constructor(readonly fields: Mapping) {
    super("namespace", undefined, (name) => fields.get(name));
  }
}

/** `value`, with safe HTML as ordinary text. */
export function plain(value: Obj): Obj {
  return value instanceof Markup ? value.text : value;
}

export function defined(value: Obj): Obj {
  return value instanceof Undefined ? value.fail() : value;
}

/** The type for a message, with its article. A value that is undefined fails here, since that is the real cause. */
export function kindOf(value: Obj): string {
  if (value instanceof Undefined) return value.fail();
  if (value === null) return "None";
  if (typeof value === "boolean") return "a boolean";
  if (isNumeric(value)) return isFloat(value) ? "a float" : "an integer";
  if (typeof value === "string" || value instanceof Markup) return "a string";
  if (isList(value)) return "a list";
  if (isMapping(value)) return "a mapping";
  return value instanceof Stream ? "a generator" : `a ${value.kind}`;
}
