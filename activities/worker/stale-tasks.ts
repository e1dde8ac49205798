import { ApplicationFailure, activityInfo } from "@temporalio/activity";
import { ActivityCancelledError, ActivityNotFoundError, type Client } from "@temporalio/client";
import { throughOutage } from "../../src/system/outage.js";

/**
 * Throws if Temporal has given up on this activity. A paused worker's open poll still takes a task, which it starts on
 * waking, however late. Call it just before an effect. Only a task that is old enough to be in doubt costs a request.
 */
export async function confirmTask(client: Client, signal: AbortSignal): Promise<void> {
  const { taskToken, currentAttemptScheduledTimestampMs, heartbeatTimeoutMs = 0 } = activityInfo();
  // A heartbeat that the server takes is good for a whole timeout, unless this process is paused again meanwhile.
  for (let known = currentAttemptScheduledTimestampMs; Math.abs(Date.now() - known) > heartbeatTimeoutMs / 4; ) {
    const ask = (): Promise<void> => {
      known = Date.now();
      return client.activity.heartbeat(taskToken);
    };
    await throughOutage(client, signal, ask).catch((error) => {
      if (!(error instanceof ActivityNotFoundError || error instanceof ActivityCancelledError)) throw error;
      throw ApplicationFailure.retryable("The call was given up before it started.", "GivenUp");
    });
  }
  signal.throwIfAborted();
}
