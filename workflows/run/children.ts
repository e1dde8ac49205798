import { WorkflowExecutionAlreadyStartedError } from "@temporalio/common";
import { startChild, workflowInfo } from "@temporalio/workflow";
import { asDone } from "../../src/core/group/results.js";
import type { Json } from "../../src/core/json.js";
import { nodesUnder } from "../../src/core/nodes.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { ChildMemo, Done, JsonText, Memos, Node, Plan, Previous, Setting } from "../../src/core/stored/index.js";
import { NO_USAGE } from "../../src/core/usage.js";
import { awaitChild, explained } from "../common/children.js";
import { patienceMs, uncancellableActivity } from "../common/dispatch.js";
import { searchAttributes, summary } from "../common/visibility.js";
import { type EarlierAttempt, isOutdated } from "./journal.js";

/** A larger payload is in the store. */
export const INLINE_BYTES = 128 * 1024;

/** A child workflow to start, unless an earlier attempt has finished the same work. */
export interface Job {
  type: "agentSession" | "curfewGroup" | "curfewItem" | "curfewSubworkflow";
  /** A hash of the definition and the rendered input. */
  hash: string;
  /** For the Web UI. */
  label: string;
  agent?: string;
  /** For a group: its items. */
  total?: number;
  /** The job holds a script, whose result a change of files outdates. */
  hasScripts?: boolean;
  /** A person has asked for it, or for something within it, to be done again though it finished. */
  redoes?: boolean;
  /** `earlier` is the unfinished or changed child that this one takes over from. */
  input(earlier?: Previous, same?: boolean): object;
  /** The child's further arguments. */
  more?: JsonText[];
}

type ChildPlace = Omit<ChildMemo, "hash" | "total" | "redoes"> & { id: string };

/** An earlier attempt's result. That attempt has counted what it cost. */
export const asReused = (result: Json): Done => ({ ...asDone(result), usage: NO_USAGE, wrote: undefined });

/** The result of `job`, if an earlier attempt has it. */
export function knownResult(job: Job, match: EarlierAttempt | undefined, changedAt?: number): Json | undefined {
  if (job.redoes || !match?.same || (job.hasScripts && isOutdated(match.entry, changedAt))) return undefined;
  return match.entry.result;
}

export function inputOf(job: Job, match: EarlierAttempt | undefined, changedAt?: number): object {
  const { id, left, borrowed } = match?.entry ?? {};
  const { answer, message = "" } = left && "failure" in left ? left.failure : {};
  const refused = answer === undefined ? undefined : { answer, message };
  // Another run's conversation is not this one's to go on with.
  const goesOn = id !== undefined && !(borrowed && job.type === "agentSession");
  return job.input(goesOn ? { id, changedAt, refused, borrowed } : undefined, match?.same);
}

/** With `outlive`, the child goes on when this workflow continues as new. */
export async function startJob(
  { lineage, plan }: Setting,
  job: Job,
  { id, ...place }: ChildPlace,
  input: object,
  outlive = false,
): Promise<{ done: Promise<Done> }> {
  const memo: ChildMemo = { ...place, hash: job.hash, total: job.total, redoes: job.redoes || undefined };
  const { firstExecutionRunId: firstRunId } = workflowInfo();
  const start = (workflowIdReusePolicy?: "REJECT_DUPLICATE") =>
    startChild(job.type, {
      workflowId: id,
      workflowIdReusePolicy,
      args: [input, ...(job.more ?? [])],
      memo: { curfew: memo } satisfies Partial<Memos>,
      searchAttributes: searchAttributes(lineage, { CurfewFile: plan.files[0].name, CurfewAgent: job.agent }),
      staticSummary: summary(job.label),
      parentClosePolicy: outlive ? "ABANDON" : "REQUEST_CANCEL",
      cancellationType: "WAIT_CANCELLATION_COMPLETED",
      // A session's tasks are short, so one that is lost with its worker can be given up on soon.
      workflowTaskTimeout: job.type === "agentSession" ? patienceMs(lineage) + 1000 : undefined,
    });
  // What was started before a reset is taken up, open or closed, and never done a second time.
  const child = await start(lineage.reset && "REJECT_DUPLICATE").catch(async (error) => {
    if (!lineage.reset || !(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    const sought = { id, hash: job.hash, firstRunId };
    const found = await uncancellableActivity("curfewFindChild", sought, "look for earlier work");
    return found ? { result: () => awaitChild(id) } : start();
  });
  return { done: child.result().then(asDone, async (error) => Promise.reject(await explained(error, id, lineage))) };
}

/** `setting` for the child that runs `node`, which needs the steps of no file but those that it calls. */
export function slimFor(node: Node, setting: Setting): Setting {
  const { plan } = setting;
  const called = new Set(nodesUnder(plan, node).flatMap((each) => (each.type === "workflow" ? each.file : [])));
  if (called.size > 0 && !rulesOf(setting.lineage.rules).sharesScopes) return setting;
  const files = plan.files.map((file, index) =>
    called.has(index) ? file : { ...file, nodes: [], output: [], inputs: [], instructions: [] },
  );
  return { ...setting, plan: { ...plan, files: files as Plan["files"] } };
}
