// What a person has asked of single items: with a resume, or while they wait for their turn.
import { defineUpdate, setHandler } from "@temporalio/workflow";
import { CANCELLED } from "../../src/core/failure.js";
import type { Schedule } from "../../src/core/group/schedule.js";
import { changeProblem } from "../../src/core/limits/changes.js";
import { layerLimits } from "../../src/core/limits/settings.js";
import { ORDER_ITEM } from "../../src/core/status.js";
import type { ItemOrder, JournalEntry, Setting } from "../../src/core/stored/index.js";
import { NOT_STARTED } from "../../src/core/tally.js";
import { fail } from "../common/failures.js";
import type { PlanItems } from "./plan-items.js";

export class Orders {
  /** The keys that a resume has chosen in this group, and whether it accepts each as it is. */
  private readonly chosen: Map<string, true | undefined>;

  constructor(
    private readonly items: PlanItems,
    private readonly schedule: Schedule,
  ) {
    const { state } = schedule;
    const { only = [] } = items.setting.retry ?? {};
    this.chosen = new Map(only.flatMap(({ group, key, accept }) => (group === items.name ? [[key, accept]] : [])));
    const take = (order: ItemOrder): void => {
      state.orders = [...(state.orders ?? []), order];
    };
    const validator = ({ index, text = "", limits = {} }: ItemOrder): void => {
      if (!schedule.isQueued(index) || typeof text !== "string") throw fail("ValidationError", "It has just started.");
      const overrides = layerLimits(items.setting.overrides, ...this.of(index).map((order) => order.limits));
      const problem = changeProblem(limits, items.terms(index), overrides, "session");
      if (problem) throw fail("ValidationError", problem);
    };
    setHandler(defineUpdate<void, [ItemOrder]>(ORDER_ITEM), take, { validator });
  }

  /** What is laid over the group's setting for this item. `latest` is its last attempt. */
  settingOf(index: number, latest?: JournalEntry): Partial<Setting> {
    const { retry, overrides } = this.items.setting;
    const orders = this.of(index);
    const chosen = this.chosen.size > 0 && this.chosen.has(this.items.key(index));
    const accept = chosen && latest ? this.chosen.get(this.items.key(index)) : undefined;
    const texts = [chosen ? retry?.message : undefined, ...orders.map(({ text }) => text)].filter(Boolean);
    const message = texts.join("\n\n") || undefined;
    return {
      // The groups within an item have keys of their own.
      ...(retry?.only && this.items.type === "for_each" && { retry: undefined }),
      // All that has changed within an item that is not done is run.
      ...(retry?.failed && this.items.type === "for_each" && { retry: { message: retry.message } }),
      ...((chosen || message) && {
        retry: { message, accept, chosen: chosen && latest?.result !== undefined ? "finished" : "unfinished" },
      }),
      ...(orders.length > 0 && { overrides: layerLimits(overrides, ...orders.map(({ limits }) => limits)) }),
    };
  }

  /** How the item ends without running, if it does. With `same`, nothing has changed for it since `latest`. */
  endingOf(index: number, latest: JournalEntry | undefined, same: boolean): JournalEntry["left"] {
    if (this.of(index).some(({ cancel }) => cancel)) return { failure: CANCELLED };
    const { only, failed } = this.items.setting.retry ?? {};
    const each = this.items.type === "for_each";
    if (latest?.result !== undefined && (each ? failed : failed === "all")) return { result: latest.result };
    if (!only || !each) return undefined;
    if (this.chosen.has(this.items.key(index))) return undefined;
    // A later group may have new work, because of what the chosen items now give.
    if (this.chosen.size === 0) return same ? latest?.left : undefined;
    if (latest?.result !== undefined) return { result: latest.result };
    return latest?.left ?? { failure: { type: "ExecutionError", message: NOT_STARTED, reason: null } };
  }

  private of(index: number): ItemOrder[] {
    return this.schedule.state.orders?.filter((order) => order.index === index) ?? [];
  }
}
