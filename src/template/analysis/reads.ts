// Finds what an expression reads, and the filters and tests in it that do not exist.
import type { Path } from "../../core/stored/index.js";
import { nested, placed, spend, TemplateError } from "../bounds.js";
import { builtin } from "../builtins/filters.js";
import { type Expr, type ExprOf, forgives, keyOf, textOf } from "../syntax/ast.js";
import type { TestedPaths } from "./guards.js";

/**
 * What becomes of a value. An undefined one fails where it is `used` or `called`. One that is `passed` on, as an argument
 * is, may never be used. Where it is `forgiven`, as by `default`, any link that leads to it may be missing.
 */
export type Usage = "used" | "called" | "passed" | "forgiven";

export interface Findings {
  read(path: Path, at: number, guards: TestedPaths, usage: Usage): void;
  problem(at: number, message: string, hint?: string): void;
}

/** The filters that apply another filter or a test, and which argument names it. */
const APPLIERS = new Map<string, ["filter" | "test", number]>([
  ["map", ["filter", 0]],
  ["select", ["test", 0]],
  ["reject", ["test", 0]],
  ["selectattr", ["test", 1]],
  ["rejectattr", ["test", 1]],
]);

/** The filters that take an undefined subject, or leave it unread until their result is read. */
const PASSING = new Set([...APPLIERS.keys(), "batch", "items", "pprint", "slice", "unique"]);

export function visit(expr: Expr, guards: TestedPaths, found: Findings, usage: Usage): void {
  try {
    nested(() => {
      if (expr.kind === "name" || expr.kind === "attribute" || expr.kind === "item")
        return visitChain(expr, guards, found, usage);
      if (expr.kind === "call" && expr.target.kind === "name")
        found.read([expr.target.name], expr.at, guards, "called");
      if (expr.kind === "filter" || expr.kind === "test") checkNames(expr, found);
      for (const [part, how, where = guards] of partsOf(expr, guards, usage)) if (part) visit(part, where, found, how);
    });
  } catch (error) {
    throw placed(error, expr.at);
  }
}

/** A part of an expression, with its guards if they are not those of the whole. */
type Part = [Expr | undefined, Usage, TestedPaths?];

const passed = (expr?: Expr): Part => [expr, "passed"];

function partsOf(expr: Expr, guards: TestedPaths, usage: Usage): Part[] {
  const avoidable = (part?: Expr, where = guards.sometimes()): Part => [part, "used", where];
  const used = (part: Expr): Part => [part, "used"];
  switch (expr.kind) {
    case "and":
    case "or":
      return [used(expr.left), avoidable(expr.right, guards.given(expr.left, expr.kind === "and"))];
    case "conditional": {
      const { yes, test, no } = expr;
      return [avoidable(yes, guards.given(test, true)), used(test), avoidable(no, no && guards.given(test, false))];
    }
    case "compare": {
      // Nothing is in an empty list, and a chain ends at its first false link.
      const rest = expr.rest.map(([, operand], index) => (index === 0 ? used(operand) : avoidable(operand)));
      return [expr.rest[0]?.[0].endsWith("in") ? passed(expr.first) : used(expr.first), ...rest];
    }
    case "arithmetic":
      return [used(expr.left), expr.operator === "%" ? passed(expr.right) : used(expr.right)];
    case "slice":
      if (usage === "forgiven") return [[expr.target, usage], ...expr.bounds.map((bound) => avoidable(bound))];
      return [expr.target, ...expr.bounds].map((part) => [part, "used"]);
    case "dict":
      return expr.pairs.flat().map(passed);
  }
  if (!("args" in expr))
    return "operand" in expr ? [used(expr.operand)] : "items" in expr ? expr.items.map(passed) : [];
  const { positional, named, spread, spreadNamed } = expr.args;
  return [subjectOf(expr), ...[...positional, ...named.map(([, value]) => value), spread, spreadNamed].map(passed)];
}

function subjectOf(expr: ExprOf<"call" | "filter" | "test">): Part {
  const { target } = expr;
  // The last name of a call is a method's or a function's.
  if (expr.kind === "call")
    return [target.kind === "attribute" ? target.target : target.kind === "name" ? undefined : target, "used"];
  return [target, forgives(expr) ? "forgiven" : expr.kind === "test" || PASSING.has(expr.name) ? "passed" : "used"];
}

function visitChain(expr: Expr, guards: TestedPaths, found: Findings, usage: Usage): void {
  const keys: string[] = [];
  const computed: Expr[] = [];
  let link = expr;
  for (; link.kind === "attribute" || link.kind === "item"; link = link.target) {
    spend(1);
    const key = keyOf(link);
    if (key !== undefined) keys.push(key);
    else if (link.kind === "item") {
      keys.length = 0;
      computed.push(link.key);
    }
  }
  if (link.kind === "name") found.read([link.name, ...keys.reverse()], link.at, guards, usage);
  else visit(link, guards, found, usage);
  // An undefined key gives an undefined value.
  for (const key of computed.reverse()) visit(key, usage === "used" ? guards : guards.sometimes(), found, "used");
}

function checkNames({ kind, name, args, at }: ExprOf<"filter" | "test">, found: Findings): void {
  checkName(kind, name, at, found);
  const [applied, index = 0] = (kind === "filter" && APPLIERS.get(name)) || [];
  const argument = args.positional[index];
  const other = textOf(argument);
  if (applied && argument && other !== undefined) checkName(applied, other, argument.at, found);
}

function checkName(kind: "filter" | "test", name: string, at: number, found: Findings): void {
  try {
    builtin(kind, name);
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    spend(2000 + 200 * Math.min(name.length, 100));
    found.problem(at, error.message, error.hint);
  }
}
