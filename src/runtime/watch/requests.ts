import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isGrpcServiceError } from "@temporalio/client";
import type { HistoryReader } from "../../../activities/history/reader.js";

/** Cancelled, unknown, deadline exceeded, resource exhausted, aborted, internal and unavailable. */
const PASSING = [1, 2, 4, 8, 10, 13, 14];
const RETRY_MS = 500;

/** Ends `work`'s requests if `signal` aborts. The SDK leaves a listener for each, so it gets a signal that is dropped. */
export async function abortable<Result>(
  { client }: HistoryReader,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  signal.throwIfAborted();
  const own = new AbortController();
  const abort = (): void => own.abort();
  setMaxListeners(0, own.signal);
  signal.addEventListener("abort", abort);
  try {
    return await client.withAbortSignal(own.signal, work);
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

/** Does `work` again for as long as the server is away, unless `signal` aborts. */
export async function persist<Result>(
  reader: HistoryReader,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  for (;;) {
    try {
      return await abortable(reader, signal, work);
    } catch (error) {
      if (!isGrpcServiceError(error) || !PASSING.includes(error.code)) throw error;
      await sleep(RETRY_MS, undefined, { signal });
    }
  }
}
