// curfew's own errors, and the usual ways to meet any other: pass over it, or word it for the user.
/** A fault that the user can mend. Its message names the cause and the place, and is shown without a stack trace. */
export class CurfewError extends Error {
  override name = "CurfewError";
}

/** The payload store cannot be read or written. Its name is still that of its parent, which callers may test. */
export class PayloadStoreError extends CurfewError {}

/** The message of the store's fault that `error` is or wraps, before or after its way through a history. */
export function storeFaultIn(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  // In a history, the SDK's wrapper and its cause have both lost their classes.
  if (/^Storage driver '\w+' failed to/.test(error.message) && error.cause instanceof Error) return error.cause.message;
  const own = error instanceof PayloadStoreError || ("type" in error && error.type === PayloadStoreError.name);
  return own ? error.message : storeFaultIn(error.cause);
}

/** The message of whatever was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as "ENOENT". Empty if it has none. */
export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code ?? "");
}

/** A system error's code, or a class of errors. */
type Expected = string | (new (...args: never[]) => Error);

/** For a promise's `catch`: gives undefined for an error that is `expected`, and throws any other on. */
export function passOver(...expected: Expected[]): (error: unknown) => undefined {
  return (error) => {
    if (!expected.some((each) => (typeof each === "string" ? codeOf(error) === each : error instanceof each)))
      throw error;
  };
}

/**
 * What `work` gives, or undefined if it throws, as when a process has ended or a file is not ours to read. With `expected`,
 * any other error is thrown on.
 */
export function attempt<T>(work: () => T, expected?: Expected): T | undefined {
  try {
    return work();
  } catch (error) {
    return expected ? passOver(expected)(error) : undefined;
  }
}

/** What `work` gives. If it throws, the user is told the `problem`, and why. */
export function orFail<T>(problem: string, work: () => T, end = ""): T {
  try {
    return work();
  } catch (error) {
    throw new CurfewError(`${problem}: ${messageOf(error)}${end}`);
  }
}

/** For a promise's `catch`: tells the user `lead`, and then why. */
export function failAs(lead: string): (cause: unknown) => Promise<never> {
  return (cause) => Promise.reject(new CurfewError(`${lead} ${messageOf(cause)}`, { cause }));
}

/** For a promise's `catch`: waits for `undo`, and then throws the error on. */
export function failAfter(undo: () => unknown): (error: unknown) => Promise<never> {
  return (error) => Promise.resolve(undo()).then(() => Promise.reject(error));
}
