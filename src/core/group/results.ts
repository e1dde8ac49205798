// What a group gives once its items have ended: its result, or why it fails.

import { getOrAdd } from "../cached.js";
import { unfinished } from "../events.js";
import { failure } from "../failure.js";
import { isObject, type Json } from "../json.js";
import { rulesOf } from "../rules/index.js";
import type { ExactSessionResult } from "../session/input.js";
import type { Done, Failure, GroupState, ItemFailure, ItemTally, JournalEntry, JsonText } from "../stored/index.js";
import { NO_ITEMS, NOT_STARTED } from "../tally.js";
import { clip, duration, plural } from "../text.js";
import { dollars, totalTokens } from "../usage.js";
import type { ItemGroup, Schedule } from "./schedule.js";

/** In characters of JSON. A group holds its outputs in the memory of a worker, and hands them on in one piece. */
export const MAX_GATHERED = 60 * 2 ** 20;

/** A child's result as its step's output. Only a session's has counters. */
export function asDone(result: Json): Done {
  if (!isObject(result) || !result.counters) return result as unknown as Done;
  const { output, exact, usage, wrote } = result as unknown as ExactSessionResult;
  return { output: exact ?? JSON.stringify(typeof output === "string" ? { result: output } : output), usage, wrote };
}

const byIndex = <Of>(pairs: [number, Of][]): [number, Of][] => pairs.toSorted(([a], [b]) => a - b);

/** JSON text for a mapping. Of equal keys the later value wins, in the earlier's place. */
function mappingOf(group: ItemGroup, pairs: [number, JsonText][]): JsonText {
  const keyed = new Map(byIndex(pairs).map(([index, value]) => [group.key(index), value]));
  return `{${[...keyed].map(([key, value]) => `${JSON.stringify(key)}:${value}`).join(",")}}`;
}

/** The group's result as templates see it. The outputs are joined as text, and never parsed here. */
export function resultOf(group: ItemGroup, { outputs, failures }: GroupState): JsonText {
  const parallel = group.type === "parallel";
  const errors = failures.map(([index, { type, message, reason }]): [number, JsonText] => {
    const name = { [parallel ? "agent_name" : "item_key"]: group.key(index) };
    return [index, JSON.stringify({ ...name, exception_type: type, message, suggestion: null, reason })];
  });
  const gathered = group.keyed ? mappingOf(group, outputs) : `[${byIndex(outputs).map(([, output]) => output)}]`;
  const shadowed = new Set(group.shadowed);
  const twins = (name: string, pairs: [number, JsonText][]) =>
    byIndex(pairs.filter(([index]) => shadowed.has(index))).map(
      ([index, value]) => `{"key":${JSON.stringify(group.key(index))},"index":${index},"${name}":${value}}`,
    );
  const duplicates =
    shadowed.size > 0 ? `,"duplicates":[${[...twins("output", outputs), ...twins("error", errors)]}]` : "";
  const branchOf = ([index]: [number, unknown]): [number, JsonText] => [index, JSON.stringify(group.branches?.[index])];
  const branches = group.branches ? `,"branches":${mappingOf(group, [...outputs, ...failures].map(branchOf))}` : "";
  return `{"type":"${group.type}","outputs":${gathered},"errors":${mappingOf(group, errors)}${parallel ? "" : `,"count":${group.total}`}${branches}${duplicates}}`;
}

/** How a `for_each`'s items have ended. A failed item that a resume has not come to stands as its `earlier` attempt left it. */
export function tallyOf(
  { total }: ItemGroup,
  { outputs, failures }: GroupState,
  earlier?: (index: number) => JournalEntry | undefined,
): ItemTally {
  const tally = { ...NO_ITEMS };
  const [done, failed] = [new Map(outputs), new Map(failures)];
  for (let index = 0; index < total; index++) {
    const before = done.has(index) || failed.has(index) ? undefined : earlier?.(index);
    const failure = before?.left && "failure" in before.left ? before.left.failure : failed.get(index);
    if (failure) tally[failure.message === NOT_STARTED ? "queued" : unfinished(failure).status]++;
    else tally[done.has(index) || before?.left ? "completed" : "queued"]++;
  }
  return tally;
}

function nameOf(group: ItemGroup, index: number): string {
  return group.type === "parallel" ? `"${clip(group.key(index), 80)}"` : `item ${clip(group.key(index), 80)}`;
}

