import { setMaxListeners } from "node:events";
import { type Client, isGrpcServiceError } from "@temporalio/client";
import { MissingHistory } from "../../activities/history/reader.js";
import { CurfewError } from "../core/errors.js";
import { messageOf } from "../core/text.js";
import type { Link } from "../runtime/connection.js";
import type { Replies } from "./replies.js";

/** What a Curfew shares with its handles: the connection, and the means to end all that waits on it. */
export class Line {
  private readonly ender = new AbortController();
  readonly ended: AbortSignal = this.ender.signal;

  /** `replies` is there if a worker is. */
  constructor(
    readonly link: Link,
    readonly taskQueue: string,
    readonly replies?: Replies,
  ) {
    setMaxListeners(0, this.ended);
  }

  /** Fails what is pending, and all later calls, with `error`. */
  end(error: Error): void {
    this.ender.abort(error);
  }

  async call<Result>(work: (client: Client) => Promise<Result>): Promise<Result> {
    const { client } = this.link;
    this.ended.throwIfAborted();
    // The SDK never removes its listeners from a signal, so each call gets one of its own.
    const own = new AbortController();
    setMaxListeners(0, own.signal);
    const aborted = new Promise<never>((_, reject) => own.signal.addEventListener("abort", reject));
    const abort = (): void => own.abort();
    this.ended.addEventListener("abort", abort);
    try {
      return await Promise.race([aborted, client.withAbortSignal(own.signal, () => work(client))]);
    } catch (error) {
      throw this.explain(error);
    } finally {
      this.ended.removeEventListener("abort", abort);
    }
  }

  explain(error: unknown): unknown {
    if (this.ended.aborted) return this.ended.reason;
    if (error instanceof MissingHistory) return new CurfewError(error.message);
    const cause = error instanceof Error && isGrpcServiceError(error.cause) ? error.cause : error;
    if (error instanceof CurfewError || !isGrpcServiceError(cause)) return error;
    const message = `A request to the Temporal server at ${this.link.address} failed: ${messageOf(cause)}`;
    return new CurfewError(message, { cause: error });
  }
}
