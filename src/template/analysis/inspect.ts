// What can be known of a template without rendering it.
import type { Path, Template } from "../../core/stored/index.js";
import { BoundError, bounded, enter, leave, spend, TemplateError } from "../bounds.js";
import { GLOBALS } from "../builtins/globals.js";
import { Library, type Unit } from "../render/library.js";
import { BODY, type Expr, type Macro, type Statement, type StatementOf, type Target, textOf } from "../syntax/ast.js";
import type { Position } from "../syntax/source.js";
import { TestedPaths } from "./guards.js";
import { Locals, namesIn } from "./locals.js";
import { type Findings, visit } from "./reads.js";

export interface TemplateProblem extends Position {
  message: string;
  hint?: string;
}

export interface Read extends Position {
  /** A name of the scope, and the constant keys that follow it. */
  path: Path;
  /** The template tests for this value, or gives it a default, so it may be missing. */
  guarded: boolean;
}

/** Positions are in the template itself. What lies in an included one is placed at the tag that leads to it. */
export interface Inspection {
  problems: TemplateProblem[];
  reads: Read[];
  /** The names that the template, and those that it carries, include, import or extend. */
  includes: string[];
  /** The names in `includes` that need not exist: `ignore missing`, or one of a list. Absent if there are none. */
  optionalIncludes?: string[];
}

interface Site {
  unit: Unit;
  /** The offset, in the inspected template, of the tag that led to this unit. */
  via?: number;
  locals: Locals;
  /** The unit's top level, which is what a block sees. */
  top: Locals;
  guards: TestedPaths;
  /** False in what is imported without context, which cannot read the scope. */
  seesScope: boolean;
  /** Bodies that run after the rest of their scope may have. */
  later: (() => void)[];
}

export function problemOf(error: unknown): TemplateProblem {
  if (!(error instanceof TemplateError)) throw error;
  const { message, line = 1, column = 1, hint } = error;
  return { message, line, column, ...(hint && { hint }) };
}

export function inspect(template: Template): Inspection {
  const result: Inspection = { problems: [], reads: [], includes: [] };
  const includes = new Map<string, { optional: boolean }>();
  try {
    const library = new Library(template);
    library.root.running(() => bounded(() => new Inspector(library, result, includes).root()));
  } catch (error) {
    result.problems.push(problemOf(error));
  }
  const byPosition = (a: Position, b: Position) => a.line - b.line || a.column - b.column;
  const optionalIncludes = [...includes].flatMap(([name, { optional }]) => (optional ? [name] : []));
  return {
    problems: [...new Map(result.problems.map((each) => [JSON.stringify(each), each])).values()].sort(byPosition),
    reads: result.reads.sort(byPosition),
    includes: [...includes.keys()],
    ...(optionalIncludes.length > 0 && { optionalIncludes }),
  };
}

class Inspector {
  private readonly open = new Set<Unit>();

  constructor(
    private readonly library: Library,
    private readonly result: Inspection,
    private readonly includes: Map<string, { optional: boolean }>,
  ) {}

  root(): void {
    const top = new Locals();
    this.unit({ unit: this.library.root, locals: top, top, guards: new TestedPaths(), seesScope: true, later: [] });
  }

  private unit(site: Site): void {
    const { body, blocks } = site.unit.program();
    if (blocks.size > 0) site.locals.bind("self");
    site.unit.running(() => this.scope(body, { ...site, top: site.locals }));
  }

  /** A body with a scope of its own, which `site.locals` is. */
  private scope(body: Statement[], site: Site): void {
    const later: (() => void)[] = [];
    this.body(body, { ...site, later });
    for (const visitLater of later) visitLater();
  }

  private body(body: Statement[], site: Site): void {
    enter();
    for (const statement of body) this.statement(statement, site);
    leave();
  }

  private statement(statement: Statement, site: Site): void {
    spend(2);
    switch (statement.kind) {
      case "text":
        break;
      case "print":
        this.expression(statement.value, site);
        break;
      case "if":
        this.branches(statement, site);
        break;
      case "for":
        this.loop(statement, site);
        break;
      case "set":
        this.expression(statement.value, site);
        this.assign(statement.target, site);
        break;
      case "capture": {
        const inner = binding(site, [BODY]);
        this.scope(statement.body, inner);
        this.expression(statement.value, inner);
        if (statement.target) this.assign(statement.target, site);
        break;
      }
      case "with": {
        for (const [, value] of statement.bindings) this.expression(value, site);
        const names = statement.bindings.flatMap(([target]) => namesIn(target));
        this.scope(statement.body, binding(site, names));
        break;
      }
      case "macro":
        site.locals.bind(statement.macro.name);
        site.later.push(() => this.macro(statement.macro, site));
        break;
      case "call":
        this.expression(statement.call, site);
        this.macro(statement.caller, site);
        break;
      case "block": {
        const outer = statement.scoped ? site : { ...site, locals: site.top };
        site.later.push(() => this.scope(statement.body, binding(outer, ["super"])));
        break;
      }
      default:
        this.other(statement, site);
    }
  }

