/** Temporal needs every timer and timeout to be finite. */
export const YEAR_MS = 365 * 24 * 3600 * 1000;

/** A limit may be any number of seconds, but a date may not. */
export const boundedMs = (seconds: number): number => Math.min(Math.ceil(seconds * 1000), 100 * YEAR_MS);

export interface ClockState {
  usedMs: number;
  /** When it last started to run. Absent while it stands still. */
  since?: number;
}

/** A session's time. It stands still while a person is awaited. */
export class Clock {
  constructor(
    private readonly state: ClockState,
    private readonly allowedSeconds: () => number,
    private readonly now: () => number,
  ) {}

  get elapsedMs(): number {
    const { usedMs, since } = this.state;
    return usedMs + (since === undefined ? 0 : this.now() - since);
  }

  get leftMs(): number {
    return boundedMs(this.allowedSeconds()) - this.elapsedMs;
  }

  /** In ms since 1970. Undefined while the clock stands still. */
  get deadline(): number | undefined {
    const { usedMs, since } = this.state;
    return since === undefined ? undefined : since + boundedMs(this.allowedSeconds()) - usedMs;
  }

  setRunning(running: boolean): void {
    this.state.usedMs = this.elapsedMs;
    this.state.since = running ? this.now() : undefined;
  }
}
