import { once } from "node:events";
import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { messageOf } from "../core/errors.js";
import { plural } from "../core/text.js";
import { boot } from "../server/boot.js";
import type { GatedServer } from "../server/gate.js";
import { onMessage, type Request, send, serverPaths } from "../server/protocol.js";
import { type Lock, tryLock } from "../system/lock.js";

const TICK_MS = 500;
const UPKEEP_MS = 60_000;
/** The command that started us may be busy loading, and has this long to arrive, however short the idle time. */
const FIRST_VISIT_MS = 30_000;
/** A server that dies this many times in a minute is given up on. */
const MOST_DEATHS = 5;

/**
 * Owns the embedded server of one home: starts it, starts it again if it dies, and ends it when nobody needs it. Its socket
 * is both the lock on the home and the count of attached commands, each of which keeps a connection open.
 */
export class Supervisor {
  private readonly attached = new Set<Socket>();
  /** The commands that asked while the server was starting. */
  private readonly waiting = new Set<Socket>();
  private readonly ending = new AbortController();
  private server?: GatedServer;
  private kept = false;
  private idleAt: number;

  constructor(
    private readonly home: string,
    private readonly program: string,
    /** How long the server stays up with no command attached. */
    private readonly idleMs: number,
    private readonly log: (text: string) => void,
  ) {
    this.idleAt = Date.now() + Math.max(idleMs, FIRST_VISIT_MS);
  }

  /** Resolves when the server has ended, or at once if this home has a supervisor already. */
  async run(): Promise<void> {
    const paths = serverPaths(this.home);
    const lock = await tryLock(paths.lock, (socket) => this.welcome(socket));
    if (!lock) return;
    const timers = [setInterval(() => this.tick(lock), TICK_MS), setInterval(() => this.upkeep(), UPKEEP_MS)];
    try {
      await this.serve(lock);
      if (this.attached.size === 0 && lock.held()) rmSync(paths.ports, { force: true });
    } finally {
      timers.forEach(clearInterval);
      // Only now, so that the next supervisor never finds the database in use.
      lock.release();
    }
  }

  /** Ends the server, and tells the attached commands not to start another. */
  stop(reason: string): void {
    if (this.ending.signal.aborted) return;
    this.log(`Stopping: ${reason}.`);
    this.ending.abort();
    for (const socket of this.attached) send(socket, { running: false });
  }

  private async serve(lock: Lock): Promise<void> {
    const { program, home, log } = this;
    const stopped = once(this.ending.signal, "abort").then(() => undefined);
    let deaths: number[] = [];
    while (!this.ending.signal.aborted && lock.held()) {
      const server = await boot(program, home, log);
      log(`Serving on ${server.address}.`);
      this.server = server;
      this.answer();
      const death = await Promise.race([server.ended, stopped]);
      this.server = undefined;
      if (!death) return server.stop();
      log(`The server died (${death}).`);
      deaths = [...deaths.filter((time) => time > Date.now() - 60_000), Date.now()];
      if (deaths.length < MOST_DEATHS) continue;
      this.stop("the server keeps dying");
      throw new Error(`The server died ${MOST_DEATHS} times in a minute.`);
    }
  }

  private welcome(socket: Socket): void {
    socket.on("close", () => {
      this.waiting.delete(socket);
      if (this.attached.delete(socket)) this.idleAt = Date.now() + this.idleMs;
    });
    onMessage<Request>(socket, ({ action }) => {
      if (action === "stop") this.stop("asked to");
      // A latecomer gets no answer. Its connection closes with the lock, and it starts the next supervisor.
      if (this.ending.signal.aborted) return;
      if (action === "attach") this.attached.add(socket);
      if (action === "keep") this.kept = true;
      this.waiting.add(socket);
      this.answer();
    });
  }

  private answer(): void {
    if (!this.server || this.ending.signal.aborted) return;
    const { address, uiUrl: ui, pid, isolated } = this.server;
    const own = { supervisorPid: process.pid, commands: this.attached.size, kept: this.kept };
    for (const socket of this.waiting) send(socket, { running: true, address, ui, pid, ...own, isolated });
    this.waiting.clear();
  }

  private tick(lock: Lock): void {
    // The log is missing for a moment whenever the server starts or ends.
    if (this.server?.database) flushDatabase(this.server.database).catch(() => {});
    const needed = this.kept || this.attached.size > 0 || Date.now() < this.idleAt;
    if (!lock.held()) this.stop("its folder was deleted or taken over");
    // Not while it boots, or whoever is waiting for an answer would have to start all over.
    else if (!needed && this.server) this.stop("no command is attached");
  }

  private upkeep(): void {
    const { home, log } = this;
    if (!this.server) return;
    pruneIfDue(home, this.server.address, log).catch((error) => log(`Pruning failed: ${messageOf(error)}`));
  }
}

const DAY_MS = 86_400_000;

/** Puts the commits that the server has made so far on the disk. With nothing new to write it costs next to nothing. */
export async function flushDatabase(database: string): Promise<void> {
  const log = await open(`${database}-wal`, "r+");
  await log.datasync().finally(() => log.close());
}

/** Prunes the home's own payload folder, at most once a day. Another store may need secrets that we were not given. */
export async function pruneIfDue(home: string, address: string, log: (text: string) => void): Promise<void> {
  const payloadStore = join(home, "payloads");
  const stamp = serverPaths(home).pruned;
  const last = statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (!existsSync(payloadStore) || Date.now() - last < DAY_MS) return;
  writeFileSync(stamp, new Date().toISOString());
  // The client is most of this process's memory, so it is loaded only when there is work for it.
  const { openLink } = await import("../client/connection.js");
  const { prunePayloads } = await import("../client/prune.js");
  const link = await openLink({ address, namespace: "default" }, { home, payloadStore });
  const { removed } = await prunePayloads(link).finally(link.close);
  log(`Pruned ${plural(removed, "payload")}.`);
}
