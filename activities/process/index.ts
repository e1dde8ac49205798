import { closeSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { failAfter } from "../../src/core/errors.js";
import { settlesWithin, untilAborted } from "../../src/system/wait.js";
import { Capture } from "./capture.js";
import { type Command, type ProcessGroup, startGroup } from "./groups.js";
import { inputFile, takePipe } from "./pipes.js";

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
  /** Given the means to end what the program leaves running. Otherwise that lives on until the worker ends. */
  onLeft?(end: () => unknown): void;
}

/** A program that has been started, and what it has written. */
export class Running {
  /** The exit code, or the negative of the signal's number if one killed it. */
  readonly exited: Promise<number>;
  timedOut = false;
  private captures: Capture[] = [];

  private constructor(
    readonly group: ProcessGroup,
    streams: Socket[],
    private readonly options: ProcessOptions,
  ) {
    this.take();
    const closed = streams.map((stream, index) => {
      stream.on("data", (chunk: Buffer) => this.captures[options.mergeOutput ? 0 : index]?.add(chunk));
      return new Promise((resolve) => stream.on("error", () => {}).once("close", resolve));
    });
    this.exited = this.finish(Promise.all(closed)).finally(() => {
      // Closing the pipes would kill a server in the background at its next line of log.
      for (const stream of streams) stream.removeAllListeners("data").resume().unref();
      group.leader.stdin?.destroy();
    });
  }

  /** Rejects with a `CurfewError` if it cannot start. */
  static async start(options: ProcessOptions): Promise<Running> {
    const { stdin } = options;
    const out = await takePipe();
    const err = options.mergeOutput ? out : await takePipe();
    const file = typeof stdin === "string" ? inputFile(stdin) : undefined;
    const input = typeof stdin === "string" ? (file ?? "pipe") : stdin ? "inherit" : "ignore";
    try {
      options.signal?.throwIfAborted();
      const group = await startGroup(options, [input, out?.write ?? "pipe", err?.write ?? "pipe"]);
      const { leader } = group;
      // A program need not read its input.
      leader.stdin?.on("error", () => {}).end(stdin);
      const streams = new Set([out?.stream ?? leader.stdout, err?.stream ?? leader.stderr]);
      return new Running(group, [...streams] as Socket[], options);
    } finally {
      for (const descriptor of new Set([file, out?.write, err?.write]))
        if (descriptor !== undefined) closeSync(descriptor);
    }
  }

  /** What it has written since this was last called. With `truncated`, a note stands in place of a stream's middle. */
  take() {
    const { captures, options } = this;
    this.captures = [1, 2].map(() => new Capture(options.maxBytes ?? MAX_OUTPUT_BYTES));
    const [stdout = "", stderr = ""] = captures.map((capture) => capture.text());
    return { stdout, stderr, truncated: captures.some(({ truncated }) => truncated) };
  }

  /** Waits for `work`. If the signal aborts first, the program is ended. */
  async during<Result>(work: Promise<Result>): Promise<Result> {
    const result = await untilAborted(work, this.options.signal).catch(failAfter(() => void this.group.end()));
    if (this.options.onLeft && this.group.alive) this.options.onLeft(this.group.end);
    return result;
  }

  private async finish(closed: Promise<unknown>): Promise<number> {
    const { timeoutMs } = this.options;
    const exited = new Promise<number>((resolve) => {
      this.group.leader.once("exit", (code, signal) => resolve(signal ? -constants.signals[signal] : (code ?? 0)));
    });
    this.timedOut = timeoutMs !== undefined && !(await settlesWithin(exited, timeoutMs));
    if (this.timedOut) await this.group.end();
    await exited;
    await settlesWithin(closed, DRAIN_MS);
    return exited;
  }
}

/**
 * Runs a program to its end. Rejects with a `CurfewError` if it cannot start, and with the signal's reason, at once,
 * if that aborts.
 */
export async function runProcess(options: ProcessOptions) {
  const running = await Running.start(options);
  const exitCode = await running.during(running.exited);
  return { ...running.take(), exitCode, timedOut: running.timedOut };
}
