import { hasScripts, membersOf } from "../../src/core/nodes.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { ForEachGroup, Held, Member, ParallelGroup } from "../../src/core/stored/plan.js";
import type { Setting } from "../../src/core/stored/run.js";
import type { GroupInput, MemberScope } from "../../src/core/stored/run-state.js";
import { plural } from "../../src/core/text.js";
import { dumpJson, prune } from "../../src/template/index.js";
import { readsOf } from "../../src/template/item-names.js";
import { fingerprint } from "../common/templates.js";
import { code } from "../common/visibility.js";
import { type Job, slimFor } from "../run/children.js";
import type { TemplateContext } from "../run/context.js";

/** A group is a child workflow, since it may outgrow one history. It gets only what its steps' templates read. */
export function groupJob(setting: Setting, group: ParallelGroup | ForEachGroup, context: TemplateContext): Job {
  const members = membersOf(group);
  const list = group.type === "for_each" ? context.list(group.source, `"${group.name}"`) : undefined;
  const worktree = group.type === "for_each" ? group.worktree : undefined;
  const { only, chosen, failed } = setting.retry ?? {};
  const scopes = members.map((member) => (list?.length === 0 ? "{}" : scopeOf(member, context, worktree)));
  const items = list && dumpJson(list);
  const shape = JSON.stringify([
    members.map(({ digest }) => digest),
    group.type === "for_each" && [group.as, group.keyBy],
    ...(worktree ? [worktree.digest] : []),
    // Such an attempt may keep items that have changed, so its result does not stand for an ordinary one's.
    ...(list && (failed || only) && rulesOf(setting.lineage.rules).sortsItems ? ["in part"] : []),
  ]);
  const sent = scopes.map((scope) => (typeof scope === "string" ? scope : scope.missing));
  const total = (list ?? members).length;
  const slim = slimFor(group, setting);
  return {
    type: "curfewGroup",
    hash: fingerprint(shape, items, ...sent, ...setting.instructions),
    label: `${group.type} ${code(group.name)}, ${plural(total, list ? "item" : "member")}`,
    total,
    hasScripts: hasScripts(setting.plan, group),
    redoes: chosen === "finished" || only?.some((item) => item.group === group.name),
    input: (previous): GroupInput => ({ setting: slim, group, scopes, items, previous }),
  };
}

function scopeOf(member: Member, context: TemplateContext, worktree?: Held): MemberScope {
  const scope = context.scopeOrLack(member);
  return "missing" in scope ? scope : dumpJson(prune(scope, [...readsOf(member), ...(worktree?.reads ?? [])]));
}
