import { hash } from "../../src/core/hash.js";
import type { ForEachGroup, Member, ParallelGroup, Path, Wire } from "../../src/core/plan.js";
import type { Execution, Setting } from "../../src/core/run.js";
import { type Dict, dumpJson, parseJson, prune, pyStr, type Value } from "../../src/template/index.js";
import { idPart } from "../common/ids.js";
import { code } from "../common/visibility.js";
import type { ItemInput } from "../item.js";
import { asDone, type Job } from "../run/children.js";
import { valueAt } from "../run/context.js";
import { readsOf } from "../steps/group.js";
import { briefOf, sessionJob } from "../steps/session-job.js";
import { definitionOf, membersOf, subworkflowJob } from "../steps/subworkflow.js";
import type { GroupState } from "./results.js";

export interface GroupInput {
  setting: Setting;
  group: ParallelGroup | ForEachGroup;
  /** What each member's templates read. A `for_each` has one member. */
  scopes: Wire[];
  items?: Wire;
  previous?: Execution;
  state?: GroupState;
}

/** A group's items by index: a `for_each`'s list, or a parallel group's members. */
export class Items {
  readonly total: number;
  /** How many may run at once. */
  readonly window: number;
  readonly setting: Setting;
  private readonly each?: ForEachGroup;
  private readonly members: { step: Member; scope: Dict; reads?: Path[] }[];
  private readonly list: Value[];

  constructor({ setting, group, scopes, items }: GroupInput) {
    this.each = group.type === "for_each" ? group : undefined;
    this.members = membersOf(group).map((step, at) => ({ step, scope: parseJson(scopes[at] ?? "{}") as Dict }));
    this.list = parseJson(items ?? "[]") as Value[];
    this.total = this.each ? this.list.length : this.members.length;
    this.window = Math.min(this.each?.maxConcurrent ?? this.total, 1000);
    const { lineage, plan, inItem } = setting;
    const roams = this.each && plan.affinity === "item" && !inItem;
    const crowd = (lineage.crowd ?? 1) * Math.min(this.window, this.total);
    this.setting = {
      ...setting,
      inItem: inItem || Boolean(this.each),
      lineage: { ...lineage, crowd, host: roams ? undefined : lineage.host },
    };
  }

  /** The item's key in `outputs` and `errors`. */
  key(index: number): string {
    if (!this.each) return this.member(index).step.name;
    const { keyBy, as } = this.each;
    if (!keyBy) return String(index);
    const item = this.list[index] ?? null;
    const own = valueAt(item, keyBy);
    const found = own === undefined && (keyBy[0] === as || keyBy[0] === "item") ? valueAt(item, keyBy.slice(1)) : own;
    return found === undefined ? String(index) : pyStr(found);
  }

  /** The last part of the item's workflow id. */
  path(index: number): string {
    return this.each ? String(index) : idPart(this.key(index));
  }

  async job(index: number): Promise<Job> {
    const job = await this.jobFor(this.member(index), index);
    return this.each ? { ...job, label: `item ${code(this.key(index), 40)}: ${job.label}` } : job;
  }

  private async jobFor(member: Items["members"][number], index: number): Promise<Job> {
    const { setting, each } = this;
    const { step } = member;
    const scope = new Map(member.scope);
    if (each) scope.set(each.as, this.list[index] ?? null).set("_index", index);
    if (each?.keyBy) scope.set("_key", this.key(index));
    if (step.type === "workflow") return subworkflowJob(setting, step, scope);
    if (step.type === "agent" && !step.validator) return sessionJob(setting, step, await briefOf(setting, step, scope));
    member.reads ??= readsOf(step);
    const sent = dumpJson(prune(scope, member.reads));
    return {
      type: "curfewItem",
      hash: hash(`${definitionOf(setting, step)} ${sent}`),
      label: `${step.type} ${code(step.name)}`,
      agent: step.type === "agent" ? step.name : undefined,
      input: (earlier): ItemInput => ({ setting, step, scope: sent, previous: earlier && { id: earlier.id } }),
      done: asDone,
    };
  }

  private member(index: number): Items["members"][number] {
    return this.members[this.each ? 0 : index] as Items["members"][number];
  }
}
