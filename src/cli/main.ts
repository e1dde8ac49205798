#!/usr/bin/env node
import { CommanderError } from "@commander-js/extra-typings";
import { codeOf } from "../core/errors.js";
import { runProgram } from "./program.js";
import { EXIT, explain, say } from "./terminal.js";

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  if (codeOf(error) === "EPIPE") return EXIT.done;
  say(explain(error));
  return EXIT.failed;
}

// A reader that has gone, such as `head`, is no reason to drop a run.
let unwritten: Error | undefined;
process.stdout.on("error", (error) => {
  if (codeOf(error) !== "EPIPE") unwritten ??= error;
});
process.stderr.on("error", () => {});

const flush = (stream: NodeJS.WriteStream) => new Promise((resolve) => stream.write("", () => setImmediate(resolve)));
const code = await runProgram(process.argv.slice(2)).catch(exitCodeOf);
await flush(process.stdout);
if (unwritten) say(`Cannot write to standard output: ${unwritten.message}`);
await flush(process.stderr);
// Long polls and idle sockets would keep the process for a while yet.
process.exit(unwritten ? code || EXIT.failed : code);
