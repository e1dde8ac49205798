// Starts what a model can choose or change the code of: its own commands, a check, a worktree's setup.
import { existsSync, realpathSync } from "node:fs";
import type { Owner, RunResult } from "../../src/tools/types.js";
import { commandEnvironment, type EnvironmentRules } from "./environment.js";
import type { Fence } from "./fence.js";
import type { ProcessOptions } from "./index.js";
import type { Refusals } from "./proxy.js";
import { sandboxOf } from "./sandbox.js";

const MAX_OUTPUT_BYTES = 16 * 2 ** 20;
const SHELL = ["/bin/bash", "/usr/bin/bash"].find((path) => existsSync(path)) ?? "/bin/sh";

/** Where commands run. */
export interface Workplace {
  folder: string;
  /** Absent: they are not confined. */
  fence?: Fence;
  /** The secret variables that they get all the same. */
  passEnv?: readonly string[];
  /** Call it before a program that is not confined works there. */
  disarm?(): void;
}

export interface ShellCall extends Workplace, EnvironmentRules {
  signal: AbortSignal;
  owner?: Owner;
}

type ShellProcess = ProcessOptions & { refusals?: Refusals };

export async function shellProcess(line: string, call: ShellCall, seconds?: number): Promise<ShellProcess> {
  const { folder, fence, signal, owner } = call;
  const env = commandEnvironment(call);
  const [timeoutMs, onLeft] = [seconds && seconds * 1000, owner?.whenClosed];
  const common = { cwd: folder, signal, timeoutMs, maxBytes: MAX_OUTPUT_BYTES, mergeOutput: true, onLeft };
  if (!fence) return { ...common, command: SHELL, args: ["-c", "--", line], env };
  if (!owner) throw new Error("A confined command needs an owner.");
  return { ...common, ...(await inSandbox([SHELL, "-c", "--", line], env, folder, fence, owner)) };
}

/** The command that runs `words` in `folder`, within the owner's sandbox. */
export async function inSandbox(words: string[], env: NodeJS.ProcessEnv, folder: string, fence: Fence, owner: Owner) {
  const inFolder = [SHELL, "-c", 'cd -- "$1" && shift && exec "$@"', SHELL, realpathSync(folder)];
  const { enter, admit } = await sandboxOf(owner, fence, SHELL);
  const [command = "", ...args] = [...enter, ...inFolder, ...words];
  const refusals: Refusals = new Map();
  return { command, args, env: admit?.(env, refusals) ?? env, refusals };
}

/** A host that the proxy refused is a denial, whatever the command made of that. Each is told of once. */
export function withRefusals(result: RunResult, refusals?: Refusals, counts = (_host: string) => true): RunResult {
  const notes = [...(refusals ?? [])].flatMap(([host, note]) => (counts(host) && refusals?.delete(host) ? note : []));
  if (notes.length === 0) return result;
  return { ...result, text: [result.text.trimEnd(), ...notes].join("\n"), denied: true, worked: refusals?.served };
}

/** For a signal, this is the code that a shell would report. */
export const exitNote = (code: number): string => `[exit code ${code < 0 ? 128 - code : code}]`;
