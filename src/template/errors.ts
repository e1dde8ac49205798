import { CurfewError } from "../core/errors.js";

/** A template, a condition or a value that cannot be read or evaluated. */
export class TemplateError extends CurfewError {
  override name = "TemplateError";
  /** From 1, within the template. A fault in an included template is placed at the tag that includes it. */
  line?: number;
  column?: number;
  /** What to write instead. */
  hint?: string;
  /** The offset in the source, known before the line and column are. */
  at?: number;
}

/** A bound was passed. Unlike other faults, it never means "then treat the text as plain text". */
export class BoundError extends TemplateError {}

export function fail(message: string): never {
  throw new TemplateError(message);
}

export function failAt(at: number, message: string, hint?: string): never {
  throw Object.assign(new TemplateError(message), { at, hint });
}

/** Gives a fault the offset `at`, unless something nearer to its cause already has. */
export function placed(error: unknown, at: number): unknown {
  if (error instanceof TemplateError) error.at ??= at;
  return error;
}
