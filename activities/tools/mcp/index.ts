import { resolve } from "node:path";
import type { Tool } from "@modelcontextprotocol/client";
import { getOrAdd } from "../../../src/core/cached.js";
import type { McpServer } from "../../../src/settings/shared.js";
import type { RunnableTool } from "../../../src/tools/types.js";
import type { Lifetimes } from "../../common/lifetimes.js";
import { isWithin } from "../../process/fence.js";
import type { Unavailable } from "./backoff.js";
import { Instance, type Need, type SharedByInstances, START_TIMES } from "./instance.js";
import { filterFault, runnableTools } from "./tool.js";

const TIMES = {
  ...START_TIMES,
  /** A server in a folder that is idle for this long is closed, unless that folder was the last one used. */
  idleMs: 600_000,
  /** The same for folders beyond the `ROOMY` most recently used. */
  crowdedIdleMs: 60_000,
};
export type PoolTimes = typeof TIMES;
const ROOMY = 16;

export interface PoolOptions {
  warn(message: string): void;
  times?: Partial<PoolTimes>;
  lifetimes?: Pick<Lifetimes, "whenClosed">;
}

/** What one server has for a session: its tools and its instructions, or why it has none. */
export interface Offer {
  name: string;
  server: McpServer;
  tools: RunnableTool[];
  instructions?: string;
  away?: Unavailable;
}

interface PoolEntry extends SharedByInstances {
  /** By folder, or with `scope: session` by session. A remote server has one for all folders. */
  instances: Map<string, Instance>;
}

/** A worker's MCP servers. Each is started when first needed, and shared by all sessions in a folder unless its scope is one. */
export class McpPool {
  readonly #entries: PoolEntry[];
  readonly #lifetimes: PoolOptions["lifetimes"];
  readonly #times: PoolTimes;
  readonly #runnable = new WeakMap<Tool[], RunnableTool[]>();
  #sweeper?: NodeJS.Timeout;
  #closed = false;

  constructor(servers: ReadonlyMap<string, McpServer>, { warn, times, lifetimes }: PoolOptions) {
    this.#lifetimes = lifetimes;
    this.#times = { ...TIMES, ...times };
    this.#entries = [...servers].map(([name, server]) => ({
      name,
      server,
      warn,
      times: this.#times,
      instances: new Map(),
      warned: new Set(),
    }));
  }

  /** What the servers offer, in a steady order. Never rejects. `only` picks the servers to ask. */
  offers(folder: string, only?: (server: string) => boolean, session = "", need: Need = {}): Promise<Offer[]> {
    const entries = this.#entries.filter(({ name }) => !this.#closed && (only?.(name) ?? true));
    return Promise.all(entries.map((entry) => this.#offerOf(entry, resolve(folder), session, need)));
  }

  /** Closes the servers that run in `folder`, or below it. */
  async release(folder: string): Promise<void> {
    const closing = this.#entries.flatMap(({ instances }) =>
      [...instances].flatMap(([key, each]) =>
        key && isWithin(each.folder, folder) && instances.delete(key) ? each.close() : [],
      ),
    );
    await Promise.all(closing);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#sweeper);
    await Promise.all(this.#entries.flatMap(({ instances }) => [...instances.values()].map((each) => each.close())));
  }

  async #offerOf(entry: PoolEntry, folder: string, session: string, need: Need): Promise<Offer> {
    const { name, server } = entry;
    const listed = await this.#instance(entry, folder, session).list(need);
    if ("why" in listed) return { name, server, tools: [], away: listed };
    const why = !this.#runnable.has(listed.tools) && filterFault(name, server, listed.tools);
    if (why) return { name, server, tools: [], away: { why } };
    // A tool may be kept for longer than its instance is, so each call looks the instance up.
    const call: Instance["call"] = async (...args) =>
      this.#closed
        ? { kind: "undelivered", why: "the worker is closing" }
        : this.#instance(entry, folder, session).call(...args);
    const tools = getOrAdd(this.#runnable, listed.tools, () => runnableTools(name, server, listed.tools, call));
    return { name, server, tools, instructions: listed.instructions };
  }

  #instance(entry: PoolEntry, folder: string, session: string): Instance {
    const own = entry.server.scope === "session";
    const key = own ? session : "url" in entry.server ? "" : folder;
    const known = entry.instances.get(key);
    if (known) return known;
    const instance = new Instance(entry, folder);
    entry.instances.set(key, instance);
    if (own) this.#lifetimes?.whenClosed(session, () => entry.instances.delete(key) && instance.close());
    const { idleMs, crowdedIdleMs } = this.#times;
    this.#sweeper ??= setInterval(() => this.#closeIdle(), Math.min(idleMs, crowdedIdleMs) / 10).unref();
    return instance;
  }

  #closeIdle(): void {
    for (const { instances } of this.#entries.filter(({ server }) => server.scope !== "session")) {
      const newestFirst = [...instances].sort(([, a], [, b]) => b.lastUsed - a.lastUsed);
      for (const [rank, [key, instance]] of newestFirst.entries()) {
        const allowedMs = rank < ROOMY ? this.#times.idleMs : this.#times.crowdedIdleMs;
        if (rank === 0 || instance.busy || performance.now() - instance.lastUsed < allowedMs) continue;
        instances.delete(key);
        void instance.close();
      }
    }
  }
}
