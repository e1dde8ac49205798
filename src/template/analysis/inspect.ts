// What can be known of a template without rendering it.
import type { Path, Template } from "../../core/stored/index.js";
import { BoundError, bounded, enter, leave, spend, TemplateError } from "../bounds.js";
import { GLOBALS } from "../builtins/globals.js";
import { Library, type Unit } from "../render/library.js";
import type { ByKind, Expr, Macro, Statement, StatementOf, Target } from "../syntax/ast.js";
import { BODY, textOf } from "../syntax/ast.js";
import { TestedPaths } from "./guards.js";
import { Locals, namesIn } from "./locals.js";
import { type Findings, visit } from "./reads.js";

interface Read {
  at: number;
  /** A name of the scope, and the constant keys that follow it. */
  path: Path;
  /** The template tests for this value, or gives it a default, so it may be missing. */
  guarded: boolean;
  /** The read lies in a branch, a loop, a macro or another template, so a render may pass over it. */
  avoidable: boolean;
}

/** Each `at` is an offset in the template itself. What lies in an included one is placed at the tag that leads to it. */
export interface Inspection {
  problems: { at: number; message: string; hint?: string }[];
  reads: Read[];
  /** What the template, and those that it carries, include, import or extend, and whether each name must exist. */
  includes: Map<string, { optional: boolean }>;
}

