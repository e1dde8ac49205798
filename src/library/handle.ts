import { setMaxListeners } from "node:events";
import { type Client, isGrpcServiceError } from "@temporalio/client";
import { answer, cancel, setLimits, steer } from "../client/act.js";
import type { Link } from "../client/connection.js";
import { deletionOf, untilGone } from "../client/delete.js";
import { type Recorded, recorded } from "../client/start.js";
import { CurfewError, messageOf } from "../core/errors.js";
import { type CurfewEvent, unfinished, unfinishedEvent } from "../core/events.js";
import { failure } from "../core/failure.js";
import { type Json, parseWithDigits } from "../core/json.js";
import type { Failure, Limits, Question, RunLimits } from "../core/stored/index.js";
import { oneLine } from "../core/text.js";
import { HistoryReader, MissingHistory } from "../history/reader.js";
import { endingWithUsage, treeOf } from "../history/tree.js";
import { follow } from "../readers/follow.js";
import { askedFrom } from "../readers/live.js";
import { type Status, statusOf } from "../readers/status.js";
import { fullDisk } from "../system/home.js";
import { throughOutage } from "../system/outage.js";
import { untilAborted } from "../system/wait.js";
import type { CurfewWorker } from "../worker/curfew-worker.js";
import { Replies, withText } from "./replies.js";
import type { Handle, NoResult } from "./types.js";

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
    worker?.engine.resources.streams.on("piece", (session, draft) => this.replies?.add(session, draft));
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

export function outcomeOf(failure: Failure): NoResult {
  const ending = unfinished(failure);
  if (ending.status === "stopped") return ending;
  return ending.status === "failed" ? { ...ending, reason: "error" } : { ...ending, reason: "cancelled" };
}

/** What the handles of sessions and of runs have in common. */
export abstract class BaseHandle<Completed> implements Handle<Completed | NoResult> {
  readonly url: string | undefined;
  // Private to the language, so that logging a handle prints neither the connection nor its key.
  readonly #connection: SharedConnection;
  readonly #refusal: string | undefined;

  /** With a `refusal`, the input was bad and nothing was started, so that a slip does not use up the id. */
  constructor(
    connection: SharedConnection,
    readonly id: string,
    refusal?: string,
  ) {
    if (typeof id !== "string" || (id === "" && !refusal))
      throw new CurfewError("An id must be a text, and not empty.");
    this.#connection = connection;
    this.#refusal = refusal;
    this.url = refusal ? undefined : connection.link.uiLink(id);
  }

  /** Throws if the workflow is not of this handle's kind. */
  protected abstract expect(workflow: Recorded): void;
  protected abstract completed(result: Json, client: Client): Promise<Completed | NoResult>;

  async result(): Promise<Completed | NoResult> {
    if (this.#refusal) return outcomeOf(failure("ValidationError", this.#refusal));
    return this.call(async (client) => {
      const { link, ended } = this.#connection;
      const reader = new HistoryReader(client);
      const workflow = await this.find(client);
      const wait = () => endingWithUsage(reader, workflow);
      // The work outlasts an outage, so the wait does too. An embedded server that stays away has been stopped.
      const ending = await (link.embedded ? wait() : throughOutage(reader.client, ended, wait));
      if ("failure" in ending) return outcomeOf(ending.failure);
      return this.completed(parseWithDigits(ending.text) ?? ending.result, client);
    });
  }

  async *events({ signal }: { signal?: AbortSignal } = {}): AsyncGenerator<CurfewEvent, void, undefined> {
    const { link, ended, replies } = this.#connection;
    if (this.#refusal) {
      const ending = unfinishedEvent(failure("ValidationError", this.#refusal));
      yield { id: this.id, at: new Date().toISOString(), type: "ended", ...ending };
      return;
    }
    ended.throwIfAborted();
    if (signal?.aborted) return;
    const reading = new AbortController();
    const stop = (): void => reading.abort();
    for (const each of [ended, signal]) each?.addEventListener("abort", stop, { signal: reading.signal });
    try {
      const drafted = (await this.streams()) && withText(new Replies(), { client: link.client, id: this.id });
      yield* follow(link.client, this.id, { signal: reading.signal, weave: drafted || (replies && withText(replies)) });
      if (reading.signal.aborted && !signal?.aborted) ended.throwIfAborted();
    } catch (error) {
      if (!signal?.aborted) throw this.#connection.explain(error);
    } finally {
      stop();
    }
  }

  status(): Promise<Status> {
    return this.call((client) => statusOf(client, this.id));
  }

  questions(): Promise<Question[]> {
    return this.call(async (client) => [...(await askedFrom(treeOf(client, this.id))).keys()]);
  }

  async cancel(): Promise<void> {
    await this.call((client) => cancel(client, this.id));
  }

  async delete(): Promise<void> {
    await this.call(async () => (await deletionOf(this.#connection.link, this.id))());
    await this.call((client) => untilGone(client, [this.id]));
  }

  async answer(value: string, { question, by }: { question?: string; by?: string } = {}): Promise<void> {
    await this.call((client) => answer(client, this.id, { value, question, by }));
  }

  async steer(text: string): Promise<void> {
    await this.call((client) => steer(client, this.id, text));
  }

  async setLimits(limits: RunLimits): Promise<void> {
    await this.call((client) => setLimits(client, this.id, limits));
  }

  /** Whether streamed text is to be read from the server. */
  protected async streams(): Promise<boolean> {
    return false;
  }

  protected get connection(): SharedConnection {
    return this.#connection;
  }

  protected async call<Result>(work: (client: Client) => Promise<Result>): Promise<Result> {
    if (this.#refusal) throw new CurfewError(`"${this.id}" was never started. ${this.#refusal}`);
    return this.#connection.call(work);
  }

  protected async find(client: Client): Promise<Recorded> {
    const workflow = await recorded(client, this.id);
    if (!workflow) throw new CurfewError(`"${this.id}" is unknown to this server, or has expired.`);
    this.expect(workflow);
    return workflow;
  }
}

/** What `check` throws, if that is a fault in the caller's input. */
export function refusalOf(check: () => void): string | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    if (error instanceof CurfewError) return error.message;
    throw error;
  }
}

/** `value` as it will arrive, having travelled as JSON. `what` names it if it cannot. */
export function asJson<Value extends object>(value: Value, what: string): Value {
  try {
    return JSON.parse(JSON.stringify(value)) as Value;
  } catch (error) {
    throw new CurfewError(`${what} cannot be sent as JSON: ${oneLine(messageOf(error), 300)}`);
  }
}
