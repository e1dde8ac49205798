import { existsSync } from "node:fs";
import * as z from "zod";
import { runProcess } from "../../process/index.js";
import { builtin } from "./builtin.js";

const MAX_OUTPUT_BYTES = 4 * 2 ** 20;

/** The providers' variables, Temporal's credentials, the payload store's, and curfew's own. */
const WITHHELD = [
  /^(OPENAI|AZURE_OPENAI|ANTHROPIC|COPILOT)_/,
  /^(AZURE|CLAUDE|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|GOOGLE_VERTEX)_API_KEY$/,
  /^(GOOGLE_APPLICATION_CREDENTIALS|CLAUDE_CODE_OAUTH_TOKEN|GITHUB_TOKEN|GH_TOKEN|GITHUB_COPILOT_API_TOKEN)$/,
  /^TEMPORAL_(API_KEY$|CODEC_AUTH$|TLS_|GRPC_META)/,
  /^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)$/,
  /^CURFEW_.*(KEY|SECRET|TOKEN|PASSWORD)/,
];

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

function shellEnvironment(secrets: string[]): Record<string, string> {
  const variables = Object.entries(process.env as Record<string, string>);
  const withheld = (name: string) => WITHHELD.some((pattern) => pattern.test(name));
  const keys = variables.filter(([name]) => withheld(name) && /(KEY|TOKEN)$/.test(name)).map(([, value]) => value);
  // A stand-in such as "x", which local model servers take, is part of almost any value.
  const holds = (value: string, secret: string) => (secret.length < 8 ? value === secret : value.includes(secret));
  const hidden = [...secrets, ...keys].filter(Boolean);
  return Object.fromEntries(
    variables.filter(([name, value]) => !withheld(name) && !hidden.some((secret) => holds(value, secret))),
  );
}
