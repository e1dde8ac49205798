// Which items a run would start, and why, told without a worker. A run goes by what an item's templates render, and
// this by what they read, so it may count an item whose changed input renders the same.
import { hashOfParts } from "../core/hash.js";
import { hasChecks } from "../core/nodes.js";
import type { ForEachGroup, GroupInput, Plan, Retrial } from "../core/stored/index.js";
import { addUsage, NO_USAGE } from "../core/usage.js";
import {
  type Dict,
  dumpJson,
  ItemNames,
  mappedValue,
  parseJson,
  prune,
  type Value,
  valueAt,
} from "../template/index.js";
import { withDefaults } from "../template/inputs.js";
import { readsOf } from "../template/item-names.js";
import type { GroupAttempt } from "./report-rows.js";

/** What a file's templates read before any step has run. */
export function firstScope({ files: [{ name, dir, file, inputs }] }: Plan, given: Dict): Dict {
  const workflow = Object.entries({ input: withDefaults(inputs, given), name, dir, file });
  return new Map([["workflow", new Map<string, Value>(workflow)]]);
}

/** The group's list, if that is an input. */
export function listIn(scope: Dict, { source }: ForEachGroup): Value[] | undefined {
  const found = valueAt(scope, source);
  const list = typeof found === "string" ? mappedValue(found) : found;
  return Array.isArray(list) ? list : undefined;
}

/** Gives a text for each item, which is equal for equal work. */
function workOf(plan: Plan, group: ForEachGroup, list: Value[], scope: Dict): (index: number) => string {
  const { step, worktree } = group;
  const reads = [...readsOf(step), ...(worktree?.reads ?? [])];
  const whole = step.type === "agent" && step.given ? true : hasChecks(plan, step);
  const shared = hashOfParts(
    step.digest,
    worktree?.digest,
    dumpJson(prune(scope, reads)),
    ...plan.files[0].instructions,
  );
  const names = new ItemNames(group, list);
  return (index) => shared + dumpJson(prune(names.scope(index), whole ? [...reads, [group.as]] : reads));
}

const scopeOf = ({ scopes: [scope] }: GroupInput): Dict => parseJson(typeof scope === "string" ? scope : "{}") as Dict;

/** `attempts` are the earlier ones at this group, the latest first. A list that a step makes is taken to be as it was. */
function forecastOf(plan: Plan, group: ForEachGroup, now: Dict, attempts: GroupAttempt[], retry: Retrial = {}) {
  const [last] = attempts;
  const list = listIn(now, group) ?? last?.list;
  if (!list) return { name: group.name, items: null, would_run: null, why: {}, cost_usd: null };
  const works = attempts.flatMap(({ input, group, list, ran }) =>
    ran.map(workOf(input.setting.plan, group, list, scopeOf(input))),
  );
  const finished = new Map<string, number>();
  for (const work of works) finished.set(work, (finished.get(work) ?? 0) + 1);
  const work = workOf(plan, group, list, new Map([...(last ? scopeOf(last.input) : []), ...now]));
  const [names, earlier] = [new ItemNames(group, list), last && new ItemNames(last.group, last.list)];
  const rows = new Map(last?.rows.map((row, index) => [earlier?.slot(index), row]));
  const digests = new Map(
    attempts.toReversed().flatMap(({ group, rows, ran }) => ran.map((at) => [rows[at], group.step.digest])),
  );
  const chosen = new Map(retry.only?.flatMap((item) => (item.group === group.name ? [[item.key, item]] : [])));
  const causeOf = (index: number): string | undefined => {
    if (retry.only) return chosen.get(names.key(index))?.accept || !chosen.has(names.key(index)) ? undefined : "chosen";
    const row = rows.get(names.slot(index));
    const { state, reason, message } = row ?? {};
    if (state === "completed" && message) return "something within it failed";
    const left = finished.get(work(index)) ?? 0;
    finished.set(work(index), left - 1);
    if (left > 0 || (state === "completed" && retry.failed)) return undefined;
    if (state !== "completed") return state === "queued" ? "not started" : (reason ?? state ?? "new");
    const redefined = digests.get(row) !== group.step.digest;
    return `done, but ${redefined ? "the step's prompt or definition" : "its input"} has changed`;
  };
  const causes = list.flatMap((_, index) => causeOf(index) ?? []);
  const why: Record<string, number> = {};
  for (const cause of causes) why[cause] = (why[cause] ?? 0) + 1;
  const tried = last?.rows.flatMap(({ attempts }) => attempts.filter(({ state }) => state === "completed")) ?? [];
  const each = tried.map(({ usage }) => usage).reduce(addUsage, NO_USAGE).cost_usd / tried.length;
  const cost_usd = each ? Number((each * causes.length).toPrecision(3)) : null;
  return { name: group.name, items: list.length, would_run: causes.length, why, cost_usd };
}

/** For each `for_each` that `groups`, an earlier run's, has come to, and each other of the root file. */
export function forecast(plan: Plan, inputs: Dict, groups: GroupAttempt[][], retry?: Retrial) {
  const scope = firstScope(plan, inputs);
  const each = plan.files.flatMap(({ name, nodes }, at) =>
    nodes.flatMap((node) => {
      if (node.type !== "for_each") return [];
      const isOwn = ({ group, input: { setting } }: GroupAttempt) =>
        group.name === node.name && setting.plan.files[setting.file]?.name === name;
      const visits = groups.filter((attempts) => attempts.some(isOwn));
      if (at === 0 && visits.length === 0) visits.push([]);
      return visits.map((attempts) => forecastOf(plan, node, at === 0 ? scope : new Map(), attempts, retry));
    }),
  );
  const known = each.every(({ items }) => items !== null);
  return { would_run: known ? each.reduce((sum, group) => sum + Number(group.would_run), 0) : null, for_each: each };
}
