import * as wf from "@temporalio/workflow";
import { OVERDUE_MS, PROMPT_MS, YEAR_MS } from "../../src/core/limits/clock.js";
import { DEFAULT_HOST_SECONDS, hostAway } from "../../src/core/limits/stops.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { Activities, Cut, InputOf, Lineage, LongCall, OutputOf, PassedOn } from "../../src/core/stored/index.js";
import { fail } from "./failures.js";
import { summary } from "./visibility.js";

type LongActivity = `curfew${"Model" | "Tool" | "Script" | "RunCheck" | "OpenWorktree" | "SaveWorktree"}`;

const CUT: Cut = { kind: "cut" };
/** The second is the SDK's, for an activity that the worker has not registered. */
const HOPELESS = ["PayloadsTooLarge", "NotFoundError"];

/** How long a worker that is overdue is taken to be alive. A wide fan-out loads the server, and heartbeats come late. */
export function patienceMs({ crowd = 1 }: Lineage): number {
  return OVERDUE_MS + Math.min(crowd, 1000) * 20;
}

/** Runs a short activity that is safe to repeat, on any worker. */
export function shortActivity<Name extends keyof Activities>(
  name: Name,
  input: InputOf<Name>,
  label: string,
  options: wf.ActivityOptions = {},
): Promise<OutputOf<Name>> {
  return wf.scheduleActivity(name, [input], {
    summary: summary(label),
    startToCloseTimeout: "10m",
    heartbeatTimeout: "5s",
    retry: { initialInterval: 200, maximumInterval: "10s", maximumAttempts: 20, nonRetryableErrorTypes: HOPELESS },
    cancellationType: "TRY_CANCEL",
    ...options,
  });
}

/** The same, for work that must be done though the workflow is being cancelled. */
export const uncancellableActivity: typeof shortActivity = (...args) =>
  wf.CancellationScope.nonCancellable(() => shortActivity(...args));

export interface Placement {
  lineage: Lineage;
  label: string;
  /** The worker that holds the session's coding agent or own MCP servers is asked first, until it has gone. */
  nearest?: { queue?: string };
  /**
   * Told each time that the host has let the call wait, and whether a worker was there to see it. It may give the call
   * a later deadline.
   */
  onHostAway?(ms: number, promptly: boolean): number | undefined;
}

/**
 * Runs a model call, a tool or a script. Temporal retries only for a lost worker, and never a call marked `once`: for
 * that, a second activity asks whether the call is still alive, so that a late heartbeat loses nothing.
 */
export async function dispatch<Name extends LongActivity>(
  name: Name,
  input: InputOf<Name>,
  placement: Placement,
): Promise<Exclude<OutputOf<Name>, PassedOn> | Cut> {
  const { root, item, host, rules, hostSeconds = DEFAULT_HOST_SECONDS } = placement.lineage;
  const call: LongCall = { ...input, root: root === wf.workflowInfo().workflowId ? undefined : root, item };
  let awayMs = 0;
  for (;;) {
    const leftMs = Math.min((call.deadline ?? Number.POSITIVE_INFINITY) - Date.now(), YEAR_MS);
    if (leftMs <= 0) return CUT;
    // The wait for a host comes in slices. Only a live worker ends one, so time with no worker at all does not count.
    const sliceMs = Math.ceil(
      Math.max(500, Math.min(rulesOf(rules).hostSliceMs(awayMs), hostSeconds * 500, leftMs / 2)),
    );
    const dueAt = Date.now() + sliceMs;
    const { nearest } = placement;
    const own = nearest?.queue;
    try {
      const outcome = await wf.scheduleActivity<Exclude<OutputOf<Name>, PassedOn> | PassedOn>(name, [call], {
        ...optionsFor(call, placement, leftMs),
        ...(host && { taskQueue: host.queue, scheduleToStartTimeout: sliceMs }),
        ...(own && { taskQueue: own, scheduleToStartTimeout: patienceMs(placement.lineage) }),
        ...(call.passed && { allowEagerDispatch: false }),
      });
      if (!isPassedOn(outcome)) return outcome;
      const { by = [], since = Date.now() } = call.passed ?? {};
      // The entries that it carried are in the history now.
      Object.assign(call, { passed: { by: [...by, outcome.by], since }, entries: undefined });
    } catch (error) {
      const loss = lossIn(error);
      if (loss === "late") return CUT;
      if (loss === "lost") {
        if (!call.once || call.rejoin) return CUT;
        call.rejoin = true;
        continue;
      }
      if (nearest && own) {
        nearest.queue = undefined;
        continue;
      }
      call.deadline = placement.onHostAway?.(sliceMs, Date.now() - dueAt <= PROMPT_MS) ?? call.deadline;
      awayMs += sliceMs;
      if (awayMs >= hostSeconds * 1000) throw fail("ExecutionError", hostAway(placement.lineage));
    }
  }
}

const isPassedOn = (outcome: { kind: string }): outcome is PassedOn => outcome.kind === "passed_on";

function optionsFor(call: LongCall, { lineage, label }: Placement, leftMs: number): wf.ActivityOptions {
  const { heartbeatMs = rulesOf(lineage.rules).heartbeatMs } = lineage;
  return {
    summary: summary(label),
    // So that nothing runs after the deadline when a worker comes back.
    scheduleToCloseTimeout: Math.ceil(leftMs),
    heartbeatTimeout: heartbeatMs + patienceMs(lineage) * (call.once ? 2 : 1),
    retry:
      call.once && !call.rejoin
        ? { maximumAttempts: 1 }
        : { initialInterval: 100, maximumInterval: "5s", nonRetryableErrorTypes: HOPELESS },
    cancellationType: "TRY_CANCEL",
  };
}

/** How an activity was lost. Any other error is thrown on. */
function lossIn(error: unknown): "unclaimed" | "late" | "lost" {
  const cause = error instanceof wf.ActivityFailure ? error.cause : undefined;
  if (cause instanceof wf.TimeoutFailure) {
    if (cause.timeoutType === "SCHEDULE_TO_START") return "unclaimed";
    return cause.timeoutType === "HEARTBEAT" ? "lost" : "late";
  }
  if (cause instanceof wf.ApplicationFailure && !cause.nonRetryable && !HOPELESS.includes(cause.type ?? ""))
    return "lost";
  throw error;
}
