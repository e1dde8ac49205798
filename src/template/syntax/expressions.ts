import { failAt } from "../bounds.js";
import { table } from "../builtins/define.js";
import type { Obj } from "../python/objects.js";
import type { Arguments, Arithmetic, Comparison, Expr } from "./ast.js";
import { TokenCursor } from "./cursor.js";

const CONSTANTS = table<Obj>({ true: true, True: true, false: false, False: false, none: null, None: null });
const COMPARISONS: Comparison[] = ["==", "!=", "<", "<=", ">", ">=", "in"];
/** From the loosest to the tightest. Jinja groups `**` from the left. */
const LEVELS: Arithmetic[][] = [["+", "-"], ["~"], ["*", "/", "//", "%"], ["**"]];
/** Words after a test that are not its argument. */
const AFTER_TEST = new Set(["else", "or", "and", "if", "is", "in", "not"]);
const SPECIAL_NAMES = new Set(["caller", "varargs", "kwargs"]);

export class ExpressionParser extends TokenCursor {
  /** The names with a meaning inside macros that have been read so far. */
  protected specialNames = new Set<string>();

  /** The whole source as one expression. */
  alone(): Expr {
    const expr = this.expression();
    return this.peek().kind === "end" ? expr : this.unexpected("the end");
  }

  /** Expressions between commas are a tuple, even with no parentheses. */
  protected tuple(item: () => Expr = () => this.expression()): Expr {
    const first = item();
    if (!this.sees(",")) return first;
    const items = [first];
    while (this.skip(",") && this.peek().kind !== "close" && !this.sees(")")) items.push(item());
    return { kind: "tuple", items, at: first.at };
  }

  protected expression(): Expr {
    return this.nested(() => {
      let expr = this.logical();
      while (this.skip("if")) {
        const test = this.logical();
        const no = this.skip("else") ? this.expression() : undefined;
        expr = { kind: "conditional", test, yes: expr, no, at: expr.at };
      }
      return expr;
    });
  }

  protected logical(kind: "or" | "and" = "or"): Expr {
    const operand = () => (kind === "or" ? this.logical("and") : this.not());
    let left = operand();
    while (this.skip(kind)) left = { kind, left, right: operand(), at: left.at };
    return left;
  }

  private not(): Expr {
    const { at } = this.peek();
    if (this.skip("not")) return { kind: "not", operand: this.nested(() => this.not()), at };
    const first = this.arithmetic(0);
    const rest: [Comparison, Expr][] = [];
    for (let operator = this.comparison(); operator; operator = this.comparison())
      rest.push([operator, this.arithmetic(0)]);
    return rest.length > 0 ? { kind: "compare", first, rest, at } : first;
  }

  private comparison(): Comparison | undefined {
    if (this.skip("not", "in")) return "not in";
    if (this.skip("is")) return this.skip("not") ? "is not" : "is";
    return this.peek().kind === "close" ? undefined : COMPARISONS.find((operator) => this.skip(operator));
  }

  private arithmetic(level: number): Expr {
    const operators = LEVELS[level];
    if (!operators || (this.python && operators.includes("**"))) return this.filters(this.unary());
    for (let left = this.arithmetic(level + 1); ; ) {
      const { at } = this.peek();
      const operator = operators.find((each) => this.skip(each));
      if (!operator) return left;
      left = { kind: "arithmetic", operator, left, right: this.arithmetic(level + 1), at };
    }
  }

  private unary(): Expr {
    const { at } = this.peek();
    const kind = this.skip("-") ? "negative" : this.skip("+") ? "positive" : undefined;
    if (kind) return { kind, operand: this.nested(() => this.unary()), at };
    const left = this.postfix(this.primary());
    // Python groups `**` from the right, and binds it tighter than a sign.
    if (!this.python || !this.skip("**")) return left;
    return { kind: "arithmetic", operator: "**", left, right: this.nested(() => this.unary()), at };
  }

  private primary(): Expr {
    const { kind, value = null, at } = this.peek();
    if (kind === "name") return this.variable(this.name(), at);
    if (kind === "literal") {
      this.next();
      let joined = value;
      while (typeof joined === "string" && typeof this.peek().value === "string") joined += this.next().value;
      return { kind: "constant", value: joined, at };
    }
    if (this.skip("[")) return { kind: "list", items: this.until("]", () => this.expression()), at };
    if (this.skip("{")) return { kind: "dict", pairs: this.until("}", () => this.pair()), at };
    if (this.skip("(", ")")) return { kind: "tuple", items: [], at };
    if (!this.skip("(")) this.unexpected("a value");
    const inner = this.tuple();
    this.expect(")");
    return inner;
  }

