import { workflowInfo } from "@temporalio/workflow";
import type { ItemGroup } from "../../src/core/group/schedule.js";
import { hasChecks, hasScripts, membersOf, nodesUnder } from "../../src/core/nodes.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { Terms } from "../../src/core/stored/limits.js";
import type { HeldCall } from "../../src/core/stored/lineage.js";
import type { FailureMode, ForEachGroup, JsonText, Member, Path } from "../../src/core/stored/plan.js";
import type { Setting } from "../../src/core/stored/run.js";
import type { GroupInput, ItemInput, Prepared } from "../../src/core/stored/run-state.js";
import { clip } from "../../src/core/text.js";
import { ticketText } from "../../src/core/ticket.js";
import { branchesOf } from "../../src/core/worktree.js";
import { type Dict, dumpJson, ItemNames, parseJson, prune, toPlain, type Value } from "../../src/template/index.js";
import { readsOf } from "../../src/template/item-names.js";
import { fail } from "../common/failures.js";
import { childId, idPart } from "../common/ids.js";
import { fingerprint, heldCall, pace, tooLarge } from "../common/templates.js";
import { code } from "../common/visibility.js";
import type { Job } from "../run/children.js";
import type { EarlierWork } from "../run/journal.js";
import { prepare } from "../steps/member.js";
import { givenSessionJob, hashOf, renderAgent, sessionJob, withItem } from "../steps/session-job.js";
import { inputsFor, subworkflowJob } from "../steps/subworkflow.js";
import { saveWorktree, type Ticket } from "../steps/worktree.js";

/** Up to this much, each item gets a copy of what all of them read. */
const COPIED_CHARACTERS = 2048;

type PlanMember = { step: Member; scope: Dict | { missing: string }; reads?: Path[] };

/** The items of a file's group: a `for_each`'s list, or a parallel group's members. */
export class PlanItems implements ItemGroup {
  readonly name: string;
  readonly type: ItemGroup["type"];
  readonly failureMode: FailureMode;
  readonly maxFailures?: number;
  readonly keyed: boolean;
  readonly total: number;
  readonly window: number;
  readonly setting: Setting;
  readonly sample?: number;
  /** Some check within an item reads the item. */
  private readonly checked: boolean;
  private readonly each?: ForEachGroup;
  private readonly members: PlanMember[];
  private readonly list: Value[];
  private readonly names?: ItemNames;
  /** What every item reads, if it is too large to store for each. */
  private readonly sharedText?: JsonText;
  private shared?: HeldCall["shared"];
  readonly branches?: string[];

  constructor({ setting, group, scopes, items }: GroupInput) {
    this.each = group.type === "for_each" ? group : undefined;
    ({ name: this.name, type: this.type, failureMode: this.failureMode } = group);
    this.maxFailures = this.each?.maxFailures;
    this.keyed = !this.each || Boolean(this.each.keyBy);
    this.members = membersOf(group).map((step, at) => {
      const scope = scopes[at] ?? "{}";
      return { step, scope: typeof scope === "string" ? (parseJson(scope) as Dict) : scope };
    });
    this.list = parseJson(items ?? "[]") as Value[];
    this.names = this.each && new ItemNames(this.each, this.list, fingerprint);
    this.total = this.each ? this.list.length : this.members.length;
    this.window = Math.min(this.each?.maxConcurrent ?? this.total, 1000);
    const { lineage, plan, inItem } = setting;
    const [common] = this.each && rulesOf(lineage.rules).sharesScopes ? scopes : [];
    if (typeof common === "string" && common.length > COPIED_CHARACTERS) this.sharedText = common;
    if (this.each?.worktree) this.branches = branchesOf(lineage.root, this.keys, setting.keys);
    const roams = this.each && plan.affinity === "item" && !inItem;
    const crowd = (lineage.crowd ?? 1) * Math.min(this.window, this.total);
    this.setting = {
      ...setting,
      inItem: inItem || Boolean(this.each),
      sample: this.each ? undefined : setting.sample,
      lineage: { ...lineage, crowd, host: roams ? undefined : lineage.host },
    };
    this.sample = this.each && setting.sample;
    this.checked = Boolean(rulesOf(lineage.rules).feedsChecks) && hasChecks(plan, group);
  }

  /** The item's key in `outputs` and `errors`. */
  key(index: number): string {
    return this.names?.key(index) ?? this.member(index).step.name;
  }

  private get keys(): string[] {
    return this.list.map((_, index) => this.key(index));
  }

  get shadowed(): number[] {
    return (rulesOf(this.setting.lineage.rules).keepsTwins && this.names?.shadowed()) || [];
  }

  /** What a resume knows the item by. */
  slot(index: number): string {
    return this.names?.slot(index) ?? this.path(index);
  }

  /** An item with no key has its value in its slot. */
  value(index: number): string | undefined {
    const { sortsItems } = rulesOf(this.setting.lineage.rules);
    return sortsItems && this.each?.keyBy && fingerprint(dumpJson(this.list[index] ?? null));
  }

  /** The last part of the item's workflow id. */
  path(index: number): string {
    return this.each ? String(index) : idPart(this.key(index));
  }

  /** What a change of this item's limits must fit. */
  terms(index: number): Terms {
    const { plan, terms } = this.setting;
    const steps = nodesUnder(plan, this.member(index).step);
    const agents = (terms?.agents ?? []).filter((agent) =>
      steps.some((step) => step.type === "agent" && step.name === agent.step && step.digest === agent.digest),
    );
    return { ceilings: terms?.ceilings, agents };
  }

