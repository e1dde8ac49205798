// A route's `when`: a template whose text decides, or one bare expression in Python's syntax.
import type { Path } from "../core/stored/index.js";
import { type Inspection, inspect } from "./analysis/inspect.js";
import { bounded } from "./bounds.js";
import { WHEN_FUNCTIONS } from "./builtins/globals.js";
import { holds } from "./render/evaluate.js";
import { render } from "./render/execute.js";
import { Library } from "./render/library.js";
import { Scope } from "./render/scope.js";
import { type Dict, isDict } from "./values.js";

const FUNCTIONS = new Scope(undefined, WHEN_FUNCTIONS);
/** `None` counts only as spelled: a value of "none" is true. */
const FALSE_TEXT = /^(?:[fF][aA][lL][sS][eE]|[nN][oO]|0|None|\[\]|\{\}|)$/;

function isTemplate(when: string): boolean {
  return when.includes("{{") && when.includes("}}");
}

/** Whether a route with this `when` is taken. `scope` includes `output`. */
export function evaluateWhen(when: string, scope: Dict): boolean {
  if (isTemplate(when)) return !FALSE_TEXT.test(render(when, scope).trim());
  const { root } = new Library(when);
  const names = new Scope(new Scope(FUNCTIONS, scope), flattened(scope));
  return root.running(() => bounded(() => holds(root.source.expression(), names)));
}

/** `entry_key` for each key of each mapping, and the keys of `output` alone. These hide the scope's own names. */
function flattened(scope: Dict): Dict {
  const flat: Dict = new Map();
  for (const [name, value] of scope)
    if (isDict(value) && name !== "output") for (const [key, item] of value) flat.set(`${name}_${key}`, item);
  const output = scope.get("output");
  if (isDict(output)) for (const [key, item] of output) flat.set(`output_${key}`, item).set(key, item);
  return flat;
}

/** Any other bare name may be a key of the output, which is not known before the run. */
function certainPaths([name = "", ...keys]: Path): Path[] {
  if (name === "workflow" && keys[0] === "input") return [[name, ...keys]];
  const known = /^(workflow)_(input)$|^(context)_(iteration|history)$/.test(name);
  return known ? [[...name.split("_"), ...keys]] : [];
}

export function inspectWhen(when: string): Inspection {
  if (isTemplate(when)) return inspect(when);
  const found = inspect(when, true);
  return { ...found, reads: found.reads.flatMap((read) => certainPaths(read.path).map((path) => ({ ...read, path }))) };
}
