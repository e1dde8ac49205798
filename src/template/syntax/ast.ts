// The syntax tree. `at` is an offset in the source, after its line ends were normalised.
import type { Obj } from "../python/objects.js";

export type Arithmetic = "+" | "-" | "*" | "/" | "//" | "%" | "**" | "~";
export type Comparison = "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" | "not in" | "is" | "is not";

export interface Arguments {
  positional: Expr[];
  named: [string, Expr][];
  /** `*list` and `**mapping`. */
  spread?: Expr;
  spreadNamed?: Expr;
}

export type Expr = { at: number } & (
  | { kind: "constant"; value: Obj }
  | { kind: "name"; name: string }
  | { kind: "attribute"; target: Expr; name: string }
  | { kind: "item"; target: Expr; key: Expr }
  | { kind: "slice"; target: Expr; bounds: (Expr | undefined)[] }
  | { kind: "list" | "tuple"; items: Expr[] }
  | { kind: "dict"; pairs: [Expr, Expr][] }
  | { kind: "not" | "negative" | "positive"; operand: Expr }
  | { kind: "arithmetic"; operator: Arithmetic; left: Expr; right: Expr }
  | { kind: "and" | "or"; left: Expr; right: Expr }
  | { kind: "compare"; first: Expr; rest: [Comparison, Expr][] }
  | { kind: "conditional"; test: Expr; yes: Expr; no?: Expr }
  | { kind: "call"; target: Expr; args: Arguments }
  | { kind: "filter" | "test"; target: Expr; name: string; args: Arguments }
);

export type ExprOf<Kind extends Expr["kind"]> = Expr & { kind: Kind };

/** The variable through which the filters of a block get its text. No template can spell it. */
export const BODY = "(body)";

export type Target =
  | { kind: "name"; name: string }
  | { kind: "tuple"; items: Target[] }
  | { kind: "field"; namespace: Expr; name: string };

export interface Macro {
  name: string;
  params: { name: string; fallback?: Expr }[];
  body: Statement[];
  /** Which of `caller`, `varargs` and `kwargs` the body reads. That decides what the macro accepts. */
  uses: Set<string>;
}

export type Statement = { at: number } & (
  | { kind: "text"; text: string }
  | { kind: "print"; value: Expr }
  | { kind: "if"; branches: { test: Expr; body: Statement[] }[]; otherwise: Statement[] }
  | {
      kind: "for";
      target: Target;
      source: Expr;
      filter?: Expr;
      recursive: boolean;
      body: Statement[];
      otherwise: Statement[];
    }
  | { kind: "set"; target: Target; value: Expr }
  /** `filter`, or with a target a block `set`. `value` reads `BODY`. */
  | { kind: "capture"; target?: Target; value: Expr; body: Statement[] }
  | { kind: "with"; bindings: [Target, Expr][]; body: Statement[] }
  | { kind: "macro"; macro: Macro }
  | { kind: "call"; call: ExprOf<"call">; caller: Macro }
  | { kind: "block"; name: string; scoped: boolean; required: boolean; body: Statement[] }
  | { kind: "extends"; template: Expr }
  | { kind: "include"; template: Expr; optional: boolean; withContext: boolean }
  /** `into` is the module's name, or the names to take from it, each with its alias. */
  | { kind: "import"; template: Expr; into: string | [string, string][]; withContext: boolean }
);

export type StatementOf<Kind extends Statement["kind"]> = Statement & { kind: Kind };
/** What to do with each kind of statement. */
export type ByKind<Where> = { [Kind in Statement["kind"]]: (statement: StatementOf<Kind>, where: Where) => void };

/** The keys that follow a name, such as `b` and `c` in `a.b["c"]`: this one's, if it is a constant. */
export function keyOf(expr: Expr): string | undefined {
  if (expr.kind === "attribute") return expr.name;
  return expr.kind === "item" ? textOf(expr.key) : undefined;
}

export function textOf(expr: Expr | undefined): string | undefined {
  return expr?.kind === "constant" && typeof expr.value === "string" ? expr.value : undefined;
}

/** The name and keys of an expression that is nothing else. */
export function pathOf(expr: Expr): string[] | undefined {
  const keys: string[] = [];
  let link = expr;
  for (; link.kind === "attribute" || link.kind === "item"; link = link.target) {
    const key = keyOf(link);
    if (key === undefined) return undefined;
    keys.push(key);
  }
  return link.kind === "name" ? [link.name, ...keys.reverse()] : undefined;
}

/** True of the filters and tests that ask whether their subject is defined. Any link of that subject may be missing. */
export function forgives(expr: ExprOf<"filter" | "test">): boolean {
  const { kind, name } = expr;
  return kind === "filter" ? name === "default" || name === "d" : name === "defined" || name === "undefined";
}
