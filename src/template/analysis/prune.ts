import { getOrAdd } from "../../core/cached.js";
import type { Path } from "../../core/stored/index.js";
import { MAX_DEPTH } from "../bounds.js";
import { MAPPING_METHODS } from "../builtins/container-methods.js";
import { type Dict, isDict, type Value } from "../values.js";

/** The least of `scope` in which templates that read only `paths` render the same, and fail the same. */
export function prune(scope: Dict, paths: Path[]): Dict {
  return paths.some((path) => path.length === 0) ? scope : keep(scope, paths, 0);
}

/** The part of `dict` that `paths` lead into, in the keys' order. Every path is longer than `depth`. */
function keep(dict: Dict, paths: Path[], depth: number): Dict {
  const byKey = new Map<string | undefined, Path[]>();
  for (const path of paths) getOrAdd(byKey, path[depth], () => []).push(path);
  const kept: Dict = new Map();
  for (const [key, value] of dict) {
    const group = byKey.get(key);
    if (group) kept.set(key, part(value, group, depth + 1));
  }
  return kept;
}

function part(value: Value, paths: Path[], depth: number): Value {
  if (!isDict(value) || depth > MAX_DEPTH) return value;
  // A missing key that is a method's name gives the method, which sees the whole mapping.
  const needsAll = (key?: string) => key === undefined || (!value.has(key) && MAPPING_METHODS.has(key));
  return paths.some((path) => needsAll(path[depth])) ? value : keep(value, paths, depth);
}
