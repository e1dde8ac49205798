// What workflows tell their worker, for its metrics and its spans. None of it makes a command, or counts in a replay.
import { metricMeter, proxySinks, TemporalFailure, workflowInfo } from "@temporalio/workflow";
import { failureOf } from "../../src/core/failure.js";
import { isObject } from "../../src/core/json.js";
import type { Pause } from "../../src/core/session/effects.js";
import type { Usage } from "../../src/core/stored/index.js";
import type { WorkflowClosing } from "../../src/core/tracing.js";

/** Call it when a wait ends, in whatever way. */
export function countWait(cause: Pause["for"] | "person", since: number): void {
  const waits = metricMeter.createCounter("curfew_wait_milliseconds", undefined, "Time spent waiting");
  waits.add(Math.max(0, Date.now() - since), { cause });
}

/** Tells the worker how `work` closed. A sink makes no command, so a history is the same with tracing on or off. */
export async function announced<Result>(work: Promise<Result>, name?: unknown): Promise<Result> {
  const tell = (closing: WorkflowClosing): void => {
    // A replayer has no such sink, and would log that.
    if (workflowInfo().unsafe.isReplaying) return;
    const { curfew } = proxySinks<{ curfew: { closing(closing: WorkflowClosing): void } }>();
    curfew.closing({ ...closing, name: typeof name === "string" ? name : undefined });
  };
  try {
    const result = await work;
    tell({ usage: isObject(result) ? (result.usage as Usage | undefined) : undefined });
    return result;
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    const failure = failureOf(error);
    const stops = metricMeter.createCounter("curfew_stops", undefined, "Workflows that ended unfinished");
    stops.add(1, { reason: failure.reason ?? "error" });
    tell({ usage: failure.usage, error: failure.reason ?? failure.type });
    throw error;
  }
}
