import type { ChildProcess } from "node:child_process";
import { closeSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import { settlesWithin, untilAborted } from "../../src/system/wait.js";
import { Capture } from "./capture.js";
import { type Command, type Group, startGroup } from "./groups.js";
import { inputFile, takePipe } from "./pipes.js";

export { endAllProcesses } from "./groups.js";

/** How much of each stream is kept, unless `maxBytes` says otherwise. */
export const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
/** How long output is still read after the command has exited, if something in the background holds its pipes. */
const DRAIN_MS = 200;

export interface ProcessOptions extends Command {
  /** Text to read, or the worker's own standard input. Default: none. */
  stdin?: string | { inherit: true };
  timeoutMs?: number;
  signal?: AbortSignal;
  maxBytes?: number;
  /** Standard error goes into `stdout` too, in the order written. */
  mergeOutput?: boolean;
}

export interface ProcessResult {
  stdout: string;
  stderr: string;
  /** The negative of the signal's number, if one killed it. */
  exitCode: number;
  timedOut: boolean;
  /** A stream passed `maxBytes`, and a note stands in place of its middle. */
  truncated: boolean;
}

/**
 * Runs a program to its end. What it leaves in the background lives on until the worker ends. Rejects with a
 * `CurfewError` if it cannot start, and with the signal's reason, at once, if that aborts.
 */
export async function runProcess(options: ProcessOptions): Promise<ProcessResult> {
  const { group, streams } = await launch(options);
  const stdout = new Capture(options.maxBytes ?? MAX_OUTPUT_BYTES);
  const stderr = options.mergeOutput ? stdout : new Capture(options.maxBytes ?? MAX_OUTPUT_BYTES);
  const closed = Promise.all(streams.map((stream, index) => collect(stream, index === 0 ? stdout : stderr)));
  const exited = exitCodeOf(group.leader);
  try {
    const inTime = options.timeoutMs === undefined ? exited.then(() => true) : settlesWithin(exited, options.timeoutMs);
    const timedOut = !(await untilAborted(inTime, options.signal));
    if (timedOut) await group.end();
    const exitCode = await untilAborted(exited, options.signal);
    await settlesWithin(closed, DRAIN_MS);
    return {
      stdout: stdout.text(),
      stderr: options.mergeOutput ? "" : stderr.text(),
      exitCode,
      timedOut,
      truncated: stdout.truncated || stderr.truncated,
    };
  } catch (error) {
    void group.end();
    throw error;
  } finally {
    // Closing the pipes would kill a server in the background at its next line of log.
    for (const stream of streams) stream.removeAllListeners("data").resume().unref();
    group.leader.stdin?.destroy();
  }
}

async function launch(options: ProcessOptions): Promise<{ group: Group; streams: Socket[] }> {
  const { stdin } = options;
  const out = await takePipe();
  const err = options.mergeOutput ? out : await takePipe();
  const [outStream, errStream] = [out, err === out ? undefined : err].map(
    (pipe) => pipe && new Socket({ fd: pipe.read, readable: true, writable: false }),
  );
  const file = typeof stdin === "string" ? inputFile(stdin) : undefined;
  const input = typeof stdin === "string" ? (file ?? "pipe") : stdin ? "inherit" : "ignore";
  try {
    options.signal?.throwIfAborted();
    const group = await startGroup(options, [input, out?.write ?? "pipe", err?.write ?? "pipe"]);
    const { leader } = group;
    // A program need not read its input.
    leader.stdin?.on("error", () => {}).end(stdin);
    const streams = [outStream ?? leader.stdout, errStream ?? leader.stderr];
    return { group, streams: streams.filter((stream) => stream instanceof Socket) };
  } catch (error) {
    outStream?.destroy();
    errStream?.destroy();
    throw error;
  } finally {
    for (const descriptor of new Set([file, out?.write, err?.write]))
      if (descriptor !== undefined) closeSync(descriptor);
  }
}

function collect(stream: Socket, capture: Capture): Promise<unknown> {
  stream.on("data", (chunk: Buffer) => capture.add(chunk)).on("error", () => {});
  return new Promise((resolve) => stream.once("close", resolve));
}

function exitCodeOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve) => {
    child.once("exit", (code, signal) => resolve(signal ? -constants.signals[signal] : (code ?? 0)));
  });
}
