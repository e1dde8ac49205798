import { condition } from "@temporalio/workflow";
import { YEAR_MS } from "../common/dispatch.js";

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
  ) {}

  get elapsedMs(): number {
    const { usedMs, since } = this.state;
    return usedMs + (since === undefined ? 0 : Date.now() - since);
  }

  get leftMs(): number {
    return this.allowedMs - this.elapsedMs;
  }

  /** In ms since 1970. Undefined while the clock stands still. */
  get deadline(): number | undefined {
    const { usedMs, since } = this.state;
    return since === undefined ? undefined : since + this.allowedMs - usedMs;
  }

  /** A limit may be any number, but a date may not. */
  private get allowedMs(): number {
    return Math.min(Math.ceil(this.allowedSeconds() * 1000), 100 * YEAR_MS);
  }

  setRunning(running: boolean): void {
    this.state.usedMs = this.elapsedMs;
    this.state.since = running ? Date.now() : undefined;
  }

  /** Resolves at the deadline, following it as it moves. */
  async runOut(): Promise<void> {
    for (;;) {
      const { deadline, leftMs } = this;
      const moved = (): boolean => this.deadline !== deadline;
      if (deadline === undefined) await condition(moved);
      else if (leftMs <= 0) return;
      else {
        const rang = !(await condition(moved, Math.min(leftMs, YEAR_MS), { summary: "deadline" }));
        if (rang && !moved() && leftMs <= YEAR_MS) return;
      }
    }
  }
}
