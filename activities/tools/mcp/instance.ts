import type { Tool } from "@modelcontextprotocol/client";
import { messageOf } from "../../../src/core/errors.js";
import type { JsonObject } from "../../../src/core/json.js";
import type { McpServer } from "../../../src/settings/shared.js";
import { settlesWithin, untilAborted } from "../../../src/system/wait.js";
import { Backoff, type Unavailable } from "./backoff.js";
import type { McpAnswer, McpConnection } from "./connection.js";
import type { LinkFault, McpLink } from "./link.js";
import { stdioLink } from "./stdio.js";

export const START_TIMES = {
  /** How long a worker waits for a server's tools. Any longer wait is the workflow's, which can say what it is for. */
  glanceMs: 5000,
  /** When a server that is still starting is reported, and left behind if it is optional. `npx` may be installing it. */
  slowMs: 30_000,
  /** When a server that has not answered is ended. */
  startMs: 300_000,
  /** How long a server that fails is waited for: one that curfew starts, and a remote one before and after it has answered. */
  patienceMs: { local: 15_000, remote: 30_000, proven: 120_000 },
};

/** What all the instances of one server share. */
export interface SharedByInstances {
  name: string;
  server: McpServer;
  times: typeof START_TIMES;
  warn(message: string): void;
  /** The topics that have been warned of. */
  warned: Set<string>;
}

/** Who wants a server's tools. */
export interface Need {
  /** A model is about to be shown them, so a list that is out of date is read again. */
  fresh?: boolean;
  /** The session has yet to begin, so a server that has died must be back first. */
  first?: boolean;
  /** The session's, in ms since 1970. */
  deadline?: number;
}

export type McpOutcome = (McpAnswer | LinkFault | { kind: "reset" }) & {
  away?: Unavailable;
  /** Names what the server holds for this caller after the call. Absent if that has been lost. */
  state?: string;
};

/** One server in one folder, through all its restarts. */
export class Instance {
  lastUsed = performance.now();
  readonly #backoff = new Backoff();
  #link?: McpLink;
  #connection?: McpConnection;
  #start?: { abort: AbortController; done: Promise<void>; at: number };
  #closed = false;
  #calls = 0;

  constructor(
    private readonly shared: SharedByInstances,
    readonly folder: string,
  ) {}

  get busy(): boolean {
    return this.#calls > 0 || this.#start !== undefined;
  }

