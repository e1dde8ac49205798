import { didYouMean } from "../../core/text.js";
import { failAt } from "../bounds.js";
import { BODY, type Expr, type Macro, type Statement, type StatementOf, type Target } from "./ast.js";
import { ExpressionParser } from "./expressions.js";

const BLOCK_TAGS = ["if", "for", "set", "filter", "with", "macro", "call", "block", "raw"];
const TAGS = [...BLOCK_TAGS, "include", "import", "from", "extends", "print"];
/** The tags that the parser's method of the same name reads. */
const OWN_METHOD = ["if", "for", "set", "with", "call", "block", "include", "import", "print"] as const;
const INNER_TAGS = ["elif", "else", ...BLOCK_TAGS.map((tag) => `end${tag}`)];
const LEAVE_LOOP = "Filter the loop instead: {% for x in items if condition %}.";
const UNSUPPORTED = new Map([
  ["do", "Write {% set _ = … %}."],
  ["break", LEAVE_LOOP],
  ["continue", LEAVE_LOOP],
  ["autoescape", 'Use the "escape" filter where it is needed.'],
]);

/** The tag that a body belongs to. */
interface Opened {
  tag: string;
  at: number;
}

export class TemplateParser extends ExpressionParser {
  private readonly blocks = new Map<string, StatementOf<"block">>();
  private readonly open: string[] = [];
  private hasParent = false;

  program() {
    return { body: this.statements([]), blocks: this.blocks, hasParent: this.hasParent };
  }

  /** Reads to the end, or up to the name of one of `enders`. */
  private statements(enders: string[]): Statement[] {
    const body: Statement[] = [];
    for (let token = this.next(); token.kind !== "end"; token = this.next()) {
      const { kind, text, at } = token;
      if (kind === "text") body.push({ kind, text, at });
      else if (text === "{%" && enders.includes(this.peek().text)) break;
      else {
        body.push(text === "{{" ? this.print() : this.statement(at, enders));
        this.expect(text === "{{" ? "}}" : "%}");
      }
    }
    return body;
  }

  /** Ends the opening tag, and reads a body up to the tag that closes it or one of `others`. */
  private body({ tag, at }: Opened, ...others: string[]): Statement[] {
    this.skip(":");
    this.expect("%}");
    this.open.push(tag);
    const body = this.nested(() => this.statements([...others, `end${tag}`]));
    this.open.pop();
    if (this.peek().kind === "end") failAt(at, `This {% ${tag} %} has no {% end${tag} %}.`);
    return body;
  }

  private lastBody(opened: Opened): Statement[] {
    const body = this.body(opened);
    this.next();
    return body;
  }

  /** The `else` part, if there is one, and the closing tag. */
  private otherwise(opened: Opened): Statement[] {
    return this.next().text === "else" ? this.lastBody(opened) : [];
  }

  private statement(at: number, enders: string[]): Statement {
    const tag = this.name();
    const opened = { tag, at };
    const own = OWN_METHOD.find((each) => each === tag);
    if (own) return this[own](opened);
    if (tag === "from") return this.import(opened);
    if (tag === "filter") return this.capture(opened, this.filter({ kind: "name", name: BODY, at }));
    if (tag === "macro") return { kind: "macro", macro: this.macro(opened, this.variableName(), this.params()), at };
    if (tag !== "extends") return unknownTag(opened, enders);
    if (this.open.some((outer) => outer !== "if")) failAt(at, "{% extends %} must be at the top level.");
    this.hasParent = true;
    return { kind: "extends", template: this.expression(), at };
  }

  private print(): Statement {
    const { at } = this.peek();
    return { kind: "print", value: this.tuple(), at };
  }

  private if(opened: Opened): Statement {
    const branches: StatementOf<"if">["branches"] = [];
    do branches.push({ test: this.tuple(), body: this.body(opened, "elif", "else") });
    while (this.skip("elif"));
    return { kind: "if", branches, otherwise: this.otherwise(opened), at: opened.at };
  }

  private for(opened: Opened): Statement {
    const target = this.targets();
    this.expect("in");
    const source = this.tuple(() => this.logical());
    const filter = this.skip("if") ? this.expression() : undefined;
    const recursive = this.skip("recursive");
    const body = this.body(opened, "else");
    return { kind: "for", target, source, filter, recursive, body, otherwise: this.otherwise(opened), at: opened.at };
  }