  private expression(expr: Expr, site: Site): void {
    visit(expr, site.guards, this.findings(site));
  }

  private findings({ unit, via, locals, seesScope }: Site): Findings {
    const position = (at: number) => this.library.root.source.position(via ?? at);
    return {
      read: (path, at, guarded, called) => {
        const [name = ""] = path;
        const bound = locals.bound(name);
        spend(10);
        // The scope holds no functions, so it matters to a call only by hiding one.
        if (bound === "sure" || !seesScope || (called && (bound || GLOBALS.has(name)))) return;
        this.result.reads.push({ path, guarded: guarded || bound === "maybe", ...position(at) });
      },
      problem: (at, message, hint) => {
        spend(50);
        this.result.problems.push({ message: unit.prefix(at) + message, ...position(at), ...(hint && { hint }) });
      },
    };
  }

  private assign(target: Target, site: Site): void {
    if (target.kind === "name") site.locals.bind(target.name);
    else if (target.kind === "field") this.expression(target.namespace, site);
    else for (const item of target.items) this.assign(item, site);
  }

  private branches({ branches, otherwise }: StatementOf<"if">, site: Site): void {
    const taken: Locals[] = [];
    const take = (body: Statement[], guards: TestedPaths) => {
      const inner = binding({ ...site, guards }, []);
      this.body(body, inner);
      taken.push(inner.locals);
    };
    let { guards } = site;
    for (const { test, body } of branches) {
      this.expression(test, { ...site, guards });
      take(body, guards.given(test, true));
      guards = guards.given(test, false);
    }
    take(otherwise, guards);
    site.locals.merge(taken);
  }

  private loop({ target, source, filter, body, otherwise }: StatementOf<"for">, site: Site): void {
    this.expression(source, site);
    // A loop over `a | default([])` runs only if `a` is there.
    const inner = binding({ ...site, guards: site.guards.given(source, true) }, []);
    this.assign(target, inner);
    if (filter) this.expression(filter, inner);
    this.scope(body, binding(filter ? { ...inner, guards: inner.guards.given(filter, true) } : inner, ["loop"]));
    this.scope(otherwise, binding(site, []));
  }

  private macro({ params, body, uses }: Macro, site: Site): void {
    const inner = binding(site, [...uses]);
    for (const { name, fallback } of params) {
      if (fallback) this.expression(fallback, inner);
      inner.locals.bind(name);
    }
    this.scope(body, inner);
  }

  private other(statement: StatementOf<"include" | "import" | "extends">, site: Site): void {
    const { template, at } = statement;
    const names = ("items" in template ? template.items : [template]).map(textOf);
    const optional = (statement.kind === "include" && statement.optional) || names.length > 1;
    this.expression(template, site);
    for (const name of names) {
      if (name === undefined) {
        const hint = "Other templates are read when the file is loaded. Choose between them with {% if %}.";
        this.findings(site).problem(template.at, "The name of another template must be a constant string.", hint);
        continue;
      }
      this.includes.set(name, { optional: optional && (this.includes.get(name)?.optional ?? true) });
      const seesScope = site.seesScope && (statement.kind === "extends" || statement.withContext);
      const follow = () => this.follow(name, binding({ ...site, via: site.via ?? at, seesScope }, []));
      if (statement.kind === "extends") site.later.push(follow);
      else follow();
    }
    if (statement.kind !== "import") return;
    const { into } = statement;
    for (const name of typeof into === "string" ? [into] : into.map(([, alias]) => alias)) site.locals.bind(name);
  }

  private follow(name: string, site: Site): void {
    const unit = this.library.find(name);
    if (!unit || this.open.has(unit)) return;
    try {
      unit.program();
    } catch (error) {
      if (error instanceof BoundError) throw error;
      spend(100_000);
      this.result.problems.push({ ...problemOf(error), ...this.library.root.source.position(site.via ?? 0) });
      return;
    }
    this.open.add(unit);
    this.unit({ ...site, unit });
    this.open.delete(unit);
  }
}

/** `site`, one scope further in. */
function binding(site: Site, names: string[]): Site {
  spend(10);
  return { ...site, locals: new Locals(site.locals, names) };
}
