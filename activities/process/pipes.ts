// Node connects a child through sockets, and on Linux a socket cannot be opened by name: `echo > /dev/stderr` and
// `cat /dev/stdin` fail. So commands get real pipes for their output, and a file for their input.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, constants, mkdtempSync, openSync, rmSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { succeeds } from "../../src/system/wait.js";

/** Two file descriptors, which the taker closes. */
export interface Pipe {
  read: number;
  write: number;
}

/** Node can only make a pipe by running `mkfifo`, so one run makes many. */
const BATCH = 32;
const spare: Pipe[] = [];
let refilling: Promise<boolean> | undefined;

/** Undefined where Node's own sockets will have to do. */
export async function takePipe(): Promise<Pipe | undefined> {
  if (process.platform !== "linux") return undefined;
  while (spare.length === 0) {
    refilling ??= succeeds(refill()).finally(() => {
      refilling = undefined;
    });
    if (!(await refilling)) break;
  }
  return spare.pop();
}

async function refill(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "curfew-pipes-"));
  try {
    const paths = Array.from({ length: BATCH }, (_, index) => `${folder}/${index}`);
    await promisify(execFile)("mkfifo", paths);
    for (const path of paths) {
      const read = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      spare.push({ read, write: openSync(path, constants.O_WRONLY) });
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A descriptor of a nameless file that holds `text`, or undefined if there is no room for one. */
export function inputFile(text: string): number | undefined {
  const path = join(tmpdir(), `curfew-input-${randomUUID()}`);
  let file: number | undefined;
  try {
    file = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    const bytes = Buffer.from(text);
    // A write at a given position leaves the descriptor at the start, where the child reads from.
    for (let at = 0; at < bytes.length; ) at += writeSync(file, bytes, at, bytes.length - at, at);
    return file;
  } catch {
    if (file !== undefined) closeSync(file);
    return undefined;
  }
}
