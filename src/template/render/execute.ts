// Statements.
import type { Template } from "../../core/stored/index.js";
import { bounded, enter, fail, leave, placed, spend, Writer } from "../bounds.js";
import { takes } from "../builtins/define.js";
import { mappingOf, put, reader, unpack } from "../python/collections.js";
import { type Args, kindOf, Namespace, type Obj, Thing, tuple, Undefined } from "../python/objects.js";
import { str } from "../python/print.js";
import { BODY, type ByKind, type Macro, type Statement, type StatementOf, type Target } from "../syntax/ast.js";
import type { Dict } from "../values.js";
import { argumentsOf, call, evaluate, holds } from "./evaluate.js";
import { Library } from "./library.js";
import { Loop } from "./loop.js";
import { type Frame, GLOBAL_SCOPE, Page } from "./page.js";
import { Scope } from "./scope.js";

/** The text of `template`. It throws only `TemplateError`, and leaves `scope` and its values as they were. */
export function render(template: Template, scope: Dict): string {
  const library = new Library(template);
  return library.root.running(() =>
    bounded(() => {
      const out = new Writer();
      new Page(library, new Scope(GLOBAL_SCOPE, scope), execute).render(library.root, out);
      return out.text();
    }),
  );
}

function execute<Kind extends Statement["kind"]>(body: StatementOf<Kind>[], frame: Frame): void {
  enter();
  for (const statement of body) {
    try {
      spend(0.5);
      RUN[statement.kind as Kind](statement, frame);
    } catch (error) {
      throw placed(error, statement.at);
    }
  }
  leave();
}

const RUN: ByKind<Frame> = {
  text({ text }, { out, page }) {
    if (page.silenced !== out) out.write(text);
  },
  print({ value }, { scope, out, page }) {
    if (page.silenced !== out) out.write(str(evaluate(value, scope)));
  },
  if: ({ branches, otherwise }, frame) =>
    execute(branches.find(({ test }) => holds(test, frame.scope))?.body ?? otherwise, frame),
  for: (statement, frame) => runLoop(statement, evaluate(statement.source, frame.scope), 0, frame),
  set: ({ target, value }, { scope }) => assign(target, evaluate(value, scope), scope),
  capture: runCapture,
  with({ bindings, body }, frame) {
    const inner = new Scope(frame.scope);
    for (const [target, value] of bindings) assign(target, evaluate(value, frame.scope), inner);
    execute(body, within(frame, inner));
  },
  macro: ({ macro }, frame) => frame.scope.set(macro.name, define(macro, frame)),
  call: runCall,
  block: (statement, frame) => frame.page.block(statement, frame),
  extends: (statement, frame) => frame.page.extend(statement, frame),
  include: (statement, frame) => frame.page.include(statement, frame),
  import: (statement, frame) => frame.page.import(statement, frame),
};

function within({ out, page, unit }: Frame, scope: Scope, into = out): Frame {
  return { scope, out: into, page, unit };
}

function captured(body: Statement[], frame: Frame, scope: Scope): string {
  spend(2);
  const out = new Writer();
  enter();
  execute(body, within(frame, scope, out));
  leave();
  return out.text();
}

function assign(target: Target, value: Obj, scope: Scope): void {
  if (target.kind === "name") scope.set(target.name, value);
  else if (target.kind === "tuple") {
    const values = unpack(value, target.items.length);
    for (const [index, item] of target.items.entries()) assign(item, values[index] ?? null, scope);
  } else {
    const namespace = evaluate(target.namespace, scope);
    if (!(namespace instanceof Namespace)) fail(`Only a namespace() has fields to set, not ${kindOf(namespace)}.`);
    put(namespace.fields, target.name, value);
  }
}

function runCapture({ target, value, body }: StatementOf<"capture">, frame: Frame): void {
  const inner = new Scope(frame.scope);
  inner.set(BODY, captured(body, frame, inner));
  const result = evaluate(value, inner);
  if (target) assign(target, result, frame.scope);
  else frame.out.write(str(result));
}

function define(macro: Macro, frame: Frame): Thing {
  spend(3);
  return macroValue(macro, (args) => {
    const scope = bindArguments(macro, args, frame.scope);
    return frame.unit.running(() => {
      fillDefaults(macro, scope);
      return captured(macro.body, frame, scope);
    });
  });
}