  private targets(): Target {
    const first = this.target();
    if (!this.sees(",")) return first;
    const items = [first];
    while (this.skip(",") && !["in", "=", ")"].some((end) => this.sees(end))) items.push(this.target());
    return { kind: "tuple", items };
  }

  private target(): Target {
    if (this.skip("(")) {
      const inner = this.nested(() => this.targets());
      this.expect(")");
      return inner;
    }
    const { at } = this.peek();
    const name = this.variableName();
    return this.skip(".")
      ? { kind: "field", namespace: { kind: "name", name, at }, name: this.name() }
      : { kind: "name", name };
  }

  private set(opened: Opened): Statement {
    const { at } = opened;
    const target = this.targets();
    if (this.skip("=")) return { kind: "set", target, value: this.tuple(), at };
    return this.capture(opened, { kind: "name", name: BODY, at }, target);
  }

  private capture(opened: Opened, start: Expr, target?: Target): Statement {
    let value = start;
    while (this.skip("|")) value = this.filter(value);
    return { kind: "capture", target, value, body: this.lastBody(opened), at: opened.at };
  }

  private with(opened: Opened): Statement {
    const bindings: [Target, Expr][] = [];
    while (!this.sees("%}")) {
      if (bindings.length > 0) this.expect(",");
      const target = this.targets();
      this.expect("=");
      bindings.push([target, this.expression()]);
    }
    return { kind: "with", bindings, body: this.lastBody(opened), at: opened.at };
  }

  private params(): Macro["params"] {
    this.expect("(");
    return this.until(")", () => ({
      name: this.variableName(),
      fallback: this.skip("=") ? this.expression() : undefined,
    }));
  }

  private macro(opened: Opened, name: string, params: Macro["params"]): Macro {
    const outer = this.specialNames;
    const uses = new Set<string>();
    this.specialNames = uses;
    const body = this.lastBody(opened);
    for (const special of uses) outer.add(special);
    this.specialNames = outer;
    for (const param of params) uses.delete(param.name);
    return { name, params, body, uses };
  }

  private call(opened: Opened): Statement {
    const params = this.sees("(") ? this.params() : [];
    const call = this.expression();
    if (call.kind !== "call") failAt(call.at, "{% call %} needs a call of a macro, such as name().");
    return { kind: "call", call, caller: this.macro(opened, "caller", params), at: opened.at };
  }

  private block(opened: Opened): Statement {
    const { at } = opened;
    const [name, scoped, required] = [this.name(), this.skip("scoped"), this.skip("required")];
    const block: Statement = { kind: "block", name, scoped, required, body: this.lastBody(opened), at };
    this.skip(name);
    if (this.blocks.has(name)) failAt(at, `The block "${name}" is defined twice.`);
    this.blocks.set(name, block);
    return block;
  }

  private include({ at }: Opened): Statement {
    const [template, optional] = [this.expression(), this.skip("ignore", "missing")];
    return { kind: "include", template, optional, withContext: this.withContext() ?? true, at };
  }

  private import({ tag, at }: Opened): Statement {
    const template = this.expression();
    this.expect(tag === "from" ? "import" : "as");
    const into = tag === "from" ? this.importedNames() : this.variableName();
    return { kind: "import", template, into, withContext: this.withContext() ?? false, at };
  }

  private importedNames(): [string, string][] {
    const names: [string, string][] = [];
    do {
      const { at } = this.peek();
      const name = this.variableName();
      if (name.startsWith("_")) failAt(at, "A name that starts with an underscore cannot be imported.");
      names.push([name, this.skip("as") ? this.variableName() : name]);
    } while (this.skip(",") && !this.sees("context", 1));
    return names;
  }

  private withContext(): boolean | undefined {
    if (this.skip("with", "context")) return true;
    return this.skip("without", "context") ? false : undefined;
  }
}

function unknownTag({ tag, at }: Opened, enders: string[]): never {
  if (INNER_TAGS.includes(tag)) {
    const awaited = enders.at(-1);
    return failAt(at, `Unexpected {% ${tag} %}.`, awaited && `The innermost open block needs {% ${awaited} %}.`);
  }
  const hint = UNSUPPORTED.get(tag) ?? (didYouMean(tag, [...TAGS, ...INNER_TAGS]).trim() || undefined);
  return failAt(at, `The tag "${tag}" is not supported.`, hint);
}