  /** Runs once, before any item. Throws if the items cannot be run, and may give a warning. */
  check(earlier: EarlierWork): string | undefined {
    const { name, each, names } = this;
    const { refusesTwins, keepsBranches } = rulesOf(this.setting.lineage.rules);
    const refusal = (why: string) => fail("ValidationError", `In "${name}", ${why}`);
    const problem = refusesTwins && names?.keysProblem();
    if (problem) throw refusal(problem);
    // With no key, a branch is named after its item's position.
    for (const index of keepsBranches && !each?.keyBy ? (this.branches?.keys() ?? []) : []) {
      const was = earlier.latest(this.slot(index))?.id?.split("/").at(-1) ?? String(index);
      const advice = "Put the list in its earlier order, or start a new run with a key_by.";
      if (was !== String(index))
        throw refusal(`item ${index} was item ${was}, and would get another's branch. ${advice}`);
    }
    const twins = this.shadowed.length > 0 && names?.twinsWords();
    if (!twins) return undefined;
    return `In "${name}", ${twins} ${name}.outputs holds the last result for each key, and ${name}.duplicates the earlier ones.`;
  }

  /** Saves the changes of an item that was terminated, and so could not. */
  salvage(index: number): Promise<unknown> | undefined {
    const setting = this.settingOf(index);
    return (
      this.branches && setting.lineage.host && saveWorktree(setting, this.ticket(index), { stopped: "terminated" })
    );
  }

  /** `own` is laid over the group's setting, for what a person has asked of this item alone. */
  async job(index: number, own?: Partial<Setting>): Promise<Job> {
    await pace();
    const setting = { ...this.settingOf(index), ...own };
    const job = await this.jobFor(this.member(index), index, setting).catch((error) => {
      throw tooLarge("the item", error);
    });
    const hash = job.type === "agentSession" ? job.hash : withItem(job.hash, setting.item);
    return this.each ? { ...job, hash, label: `item ${code(this.key(index), 40)}: ${job.label}` } : job;
  }

  private async jobFor(member: PlanMember, index: number, setting: Setting): Promise<Job> {
    const { each } = this;
    const { step } = member;
    if ("missing" in member.scope) throw fail("ExecutionError", member.scope.missing);
    if (step.type === "agent" && step.given) return givenSessionJob(setting, step, toPlain(this.list[index] ?? null));
    const own: Dict = this.names?.scope(index) ?? new Map();
    if (each?.worktree) own.set("_branch", setting.lineage.branch ?? null);
    const scope = new Map([...member.scope, ...own]);
    const worktree = each?.worktree && { held: heldCall(each.worktree, scope, setting.lineage), ...this.ticket(index) };
    if (step.type === "workflow" && !worktree)
      return subworkflowJob(setting, step, await inputsFor(setting, step, scope));
    if (step.type === "agent" && !step.validator && !worktree)
      return sessionJob(setting, step, await renderAgent(setting, step, scope));
    member.reads ??= readsOf(step);
    const prepared = this.sharedText === undefined ? undefined : await this.prepared(setting, step, scope, own);
    const sent = prepared ? "{}" : dumpJson(prune(scope, member.reads));
    const { agent, script, value } = prepared ?? {};
    const identity = prepared ? [agent && hashOf(step, agent), script?.values, script?.shared?.hash, value] : [sent];
    const where = worktree ? [setting.lineage.branch, worktree.held.digest, worktree.held.values] : [];
    return {
      type: "curfewItem",
      hash: fingerprint(step.digest, ...identity, ...setting.instructions, ...where),
      label: `${step.type} ${code(step.name)}`,
      agent: step.type === "agent" ? step.name : undefined,
      input: (previous): ItemInput => ({ setting, step, scope: sent, prepared, worktree, previous }),
      hasScripts: hasScripts(setting.plan, step),
      redoes: setting.retry?.chosen === "finished",
    };
  }

  /** A script is rendered by the worker, which is told where to find what the items share. */
  private async prepared(setting: Setting, step: Member, scope: Dict, own: Dict): Promise<Prepared> {
    if (step.type !== "script") return prepare(setting, step, scope);
    this.shared ??= { group: workflowInfo().workflowId, hash: fingerprint(this.sharedText) };
    return { script: { ...heldCall(step.script, own, setting.lineage), shared: this.shared } };
  }

  private ticket(index: number): Ticket {
    const named = rulesOf(this.setting.lineage.rules).judgesCommits;
    const ticket = named && clip(ticketText(toPlain(this.list[index] ?? null)), 4000);
    return { key: this.key(index).slice(0, 200), ticket };
  }

  private settingOf(index: number): Setting {
    const { setting } = this;
    if (!this.each || !rulesOf(setting.lineage.rules).namesItems) return setting;
    const { lineage, plan, keys = [] } = setting;
    return {
      ...setting,
      item: this.checked ? dumpJson(this.list[index] ?? null) : undefined,
      keys: plan.worktrees && [...keys, this.key(index).slice(0, 200)],
      lineage: { ...lineage, item: childId(this.path(index)), branch: this.branches?.[index] ?? lineage.branch },
    };
  }

  private member(index: number): PlanMember {
    return this.members[this.each ? 0 : index] as PlanMember;
  }
}