  /** A server that dies keeps its list, so that a model's tools do not come and go. The next call restarts it. */
  async list({ fresh, first, deadline = Infinity }: Need): Promise<McpConnection | Unavailable> {
    this.lastUsed = performance.now();
    const glanceMs = Math.min(this.shared.times.glanceMs, (deadline - Date.now()) / 2);
    const held = () => (first && !this.#connection?.usable ? undefined : this.#connection);
    if (!held()) {
      // An optional server holds sessions up only the first time that it starts.
      const waits = !this.shared.server.optional || !this.#backoff.away;
      this.#startIfDue();
      if (this.#start && waits) await settlesWithin(this.#start.done, this.#start.at + glanceMs - performance.now());
    }
    const connection = held();
    if (!connection) return this.#away(deadline);
    if (fresh && connection.stale && !this.#backoff.holds) await settlesWithin(connection.refresh(), glanceMs);
    return connection;
  }

  /** With `state`, the call is made only if the server still holds that. Rejects only if `signal` aborts. */
  async call(tool: Tool, args: JsonObject, signal: AbortSignal, state?: string): Promise<McpOutcome> {
    this.#calls++;
    try {
      if (!this.#connection?.usable) {
        this.#startIfDue();
        if (this.#start) await untilAborted(settlesWithin(this.#start.done, this.shared.times.glanceMs), signal);
      }
      const connection = this.#connection;
      if (!connection?.usable || (this.#backoff.holds && this.#backoff.away?.waitMs)) {
        const away = this.#away();
        return { kind: "undelivered", why: away.why, away, state };
      }
      if (state !== undefined && state !== connection.id) return { kind: "reset" };
      const outcome = await connection.call(tool, args, this.shared.server.timeoutMs, signal);
      const passing = "passing" in outcome && outcome.passing;
      if (outcome.kind === "answered") this.#backoff.end();
      const away = passing ? this.#backoff.note(outcome.why, this.#patienceMs, passing.askedMs) : undefined;
      return { ...outcome, away, state: connection.usable ? connection.id : undefined };
    } finally {
      this.#calls--;
      this.lastUsed = performance.now();
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#start?.abort.abort(new Error("the worker is closing"));
    await this.#start?.done;
    await this.#connection?.close();
  }

  get #patienceMs(): number {
    const { local, remote, proven } = this.shared.times.patienceMs;
    return "url" in this.shared.server ? (this.#connection ? proven : remote) : local;
  }

  #away(deadline = Infinity): Unavailable {
    const failed = this.#backoff.away;
    const { optional } = this.shared.server;
    if (!this.#start) return (optional && failed ? { why: failed.why } : failed) ?? { why: "it has stopped" };
    const tookMs = performance.now() - this.#start.at;
    const why = `it has not answered in ${Math.ceil(tookMs / 1000)} s${this.#lastWords()}`;
    const { slowMs } = this.shared.times;
    if (optional && (failed || tookMs > slowMs || deadline - Date.now() < 2 * slowMs)) return { why };
    return { why, waitMs: Math.ceil(tookMs / 5) };
  }

  #startIfDue(): void {
    if (this.#start || this.#closed || this.#backoff.holds) return;
    const { slowMs, startMs } = this.shared.times;
    const [abort, at] = [new AbortController(), performance.now()];
    const done = this.#connect(abort.signal, at).finally(() => {
      this.#start = undefined;
    });
    void settlesWithin(done, startMs).then((inTime) => {
      if (!inTime) abort.abort(new Error(`it did not answer within ${startMs / 1000} s`));
    });
    void settlesWithin(done, slowMs).then((inTime) => {
      if (!inTime) this.#warn(`has not answered in ${slowMs / 1000} s${this.#lastWords()}`, "start");
    });
    this.#start = { abort, done, at };
  }

  async #connect(signal: AbortSignal, began: number): Promise<void> {
    // An error from before the server was reached, such as a program that is missing, does not pass.
    const fault = await this.#open(signal).catch((error): LinkFault => ({ kind: "refused", why: messageOf(error) }));
    if (!fault) {
      this.shared.warned.delete("start");
      return this.#backoff.end();
    }
    const passes = fault.kind !== "refused";
    const why = `${fault.why.replace(/\.$/, "")}${this.#lastWords()}`;
    this.#backoff.note(why, passes ? this.#patienceMs : 0, passes ? fault.passing?.askedMs : undefined, began);
    if (!this.#closed) this.#warn(`could not start: ${why}`, "start");
  }

  async #open(signal: AbortSignal, negotiate = false): Promise<LinkFault | undefined> {
    this.#link = undefined;
    // A stdio server starts up while the SDK loads.
    const { server } = this.shared;
    this.#link =
      "url" in server ? (await import("./remote.js")).remoteLink(server) : await stdioLink(server, this.folder);
    const { McpConnection } = await import("./connection.js");
    const connection = new McpConnection(this.#link, negotiate, (what) => this.#warn(what));
    const fault = await connection.open(signal);
    if (!fault) this.#connection = connection;
    return fault?.kind === "refused" && fault.declined && !negotiate ? this.#open(signal, true) : fault;
  }

  #warn(what: string, topic = what): void {
    const { name, warn, warned } = this.shared;
    if (!warned.has(topic)) warn(`The MCP server "${name}" ${what}`);
    warned.add(topic);
  }

  #lastWords(): string {
    const stderr = this.#link?.stderr?.trim();
    return stderr ? `. Its standard error ends with:\n${stderr}` : "";
  }
}
