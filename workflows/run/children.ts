import { type ChildWorkflowHandle, startChild, type Workflow } from "@temporalio/workflow";
import type { Json } from "../../src/core/json.js";
import type { ChildMemo, Done, Setting } from "../../src/core/run.js";
import type { ExactSessionResult } from "../../src/core/session/input.js";
import type { Memos } from "../../src/core/status.js";
import { NO_USAGE } from "../../src/core/usage.js";
import { patienceMs } from "../common/dispatch.js";
import { searchAttributes, summary } from "../common/visibility.js";
import type { EarlierAttempt } from "./journal.js";

/** A child workflow to start, unless an earlier attempt has finished the same work. */
export interface Job {
  type: "agentSession" | "curfewGroup" | "curfewItem" | "curfewSubworkflow";
  /** Of the definition and the rendered input. */
  hash: string;
  /** For the Web UI. */
  label: string;
  agent?: string;
  /** For a group: its items. */
  total?: number;
  /** `earlier` is the unfinished or changed child that this one takes over from. */
  input(earlier?: { id: string; same: boolean }): object;
  /** The step's output, from the child's result. */
  done(result: Json): Done;
}

export type ChildPlace = Omit<ChildMemo, "hash" | "total"> & { id: string };

export const asDone = (result: Json): Done => result as unknown as Done;
export const asSession = (result: Json): ExactSessionResult => result as unknown as ExactSessionResult;

/** The result of `job`, if an earlier attempt has it. That attempt has counted what it cost. */
export function reused(job: Job, match: EarlierAttempt | undefined): Done | undefined {
  if (!match?.same || match.entry.result === undefined) return undefined;
  return { ...job.done(match.entry.result), usage: NO_USAGE };
}

export function inputOf(job: Job, match: EarlierAttempt | undefined): object {
  const id = match?.entry.id;
  return job.input(match && id !== undefined ? { id, same: match.same } : undefined);
}

/** With `outlive`, the child goes on when this workflow continues as new. */
export function startJob(
  { lineage, plan }: Setting,
  job: Job,
  { id, ...place }: ChildPlace,
  input: object,
  outlive = false,
): Promise<ChildWorkflowHandle<Workflow>> {
  const memo: ChildMemo = { ...place, hash: job.hash, total: job.total };
  return startChild(job.type, {
    workflowId: id,
    args: [input],
    memo: { curfew: memo } satisfies Partial<Memos>,
    searchAttributes: searchAttributes(lineage, { CurfewFile: plan.files[0].name, CurfewAgent: job.agent }),
    staticSummary: summary(job.label),
    parentClosePolicy: outlive ? "ABANDON" : "REQUEST_CANCEL",
    cancellationType: "WAIT_CANCELLATION_COMPLETED",
    // A session's tasks are short, so one that is lost with its worker can be given up on soon.
    workflowTaskTimeout: job.type === "agentSession" ? patienceMs(lineage) + 1000 : undefined,
  });
}

/** `setting` for a child that runs no sub-workflow, and so needs no steps but its own. */
export function withoutSteps(setting: Setting): Setting {
  const [root, ...rest] = setting.plan.files;
  const bare = (file: typeof root): typeof root => ({ ...file, nodes: [], output: [], inputs: [], instructions: [] });
  return { ...setting, plan: { ...setting.plan, files: [bare(root), ...rest.map(bare)] } };
}
