// How templates are put together: `include`, `import`, `extends` and blocks.
import { clip } from "../../core/text.js";
import { enter, fail, leave, spend, Writer } from "../bounds.js";
import { asText, takes } from "../builtins/define.js";
import { GLOBALS } from "../builtins/globals.js";
import { listOf } from "../python/collections.js";
import { isTuple } from "../python/compare.js";
import { isList, type Obj, Thing, Undefined } from "../python/objects.js";
import type { Statement, StatementOf } from "../syntax/ast.js";
import { evaluate } from "./evaluate.js";
import type { Library, Unit } from "./library.js";
import { Scope } from "./scope.js";

/** Where statements run. */
export interface Frame {
  scope: Scope;
  out: Writer;
  page: Page;
  unit: Unit;
}

export const GLOBAL_SCOPE = new Scope(undefined, GLOBALS);

/** One rendering of a template and of those that it extends. */
export class Page {
  /** Set once `extends` has run: what the child would write to this is dropped. */
  silenced?: Writer;
  private parent?: Unit;
  private readonly top: Scope;
  /** The definitions of each block, the child's first. */
  private readonly blocks = new Map<string, { block: StatementOf<"block">; unit: Unit }[]>();

  constructor(
    private readonly library: Library,
    outer: Scope,
    private readonly execute: (body: Statement[], frame: Frame) => void,
  ) {
    spend(10);
    this.top = new Scope(outer);
  }

  render(unit: Unit, out: Writer): void {
    const { body, blocks } = unit.program();
    spend(4 + blocks.size * 4);
    for (const [name, block] of blocks) this.blocks.set(name, [...(this.blocks.get(name) ?? []), { block, unit }]);
    if (blocks.size > 0)
      this.top.set("self", new Thing("template", undefined, (name) => this.reference(name, 0, this.top)));
    [this.parent, this.silenced] = [undefined, undefined];
    enter(3);
    unit.running(() => this.execute(body, { scope: this.top, out, page: this, unit }));
    if (this.parent) this.render(this.parent, out);
    leave(3);
  }

  extend({ template }: StatementOf<"extends">, { scope, out }: Frame): void {
    if (this.parent) fail("A template can extend only one other.");
    this.parent = this.load(evaluate(template, scope));
    this.parent.program();
    this.silenced = out;
  }

  block({ name, scoped }: StatementOf<"block">, { scope, out }: Frame): void {
    if (this.silenced !== out) this.writeBlock(name, 0, scoped ? scope : this.top, out);
  }

  private writeBlock(name: string, level: number, outer: Scope, out: Writer): void {
    const found = this.blocks.get(name)?.[level];
    if (!found || (level === 0 && found.block.required)) fail(`The required block "${name}" was not given.`);
    spend(4);
    const scope = new Scope(outer);
    scope.set(
      "super",
      this.reference(name, level + 1, outer) ?? new Undefined(() => `The block "${name}" has no parent.`),
    );
    enter(2);
    found.unit.running(() => this.execute(found.block.body, { scope, out, page: this, unit: found.unit }));
    leave(2);
  }

  /** What `super` and `self.name` are. */
  private reference(name: string, level: number, outer: Scope): Thing | undefined {
    if (!this.blocks.get(name)?.[level]) return undefined;
    const text = takes("", () => {
      const out = new Writer();
      this.writeBlock(name, level, outer, out);
      return out.text();
    });
    const parent = (key: string) => (key === "super" ? this.reference(name, level + 1, outer) : undefined);
    return new Thing(`block ${name}`, (args) => text(null, args, name), parent);
  }

  include({ template, optional, withContext }: StatementOf<"include">, { scope, out }: Frame): void {
    const names = evaluate(template, scope);
    const unit = optional ? this.find(names) : this.load(names);
    if (unit) new Page(this.library, withContext ? scope : GLOBAL_SCOPE, this.execute).render(unit, out);
  }

  import({ template, into, withContext }: StatementOf<"import">, { scope }: Frame): void {
    const unit = this.load(evaluate(template, scope));
    const [page, out] = [new Page(this.library, withContext ? scope : GLOBAL_SCOPE, this.execute), new Writer()];
    page.render(unit, out);
    const exported = (name: string) => (name.startsWith("_") ? undefined : page.top.assigned(name));
    if (typeof into === "string") {
      scope.set(into, new Thing("module", undefined, exported, out.text()));
      return;
    }
    for (const [name, alias] of into) {
      const value = exported(name);
      scope.set(alias, value === undefined ? new Undefined(() => `"${unit.name}" does not define "${name}".`) : value);
    }
  }

  private find(names: Obj): Unit | undefined {
    return namesOf(names)
      .map((name) => this.library.find(name))
      .find((unit) => unit !== undefined);
  }

  private load(names: Obj): Unit {
    const first = clip(namesOf(names)[0] ?? "", 100);
    return (
      this.find(names) ??
      fail(`The template "${first}" was not found. Only a prompt that is read with !file can use others.`)
    );
  }
}

function namesOf(names: Obj): string[] {
  return (isList(names) || isTuple(names) ? listOf(names) : [names]).map(asText);
}
