import * as z from "zod";
import { settlesWithin } from "../../../src/system/wait.js";
import type { RunResult } from "../../../src/tools/types.js";
import { withheldNote } from "../../process/environment.js";
import type { Fence } from "../../process/fence.js";
import { Running } from "../../process/index.js";
import type { Refusals } from "../../process/proxy.js";
import { exitNote, shellProcess, withRefusals } from "../../process/shell.js";
import { type BuiltinCall, builtin } from "./builtin.js";

/** How long one call waits for a command: half the session's time, within these bounds. */
const WAIT_MS = { least: 10_000, most: 120_000 };

interface ShellJob {
  running: Running;
  /** The call that started it. */
  call: BuiltinCall;
  command: string;
  timeoutSeconds?: number;
  refusals?: Refusals;
}

/** The commands that calls have left running, by their process ids. */
const jobs = new Map<number, ShellJob>();

export const shell = builtin({
  name: "shell",
  description:
    "Runs a command in a new shell in the working folder, with no input. Returns its output and errors together, and " +
    "its exit code unless that is 0. A command that takes long is left running as a job, and you get its output so " +
    "far. A process that it leaves in the background with & lives on until your task ends.",
  effect: "once",
  input: z.object({
    command: z.string().optional().describe("The command to run. Give either this or job."),
    timeout_seconds: z.number().positive().optional().describe("Ends the command after this long. Default: no limit."),
    job: z.number().int().optional().describe("The number of a job that an earlier call left running."),
    action: z.enum(["wait", "read", "end"]).optional().describe("What to do with the job. Default: wait."),
  }),
  tends: ({ command, job }) => !command && job !== undefined,
  run({ command, timeout_seconds, job, action = "wait" }, call) {
    if (command) return start(command, timeout_seconds, call);
    if (job === undefined)
      throw new Error("Error: invalid arguments, so the call did not run. Give a command, or a job.");
    return tend(job, action, call);
  },
});

function waitMs({ deadline = Number.POSITIVE_INFINITY }: BuiltinCall): number {
  return Math.max(WAIT_MS.least, Math.min(WAIT_MS.most, (deadline - Date.now()) / 2));
}

async function start(command: string, timeoutSeconds: number | undefined, call: BuiltinCall): Promise<RunResult> {
  const { refusals, ...options } = await shellProcess(command, call, timeoutSeconds);
  const running = await Running.start(options);
  const job = { running, call, command, timeoutSeconds, refusals };
  if (await running.during(settlesWithin(running.exited, waitMs(call)))) return ended(job);
  const number = running.group.leader.pid ?? 0;
  jobs.set(number, job);
  call.owner?.whenClosed(() => jobs.delete(number));
  return stillRunning(job, number);
}

async function tend(number: number, action: "wait" | "read" | "end", call: BuiltinCall): Promise<RunResult> {
  const job = jobs.get(number);
  if (!job || job.call.owner?.id !== call.owner?.id)
    throw new Error(`There is no job ${number}. It has been reported as ended, or was ended when its worker stopped.`);
  const { running } = job;
  if (action === "end") await running.group.end();
  if (!(await settlesWithin(running.exited, action === "read" ? 0 : waitMs(call))))
    return { ...stillRunning(job, number), ...(action === "wait" && { pending: true }) };
  jobs.delete(number);
  return action === "end" ? outputOf(job, "[ended]") : ended(job);
}

const noted = (output: string, note: string): string => `${output}${/(^|\n)$/.test(output) ? "" : "\n"}${note}`;

/** What a command has written since it was last read, and then `note`. */
function outputOf({ running, refusals }: ShellJob, note: string | false): RunResult {
  const { stdout, truncated } = running.take();
  const text = note ? noted(stdout, note) : stdout || "[no output]";
  return withRefusals({ text, ...(truncated && { partial: true }) }, refusals);
}

function stillRunning(job: ShellJob, number: number): RunResult {
  const note =
    `[still running as job ${number}. Call shell with {"job": ${number}} to wait for it, and add "action": "read" ` +
    'for its new output at once, or "action": "end" to end it. You can run other commands meanwhile.]';
  return outputOf(job, note);
}

const NO_WRITING = /read-only file system|\bEROFS\b|device or resource busy/i;
const NO_NETWORK =
  /network is unreachable|\bENETUNREACH\b|\bEAI_AGAIN\b|could not resolve|name resolution|curl: \(7\)(?!.*(localhost|127\.0\.0\.1))/i;
/** A refusal that is further from the end is one line in a log, and not why the command failed. */
const LAST_WORDS = 1500;

/** What the sandbox has refused a command that failed, if anything. */
function refusalIn(output: string, { network }: Fence): string | undefined {
  const end = output.slice(-LAST_WORDS);
  if (NO_WRITING.test(end))
    return "[The sandbox lets commands write only in the working folder and /tmp, and not in .git.]";
  if (network === true || !NO_NETWORK.test(end)) return undefined;
  return `[The sandbox has no network${network ? ", but for the listed hosts through the proxy in HTTPS_PROXY" : ""}.]`;
}

async function ended(job: ShellJob): Promise<RunResult> {
  const { running, timeoutSeconds, command, call } = job;
  const exitCode = await running.exited;
  const note = running.timedOut ? `[timed out after ${timeoutSeconds} s]` : exitCode !== 0 && exitNote(exitCode);
  // `denied` is left open, so that the guards judge the text.
  const output = { denied: undefined, ...outputOf(job, note) };
  if (!note) return call.fence && !output.denied && NO_WRITING.test(output.text) ? { ...output, worked: true } : output;
  const missed = withheldNote(call, `${command} ${output.text}`);
  if (missed) output.text = noted(output.text, missed);
  const refusal = call.fence && refusalIn(output.text, call.fence);
  return { ...output, error: true, ...(refusal && { text: noted(output.text, refusal), denied: true }) };
}
