import { existsSync } from "node:fs";
import * as z from "zod";
import { shellEnvironment } from "../../process/environment.js";
import { runProcess } from "../../process/index.js";
import { builtin } from "./builtin.js";

const MAX_OUTPUT_BYTES = 4 * 2 ** 20;

export const shell = builtin({
  name: "shell",
  description:
    "Runs a command in a new shell in the working folder, with no input. Returns its output and errors together, and " +
    "its exit code unless that is 0. A process that it leaves in the background with & lives on.",
  effect: "once",
  input: z.object({
    command: z.string().min(1),
    timeout_seconds: z.number().positive().optional().describe("Ends the command after this long. Default: no limit."),
  }),
  async run({ command, timeout_seconds: seconds }, { folder, secrets, signal }) {
    const { stdout, exitCode, timedOut } = await runProcess({
      command: ["/bin/bash", "/usr/bin/bash"].find((path) => existsSync(path)) ?? "/bin/sh",
      args: ["-c", "--", command],
      cwd: folder,
      env: shellEnvironment(secrets),
      timeoutMs: seconds && seconds * 1000,
      signal,
      maxBytes: MAX_OUTPUT_BYTES,
      mergeOutput: true,
    });
    // `denied` is left out, so that the guards judge the text.
    if (exitCode === 0 && !timedOut) return { text: stdout || "[no output]" };
    // For a signal, this is the code that a shell would report.
    const note = timedOut
      ? `[timed out after ${seconds} s]`
      : `[exit code ${exitCode < 0 ? 128 - exitCode : exitCode}]`;
    return { text: stdout === "" || stdout.endsWith("\n") ? stdout + note : `${stdout}\n${note}`, error: true };
  },
});
