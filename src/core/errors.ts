/** A fault that the user can mend. Its message names the cause and the place, and is shown without a stack trace. */
export class CurfewError extends Error {
  override name = "CurfewError";
}

/** The payload store cannot be read or written. Its name is still that of its parent, which callers may test. */
export class PayloadStoreError extends CurfewError {}

/** The message of the store's fault that `error` is or wraps, before or after its way through a history. */
export function storeFaultIn(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const type = "type" in error ? error.type : undefined;
  // In a history, the cause that the SDK wraps has lost its class.
  if (type === "ExternalStorageDriverError" && error.cause instanceof Error) return error.cause.message;
  const own = error instanceof PayloadStoreError || type === PayloadStoreError.name;
  return own ? error.message : storeFaultIn(error.cause);
}