  private variable(name: string, at: number): Expr {
    const value = this.python && name === "null" ? null : CONSTANTS.get(name);
    if (value !== undefined) return { kind: "constant", value, at };
    if (SPECIAL_NAMES.has(name)) this.specialNames.add(name);
    return { kind: "name", name, at };
  }

  private pair(): [Expr, Expr] {
    const key = this.expression();
    this.expect(":");
    return [key, this.expression()];
  }

  private postfix(start: Expr): Expr {
    const { at } = start;
    for (let target = start; ; ) {
      if (this.sees("(")) target = { kind: "call", target, args: this.arguments(), at };
      else if (this.skip("[")) target = this.subscript(target);
      else if (!this.skip(".")) return target;
      else if (typeof this.peek().value !== "number") target = { kind: "attribute", target, name: this.name(), at };
      else target = { kind: "item", target, key: this.primary(), at };
    }
  }

  private subscript(target: Expr): Expr {
    const bound = () => (this.sees(":") || this.sees("]") ? undefined : this.expression());
    const key = this.sees(":") ? undefined : this.tuple();
    const bounds = [key];
    while (bounds.length < 3 && this.skip(":")) bounds.push(bound());
    this.expect("]");
    const { at } = target;
    return key && bounds.length === 1 ? { kind: "item", target, key, at } : { kind: "slice", target, bounds, at };
  }

  private filters(start: Expr): Expr {
    for (let target = start; ; ) {
      if (this.skip("|")) target = this.filter(target);
      else if (this.seesTest()) target = this.test(target);
      else if (this.sees("(")) target = { kind: "call", target, args: this.arguments(), at: target.at };
      else return target;
    }
  }

  protected filter(target: Expr): Expr {
    const { at } = this.peek();
    if (this.sees("|")) failAt(at - 1, 'Unexpected "||".', 'Write "or".');
    const name = this.dottedName();
    return { kind: "filter", target, name, args: this.arguments(), at };
  }

  /** In Python's syntax `is` compares, but `is defined` is too natural to refuse. */
  private seesTest(): boolean {
    if (!this.sees("is")) return false;
    const word = this.peek(this.sees("not", 1) ? 2 : 1).text;
    return !this.python || word === "defined" || word === "undefined";
  }

  private test(target: Expr): Expr {
    this.next();
    const negated = this.skip("not");
    const { at } = this.peek();
    const name = this.dottedName();
    const { kind, text } = this.peek();
    const bare = kind === "name" ? !AFTER_TEST.has(text) : kind === "literal" || text === "[" || text === "{";
    const args = bare ? { positional: [this.postfix(this.primary())], named: [] } : this.arguments();
    const test: Expr = { kind: "test", target, name, args, at };
    return negated ? { kind: "not", operand: test, at } : test;
  }

  private dottedName(): string {
    let name = this.name();
    while (this.skip(".")) name += `.${this.name()}`;
    return name;
  }

  /** The list in parentheses, if one comes next. */
  private arguments(): Arguments {
    const args: Arguments = { positional: [], named: [] };
    if (this.skip("(")) this.until(")", () => this.argument(args));
    return args;
  }

  private argument(args: Arguments): void {
    const { kind, at } = this.peek();
    if (args.spreadNamed) failAt(at, "No argument may follow one with **.");
    if (this.skip("**")) args.spreadNamed = this.expression();
    else if (!args.spread && this.skip("*")) args.spread = this.expression();
    else if (kind === "name" && this.sees("=", 1)) {
      const name = this.name();
      this.next();
      args.named.push([name, this.expression()]);
    } else if (args.spread || args.named.length > 0) failAt(at, "An argument with no name must come first.");
    else args.positional.push(this.expression());
  }

  /** A name that may be assigned to. */
  protected variableName(): string {
    const { text, at } = this.peek();
    return CONSTANTS.has(text) ? failAt(at, `Nothing can be assigned to ${text}.`) : this.name();
  }
}
