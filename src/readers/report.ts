// What a run has come to, item by item and over all its attempts. It needs no worker.

import type { Client } from "@temporalio/client";
import { CurfewError } from "../core/errors.js";
import { fieldsIn, type Json, parseWithDigits } from "../core/json.js";
import type { Usage } from "../core/stored/index.js";
import { iso, isRun } from "../history/executions.js";
import { type TreeNode, treeOf, usageOf } from "../history/tree.js";
import { INTEGER_MARK } from "../system/long-integers.js";
import { isDict } from "../template/index.js";
import { type Needs, needsOf } from "./needs.js";
import { type ItemReport, Rows } from "./report-rows.js";
import type { Overview } from "./state.js";
import { type RunReport, statusOf } from "./status.js";

type Health = Pick<RunReport, "task_queue" | "unattended" | "blocked" | "questions">;

export interface Report extends Omit<Overview, "kind" | "item">, Health {
  /** The run has ended, and no `terminate` step forbids another attempt. */
  resumable: boolean;
  /** The run's `max_run_usd`, and what all its attempts have spent. */
  budget: { max_usd: number; spent_usd: number } | null;
  /** The usage of all the run's attempts. */
  usage: Usage;
  output: Json;
  /** The fields of its items, in their own order, and those that their steps' schemas ask for. */
  columns: { item: string[]; answer: string[] };
  /** What its items that are done have needed. Null until an agent has finished one. */
  needs: Needs | null;
  /** The items of each `for_each`, in the order of its list. */
  items: ItemReport[];
  /** The agents and sub-workflows outside any `for_each`, and the scripts there whose last run failed. */
  steps: ItemReport[];
}

/** The rows of all the run's attempts. With `brief`, all is left out that needs each item's own history. */
export async function rowsOf(run: TreeNode, brief: boolean) {
  const { id } = run;
  const { type, kind } = await run.find();
  if (!isRun(type)) throw new CurfewError(`"${id}" is no run of a workflow file. \`curfew status\` shows a ${kind}.`);
  const rows = new Rows(brief);
  for (const attempt of await run.attempts()) await rows.readRun(attempt, "");
  const groups = [...rows.lists.values()];
  const [items, steps] = [groups.flatMap(([latest]) => latest.rows), [...rows.steps]];
  const several = items.some(({ group }) => group !== items[0]?.group);
  for (const row of several ? [...items, ...steps] : steps) if (row.group) row.name = `${row.group}/${row.key}`;
  return { id, items, steps, groups };
}

export const groupsOf = async (client: Client, id: string) => (await rowsOf(treeOf(client, id), false)).groups;

export const budgetOf = async (client: Client, id: string) => budgetIn((await statusOf(client, id)) as RunReport);

function budgetIn({ limits, total_usage }: RunReport): Report["budget"] {
  return limits?.max_run_usd ? { max_usd: limits.max_run_usd, spent_usd: total_usage?.cost_usd ?? 0 } : null;
}

export async function reportOf(client: Client, id: string): Promise<Report> {
  const run = treeOf(client, id);
  const { groups, ...rows } = await rowsOf(run, false);
  const item = groups.flatMap(([{ list }]) =>
    list.flatMap((each) => (isDict(each) ? [...each.keys()].map(String) : [])),
  );
  const answer = groups.flatMap(([{ group }]) =>
    Object.keys(fieldsIn(fieldsIn(fieldsIn(group.step).output).properties)),
  );
  const status = (await statusOf(client, id)) as RunReport;
  const { name, state, reason, message, ended_at, task_queue, unattended, blocked, questions } = status;
  const [attempts, ending] = [await run.attempts(), await run.ending()];
  const usage = await usageOf(attempts);
  return {
    ...{ name, state, reason, message, ended_at, usage, task_queue, unattended, blocked, questions },
    started_at: iso(await (attempts[0] ?? run).startedAt()),
    output: (ending && "text" in ending ? parseWithDigits(ending.text, INTEGER_MARK) : null) ?? null,
    resumable: ending !== undefined && !("failure" in ending && ending.failure.type === "WorkflowTerminated"),
    budget: budgetIn(status),
    columns: { item: [...new Set(item)], answer: [...new Set(answer)] },
    needs: needsOf(rows.items),
    ...rows,
  };
}
