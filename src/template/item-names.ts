import { attempt } from "../core/errors.js";
import { hashOfParts } from "../core/hash.js";
import type { ForEachGroup } from "../core/stored/index.js";
import { dumpJson } from "./json.js";
import { pyStr, type Value, valueAt } from "./values.js";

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

  ownKey(index: number): string | undefined {
    const { keyBy, as } = this.group;
    if (!keyBy) return undefined;
    const item = this.list[index] ?? null;
    const own = valueAt(item, keyBy);
    const found = own === undefined && (keyBy[0] === as || keyBy[0] === "item") ? valueAt(item, keyBy.slice(1)) : own;
    // The value may be too large to print. A key is needed even to report a failure, so there must always be one.
    return found === undefined ? undefined : attempt(() => pyStr(found));
  }
}
