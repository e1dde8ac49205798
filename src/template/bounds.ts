// How a template fails: by a fault of its own, or by passing a bound.
// Work is counted, never timed, so that a template which passes a bound does so again when its workflow is replayed.
// Evaluation is synchronous, so one meter serves the module and no function has to pass it on.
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

/** Levels of evaluation or of data. They fit in Node's stack with room to spare. */
export const MAX_DEPTH = 1000;
/** UTF-16 units in one string, the output included. */
const MAX_TEXT = 64 * 1024 * 1024;
/** The work that one template may do. A step is about a tenth of a microsecond. Open runs replay by it. */
const MAX_STEPS = 15_000_000;

// Reading a global is slow inside a `vm` context, where workflows run.
const { min } = Math;

/** A step is one node evaluated, one item visited, or 16 characters copied. */
const meter = {
  running: false,
  stepsLeft: 0,
  stepsTaken: 0,
  depth: 0,
  longestJoined: 0,
  cleanups: [] as (() => void)[],
};

/** Runs `work` on a fresh meter, or on the current one if it is part of other bounded work. */
export function bounded<T>(work: () => T): T {
  if (meter.running) return work();
  meter.running = true;
  meter.stepsLeft = MAX_STEPS;
  meter.depth = 0;
  meter.longestJoined = 0;
  try {
    return work();
  } catch (error) {
    // The bounds come first, unless the caller had nearly used up the stack.
    if (error instanceof RangeError) throw new BoundError(`The template is too large to evaluate: ${error.message}.`);
    throw error;
  } finally {
    meter.running = false;
    meter.stepsTaken += MAX_STEPS - Math.max(meter.stepsLeft, 0);
    for (const cleanup of meter.cleanups.splice(0)) cleanup();
  }
}

/** What bounded `work` gives, or undefined at a fault. Passing a bound is still thrown. */
export function boundedOrNothing<T>(work: () => T): T | undefined {
  try {
    return bounded(work);
  } catch (error) {
    if (error instanceof TemplateError && !(error instanceof BoundError)) return undefined;
    throw error;
  }
}

/** The steps of all bounded work so far. Workflows pause by it, so a change in what a step costs needs new rules. */
export function stepsTaken(): number {
  return meter.stepsTaken;
}

/** Calls `cleanup` when the current bounded work ends, however it ends. */
export function afterwards(cleanup: () => void): void {
  meter.cleanups.push(cleanup);
}

export function spend(steps: number): void {
  meter.stepsLeft -= steps;
  if (meter.stepsLeft < 0)
    throw new BoundError(`The template does too much work: the limit is ${MAX_STEPS / 1e6} million steps.`);
}

/** Goes down, by more than one level for work that takes much stack. A fault ends all bounded work, so `leave` needs no `finally`. */
export function enter(levels = 1): void {
  meter.depth += levels;
  if (meter.depth > MAX_DEPTH) throw tooDeep();
}

export function leave(levels = 1): void {
  meter.depth -= levels;
}

/** Pays for `work`, and does it one level down. */
export function nested<T>(work: () => T): T {
  spend(2);
  enter();
  const result = work();
  leave();
  return result;
}

export function tooDeep(): BoundError {
  return new BoundError(
    `Nested more than ${MAX_DEPTH} levels deep. A macro, an include or a value may contain itself without end.`,
  );
}

function checkLength(length: number): void {
  if (length > MAX_TEXT)
    throw new BoundError(`The text is too long: the limit is ${MAX_TEXT / 1024 / 1024} Mi characters.`);
}

/** Pays for a string of `length`, before it is made. */
export function allocate(length: number): void {
  checkLength(length);
  spend(1 + length / 16);
}

/** Pays for a fast search or comparison over `length` characters of `text`. */
export function scan(text: string, length = text.length): void {
  // V8 copies a joined string when it is first read. We cannot see which those are, only how long they can be.
  const copied = min(text.length, meter.longestJoined);
  spend(copied / 16 + length / 64);
}

/** `a + b`. It costs little until it is read, so a loop can build a long text piece by piece. */
export function join(a: string, b: string): string {
  const length = a.length + b.length;
  checkLength(length);
  spend(1);
  if (length > meter.longestJoined) meter.longestJoined = length;
  return a + b;
}

/** Collects text within the bounds. */
export class Writer {
  private length = 0;
  private done = "";
  private parts: string[] = [];

  write(text: string): void {
    this.length += text.length;
    checkLength(this.length);
    spend(0.5 + text.length / 16);
    // Joining in batches lets the many small parts die young.
    if (this.parts.push(text) === 1024) this.flush();
  }

  text(): string {
    this.flush();
    return this.done;
  }

  private flush(): void {
    this.done += this.parts.join("");
    this.parts = [];
  }
}
