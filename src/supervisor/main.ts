// The background process behind the embedded server. Its standard error is the log file.

import { fstatSync, ftruncateSync, writeSync } from "node:fs";
import { attempt, messageOf } from "../core/errors.js";
import { Supervisor } from "./supervisor.js";

const LARGEST_LOG = 5 * 2 ** 20;

function write(text: string): void {
  // A full disk is no reason to take the server down.
  attempt(() => {
    if (fstatSync(2).size > LARGEST_LOG) ftruncateSync(2);
    writeSync(2, `${text.trimEnd()}\n`);
  });
}

const [home = "", program = "", idleMs] = process.argv.slice(2);
const log = (text: string) => write(`${new Date().toISOString()} ${text}`);
const supervisor = new Supervisor(home, program, Number(idleMs), log);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => supervisor.stop(`got ${signal}`));

await supervisor.run().catch((error) => {
  write(messageOf(error));
  process.exit(1);
});
process.exit(0);
