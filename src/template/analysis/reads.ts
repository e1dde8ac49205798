// Finds what an expression reads, and the filters and tests in it that do not exist.
import type { Path } from "../../core/stored/index.js";
import { nested, placed, spend, TemplateError } from "../bounds.js";
import { builtin } from "../builtins/filters.js";
import { type Expr, type ExprOf, forgives, keyOf, textOf } from "../syntax/ast.js";
import type { TestedPaths } from "./guards.js";

export interface Findings {
  /** A name is `called` alone, as a macro or a global function is, or `forgiven` by a filter such as `default`. */
  read(path: Path, at: number, guards: TestedPaths, use?: "called" | "forgiven"): void;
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

export function visit(expr: Expr, guards: TestedPaths, found: Findings, forgiven = false): void {
  try {
    nested(() => visitParts(expr, guards, found, forgiven));
  } catch (error) {
    throw placed(error, expr.at);
  }
}

function visitParts(expr: Expr, guards: TestedPaths, found: Findings, forgiven: boolean): void {
  switch (expr.kind) {
    case "name":
    case "attribute":
    case "item":
      visitChain(expr, guards, found, forgiven);
      break;
    case "and":
    case "or":
      visit(expr.left, guards, found);
      visit(expr.right, guards.given(expr.left, expr.kind === "and"), found);
      break;
    case "conditional":
      visit(expr.yes, guards.given(expr.test, true), found);
      visit(expr.test, guards, found);
      if (expr.no) visit(expr.no, guards.given(expr.test, false), found);
      break;
    case "call":
      if (expr.target.kind === "name") found.read([expr.target.name], expr.at, guards, "called");
      // The last name is a method's.
      else visit(expr.target.kind === "attribute" ? expr.target.target : expr.target, guards, found);
      break;
    case "filter":
    case "test":
      visit(expr.target, guards, found, forgives(expr));
      checkNames(expr, found);
      break;
    case "slice":
      visit(expr.target, guards, found, forgiven);
      break;
  }
  for (const operand of operandsOf(expr)) if (operand) visit(operand, guards, found);
}

/** The parts that `visitParts` does not treat specially. */
function operandsOf(expr: Expr): (Expr | undefined)[] {
  if ("args" in expr) {
    const { positional, named, spread, spreadNamed } = expr.args;
    return [...positional, ...named.map(([, value]) => value), spread, spreadNamed];
  }
  if ("operand" in expr) return [expr.operand];
  if ("items" in expr) return expr.items;
  if (expr.kind === "slice") return expr.bounds;
  if (expr.kind === "dict") return expr.pairs.flat();
  if (expr.kind === "arithmetic") return [expr.left, expr.right];
  return expr.kind === "compare" ? [expr.first, ...expr.rest.map(([, operand]) => operand)] : [];
}

function visitChain(expr: Expr, guards: TestedPaths, found: Findings, forgiven: boolean): void {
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
  if (link.kind === "name") {
    const path = [link.name, ...keys.reverse()];
    found.read(path, link.at, guards, forgiven ? "forgiven" : undefined);
  } else visit(link, guards, found, forgiven);
  for (const key of computed.reverse()) visit(key, guards, found);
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
