// The usual ways to meet an error of the system: pass over it, or word it for the user.
import { CurfewError, messageOf } from "../core/errors.js";

/** The `code` of a system error, such as "ENOENT". Empty if it has none. */
export function codeOf(error: unknown): string {
  return String((error as NodeJS.ErrnoException | undefined)?.code ?? "");
}

/**
 * What `work` gives, or undefined if it throws, as when a process has ended or a file is not ours to read. With a `code`,
 * any other error is thrown on.
 */
export function attempt<T>(work: () => T, code?: string): T | undefined {
  try {
    return work();
  } catch (error) {
    if (code && codeOf(error) !== code) throw error;
    return undefined;
  }
}

/** What `work` gives. If it throws, the user is told the `problem`, and why. */
export function orFail<T>(problem: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new CurfewError(`${problem}: ${messageOf(error)}`);
  }
}
