import type { Client } from "@temporalio/client";
import { messageOf } from "../core/errors.js";
import type { ItemTally } from "../core/stored/index.js";
import { oneLine } from "../core/text.js";
import { msOf } from "../history/events.js";
import { iso, KINDS, listed, OUR_TYPES } from "../history/executions.js";
import { type Described, unlessMissing } from "../history/reader.js";
import { type TreeNode, treeOf } from "../history/tree.js";
import { Workers } from "../history/workers.js";
import { mapSome } from "../system/wait.js";
import { type Overview, overviewOf, type State } from "./state.js";

export interface ListOptions {
  /** Only the runs and sessions that have not ended. */
  open?: boolean;
  /** Children too: steps, groups, items, and sessions that other workflows started. */
  all?: boolean;
  /** Default 20. */
  max?: number;
}

export interface Listed extends Overview {
  /** The workflow is open, and no worker is taking up its work. */
  unattended: boolean;
  /** How a run's items ended, once the run has. */
  items?: ItemTally;
}

const DEFAULT_MAX = 20;
/** By Temporal's `WorkflowExecutionStatus`. The rest are failures. */
const STATES: Record<number, State> = { 1: "running", 2: "completed", 4: "cancelled" };

/** The latest runs and sessions, newest first. It needs no worker, and none of curfew's search attributes. */
export async function listRuns(client: Client, options: ListOptions = {}): Promise<Listed[]> {
  const { open, all, max = DEFAULT_MAX } = options;
  const query = [
    OUR_TYPES,
    open ? 'ExecutionStatus = "Running"' : 'ExecutionStatus != "ContinuedAsNew"',
    ...(all ? [] : ["ParentWorkflowId IS NULL"]),
  ].join(" AND ");
  // The server gives the open ones first, then those that ended last. A resumed run is there once for each attempt.
  const infos = new Map<string, Described["info"]>();
  for await (const { id, info } of listed(client, query, Math.min(max, 1000)))
    if (infos.set(id, infos.get(id) ?? info).size >= max) break;
  const workers = new Workers(client);
  const rows = await mapSome([...infos], async ([id, info]) => {
    const row = await unlessMissing(rowOf(treeOf(client, id))).catch((error) => unreadable(id, info, error));
    return row && { ...row, unattended: !row.ended_at && !(await workers.attend({ taskQueue: info.taskQueue ?? "" })) };
  });
  return rows
    .flatMap((row) => (row && !(open && row.ended_at) ? [row] : []))
    .sort((a, b) => b.started_at.localeCompare(a.started_at));
}

/** Visibility lags, so it only says which to ask about. */
async function rowOf(node: TreeNode): Promise<Omit<Listed, "unattended"> | undefined> {
  const described = await node.describe();
  if (!described || !KINDS.has(described.type)) return undefined;
  const { items } = (await described.memo("curfewSummary")) ?? {};
  return { ...(await overviewOf(node)), ...(items && { items }) };
}

/** A run that cannot be read hides no others. Another application may have a codec or a payload store of its own. */
function unreadable(id: string, info: Described["info"], error: unknown): Overview {
  return {
    id,
    kind: KINDS.get(info.type?.name ?? "") ?? "run",
    name: null,
    item: null,
    state: STATES[info.status ?? 0] ?? "failed",
    reason: null,
    message: `It cannot be read from here: ${oneLine(messageOf(error), 200)}`,
    started_at: iso(msOf(info.startTime)),
    ended_at: info.closeTime ? iso(msOf(info.closeTime)) : null,
  };
}
