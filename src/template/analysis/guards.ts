// What a condition says about which values are defined.
import type { Path } from "../../core/stored/index.js";
import { nested, spend } from "../bounds.js";
import { truthy } from "../python/compare.js";
import { type Expr, type ExprOf, forgives, pathOf, textOf } from "../syntax/ast.js";

/** The paths that have been tested on the way to a place in a template. */
export class TestedPaths {
  constructor(
    private readonly paths: Path[] = [],
    /** Absent at a place that every render reaches. */
    readonly outer?: TestedPaths,
  ) {}

  /** These guards and those that hold where `test` came out as `outcome`. */
  given(test: Expr, outcome: boolean): TestedPaths {
    const paths = tested(test, outcome);
    return paths.length > 0 ? new TestedPaths(paths, this) : this.sometimes();
  }

  /** The same guards, at a place that a render may pass over. */
  sometimes(): TestedPaths {
    return this.outer ? this : new TestedPaths([], this);
  }

  cover(path: Path): boolean {
    for (let guards: TestedPaths | undefined = this; guards; guards = guards.outer) {
      spend(guards.paths.length);
      if (guards.paths.some((known) => startsWith(path, known) || startsWith(known, path))) return true;
    }
    return false;
  }
}

function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((key, index) => key === path[index]);
}

const tested = (test: Expr, outcome: boolean): Path[] => nested(() => testedBy(test, outcome));

function testedBy(test: Expr, outcome: boolean): Path[] {
  switch (test.kind) {
    case "not":
      return tested(test.operand, !outcome);
    case "and":
    case "or": {
      const [left, right] = [tested(test.left, outcome), tested(test.right, outcome)];
      spend(left.length * (1 + right.length));
      // Either both sides came out that way, or we cannot tell which one did.
      if (outcome === (test.kind === "and")) return [...left, ...right];
      return left.filter((path) => right.some((other) => startsWith(other, path)));
    }
    case "test":
      if (test.name === "undefined") return outcome ? [] : subject(test.target);
      return outcome && DEFINED_IF_TRUE.has(test.name) ? subject(test.target) : [];
    case "compare":
      return membership(test, outcome);
    default:
      return outcome ? subject(test) : [];
  }
}

/** Tests that an undefined value fails without a fault. */
const DEFINED_IF_TRUE = new Set("defined string number integer float boolean mapping sequence true false".split(" "));

function membership({ first, rest: [only, another] }: ExprOf<"compare">, outcome: boolean): Path[] {
  if (!only || another) return [];
  const [operator, right] = only;
  const [key, container] = [textOf(first), pathOf(right)];
  if (key !== undefined && container) return operator === (outcome ? "in" : "not in") ? [[...container, key]] : [];
  // `a.get("b") == "x"` and `a | default([]) | length > 0` are true only of a value that is there.
  return outcome && (operator === "==" || operator === ">") && isConstant(right, operator === "==")
    ? subject(first)
    : [];
}

function isConstant(expr: Expr | undefined, truth: boolean): boolean {
  if (expr?.kind === "list") return !truth && expr.items.length === 0;
  if (expr?.kind === "dict") return !truth && expr.pairs.length === 0;
  return expr?.kind === "constant" && truthy(expr.value) === truth;
}

/** The path that must exist for `expr` to be true. */
function subject(start: Expr): Path[] {
  let expr = start;
  while (expr.kind === "filter" && (forgives(expr) || ["length", "count", "trim"].includes(expr.name))) {
    const [fallback] = expr.args.positional;
    if (expr.args.named.length > 0 || (fallback && !isConstant(fallback, false))) return [];
    expr = expr.target;
  }
  if (expr.kind === "call" && expr.target.kind === "attribute" && expr.target.name === "get") {
    const [key, fallback] = expr.args.positional;
    const [owner, name] = [pathOf(expr.target.target), textOf(key)];
    return owner && name !== undefined && (!fallback || isConstant(fallback, false)) ? [[...owner, name]] : [];
  }
  while ((expr.kind === "item" || expr.kind === "attribute") && !pathOf(expr)) {
    spend(100);
    expr = expr.target;
  }
  const path = pathOf(expr);
  return path ? [path] : [];
}
