// Node connects a child through sockets, and on Linux a socket cannot be opened by name: `echo > /dev/stderr` and
// `cat /dev/stdin` fail. So commands get real pipes for their output, and a file for their input.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { constants, mkdtempSync, openSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { attempt } from "../../src/core/errors.js";
import { inTurn, succeeds } from "../../src/system/wait.js";

/** Node can only make a pipe by running `mkfifo`, so one run makes many. */
const BATCH = 32;
const spare: { read: number; write: number }[] = [];

/**
 * A pipe's output, and the descriptor of its input, which the taker closes. The stream closes by itself when no input is
 * left open. Undefined where Node's own sockets will have to do.
 */
export async function takePipe(): Promise<{ stream: Socket; write: number } | undefined> {
  if (process.platform !== "linux") return undefined;
  const pipe = await inTurn("pipes", async () => spare.pop() ?? ((await succeeds(refill())) ? spare.pop() : undefined));
  return pipe && { stream: new Socket({ fd: pipe.read, readable: true, writable: false }), write: pipe.write };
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
  const file = attempt(() => {
    writeFileSync(path, text, { flag: "wx", mode: 0o600 });
    return openSync(path, "r");
  });
  attempt(() => unlinkSync(path));
  return file;
}
