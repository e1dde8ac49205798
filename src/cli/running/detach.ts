import { fork } from "node:child_process";
import { once } from "node:events";
import { closeSync } from "node:fs";
import { devNull } from "node:os";
import { CurfewError } from "../../core/errors.js";
import { packagePath } from "../../system/paths.js";
import type { Connected } from "./context.js";
import { commandLine, serverArguments } from "./hints.js";
import type { Work } from "./launch.js";
import { logPath, openLog } from "./reporter.js";

export const MAIN = packagePath("dist/src/cli/main.js");

/** Tells the command that detached this one, if any did, that it may leave. */
export function announceReady(): void {
  if (process.connected) process.send?.("ready", () => {});
}

/**
 * Starts this command again in the background, to carry the run on, and waits until its worker is up. It finds the
 * inputs in the history and the keys in its environment, so its command line holds neither.
 */
export async function detach({ reporter, flags, link }: Connected, work: Work) {
  const { id } = reporter;
  const { provider, model, builtinTools } = work.launch;
  const passed = { id, provider, model, "builtin-tools": builtinTools?.join(), "log-file": flags.logFile };
  const options = Object.entries(passed).flatMap(([name, value]) => (value ? [`--${name}=${value}`] : []));
  const args = ["run", work.served.plan.files[0].file, ...options, ...serverArguments(flags)];
  // A log would hold in plain text what a codec hides.
  const log = link.dataConverter.payloadCodecs?.length ? undefined : logPath(id, "log");
  const output = openLog(log ?? devNull);
  const child = fork(MAIN, args, { detached: true, stdio: ["ignore", output, output, "ipc"] });
  closeSync(output);
  const [first] = await Promise.race([once(child, "message"), once(child, "exit")]).catch((error) => [error]);
  if (first === "ready" || first === 0) return { pid: child.pid, log };
  const problem = first instanceof Error ? first.message : log ? `see ${log}` : `it ended with ${first}.`;
  const again = commandLine(["resume", id], flags);
  throw new CurfewError(`The background worker did not start: ${problem}\nThe run stays open. Carry on with: ${again}`);
}
