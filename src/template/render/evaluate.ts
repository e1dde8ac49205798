// Expressions.
import { clip } from "../../core/text.js";
import { enter, fail, leave, placed, spend } from "../bounds.js";
import { attribute, item } from "../builtins/access.js";
import { asText } from "../builtins/define.js";
import { builtin } from "../builtins/filters.js";
import { listOf, mappingOf, pairsOf, slice } from "../python/collections.js";
import { truthy } from "../python/compare.js";
import type { Args, Obj } from "../python/objects.js";
import { isMapping, kindOf, NO_NAMES, newMap, Thing, tuple, Undefined } from "../python/objects.js";
import { arithmetic, COMPARE, signed } from "../python/operators.js";
import { repr } from "../python/print.js";
import { type Arguments, type Expr, type ExprOf, forgives, pathOf } from "../syntax/ast.js";
import type { Scope } from "./scope.js";

const NO_ARGS: Args = { positional: [], named: NO_NAMES };
const NO_ELSE = new Undefined(() => 'The condition of an inline "if" is false, and it has no "else".', true);

/** With `forgiving`, a key of something undefined is undefined too, instead of a fault. */
export function evaluate<Kind extends Expr["kind"]>(expr: ExprOf<Kind>, scope: Scope, forgiving = false): Obj {
  try {
    spend(1);
    enter();
    const value = VALUE[expr.kind as Kind](expr, scope, forgiving);
    leave();
    return value;
  } catch (error) {
    throw placed(error, expr.at);
  }
}

export function holds(expr: Expr, scope: Scope): boolean {
  const value = evaluate(expr, scope);
  try {
    return truthy(value);
  } catch (error) {
    throw placed(error, expr.at);
  }
}

const VALUE: { [Kind in Expr["kind"]]: (expr: ExprOf<Kind>, scope: Scope, forgiving: boolean) => Obj } = {
  constant: ({ value }) => value,
  name({ name }, scope) {
    const value = scope.get(name);
    return value === undefined ? new Undefined(() => `"${name}" is undefined.`) : value;
  },
  attribute: link,
  item: link,
  slice(expr, scope, forgiving) {
    const target = evaluate(expr.target, scope, forgiving);
    if (forgiving && target instanceof Undefined) return target;
    const bounds = expr.bounds.map((bound) => (bound ? evaluate(bound, scope) : null));
    return slice(target, bounds);
  },
  list({ items }, scope) {
    spend(1);
    return items.map((each) => evaluate(each, scope));
  },
  tuple: ({ items }, scope) => tuple(items.map((each) => evaluate(each, scope))),
  dict: ({ pairs }, scope) => mappingOf(pairs.map(([key, value]) => [evaluate(key, scope), evaluate(value, scope)])),
  not: ({ operand }, scope) => !holds(operand, scope),
  negative: ({ operand }, scope) => signed(evaluate(operand, scope), true),
  positive: ({ operand }, scope) => signed(evaluate(operand, scope), false),
  arithmetic: ({ operator, left, right }, scope) => arithmetic(operator, evaluate(left, scope), evaluate(right, scope)),
  and: either,
  or: either,
  compare: chain,
  conditional: ({ test, yes, no }, scope) =>
    holds(test, scope) ? evaluate(yes, scope) : no ? evaluate(no, scope) : NO_ELSE,
  call: ({ target, args }, scope) => call(evaluate(target, scope), argumentsOf(args, scope)),
  filter: apply,
  test: apply,
};

function either(expr: ExprOf<"and" | "or">, scope: Scope): Obj {
  const left = evaluate(expr.left, scope);
  return truthy(left) === (expr.kind === "or") ? left : evaluate(expr.right, scope);
}

function apply(expr: ExprOf<"filter" | "test">, scope: Scope): Obj {
  const { kind, name, target, args } = expr;
  spend(1);
  return builtin(kind, name)(evaluate(target, scope, forgives(expr)), argumentsOf(args, scope), name);
}

function link(expr: ExprOf<"attribute" | "item">, scope: Scope, forgiving: boolean): Obj {
  const target = evaluate(expr.target, scope, forgiving);
  if (target instanceof Undefined) return forgiving ? target : target.fail();
  const key = expr.kind === "attribute" ? expr.name : evaluate(expr.key, scope);
  if (key instanceof Undefined) return key;
  const value = expr.kind === "attribute" ? attribute(target, expr.name) : item(target, key);
  return value === undefined ? new Undefined(() => whyMissing(expr.target, target, key)) : value;
}

/** The message names no other key of the target, so that it reads the same in a pruned scope. */
function whyMissing(written: Expr, target: Obj, key: Obj): string {
  const owner = pathOf(written)?.join(".");
  const name = clip(typeof key === "string" ? key : repr(key), 100);
  if (owner === undefined) return `There is no "${name}" in ${kindOf(target)}.`;
  const path = typeof key === "string" ? `${owner}.${name}` : `${owner}[${name}]`;
  return isMapping(target) ? `"${path}" is undefined.` : `"${path}" is undefined: "${owner}" is ${kindOf(target)}.`;
}

function chain({ first, rest }: ExprOf<"compare">, scope: Scope): boolean {
  let left = evaluate(first, scope);
  for (const [operator, operand] of rest) {
    const right = evaluate(operand, scope);
    if (!COMPARE[operator](left, right)) return false;
    left = right;
  }
  return true;
}

export function call(target: Obj, args: Args): Obj {
  spend(2);
  return target instanceof Thing && target.call
    ? target.call(args)
    : fail(`Only a macro or a method can be called, not ${kindOf(target)}.`);
}

export function argumentsOf(written: Arguments, scope: Scope): Args {
  const { spread, spreadNamed } = written;
  const hasNames = written.named.length > 0 || spreadNamed !== undefined;
  if (written.positional.length === 0 && !spread && !hasNames) return NO_ARGS;
  let positional = written.positional.map((each) => evaluate(each, scope));
  if (spread) positional = [...positional, ...listOf(evaluate(spread, scope))];
  if (!hasNames) return { positional, named: NO_NAMES };
  const named = newMap<string, Obj>();
  const add = (name: string, value: Obj) => {
    spend(2 + name.length / 16);
    if (named.has(name)) fail(`The argument "${clip(name, 100)}" is given twice.`);
    named.set(name, value);
  };
  for (const [name, value] of written.named) add(name, evaluate(value, scope));
  if (spreadNamed) for (const [name, value] of pairsOf(evaluate(spreadNamed, scope))) add(asText(name), value);
  return { positional, named };
}