interface Site {
  /** These three are the same throughout one inspection. */
  library: Library;
  result: Inspection;
  open: Set<Unit>;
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

function problemOf(error: unknown): Inspection["problems"][number] {
  if (!(error instanceof TemplateError)) throw error;
  return { at: error.at ?? 0, message: error.message, hint: error.hint };
}

/** With `bare`, the template is one expression in Python's syntax. */
export function inspect(template: Template, bare = false): Inspection {
  const result: Inspection = { problems: [], reads: [], includes: new Map() };
  try {
    const library = new Library(template);
    const [unit, top, guards] = [library.root, new Locals(), new TestedPaths()];
    const site: Site = { library, result, unit, locals: top, top, guards, seesScope: true, later: [], open: new Set() };
    unit.running(() => bounded(() => (bare ? visitExpression(unit.source.expression(), site) : visitUnit(site))));
  } catch (error) {
    result.problems.push(problemOf(error));
  }
  const byPosition = (a: { at: number }, b: { at: number }) => a.at - b.at;
  const problems = new Map(result.problems.map((each) => [`${each.at} ${each.message}`, each]));
  return { ...result, problems: [...problems.values()].sort(byPosition), reads: result.reads.sort(byPosition) };
}

function visitUnit(site: Site): void {
  const { body, blocks } = site.unit.program();
  if (blocks.size > 0) site.locals.bind("self");
  site.unit.running(() => visitScope(body, { ...site, top: site.locals }));
}

/** A body with a scope of its own, which `site.locals` is. */
function visitScope(body: Statement[], site: Site): void {
  const later: (() => void)[] = [];
  visitBody(body, { ...site, later });
  for (const visitLater of later) visitLater();
}

function visitBody<Kind extends Statement["kind"]>(body: StatementOf<Kind>[], site: Site): void {
  enter();
  for (const statement of body) {
    spend(2);
    VISIT[statement.kind as Kind](statement, site);
  }
  leave();
}

const VISIT: ByKind<Site> = {
  text() {},
  print: ({ value }, site) => visitExpression(value, site),
  if: visitBranches,
  for: visitLoop,
  set({ target, value }, site) {
    visitExpression(value, site);
    assign(target, site);
  },
  capture({ target, value, body }, site) {
    const inner = binding(site, [BODY]);
    visitScope(body, inner);
    visitExpression(value, inner);
    if (target) assign(target, site);
  },
  with({ bindings, body }, site) {
    for (const [, value] of bindings) visitExpression(value, site);
    const names = bindings.flatMap(([target]) => namesIn(target));
    visitScope(body, binding(site, names));
  },
  macro({ macro }, site) {
    site.locals.bind(macro.name);
    site.later.push(() => visitMacro(macro, site));
  },
  call({ call, caller }, site) {
    visitExpression(call, site);
    visitMacro(caller, site);
  },
  block({ scoped, body }, site) {
    const outer = { ...site, guards: site.guards.sometimes(), locals: scoped ? site.locals : site.top };
    site.later.push(() => visitScope(body, binding(outer, ["super"])));
  },
  extends: visitOther,
  include: visitOther,
  import: visitOther,
};

function visitExpression(expr: Expr, site: Site): void {
  visit(expr, site.guards, findings(site));
}

function findings({ result, unit, via, locals, seesScope }: Site): Findings {
  return {
    read: (path, at, guards, use) => {
      const guarded = use === "forgiven" || guards.cover(path);
      const [name = ""] = path;
      const bound = locals.bound(name);
      spend(10);
      // The scope holds no functions, so it matters to a call only by hiding one.
      if (bound === "sure" || !seesScope || (use === "called" && (bound || GLOBALS.has(name)))) return;
      const avoidable = guards.outer !== undefined || via !== undefined;
      result.reads.push({ path, guarded: guarded || bound === "maybe", avoidable, at: via ?? at });
    },
    problem: (at, message, hint) => {
      spend(50);
      result.problems.push({ message: unit.prefix(at) + message, at: via ?? at, hint });
    },
  };
}

function assign(target: Target, site: Site): void {
  if (target.kind === "name") site.locals.bind(target.name);
  else if (target.kind === "field") visitExpression(target.namespace, site);
  else for (const item of target.items) assign(item, site);
}

function visitBranches({ branches, otherwise }: StatementOf<"if">, site: Site): void {
  const taken: Locals[] = [];
  const take = (body: Statement[], guards: TestedPaths) => {
    const inner = binding({ ...site, guards }, []);
    visitBody(body, inner);
    taken.push(inner.locals);
  };
  let { guards } = site;
  for (const { test, body } of branches) {
    visitExpression(test, { ...site, guards });
    take(body, guards.given(test, true));
    guards = guards.given(test, false);
  }
  take(otherwise, guards);
  site.locals.merge(taken);
}

function visitLoop({ target, source, filter, body, otherwise }: StatementOf<"for">, site: Site): void {
  visitExpression(source, site);
  // A loop over `a | default([])` runs only if `a` is there.
  const inner = binding({ ...site, guards: site.guards.given(source, true) }, []);
  assign(target, inner);
  if (filter) visitExpression(filter, inner);
  visitScope(body, binding(filter ? { ...inner, guards: inner.guards.given(filter, true) } : inner, ["loop"]));
  visitScope(otherwise, binding({ ...site, guards: site.guards.sometimes() }, []));
}

function visitMacro({ params, body, uses }: Macro, site: Site): void {
  const inner = binding({ ...site, guards: site.guards.sometimes() }, [...uses]);
  for (const { name, fallback } of params) {
    if (fallback) visitExpression(fallback, inner);
    inner.locals.bind(name);
  }
  visitScope(body, inner);
}

function visitOther(statement: StatementOf<"include" | "import" | "extends">, site: Site): void {
  const { template, at } = statement;
  const names = ("items" in template ? template.items : [template]).map(textOf);
  const optional = (statement.kind === "include" && statement.optional) || names.length > 1;
  visitExpression(template, site);
  for (const name of names) {
    if (name === undefined) {
      const hint = "Other templates are read when the file is loaded. Choose between them with {% if %}.";
      findings(site).problem(template.at, "The name of another template must be a constant string.", hint);
      continue;
    }
    site.result.includes.set(name, { optional: optional && (site.result.includes.get(name)?.optional ?? true) });
    const seesScope = site.seesScope && (statement.kind === "extends" || statement.withContext);
    const visitIt = () => follow(name, binding({ ...site, via: site.via ?? at, seesScope }, []));
    if (statement.kind === "extends") site.later.push(visitIt);
    else visitIt();
  }
  if (statement.kind !== "import") return;
  const { into } = statement;
  for (const name of typeof into === "string" ? [into] : into.map(([, alias]) => alias)) site.locals.bind(name);
}

function follow(name: string, site: Site): void {
  const unit = site.library.find(name);
  if (!unit || site.open.has(unit)) return;
  try {
    unit.program();
  } catch (error) {
    if (error instanceof BoundError) throw error;
    spend(100_000);
    site.result.problems.push({ ...problemOf(error), at: site.via ?? 0 });
    return;
  }
  site.open.add(unit);
  visitUnit({ ...site, unit });
  site.open.delete(unit);
}

/** `site`, one scope further in. */
function binding(site: Site, names: string[]): Site {
  spend(10);
  return { ...site, locals: new Locals(site.locals, names) };
}
