// Who is at the other end of a loopback connection, as Linux's /proc tells it.
import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { attempt } from "../core/errors.js";

/**
 * The words that mark a program as confined, with all that it starts. Linux enforces no limit on file locks, but it hands
 * the limit down to every child, shows it to everyone, and lets nobody in a user namespace raise it again.
 */
export const MARK_CONFINED = ["prlimit", "--locks=0", "--"];
const MARKED = /^Max file locks +0 +0 /m;
/** A table that changes while it is read can skip a row. */
const READS = 3;

/** Whether a process is marked as confined. Undefined if we cannot tell. */
const isMarked = (pid: string) => attempt(() => MARKED.test(readFileSync(`/proc/${pid}/limits`, "utf8")));

function holds(pid: string, inode: string): boolean {
  const files = attempt(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return files.some((fd) => attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) === `socket:[${inode}]`);
}

const table = (name: string) => attempt(() => readFileSync(`/proc/self/net/${name}`, "utf8")) ?? "";

/** An IPv4 address and a port, as the tables write them. */
function endpoint(address = "", port = 0): string {
  const bytes = Buffer.from(address.split(".").map(Number).reverse());
  return `${bytes.toString("hex")}:${port.toString(16).padStart(4, "0")}`.toUpperCase();
}

/** The peer's own socket. A socket that has been closed has the inode 0, and is listed as root's whoever made it. */
function socketOfPeer(socket: Socket): { uid: number; inode: string } | undefined {
  const [from, to] = [
    endpoint(socket.remoteAddress, socket.remotePort),
    endpoint(socket.localAddress, socket.localPort),
  ];
  for (let read = 0; read < READS; read++) {
    // Java's clients, among others, reach an IPv4 address through an IPv6 socket.
    for (const [name, prefix] of Object.entries({ tcp: "", tcp6: "0000000000000000FFFF0000" })) {
      const row = table(name).match(`: ${prefix}${from} ${prefix}${to}(?: +\\S+){4} +(\\d+) +\\S+ +(\\d+)`);
      if (row?.[2]) return row[2] === "0" ? undefined : { uid: Number(row[1]), inode: row[2] };
    }
  }
  return undefined;
}

/** Whether this system lists its sockets. Ask while listening, so that there is one to list. */
export const peersAreKnown = (): boolean => /^ *\d+: /m.test(table("tcp"));

/** Whether something on this machine listens on a port. It takes no connection to tell. */
export const isListening = (port: number): boolean =>
  new RegExp(`${endpoint("", port).slice(-5)} [0:]+ 0A `).test(table("tcp") + table("tcp6"));

/** Why a connection is not served, or undefined if it is. Root is served, since it can read the database anyway. */
export function refusal(socket: Socket): string | undefined {
  // Listed first: a sandbox that is gone by now has closed its sockets, and one that starts later has not connected yet.
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  // To a server that runs in a sandbox itself, the sandbox is the machine.
  const confined = isMarked("self") ? [] : pids.filter(isMarked);
  const peer = socketOfPeer(socket);
  if (!peer) return "the system does not say whose connection this is";
  if (peer.uid !== 0 && peer.uid !== process.geteuid?.()) return `this connection is of the user ${peer.uid}`;
  if (!confined.some((pid) => attempt(() => statSync(`/proc/${pid}`).uid) === peer.uid)) return undefined;
  // A confined command has its owner's uid, and can hide its files. So look for a holder that is not confined.
  if (pids.reverse().some((pid) => holds(pid, peer.inode) && isMarked(pid) === false)) return undefined;
  return "a confined command has the network, and this connection cannot be told from that command's";
}