function runCall(statement: StatementOf<"call">, frame: Frame): void {
  const macro = evaluate(statement.call.target, frame.scope);
  const { positional, named } = argumentsOf(statement.call.args, frame.scope);
  spend(6);
  frame.out.write(
    str(call(macro, { positional, named: new Map(named).set("caller", define(statement.caller, frame)) })),
  );
}

/** The items of a loop that pass its filter. */
function passing({ target, filter }: StatementOf<"for">, source: Obj, scope: Scope): () => Obj | undefined {
  const next = reader(source);
  if (!filter) return next;
  const trial = new Scope(scope);
  return () => {
    for (let item = next(); item !== undefined; item = next()) {
      assign(target, item, trial);
      if (holds(filter, trial)) return item;
    }
    return undefined;
  };
}

function recursion(statement: StatementOf<"for">, depth: number, frame: Frame): (args: Args) => Obj {
  const again = takes("iterable", (_, source) => {
    const out = new Writer();
    frame.unit.running(() => runLoop(statement, source, depth + 1, within(frame, frame.scope, out)));
    return out.text();
  });
  spend(6);
  return (args) => again(null, args, "loop");
}

function runLoop(statement: StatementOf<"for">, source: Obj, depth: number, frame: Frame): void {
  spend(4);
  enter();
  const recurse = statement.recursive ? recursion(statement, depth, frame) : undefined;
  const loop = new Loop(passing(statement, source, frame.scope), depth, recurse);
  const outer = new Scope(frame.scope);
  outer.set("loop", loop);
  let item = loop.advance();
  if (item === undefined) execute(statement.otherwise, within(frame, new Scope(frame.scope)));
  for (; item !== undefined; item = loop.advance()) {
    // What the body assigns lasts for one pass.
    const scope = new Scope(outer);
    assign(statement.target, item, scope);
    execute(statement.body, within(frame, scope));
  }
  leave();
}

const NO_CALLER = new Undefined(() => '"caller" is undefined: the macro was not used with {% call %}.');

function macroValue({ name, params, uses }: Macro, call: (args: Args) => Obj): Thing {
  return new Thing(`Macro '${name}'`, call, (key) => {
    if (key === "name") return name;
    if (key === "caller") return uses.has(key);
    if (key === "catch_varargs" || key === "catch_kwargs") return uses.has(key.slice("catch_".length));
    spend(params.length);
    return key === "arguments" ? tuple(params.map((param) => param.name)) : undefined;
  });
}

/** The scope of one call, with what the caller gave. `fillDefaults` completes it. */
function bindArguments({ name, params, uses }: Macro, { positional, named }: Args, outer: Scope): Scope {
  spend(4 + params.length + named.size);
  const scope = new Scope(outer);
  const unused = named.size > 0 ? new Map(named) : undefined;
  const take = (key: string) => {
    const value = unused?.get(key);
    unused?.delete(key);
    return value;
  };
  params.forEach((param, index) => {
    const value = index < positional.length ? positional[index] : take(param.name);
    if (value !== undefined) scope.set(param.name, value);
  });
  if (uses.has("caller")) scope.set("caller", take("caller") ?? NO_CALLER);
  if (uses.has("varargs")) scope.set("varargs", tuple(positional.slice(params.length)));
  else if (positional.length > params.length) fail(`The macro "${name}" was given too many arguments.`);
  if (uses.has("kwargs")) scope.set("kwargs", mappingOf(unused ?? []));
  else if (unused?.size) fail(`The macro "${name}" takes no argument "${[...unused.keys()][0]?.slice(0, 100)}".`);
  return scope;
}

/** Evaluates the defaults in order, since one may read the parameters before it. */
function fillDefaults({ params }: Macro, scope: Scope): void {
  enter(3);
  for (const { name, fallback } of params) {
    if (scope.assigned(name) !== undefined) continue;
    scope.set(
      name,
      fallback ? evaluate(fallback, scope) : new Undefined(() => `The argument "${name}" was not given.`),
    );
  }
  leave(3);
}
