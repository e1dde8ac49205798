/** A longer wait is the workflow's, where it shows in the Web UI and holds no slot. */
export const SHORT_WAIT_MS = 100;
const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 60_000;
/** However long a wait is named, a new caller may try after this: the account may have been topped up. */
export const LONGEST_HOLD_MS = 300_000;
/** A timer may fire a little early. That must not cost its caller a place in the queue. */
const TIMER_SLACK_MS = 20;

/** When one model may be called: its requests a minute, and the pause that a 429 imposes on all its callers. */
export class Pace {
  readonly #intervalMs: number;
  #nextSlot = 0;
  #heldUntil = 0;
  /** How many pauses there have been with no reply between them. */
  #strikes = 0;

  constructor(requestsPerMinute?: number) {
    this.#intervalMs = requestsPerMinute ? 60_000 / requestsPerMinute : 0;
  }

  /**
   * Asks whether a call may go, by the model's pace and its 429s. Returns how many ms to wait before asking again with
   * `waited` set, or 0 for now. A caller that has waited keeps its place, and is held back only by a newer 429.
   */
  admit(waited: boolean): number {
    const now = performance.now();
    if (waited && this.#heldUntil <= now + TIMER_SLACK_MS) return 0;
    const slot = Math.max(now, this.#heldUntil, this.#nextSlot);
    this.#nextSlot = slot + this.#intervalMs;
    return Math.ceil(slot - now);
  }

  /** Takes note of a 429, and holds calls back. */
  limited(retryAfterMs?: number): void {
    const now = performance.now();
    // Requests that were in flight together are refused together, and count as one strike.
    const holding = this.#heldUntil > now;
    if (!holding) this.#strikes++;
    const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** (this.#strikes - 1), LONGEST_BACKOFF_MS);
    const holdMs = Math.min(retryAfterMs ?? (holding ? 0 : backoff), LONGEST_HOLD_MS);
    this.#heldUntil = Math.max(this.#heldUntil, now + holdMs);
  }

  replied(): void {
    if (this.#heldUntil <= performance.now()) this.#strikes = 0;
  }
}
