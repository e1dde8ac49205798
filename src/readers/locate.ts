// Finds an item by its key, as in `nightly/T-7` or `nightly/tickets/T-7`.

import type { Client } from "@temporalio/client";
import { CurfewError } from "../core/errors.js";
import { clip, didYouMean } from "../core/text.js";
import { isRun, latestIds } from "../history/executions.js";
import { treeOf } from "../history/tree.js";
import { type Report, rowsOf } from "./report.js";
import type { ItemReport } from "./report-rows.js";

/** `id`, with a first part of `last` replaced by the run or session that started last, unless one is called so. */
export async function withLast(client: Client, id: string): Promise<string> {
  if (!/^last(\/|$)/.test(id) || (await treeOf(client, "last").describe())) return id;
  const [last] = await latestIds(client);
  if (last === undefined) throw new CurfewError('There is no "last", since there are no runs or sessions.');
  return last + id.slice("last".length);
}

/** The run that `id` is or starts with, and what follows it. */
export async function splitId(client: Client, given: string): Promise<{ run: string; name?: string }> {
  const id = await withLast(client, given);
  const cuts = [id.length, ...[...id.matchAll(/\//g)].map(({ index }) => index)];
  for (const cut of cuts) {
    const run = id.slice(0, cut);
    if (run && isRun((await treeOf(client, run).describe())?.type))
      return { run, name: id.slice(cut + 1) || undefined };
  }
  return { run: id };
}

/** The items that `name` is the key of, with or without their group, or the last part of the id of. */
export function itemsNamed(rows: Pick<Report, "id" | "items">, name: string): [ItemReport, ...ItemReport[]] {
  const { id: run, items } = rows;
  const byKey = items.filter(({ key, group }) => name === key || name === `${group}/${key}`);
  const byId = items.filter((item) => [item, ...item.attempts].some(({ id }) => id === `${run}/${name}`));
  const [first, ...rest] = byId.length > 0 ? byId : byKey;
  if (first) return [first, ...rest];
  const keys = items.map(({ key }) => key);
  const hint = didYouMean(name.replace(/.*\//, ""), keys) || " `curfew report` shows those that it has come to.";
  throw new CurfewError(`"${run}" has no item or step "${clip(name, 200)}".${hint}`);
}

/** The id of the workflow that `id` names. With `queued`, that has not been started. */
export async function locate(client: Client, given: string): Promise<{ id: string; queued?: ItemReport }> {
  const id = await withLast(client, given);
  if (await treeOf(client, id).describe()) return { id };
  const { run, name } = await splitId(client, id);
  if (name === undefined) return { id };
  const items = itemsNamed(await rowsOf(treeOf(client, run), true), name);
  // If several groups have the key, the item that is at work is meant, or else the last that ran.
  const item =
    items.find(({ state }) => state === "running" || state === "waiting") ??
    items.findLast(({ attempts }) => attempts.length > 0) ??
    items[0];
  return item.attempts.length > 0 ? { id: item.id } : { id: item.id, queued: item };
}
