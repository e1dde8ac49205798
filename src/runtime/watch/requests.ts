import { setTimeout as sleep } from "node:timers/promises";
import { isGrpcServiceError } from "@temporalio/client";
import type { HistoryReader } from "../../../activities/history/reader.js";

/** Cancelled, unknown, deadline exceeded, resource exhausted, aborted, internal and unavailable. */
const PASSING = [1, 2, 4, 8, 10, 13, 14];
const RETRY_MS = 500;

/** Does `work` again for as long as the server is away, unless `signal` aborts. */
export async function persist<Result>(
  reader: HistoryReader,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  for (;;) {
    signal.throwIfAborted();
    try {
      return await reader.client.withAbortSignal(signal, work);
    } catch (error) {
      if (!isGrpcServiceError(error) || !PASSING.includes(error.code)) throw error;
      await sleep(RETRY_MS, undefined, { signal });
    }
  }
}
