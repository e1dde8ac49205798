import { setMaxListeners } from "node:events";
import { type Client, isGrpcServiceError } from "@temporalio/client";
import type { Link } from "../client/connection.js";
import { CurfewError, messageOf } from "../core/errors.js";
import type { Limits } from "../core/stored/index.js";
import { MissingHistory } from "../history/reader.js";
import { fullDisk } from "../system/home.js";
import { untilAborted } from "../system/wait.js";
import type { CurfewWorker } from "../worker/curfew-worker.js";
import { Replies } from "./replies.js";

/** What a Curfew shares with its handles: the connection, any worker, and the means to end all that waits on it. */
export class SharedConnection {
  private readonly ender = new AbortController();
  readonly ended: AbortSignal = this.ender.signal;
  /** The text that the worker has streamed, if there is a worker. */
  readonly replies?: Replies;

  constructor(
    readonly link: Link,
    readonly taskQueue: string,
    readonly worker?: CurfewWorker,
    /** Limits for where an input or a file gives none. */
    readonly defaults?: Partial<Limits>,
  ) {
    setMaxListeners(0, this.ended);
    this.replies = worker && new Replies();
    worker?.engine.resources.streams.on("piece", (piece) => this.replies?.add(piece));
  }

  /** Fails what is pending, and all later calls, with `error`. */
  end(error: Error): void {
    this.ender.abort(error);
  }

  async call<Result>(work: (client: Client) => Promise<Result>): Promise<Result> {
    const { client } = this.link;
    this.ended.throwIfAborted();
    const working = client.withAbortSignal(this.ended, () => work(client));
    return untilAborted(working, this.ended).catch((error) => Promise.reject(this.explain(error)));
  }

  explain(error: unknown): unknown {
    if (this.ended.aborted) return this.ended.reason;
    if (error instanceof MissingHistory) return new CurfewError(error.message);
    const cause = error instanceof Error && isGrpcServiceError(error.cause) ? error.cause : error;
    if (error instanceof CurfewError || !isGrpcServiceError(cause)) return error;
    const message = `A request to the Temporal server at ${this.link.address} failed: ${messageOf(cause)}`;
    return new CurfewError((this.link.embedded && fullDisk(this.link.home)) || message, { cause: error });
  }
}
