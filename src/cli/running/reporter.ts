import { appendFileSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, orFail } from "../../core/errors.js";
import type { CurfewEvent } from "../../core/events.js";
import { homePath, openHome } from "../../system/home.js";
import { runFile } from "../../system/run-files.js";
import { safe } from "../../system/safe.js";
import type { LaunchFlags } from "../flags.js";
import { asciiJson } from "../terminal.js";

export function logPath(id: string, kind: "log" | "jsonl"): string {
  openHome(homePath());
  return runFile(homePath(), id, kind);
}

/** Opens a log for appending. It holds what models and tools wrote, so only its owner may read it. */
export function openLog(path: string): number {
  return orFail(`Cannot write the log ${path}`, () => {
    mkdirSync(dirname(path), { recursive: true });
    return openSync(path, "a", 0o600);
  });
}

/** All that `run` and `resume` write besides the result: words or JSON events on standard error, and the log file. */
export class Reporter {
  /** The run's id, once it has one. */
  id = "";
  /** Writes whole lines. A view that redraws puts its own here. */
  write = (lines: string): void => void process.stderr.write(`${lines}\n`);
  log?: number;

  constructor(private readonly flags: LaunchFlags) {}

  startLog(): void {
    const { logFile } = this.flags;
    if (logFile === undefined) return;
    const path = logFile === "auto" ? logPath(this.id, "jsonl") : logFile;
    this.log = openLog(path);
    if (logFile === "auto") this.tell(`The log is ${path}`);
  }

  /** Writes a message that `--silent` leaves out. */
  readonly tell = (text: string): void => {
    if (!this.flags.silent) this.warn(text);
  };

  readonly warn = (text: string): void => {
    this.record({ type: "notice", id: this.id, at: new Date().toISOString(), text });
    if (!this.flags.json) this.write(safe(text));
  };

  /** Passes an event on to those who read JSON. */
  record(event: CurfewEvent): void {
    if (this.flags.json && event.type !== "message") this.write(asciiJson(event));
    if (this.log === undefined) return;
    try {
      appendFileSync(this.log, `${asciiJson(event)}\n`);
    } catch (error) {
      this.log = undefined;
      this.warn(`Cannot write the log, and the run goes on without it: ${messageOf(error)}`);
    }
  }
}
