// A lock between processes that cannot go stale. Its holder listens on a socket, which the system closes when the
// holder dies, so no process id is ever trusted. Each holder publishes its socket in a file numbered one above the last
// holder's. Only one process can create that file, and so nobody has to delete a lock in order to take it.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, linkSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { attempt, failAfter, passOver } from "../core/errors.js";
import { writeWhole } from "./whole-file.js";

/** macOS allows a socket's path 103 bytes and Linux 107. A longer one is cut short without an error. */
const LONGEST_SOCKET_PATH = 100;
const NOBODY_THERE = ["ENOENT", "ECONNREFUSED", "ECONNRESET", "ENOTSOCK"];

/** `held` is false once the folder has been deleted, or another process has taken over. */
export type Lock = NonNullable<Awaited<ReturnType<typeof tryLock>>>;

function generations(folder: string): number[] {
  const names = attempt(() => readdirSync(folder), "ENOENT") ?? [];
  return names.flatMap((name) => (/^\d+\.lock$/.test(name) ? Number.parseInt(name, 10) : []));
}

const latest = (folder: string) => Math.max(0, ...generations(folder));
const lockFile = (folder: string, generation: number) => join(folder, `${generation}.lock`);

function socketOf(folder: string, generation = latest(folder)): string {
  return attempt(() => readFileSync(lockFile(folder, generation), "utf8"), "ENOENT") ?? "";
}

/** A connection to the process that holds the lock, if one does. It closes when that process lets go or dies. */
export async function reachHolder(folder: string, generation = latest(folder)): Promise<Socket | undefined> {
  const path = socketOf(folder, generation);
  if (!path) return undefined;
  const socket = connect({ path });
  // A broken connection also closes, and that is what callers watch.
  return once(socket, "connect").then(() => socket.on("error", () => {}), passOver(...NOBODY_THERE));
}

async function listen(server: Server, folder: string): Promise<string> {
  const name = `curfew-${randomBytes(6).toString("hex")}`;
  let failure: unknown;
  for (const path of [folder, tmpdir(), "/tmp"].map((place) => join(place, `${name}.sock`))) {
    if (Buffer.byteLength(path) > LONGEST_SOCKET_PATH) continue;
    try {
      await once(server.listen(path), "listening");
      // The temporary folder is open to other users, who could otherwise stop the holder under a lax umask.
      chmodSync(path, 0o600);
      return path;
    } catch (error) {
      // Some file systems, such as a virtual machine's shared folders, hold no sockets.
      failure = error;
    }
  }
  throw failure;
}

/** Publishes `path` in the next lock file. False if a live process holds the lock, or got there first. */
async function publish(folder: string, path: string): Promise<boolean> {
  const last = latest(folder);
  const holder = await reachHolder(folder, last);
  holder?.destroy();
  if (holder) return false;
  const writing = writeWhole(lockFile(folder, last + 1), path, { publish: linkSync, flush: false });
  await writing.catch(passOver("EEXIST", "ENOENT"));
  // A process that was held up may also have filled a number which a later holder had cleared away.
  if (socketOf(folder) !== path) return false;
  for (const old of generations(folder).filter((generation) => generation <= last)) {
    const socket = socketOf(folder, old);
    if (/\/curfew-[0-9a-f]{12}\.sock$/.test(socket)) rmSync(socket, { force: true });
    rmSync(lockFile(folder, old), { force: true });
  }
  return true;
}

/** Takes the lock that lives in `folder`, unless another process has it. `onVisit` gets those who reach the holder. */
export async function tryLock(folder: string, onVisit?: (socket: Socket) => void) {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const visitors = new Set<Socket>();
  const server = createServer((socket) => {
    visitors.add(socket);
    socket.on("error", () => {}).on("close", () => visitors.delete(socket));
    if (onVisit) onVisit(socket);
    else socket.resume();
  });
  const release = () => {
    server.close();
    for (const socket of visitors) socket.destroy();
  };
  const path = await listen(server, folder);
  const won = await publish(folder, path).catch(failAfter(release));
  return won ? { held: () => socketOf(folder) === path, release } : void release();
}

/** Runs `work` while holding the lock, first waiting for whoever has it. */
export async function withLock<T>(folder: string, work: () => Promise<T>, onWait?: () => void): Promise<T> {
  for (;;) {
    const lock = await tryLock(folder);
    if (lock) return work().finally(lock.release);
    const holder = await reachHolder(folder);
    if (!holder) continue;
    onWait?.();
    await new Promise((resolve) => holder.resume().once("close", resolve));
  }
}
