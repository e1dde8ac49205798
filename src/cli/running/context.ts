import { connectBy } from "../connect.js";
import type { LaunchFlags } from "../flags.js";
import { exitCodeFor, Interrupted, Signals } from "../signals.js";
import { EXIT, explain } from "../terminal.js";
import { Reporter } from "./reporter.js";

/** What every stage of `run` and `resume` has at hand. */
export interface CommandContext {
  flags: LaunchFlags;
  reporter: Reporter;
  signals: Signals;
}

export type Connected = Awaited<ReturnType<typeof connected>>;

export const loadWorker = () => import("../../worker/curfew-worker.js");
export const loadStart = () => import("../../client/start.js");

/** Gives the exit code of `work`, and reports what it throws in the form that the flags ask for. */
export async function inContext(
  flags: LaunchFlags,
  work: (context: CommandContext) => Promise<number>,
): Promise<number> {
  const reporter = new Reporter(flags);
  try {
    return await work({ flags, reporter, signals: new Signals() });
  } catch (error) {
    if (error instanceof Interrupted) return exitCodeFor(error.signal);
    reporter.warn(explain(error));
    return EXIT.failed;
  }
}

export async function connected(context: CommandContext, role?: "client") {
  const { flags, reporter, signals } = context;
  const preload = role || flags.detach || flags.taskQueue ? loadStart : loadWorker;
  const link = await signals.race(connectBy(flags, reporter.tell, preload));
  await signals.race(loadStart());
  // A signal that came while modules were loading is delivered only when the event loop next turns.
  await signals.race(new Promise((resolve) => setImmediate(() => setImmediate(resolve))));
  return { ...context, link };
}
