import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, linkSync, mkdirSync, readFileSync, statfsSync, statSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { attempt, CurfewError, orFail } from "../core/errors.js";
import { hash } from "../core/hash.js";
import { clip } from "../core/text.js";
import { writeWholeSync } from "./whole-file.js";

/** The layout of the home folder. A release that changes the layout raises this, and migrates in `openHome`. */
const FORMAT = 1;
const STICKY = 0o1000;
/** One write of the server's may take this many bytes. */
const LEAST_ROOM = 2 * 2 ** 20;

function xdgFolder(variable: string, fallback: string): string {
  const base = process.env[variable];
  // The XDG specification says to ignore a relative path.
  return join(base && isAbsolute(base) ? base : join(homedir(), fallback), "curfew");
}

/** Where curfew keeps what must not be lost. Nothing is created. */
export function homePath(home?: string): string {
  return resolve(home || process.env.CURFEW_HOME || xdgFolder("XDG_DATA_HOME", ".local/share"));
}

/** Where curfew keeps what it can fetch again. Nothing is created. */
export function cachePath(): string {
  return xdgFolder("XDG_CACHE_HOME", ".cache");
}

/** Says so if the home's disk is full. The embedded server then says only "shard status unknown", and can write no log. */
export function fullDisk(home: string): string | undefined {
  const disk = attempt(() => statfsSync(home));
  if (!disk) return undefined;
  const bytes = disk.bsize * (process.getuid?.() === 0 ? disk.bfree : disk.bavail);
  // A file system that does not count blocks or files gives a total of 0.
  if ((disk.blocks === 0 || bytes >= LEAST_ROOM) && (disk.files === 0 || disk.ffree > 0)) return undefined;
  return `The disk that holds ${home} is full, so the embedded server cannot save anything. Free some space there.`;
}

/** Makes the home folder if need be, closes it to other users, and checks its format. Call it before writing there. */
export function openHome(home: string): void {
  const open = (): string => {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    const { mode, uid } = statSync(home);
    // A shared folder such as /tmp, or a volume that belongs to someone else, is not ours to close.
    if (mode & 0o077 && !(mode & STICKY) && uid === process.getuid?.()) chmodSync(home, 0o700);
    const file = join(home, "format");
    const written = attempt(() => readFileSync(file, "utf8").trim(), "ENOENT");
    if (written === undefined) writeWholeSync(file, `${FORMAT}\n`);
    return written ?? String(FORMAT);
  };
  const found = orFail(`Cannot keep curfew's data in ${home}`, open, ". Set CURFEW_HOME to another folder.");
  if (found === String(FORMAT)) return;
  throw new CurfewError(
    `${home} is in format "${clip(found, 20)}", and this curfew reads format ${FORMAT}. ` +
      "Upgrade curfew, or set CURFEW_HOME to another folder.",
  );
}

const MACHINE_ID = "/etc/machine-id";

/**
 * The name by which `runtime.affinity` knows this machine's disk. It is made once and kept in the home folder, since a
 * laptop's host name changes with its network, and a container's with each start.
 */
export function hostName(home?: string): string {
  // A worker on a server of its own need not have a home that it can write to.
  return process.env.CURFEW_HOST || (attempt(() => keptName(homePath(home))) ?? hostname());
}

function keptName(home: string): string {
  // Machines may share a home over the network.
  const machine = existsSync(MACHINE_ID) ? readFileSync(MACHINE_ID, "utf8").trim() : "";
  const file = join(home, machine ? `host-${hash(machine)}` : "host");
  if (!existsSync(file)) {
    openHome(home);
    const name = `${hostname().slice(0, 40)}-${randomBytes(3).toString("hex")}`;
    // Unlike a rename, a link leaves in place the name that another worker has just made.
    attempt(() => writeWholeSync(file, `${name}\n`, { publish: linkSync }), "EEXIST");
  }
  return readFileSync(file, "utf8").trim();
}
