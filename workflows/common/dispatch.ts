import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  scheduleActivity,
  TimeoutFailure,
  workflowInfo,
} from "@temporalio/workflow";
import type { Activities, Cut, Flight } from "../../src/core/activities.js";
import type { Lineage } from "../../src/core/session.js";
import { fail } from "./failures.js";
import { summary } from "./visibility.js";

type Input<Name extends keyof Activities> = Parameters<Activities[Name]>[0];
type Output<Name extends keyof Activities> = Awaited<ReturnType<Activities[Name]>>;

/** Temporal needs every timer and timeout to be finite. */
export const YEAR_MS = 365 * 24 * 3600 * 1000;
export const DEFAULT_HOST_SECONDS = 120;
const CUT: Cut = { kind: "cut" };
/** The second is the SDK's, for an activity that the worker has not registered. */
const HOPELESS = ["PayloadsTooLarge", "NotFoundError"];

/** How long a silent worker is taken to be alive. A wide fan-out loads the server, and heartbeats come late. */
export function patienceMs({ crowd = 1 }: Lineage): number {
  return 4000 + Math.min(crowd, 1000) * 20;
}

/** Runs a short activity that is safe to repeat, on any worker. */
export function errand<Name extends keyof Activities>(
  name: Name,
  input: Input<Name>,
  label: string,
  options: ActivityOptions = {},
): Promise<Output<Name>> {
  return scheduleActivity(name, [input], {
    summary: summary(label),
    startToCloseTimeout: "10m",
    heartbeatTimeout: "5s",
    retry: { initialInterval: 200, maximumInterval: "10s", maximumAttempts: 20, nonRetryableErrorTypes: HOPELESS },
    cancellationType: "TRY_CANCEL",
    ...options,
  });
}

export interface Route {
  lineage: Lineage;
  label: string;
  /** Told each time that the host has let the call wait. */
  onHostAway?(): void;
}

/**
 * Runs a model call, a tool or a script. Temporal retries only for a lost worker, and never a call marked `once`: for
 * that, a second activity asks whether the call is still alive, so that a late heartbeat loses nothing.
 */
export async function dispatch<Name extends "curfewModel" | "curfewTool" | "curfewScript">(
  name: Name,
  input: Input<Name>,
  route: Route,
): Promise<Output<Name> | Cut> {
  const { root, host, hostSeconds = DEFAULT_HOST_SECONDS } = route.lineage;
  const flight: Flight = { ...input, root: root === workflowInfo().workflowId ? undefined : root };
  let awayMs = 0;
  for (;;) {
    const leftMs = Math.min((flight.deadline ?? Number.POSITIVE_INFINITY) - Date.now(), YEAR_MS);
    if (leftMs <= 0) return CUT;
    // The wait for a host comes in slices. Only a live worker ends one, so time with no worker at all does not count.
    const sliceMs = Math.ceil(Math.max(500, Math.min(10_000, hostSeconds * 500, leftMs / 2)));
    try {
      return await scheduleActivity<Output<Name>>(name, [flight], {
        ...optionsFor(flight, route, leftMs),
        ...(host && { taskQueue: host.queue, scheduleToStartTimeout: sliceMs }),
      });
    } catch (error) {
      const loss = lossIn(error);
      if (loss === "late") return CUT;
      if (loss === "lost") {
        if (!flight.once || flight.rejoin) return CUT;
        flight.rejoin = true;
        continue;
      }
      route.onHostAway?.();
      awayMs += sliceMs;
      if (awayMs >= hostSeconds * 1000) throw fail("ExecutionError", hostAway(route.lineage));
    }
  }
}

export function hostAway({ host, hostSeconds = DEFAULT_HOST_SECONDS }: Lineage): string {
  return (
    `The host "${host?.name}" stayed away: this work is tied to it (affinity), and no worker there took it up. ` +
    `Start a worker on that host and resume, or raise affinity_timeout_seconds (${hostSeconds}). ` +
    "To go on elsewhere, without the files that are there, resume with --fresh."
  );
}

function optionsFor(flight: Flight, { lineage, label }: Route, leftMs: number): ActivityOptions {
  return {
    summary: summary(label),
    // So that nothing runs after the deadline when a worker comes back.
    scheduleToCloseTimeout: Math.ceil(leftMs),
    heartbeatTimeout: patienceMs(lineage) * (flight.once ? 2 : 1),
    retry:
      flight.once && !flight.rejoin
        ? { maximumAttempts: 1 }
        : { initialInterval: 100, maximumInterval: "5s", nonRetryableErrorTypes: HOPELESS },
    cancellationType: "TRY_CANCEL",
  };
}

/** How an activity was lost. Any other error is thrown on. */
function lossIn(error: unknown): "unclaimed" | "late" | "lost" {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  if (cause instanceof TimeoutFailure) {
    if (cause.timeoutType === "SCHEDULE_TO_START") return "unclaimed";
    return cause.timeoutType === "HEARTBEAT" ? "lost" : "late";
  }
  if (cause instanceof ApplicationFailure && !cause.nonRetryable && !HOPELESS.includes(cause.type ?? "")) return "lost";
  throw error;
}
