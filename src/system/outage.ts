// Telling the Temporal server's errors apart, and waiting out an outage. It loads none of the SDK.
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@temporalio/client";

export const GRPC = { invalidArgument: 3, notFound: 5, permissionDenied: 7, unauthenticated: 16 };

/** Cancelled, unknown, deadline exceeded, resource exhausted, aborted, internal and unavailable. */
const PASSING = [1, 2, 4, 8, 10, 13, 14];
const RETRY_MS = 500;

/** The gRPC failure that `error` is or wraps. */
export function grpcFailure(error: unknown): { code: number; details: string } | undefined {
  if (!(error instanceof Error)) return undefined;
  const { code, details } = error as { code?: unknown; details?: unknown };
  return typeof code === "number" && typeof details === "string" ? { code, details } : grpcFailure(error.cause);
}

/** Does `work` again for as long as the server is away, unless `signal` aborts or `onAway` throws. */
export async function throughOutage<Result>(
  client: Client,
  signal: AbortSignal,
  work: () => Promise<Result>,
  onAway?: () => Promise<void>,
): Promise<Result> {
  for (;;) {
    signal.throwIfAborted();
    try {
      return await client.withAbortSignal(signal, work);
    } catch (error) {
      if (!PASSING.includes(grpcFailure(error)?.code ?? 0)) throw error;
      await onAway?.();
      await sleep(RETRY_MS, undefined, { signal });
    }
  }
}

/** Waits for a signal or a cancellation to be taken, unless its workflow has just closed. */
export async function unlessClosed(sending: Promise<unknown>): Promise<void> {
  await sending.catch((error) => error?.name === "WorkflowNotFoundError" || Promise.reject(error));
}
