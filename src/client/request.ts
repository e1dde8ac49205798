// What can be named and checked before there is a server. It loads none of Temporal's SDK.
import { randomBytes } from "node:crypto";
import { CurfewError } from "../core/errors.js";
import { idProblem } from "../core/ids.js";
import { checkLimits } from "../core/limits/settings.js";
import type { Plan, RunExtras, RunLimits } from "../core/stored/index.js";
import { inputProblems } from "../template/inputs.js";
import type { Dict } from "../template/values.js";

export const DEFAULT_TASK_QUEUE = "curfew";

export function newId(name: string): string {
  const stem = name.replace(/[^\p{L}\p{N}_.-]+/gu, "-").replace(/^-+|-+$/g, "");
  return `${[...stem].slice(0, 30).join("") || "run"}-${randomBytes(16).toString("hex")}`;
}

export function checkId(id: string): void {
  const problem = idProblem(id);
  if (problem) throw new CurfewError(problem);
}

export interface RunRequest
  extends Pick<RunExtras, "skipGates" | "interactive" | "launch" | "defaults" | "keptInputs" | "sample"> {
  id: string;
  taskQueue: string;
  /** A file that the caller has loaded, or the name of one that the worker serves. */
  workflow: Plan | string;
  inputs: Dict;
  limits?: RunLimits;
  /** The id of the run to reuse, or `last`. */
  reuse?: string;
}

/** Throws if a run could not start with these, so that a slip does not use up the id. */
export function checkRun({ workflow, inputs, keptInputs, limits = {}, sample, reuse }: RunRequest): void {
  const file = typeof workflow === "string" ? { inputs: [] } : workflow.files[0];
  checkLimits(limits, "run");
  const plan = typeof workflow === "string" ? undefined : workflow;
  if ((sample || reuse) && plan?.files.every(({ nodes }) => nodes.every(({ type }) => type !== "for_each")))
    throw new CurfewError(`The file has no for_each, so there are no items to ${sample ? "sample" : "reuse"}.`);
  if (reuse && plan?.worktrees)
    throw new CurfewError("Items with a worktree cannot be reused, since their work is on the other run's branches.");
  const problem = inputProblems(file, inputs, keptInputs).join("\n");
  if (problem) throw new CurfewError(problem);
}
