import { ApplicationFailure, Context } from "@temporalio/activity";
import { untilAborted } from "../../src/system/wait.js";
import type { Resources } from "./resources.js";

/** Ends `work`'s long polls when the activity is cancelled, or its worker drains: another can take it up. */
export async function untilCancelled<Result>(
  { client, draining }: Resources,
  work: () => Promise<Result>,
): Promise<Result> {
  const { cancellationSignal, cancelled } = Context.current();
  const signal = AbortSignal.any([cancellationSignal, draining]);
  const working = Promise.race([cancelled, client().withAbortSignal(signal, work)]);
  // The client of an application's own worker takes no notice of signals.
  return untilAborted(working, draining).catch((error) => {
    throw error === draining.reason ? ApplicationFailure.retryable("The worker stopped.", "WorkerStopped") : error;
  });
}