/** The failure of a group that ends at its first. */
export function failedFast(group: ItemGroup, index: number, { message, reason, halts }: ItemFailure): Failure {
  return failure("ExecutionError", `${message} (in ${nameOf(group, index)} of "${group.name}")`, { reason, halts });
}

export function overfull({ name }: ItemGroup): Failure {
  const advice = "Have the items write to files, and give their paths.";
  return failure("ExecutionError", `The outputs of "${name}" add up to over ${MAX_GATHERED / 2 ** 20} MiB. ${advice}`);
}

/** How a group that was sampled ends: with what the whole would take. */
export function sampleEnd(
  { name, total, window, sample, setting }: ItemGroup,
  schedule: Schedule,
): Failure | undefined {
  const { sampled: { items, ms } = { items: 0, ms: 0 }, usage, reused = 0 } = schedule.state;
  if (!sample) return undefined;
  const all = items + schedule.untaken;
  const scale = all / Math.max(items, 1);
  const spent = (times: number) =>
    usage.cost_usd ? dollars(usage.cost_usd * times) : plural(Math.round(totalTokens(usage) * times), "token");
  const time = duration((ms / Math.max(items, 1)) * Math.ceil(all / window));
  const cap = Math.min(...(setting.lineage.budgets ?? []).map(({ usd }) => usd), setting.budgetLeft ?? Infinity);
  const sentences = [
    `The sample ran ${items} of the ${total} items of "${name}", for ${spent(1)}.`,
    reused > 0 && `${plural(reused, "item")} had a result already.`,
    `Running all ${all} would cost about ${spent(scale)} and take about ${time}, ${Math.min(window, all)} at a time.`,
    usage.cost_usd * scale > cap && `That is more than the run's budget of ${dollars(cap)}.`,
  ];
  return failure("ExecutionError", sentences.filter(Boolean).join(" "), { reason: "sample" });
}

/** Why the group fails now that its items have ended, if it does. */
export function verdictOn(group: ItemGroup, { state, spent, untaken, isSampled }: Schedule): Failure | undefined {
  const { outputs, failures, outageUntil } = state;
  // A sample within a parallel group's member ends the run, whatever the group would tolerate.
  const final = spent ?? failures.find(([, { reason }]) => reason === "sample")?.[1];
  if (final) return final;
  const { maxFailures: most, setting } = group;
  const { excusesCancels } = rulesOf(setting.lineage.rules);
  const counted = failures.filter(([, { reason }]) => !excusesCancels || reason !== "cancelled");
  const capped = most !== undefined && counted.length >= most;
  const unstarted = capped || isSampled ? 0 : untaken;
  const halts = failures.some(([, failure]) => failure.halts) || undefined;
  const halted = halts && setting.inItem;
  const tolerated = group.failureMode === "continue_on_error" && outputs.length > 0 && unstarted === 0;
  if (failures.length === 0 || (tolerated && !capped && !halted)) return undefined;

  // One cause that fells a thousand items is said once.
  const causes = new Map<string, number[]>();
  const haltingFirst = byIndex(failures).sort(([, a], [, b]) => Number(!a.halts) - Number(!b.halts));
  for (const [index, { message }] of haltingFirst) getOrAdd(causes, message, () => []).push(index);
  const lines = [...causes].slice(0, 3).map(([message, [first = 0, ...rest]]) => {
    return `${nameOf(group, first)}${rest.length > 0 ? ` and ${rest.length} more` : ""}: ${clip(message, 2000)}`;
  });
  const rule = capped ? `max_failures: ${most}` : `failure_mode: ${group.failureMode}`;
  const since = halted ? "they would fail in the same way" : "the provider is still away";
  const cause = halted && !capped ? ", for a cause that any other would meet too" : ` (${rule})`;
  const why = unstarted > 0 ? `, and ${unstarted} were not started, since ${since}` : cause;
  const head = `In "${group.name}", ${failures.length} of ${group.total} failed${why}.`;
  const reasons = new Set(failures.map(([, { reason }]) => reason));
  const [shared = null] = reasons.size === 1 ? reasons : [];
  const reason = capped ? "max_failures" : shared;
  return failure("ExecutionError", [head, ...lines].join("\n"), { reason, outageUntil, halts });
}
