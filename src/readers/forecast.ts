// Which items a run would start, and why, told without a worker. A run goes by what an item's templates render, and
// this by what they read, so it may count an item whose changed input renders the same.
import { CurfewError } from "../core/errors.js";
import { hashOfParts } from "../core/hash.js";
import { hasChecks, membersOf } from "../core/nodes.js";
import type { ForEachGroup, GroupInput, Member, Node, Plan, Retrial } from "../core/stored/index.js";
import { addUsage, NO_USAGE } from "../core/usage.js";
import { dumpJson, ItemNames, mappedValue, parseJson, prune } from "../template/index.js";
import { withDefaults } from "../template/inputs.js";
import { readsOf } from "../template/item-names.js";
import { type Dict, type Value, valueAt } from "../template/values.js";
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
  if ("given" in step || hasChecks(plan, step)) reads.push([group.as]);
  const definition = [step.digest, worktree?.digest, ...plan.files[0].instructions];
  const [shared, names] = [hashOfParts(...definition, dumpJson(prune(scope, reads))), new ItemNames(group, list)];
  return (index) => shared + dumpJson(prune(names.scope(index), reads));
}

const scopeOf = ({ scopes: [scope] }: GroupInput): Dict => parseJson(typeof scope === "string" ? scope : "{}") as Dict;

/** `attempts` are the earlier ones at this group, the latest first. Other steps' outputs are taken to be as they were. */
function forecastOf(plan: Plan, group: ForEachGroup, now: Dict, attempts: GroupAttempt[], retry: Retrial = {}) {
  const [last] = attempts;
  const list = listIn(now, group) ?? last?.list;
  if (!list) return { items: null, would_run: null, why: {}, cost_usd: null };
  /** How many results there are of each piece of work. */
  const finished = new Map<string, number>();
  for (const { input, group, list, ran } of attempts)
    for (const work of ran.map(workOf(input.setting.plan, group, list, scopeOf(input))))
      finished.set(work, (finished.get(work) ?? 0) + 1);
  const work = workOf(plan, group, list, new Map([...(last ? scopeOf(last.input) : []), ...now]));
  const [names, earlier] = [new ItemNames(group, list), last && new ItemNames(last.group, last.list)];
  const problem = names.keysProblem();
  if (problem) throw new CurfewError(`In "${group.name}", ${problem}`);
  const rows = new Map(last?.rows.map((row, index) => [earlier?.slot(index), row]));
  const chosen = new Set(retry.only?.flatMap((item) => (item.group === group.name && !item.accept ? item.key : [])));
  const causeOf = (index: number): string | undefined => {
    if (retry.only) return chosen.has(names.key(index)) ? "chosen" : undefined;
    const row = rows.get(names.slot(index));
    const { state, reason, message } = row ?? {};
    if (state === "completed" && message) return "something within it failed";
    const left = finished.get(work(index)) ?? 0;
    finished.set(work(index), left - 1);
    const basis = row && last?.basis.get(row);
    if (left > 0 || (retry.failed && basis?.item === dumpJson(list[index] ?? null))) return undefined;
    if (!basis) return state === "queued" ? "not started" : (reason ?? state ?? "new");
    return `done, but ${basis.digest === group.step.digest ? "its input" : "the step's prompt or definition"} has changed`;
  };
  const causes = list.flatMap((_, index) => causeOf(index) ?? []);
  const why: Record<string, number> = {};
  for (const cause of causes) why[cause] = (why[cause] ?? 0) + 1;
  const done = last?.rows.flatMap(({ attempts }) => attempts.filter(({ state }) => state === "completed")) ?? [];
  const each = done.map(({ usage }) => usage).reduce(addUsage, NO_USAGE).cost_usd / done.length;
  const cost_usd = each ? Number((each * causes.length).toPrecision(3)) : null;
  return { items: list.length, would_run: causes.length, why, cost_usd };
}

const isMember = (node: Node): node is Member => ["agent", "script", "set", "workflow"].includes(node.type);

/** The nodes that a group reads, itself or through others. */
function sourcesOf(group: ForEachGroup, nodes: Node[]): Node[] {
  const found = new Set<Node>([group]);
  for (const node of found) {
    const paths = [node, ...membersOf(node)].filter(isMember).flatMap(readsOf);
    if (node.type === "for_each") paths.push(node.source);
    for (const other of nodes) if (paths.some(([name]) => name === other.name)) found.add(other);
  }
  return [...found].slice(1);
}

/**
 * For each `for_each` that an earlier run's `groups` have come to, and each other of the root file. `kept` are the
 * earlier steps whose outputs stand if they are defined as before. A group that reads any other is not sure.
 */
export function forecast(plan: Plan, inputs: Dict, groups: GroupAttempt[][], kept: Node[] = [], retry?: Retrial) {
  const for_each: (ReturnType<typeof forecastOf> & { name: string; depends_on: string[] })[] = [];
  const digestsOf = (node: Node) => [node, ...membersOf(node)].map((step) => "digest" in step && step.digest).join();
  const stands = (node: Node): boolean =>
    node.type === "for_each"
      ? for_each.some(({ name, would_run }) => name === node.name && would_run === 0)
      : kept.some((was) => was.name === node.name && (retry?.failed || digestsOf(was) === digestsOf(node)));
  for (const [at, { name, nodes }] of plan.files.entries())
    for (const group of nodes.filter((node) => node.type === "for_each")) {
      const isOwn = ({ input: { setting }, group: was }: GroupAttempt) =>
        was.name === group.name && setting.plan.files[setting.file]?.name === name;
      const visits = groups.filter((attempts) => attempts.some(isOwn));
      const depends_on = sourcesOf(group, nodes).flatMap((node) => (stands(node) ? [] : node.name));
      const now = at === 0 ? firstScope(plan, inputs) : new Map();
      for (const attempts of at === 0 && visits.length === 0 ? [[]] : visits)
        for_each.push({ name: group.name, ...forecastOf(plan, group, now, attempts, retry), depends_on });
    }
  const sure = for_each.every(({ items, depends_on }) => items !== null && (groups.length === 0 || !depends_on[0]));
  return { would_run: sure ? for_each.reduce((sum, group) => sum + Number(group.would_run), 0) : null, for_each };
}
