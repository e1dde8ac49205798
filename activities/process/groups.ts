// Every process that curfew starts leads a session of its own, so that all it starts in turn can be ended with it.

import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { lazily } from "../../src/core/cached.js";
import { attempt, CurfewError, codeOf, messageOf } from "../../src/core/errors.js";
import { clip } from "../../src/core/text.js";
import { isWithin } from "./fence.js";
import { startWatchdog, stopWatchdog, tellWatchdog } from "./watchdog.js";

/** Between SIGTERM and SIGKILL. */
const GRACE_MS = 500;
/** The system may reuse an id once its group is empty, so empty groups are forgotten this often. */
const SWEEP_MS = 1000;

export interface Command {
  command: string;
  args?: readonly string[];
  cwd?: string;
  /** The whole environment. Default: the worker's. */
  env?: Record<string, string | undefined>;
}

export type ProcessGroup = ReturnType<typeof register>;

const groups = new Map<number, ProcessGroup>();
let sweeper: NodeJS.Timeout | undefined;

/** The process is started before this returns. Rejects with a `CurfewError` if it cannot be. */
export async function startGroup(command: Command, stdio: StdioOptions): Promise<ProcessGroup> {
  try {
    startWatchdog(groups);
    const { args = [], cwd, env } = command;
    const leader = spawn(command.command, args, { cwd, env, stdio, detached: true });
    if (leader.pid === undefined) throw (await once(leader, "error"))[0];
    return register(leader, leader.pid, cwd);
  } catch (error) {
    throw new CurfewError(`Cannot start "${clip(command.command, 200)}": ${whyNot(command, error)}.`, { cause: error });
  }
}

/** Ends every process that was started here, and what those left in the background. More may be started later. */
export async function endAllProcesses(): Promise<void> {
  await Promise.all([...groups.values()].map((group) => group.end()));
  if (groups.size === 0) stopWatchdog();
}

/** The same for those that were started in `folder`, or below it. */
export async function endProcessesIn(folder: string): Promise<void> {
  const within = [...groups.values()].filter(({ cwd }) => cwd && isWithin(cwd, folder));
  await Promise.all(within.map((group) => group.end()));
}

function register(leader: ChildProcess, id: number, cwd?: string) {
  tellWatchdog("+", id);
  const group = {
    leader,
    cwd,
    /** Ends the leader and all that it started. */
    end: lazily(async (): Promise<void> => (groups.get(id) === group ? terminate(id) : undefined)),
    /** Whether any of them is still running. */
    get alive(): boolean {
      return groups.get(id) === group && (signal(id, 0) || sessions().has(id));
    },
  };
  groups.set(id, group);
  sweeper ??= setInterval(sweep, SWEEP_MS).unref();
  return group;
}

async function terminate(id: number): Promise<void> {
  let left = [...new Set([id, ...(sessions().get(id) ?? [])])].filter((each) => signal(each, "SIGTERM"));
  for (let waited = 0; left.length > 0 && waited < GRACE_MS; waited += 20) {
    await sleep(20);
    left = left.filter((each) => signal(each, 0));
  }
  for (const each of left) signal(each, "SIGKILL");
  forget(id);
}

function sweep(): void {
  const empty = [...groups.keys()].filter((id) => !signal(id, 0));
  if (empty.length === 0) return;
  const alive = sessions();
  for (const id of empty) if (!alive.has(id)) forget(id);
}

function forget(id: number): void {
  if (groups.delete(id)) tellWatchdog("-", id);
  if (groups.size > 0) return;
  clearInterval(sweeper);
  sweeper = undefined;
}

/** Whether the group had a process to take the signal. */
export function signal(group: number, name: NodeJS.Signals | 0): boolean {
  return attempt(() => process.kill(-group, name)) ?? false;
}

let scan: Map<number, number[]> | undefined;

/**
 * The process groups in each session, on Linux. `timeout` and shells with job control make groups of their own. One
 * scan serves all callers in a tick, since a cancel may end hundreds of commands at once.
 */
function sessions(): Map<number, number[]> {
  if (scan) return scan;
  scan = new Map();
  process.nextTick(() => {
    scan = undefined;
  });
  if (process.platform !== "linux") return scan;
  for (const pid of attempt(() => readdirSync("/proc"))?.filter((name) => /^\d+$/.test(name)) ?? []) {
    const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "latin1")) ?? "";
    const [, group = 0, session = 0] = /^.*\) \S+ \S+ (\d+) (\d+)/s.exec(stat)?.map(Number) ?? [];
    if (groups.has(session)) scan.set(session, [...(scan.get(session) ?? []), group]);
  }
  return scan;
}

const START_FAULTS: Record<string, string> = {
  EACCES: "permission denied; it may not be an executable file",
  E2BIG: "its arguments are too long",
  ERR_INVALID_ARG_VALUE: "its arguments or environment hold a NUL character",
};

function whyNot({ command, cwd }: Command, error: unknown): string {
  // A missing folder and a missing program give the same code.
  if (cwd && !attempt(() => statSync(cwd).isDirectory())) return `the working folder ${cwd} does not exist`;
  if (command === "") return "the command is empty";
  if (codeOf(error) !== "ENOENT") return START_FAULTS[codeOf(error)] ?? messageOf(error);
  if (/\s/.test(command) && !existsSync(command)) return "there is no such program; its arguments belong in args";
  return command.includes("/") ? "the file, or the interpreter that it names, does not exist" : "it is not on PATH";
}
