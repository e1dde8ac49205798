import { enter, fail, leave, spend } from "../bounds.js";
import { mappingOf } from "../python/collections.js";
import { type Args, type Obj, Thing, tuple, Undefined } from "../python/objects.js";
import type { Macro } from "../syntax/ast.js";
import { evaluate } from "./evaluate.js";
import { Scope } from "./scope.js";

const NO_CALLER = new Undefined(() => '"caller" is undefined: the macro was not used with {% call %}.');

/** The value that a macro's name has. */
export function macroValue({ name, params, uses }: Macro, call: (args: Args) => Obj): Thing {
  return new Thing(`Macro '${name}'`, call, (key) => {
    if (key === "name") return name;
    if (key === "caller") return uses.has(key);
    if (key === "catch_varargs" || key === "catch_kwargs") return uses.has(key.slice("catch_".length));
    spend(params.length);
    return key === "arguments" ? tuple(params.map((param) => param.name)) : undefined;
  });
}

/** The scope of one call, with what the caller gave. `fillDefaults` completes it. */
export function bindArguments({ name, params, uses }: Macro, { positional, named }: Args, outer: Scope): Scope {
  spend(4 + params.length + named.size);
  const scope = new Scope(outer);
  const unused = named.size > 0 ? new Map(named) : undefined;
  const take = (key: string) => {
    const value = unused?.get(key);
    unused?.delete(key);
    return value;
  };
  params.forEach((param, index) => {
    const value = index < positional.length ? positional[index] : take(param.name);
    if (value !== undefined) scope.set(param.name, value);
  });
  if (uses.has("caller")) scope.set("caller", take("caller") ?? NO_CALLER);
  if (uses.has("varargs")) scope.set("varargs", tuple(positional.slice(params.length)));
  else if (positional.length > params.length) fail(`The macro "${name}" was given too many arguments.`);
  if (uses.has("kwargs")) scope.set("kwargs", mappingOf(unused ?? []));
  else if (unused?.size) fail(`The macro "${name}" takes no argument "${[...unused.keys()][0]?.slice(0, 100)}".`);
  return scope;
}

/** Evaluates the defaults in order, since one may read the parameters before it. */
export function fillDefaults({ params }: Macro, scope: Scope): void {
  enter(3);
  for (const { name, fallback } of params) {
    if (scope.assigned(name) !== undefined) continue;
    scope.set(
      name,
      fallback ? evaluate(fallback, scope) : new Undefined(() => `The argument "${name}" was not given.`),
    );
  }
  leave(3);
}
