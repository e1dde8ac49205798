import type { CurfewWorker } from "../../worker/curfew-worker.js";
import { type Connected, loadWorker } from "./context.js";
import { commandLine } from "./hints.js";
import type { Work } from "./launch.js";

/** Starts the worker in this command's own process. */
export async function startWorker(here: Connected, taskQueue: string, { served, launch }: Work): Promise<CurfewWorker> {
  const { link, reporter, flags } = here;
  const { address, namespace } = flags;
  return (await loadWorker()).CurfewWorker.start(link, {
    taskQueue,
    files: [served],
    cwd: launch.cwd,
    // A script that read from the terminal would take the keys meant for a question, or be stopped by the shell.
    inheritStdin: !process.stdin.isTTY,
    warn: reporter.warn,
    commandLine: (words) => commandLine(words, { address, namespace }),
  });
}
