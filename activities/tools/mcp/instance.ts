import type { Tool } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../../src/core/json.js";
import type { McpServer } from "../../../src/core/served.js";
import { messageOf } from "../../../src/core/text.js";
import { settlesWithin, untilAborted } from "../../../src/system/wait.js";
import { type CallOutcome, Connection, Declined } from "./connection.js";
import type { McpLink } from "./link.js";
import { stdioLink } from "./stdio.js";

export interface StartTimes {
  /** How long a session waits for a server's tools. The server may go on starting: `npx` may be installing it. */
  patienceMs: number;
  /** When a server that has not answered is ended. */
  startMs: number;
  /** The pause after a failed start. It doubles with each further one. */
  retryMs: number;
}

const LONGEST_RETRY_MS = 300_000;

export interface InstanceEvents {
  trouble(what: string): void;
  /** Something is wrong with a server that works. */
  flaw(what: string): void;
  /** The server is up after there was trouble. */
  recovered(): void;
}

/** One server in one folder, through all its restarts. */
export class Instance {
  lastUsed = performance.now();
  readonly #server: McpServer;
  readonly folder: string;
  readonly #times: StartTimes;
  readonly #report: InstanceEvents;
  #link?: McpLink;
  #connection?: Connection;
  #start?: { abort: AbortController; done: Promise<void>; waited: Promise<void> };
  #failure?: { why: string; pauseMs: number; until: number };
  /** It has kept sessions waiting once, and will not again. */
  #slow = false;
  #closed = false;
  #calls = 0;

  constructor(server: McpServer, folder: string, times: StartTimes, report: InstanceEvents) {
    this.#server = server;
    this.folder = folder;
    this.#times = times;
    this.#report = report;
  }

  get busy(): boolean {
    return this.#calls > 0 || this.#start !== undefined;
  }

  /** A server that has died keeps its list, so that a model's tools do not come and go. The next call restarts it. */
  async tools(): Promise<Tool[] | undefined> {
    this.lastUsed = performance.now();
    if (!this.#connection) {
      this.#startIfDue();
      if (!this.#slow) await this.#start?.waited;
    }
    return this.#connection?.tools;
  }

  /** Rejects only if `signal` aborts. */
  async call(tool: Tool, args: JsonObject, signal: AbortSignal): Promise<CallOutcome> {
    this.#calls++;
    try {
      if (!this.#connection?.usable) {
        this.#startIfDue();
        if (this.#start) await untilAborted(this.#start.done, signal);
      }
      if (this.#connection?.usable) return await this.#connection.call(tool, args, this.#server.timeoutMs, signal);
      return { kind: "undelivered", why: this.#failure?.why ?? "it has stopped" };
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

  #startIfDue(): void {
    if (this.#start || this.#closed || performance.now() < (this.#failure?.until ?? 0)) return;
    const { patienceMs, startMs } = this.#times;
    const abort = new AbortController();
    const done = this.#connect(abort.signal).finally(() => {
      this.#start = undefined;
    });
    void settlesWithin(done, startMs).then((inTime) => {
      if (!inTime) abort.abort(new Error(`it did not answer within ${startMs / 1000} s`));
    });
    const waited = settlesWithin(done, patienceMs).then((inTime) => {
      if (inTime) return;
      this.#slow = true;
      this.#report.trouble(`has not answered in ${patienceMs / 1000} s.${this.#lastWords()}`);
    });
    this.#start = { abort, done, waited };
  }

  async #connect(signal: AbortSignal): Promise<void> {
    try {
      this.#connection = await this.#open(false, signal).catch((error: unknown) => {
        if (error instanceof Declined) return this.#open(true, signal);
        throw error;
      });
      if (this.#failure || this.#slow) this.#report.recovered();
      this.#failure = undefined;
    } catch (error) {
      const pauseMs = Math.min(this.#failure ? this.#failure.pauseMs * 2 : this.#times.retryMs, LONGEST_RETRY_MS);
      const why = messageOf(error).replace(/\.$/, "");
      this.#failure = { why, pauseMs, until: performance.now() + pauseMs };
      if (!this.#closed) this.#report.trouble(`could not start: ${why}.${this.#lastWords()}`);
    }
  }

  async #open(negotiate: boolean, signal: AbortSignal): Promise<Connection> {
    this.#link = undefined;
    // A stdio server starts up while the SDK loads.
    this.#link = await openLink(this.#server, this.folder);
    return Connection.open(this.#link, negotiate, this.#report.flaw, signal);
  }

  #lastWords(): string {
    const stderr = this.#link?.stderr();
    return stderr ? ` Its standard error ends with:\n${stderr}` : "";
  }
}

async function openLink(server: McpServer, folder: string): Promise<McpLink> {
  return "url" in server ? (await import("./remote.js")).remoteLink(server) : stdioLink(server, folder);
}
