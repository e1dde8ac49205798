import { fail, spend } from "../bounds.js";
import { table } from "../builtins/define.js";
import { callable } from "../builtins/globals.js";
import { equals } from "../python/compare.js";
import { type Args, type Obj, Thing, tuple, Undefined } from "../python/objects.js";

const NO_PREVIOUS = new Undefined(() => "The loop has no previous item.");
const NO_NEXT = new Undefined(() => "The loop has no next item.");

/** The `loop` variable. It reads ahead only when asked to, since a loop's filter may depend on what its body did. */
export class Loop extends Thing {
  private static readonly FIELDS = table<(loop: Loop) => Obj | undefined>({
    index: (loop) => loop.index + 1,
    index0: (loop) => loop.index,
    revindex: (loop) => loop.left(Infinity) + 1,
    revindex0: (loop) => loop.left(Infinity),
    first: (loop) => loop.index === 0,
    last: (loop) => loop.left(1) === 0,
    length: (loop) => loop.index + 1 + loop.left(Infinity),
    depth: (loop) => loop.depth + 1,
    depth0: (loop) => loop.depth,
    previtem: (loop) => loop.previous,
    nextitem: (loop) => (loop.left(1) === 0 ? NO_NEXT : loop.ahead[loop.taken]),
    cycle: (loop) => callable("cycle", (_, { positional }) => loop.cycle(positional)),
    changed: (loop) => callable("changed", (_, { positional }) => loop.changed(tuple(positional))),
  });

  private index = -1;
  private previous: Obj = NO_PREVIOUS;
  private current: Obj = NO_PREVIOUS;
  private readonly ahead: Obj[] = [];
  private taken = 0;
  private ended = false;
  private lastChanged?: Obj;

  constructor(
    private readonly source: () => Obj | undefined,
    private readonly depth: number,
    recurse: (args: Args) => Obj = () => fail('Only a loop that is marked "recursive" can be called.'),
  ) {
    super("loop", recurse, (name) => Loop.FIELDS.get(name)?.(this));
  }

  /** Moves to the next item and gives it; undefined after the last. */
  advance(): Obj | undefined {
    const item = this.taken < this.ahead.length ? this.ahead[this.taken++] : this.pull();
    if (item === undefined) return undefined;
    this.index++;
    this.previous = this.current;
    this.current = item;
    return item;
  }

  private pull(): Obj | undefined {
    const item = this.ended ? undefined : this.source();
    this.ended = item === undefined;
    return item;
  }

  /** How many items follow this one, having read at least `wanted` of them if there are that many. */
  private left(wanted: number): number {
    while (this.ahead.length - this.taken < wanted) {
      const item = this.pull();
      if (item === undefined) break;
      spend(0.5);
      this.ahead.push(item);
    }
    return this.ahead.length - this.taken;
  }

  private cycle(values: Obj[]): Obj {
    return values.length > 0 ? (values[this.index % values.length] ?? null) : fail('"loop.cycle" needs a value.');
  }

  private changed(value: Obj): boolean {
    const same = this.lastChanged !== undefined && equals(this.lastChanged, value);
    this.lastChanged = value;
    return !same;
  }
}
