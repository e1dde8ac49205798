// What can be known of a template without rendering it.
import type { Path, Template } from "../../core/stored/index.js";
import { bounded, enter, leave, spend, TemplateError } from "../bounds.js";
import { GLOBALS } from "../builtins/globals.js";
import { Library, type Unit } from "../render/library.js";
import type { ByKind, Expr, Macro, Statement, StatementOf, Target } from "../syntax/ast.js";
import { BODY, textOf } from "../syntax/ast.js";
import { TestedPaths } from "./guards.js";
import { Locals, namesIn } from "./locals.js";
import { type Findings, type Usage, visit } from "./reads.js";

interface Read {
  at: number;
  /** A name of the scope, and the constant keys that follow it. */
  path: Path;
  /** The template tests for this value, or gives it a default, so it may be missing. */
  guarded: boolean;
  /** How many names of the path must exist for a render to succeed: none if it may pass over the read. */
  needed: number;
}

/** Each `at` is an offset in the template itself. What a carried one reads is placed at the tag that leads to it. */
export interface Inspection {
  problems: { at: number; message: string; hint?: string }[];
  reads: Read[];
  /** What the template, and those that it carries, include, import or extend, where, and whether it must exist. */
  includes: Map<string, { at: number; optional: boolean }>;
}

interface Site {
  /** These two are the same throughout one inspection. */
  library: Library;
  result: Inspection;
  /** The carried templates that led here. */
  open: Unit[];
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

/** Inspect a carried template alone for its problems. With `bare`, the template is one expression in Python's syntax. */
export function inspect(template: Template, bare = false): Inspection {
  const result: Inspection = { problems: [], reads: [], includes: new Map() };
  try {
    const library = new Library(template);
    const [unit, top, guards] = [library.root, new Locals(), new TestedPaths()];
    const site: Site = { library, result, locals: top, top, guards, seesScope: true, later: [], open: [] };
    unit.running(() => bounded(() => (bare ? visitExpression(unit.source.expression(), site) : visitUnit(unit, site))));
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    result.problems.push({ at: error.at ?? 0, message: error.message, hint: error.hint });
  }
  const byPosition = (a: { at: number }, b: { at: number }) => a.at - b.at;
  const problems = new Map(result.problems.map((each) => [`${each.at} ${each.message}`, each]));
  return { ...result, problems: [...problems.values()].sort(byPosition), reads: result.reads.sort(byPosition) };
}

function visitUnit(unit: Unit, site: Site): void {
  const { body, blocks, hasParent } = unit.program();
  // Once a template has extended another, what it prints is not evaluated.
  const guards = hasParent ? site.guards.sometimes() : site.guards;
  if (blocks.size > 0) site.locals.bind("self");
  unit.running(() => visitScope(body, { ...site, guards, top: site.locals }));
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
    visitExpression(value, site, "passed");
    assign(target, site);
  },
  capture({ target, value, body }, site) {
    const inner = binding(site, [BODY]);
    visitScope(body, inner);
    visitExpression(value, inner);
    if (target) assign(target, site);
  },
  with({ bindings, body }, site) {
    for (const [, value] of bindings) visitExpression(value, site, "passed");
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

function visitExpression(expr: Expr, site: Site, usage: Usage = "used"): void {
  visit(expr, site.guards, findings(site), usage);
}

function findings({ result, via, locals, seesScope }: Site): Findings {
  return {
    read: (path, at, guards, usage) => {
      const guarded = usage === "forgiven" || guards.cover(path);
      const [name = ""] = path;
      const bound = locals.bound(name);
      spend(10);
      // The scope holds no functions, so it matters to a call only by hiding one.
      if (bound === "sure" || !seesScope || (usage === "called" && (bound || GLOBALS.has(name)))) return;
      const spare = usage === "passed" || GLOBALS.has(name) ? 1 : 0;
      const needed = guards.outer || via !== undefined ? 0 : path.length - spare;
      result.reads.push({ path, guarded: guarded || bound === "maybe", needed, at: via ?? at });
    },
    problem: (at, message, hint) => {
      spend(50);
      if (via === undefined) result.problems.push({ message, at, hint });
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
  const names = "items" in template ? template.items : [template];
  const optional = (statement.kind === "include" && statement.optional) || names.length > 1;
  visitExpression(template, site);
  for (const written of names) {
    const name = textOf(written);
    if (name === undefined) {
      const hint = "Other templates are read when the file is loaded. Choose between them with {% if %}.";
      findings(site).problem(template.at, "The name of another template must be a constant string.", hint);
      continue;
    }
    if (site.result.includes.get(name)?.optional !== false)
      site.result.includes.set(name, { at: site.via ?? written.at, optional });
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
  if (unit && !site.open.includes(unit)) visitUnit(unit, { ...site, open: [...site.open, unit] });
}

/** `site`, one scope further in. */
function binding(site: Site, names: string[]): Site {
  spend(10);
  return { ...site, locals: new Locals(site.locals, names) };
}
