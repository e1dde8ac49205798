import { attempt } from "../core/errors.js";
import { hashOfParts } from "../core/hash.js";
import { match } from "../core/match.js";
import type { ForEachGroup, Member, Path, Template } from "../core/stored/index.js";
import { clip, plural } from "../core/text.js";
import { inspect } from "./analysis/inspect.js";
import { dumpJson } from "./json.js";
import { type Dict, pyStr, type Value, valueAt } from "./values.js";

/** What the items of a `for_each` are known by. */
export class ItemNames {
  private readonly slots: string[] = [];
  /** How many of the items in `slots` have each identity. */
  private readonly twins = new Map<string, number>();

  constructor(
    private readonly group: Pick<ForEachGroup, "keyBy" | "as">,
    private readonly list: readonly Value[],
    private readonly fingerprint: (text: string) => string = hashOfParts,
  ) {}

  /** The item's key in `outputs` and `errors`. */
  key(index: number): string {
    return this.ownKey(index) ?? String(index);
  }

  /**
   * What a resume knows the item by: its key or else its value, and never its position. An item must not take over the
   * half-done work, or the answered gates, of another that stood in its place.
   */
  slot(index: number): string {
    for (let at = this.slots.length; at <= index; at++) {
      const identity = this.fingerprint(this.ownKey(at) ?? dumpJson(this.list[at] ?? null));
      const twin = (this.twins.get(identity) ?? 0) + 1;
      this.twins.set(identity, twin);
      this.slots.push(`${identity}#${twin}`);
    }
    return this.slots[index] ?? "";
  }

  /** The names that the item's templates have for it. */
  scope(index: number): Dict {
    const own: Dict = new Map().set(this.group.as, this.list[index] ?? null).set("_index", index);
    return this.group.keyBy ? own.set("_key", this.key(index)) : own;
  }

  /** The indexes of the items whose key a later one has too. */
  shadowed(): number[] {
    const keys = this.group.keyBy ? this.list.map((_, index) => this.key(index)) : [];
    const owners = new Map(keys.map((key, index) => [key, index]));
    return keys.flatMap((key, index) => (owners.get(key) === index ? [] : index));
  }

  twinsWords(): string | undefined {
    const [twin, ...more] = this.shadowed();
    if (twin === undefined) return undefined;
    const others = more.length > 0 ? `, and does so for ${plural(more.length, "other item")}` : "";
    return `key_by gives item ${twin} the same key as a later one, "${clip(this.key(twin), 80)}"${others}.`;
  }

  /** Why the keys cannot tell the items apart, if they cannot. */
  keysProblem(): string | undefined {
    if (this.group.keyBy && this.list.length > 0 && this.list.every((_, at) => this.ownKey(at) === undefined))
      return "no item has the field that key_by names. No item was started.";
    const twins = this.twinsWords();
    return twins && `${twins} No item was started. Give each its own key, or take the twins out of the list.`;
  }

  private ownKey(index: number): string | undefined {
    const { keyBy, as } = this.group;
    if (!keyBy) return undefined;
    const item = this.list[index] ?? null;
    const own = valueAt(item, keyBy);
    const found = own === undefined && (keyBy[0] === as || keyBy[0] === "item") ? valueAt(item, keyBy.slice(1)) : own;
    // The value may be too large to print. A key is needed even to report a failure, so there must always be one.
    return found === undefined ? undefined : attempt(() => pyStr(found));
  }
}

/** Every path that running `step` may read. */
export function readsOf(step: Member): Path[] {
  const inTemplates = (templates: (Template | undefined)[]): Path[] =>
    templates.flatMap((template) => (template === undefined ? [] : inspect(template).reads.map(({ path }) => path)));
  return match(step, "type", {
    agent: (step) =>
      inTemplates([step.prompt, step.system, step.model, step.effort]).concat(step.workingDir?.reads ?? []),
    script: ({ script }) => script.reads,
    set: ({ set }) => inTemplates("values" in set ? set.values.map(([, value]) => value) : [set.value]),
    workflow: ({ inputMapping: mapping }) =>
      mapping ? inTemplates(mapping.map(([, value]) => value)) : [["workflow", "input"]],
  });
}
