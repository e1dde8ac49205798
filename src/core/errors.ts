/** A fault that the user can mend. Its message names the cause and the place, and is shown without a stack trace. */
export class CurfewError extends Error {
  override name = "CurfewError";
}
