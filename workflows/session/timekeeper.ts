import { condition, sleep } from "@temporalio/workflow";
import { PROMPT_MS, YEAR_MS } from "../../src/core/limits/clock.js";
import { hostAway, timeStop } from "../../src/core/limits/stops.js";
import type { Pause } from "../../src/core/session/effects.js";
import type { Session } from "../../src/core/session/session.js";
import { outageUntil } from "../../src/core/session/waits.js";
import { TIMERS } from "../../src/core/status.js";
import { raise } from "../common/failures.js";
import { countWait } from "../common/metrics.js";
import { code } from "../common/visibility.js";

/** The deadline's timer comes in this many ticks. A tick that is taken up late shows that there was no worker. */
const TICKS = 30;
const SHORTEST_TICK_MS = 2000;

const PAUSES: Record<Pause["for"], string> = {
  outage: "a wait for the provider's outage to end",
  rate_limit: "a wait for the rate limit",
  retry: "a pause before a retry",
  server: "a wait for the MCP server",
};

export const pauseWords = (pause: Pause): string =>
  pause.server ? `${PAUSES.server} ${code(pause.server.server, 40)}` : PAUSES[pause.for];

/** A session's timers, and where its time has gone. */
export class Timekeeper {
  /** The wait in progress, if it is on the clock. */
  private waiting?: { pause: Pause; since: number };
  /** When a live worker last saw the host let a call wait. */
  private hostAwayAt?: number;

  constructor(private readonly session: Session) {}

  /** Resolves at the deadline, following it as it moves. */
  async deadline(): Promise<void> {
    const { clock, state } = this.session;
    for (;;) {
      const { deadline, leftMs, allowedMs } = clock;
      const moved = (): boolean => clock.deadline !== deadline;
      if (deadline === undefined) await condition(moved);
      else if (leftMs <= 0) return;
      else {
        const ticks = state.limits.session_clock !== undefined;
        const tickMs = ticks ? Math.max(SHORTEST_TICK_MS, Math.ceil(allowedMs / TICKS)) : YEAR_MS;
        const ms = Math.min(leftMs, tickMs, YEAR_MS);
        if (ticks) clock.expectWaking(ms);
        const rang = !(await condition(moved, ms, { summary: TIMERS.deadline }));
        if (rang && !moved() && leftMs <= ms) return;
      }
    }
  }

  async wait(ms: number, pause: Pause): Promise<void> {
    const { clock, state } = this.session;
    const since = Date.now();
    if (pause.excused) clock.setRunning(false);
    else this.waiting = { pause, since };
    try {
      await sleep(Math.ceil(Math.min(Math.max(ms, 1), YEAR_MS)), { summary: pauseWords(pause) });
    } finally {
      countWait(pause.for, since);
    }
    if (pause.excused) clock.setRunning(true);
    Object.assign(state, this.waited);
    this.waiting = undefined;
  }

  /** The host has let a call wait for `ms`. Gives the call's deadline from now on. */
  hostMissed(ms: number, promptly: boolean): number | undefined {
    const { clock, rules } = this.session;
    if (promptly) this.hostAwayAt = Date.now();
    clock.credit(ms);
    return clock.working || rules.renewsDeadlines ? clock.deadline : undefined;
  }

  outOfTime(doing: string | undefined): Error {
    const { state, clock, timeLimit } = this.session;
    const { key, seconds } = timeLimit;
    const { waitedMs, outageMs = 0 } = this.waited;
    const [absentMs, server] = [clock.working ? 0 : clock.absentMs, this.waiting?.pause.server];
    // The wait for a host comes in ever shorter slices, so one that is still away has just missed one.
    const hostIsAway = Date.now() - (this.hostAwayAt ?? 0) <= 2 * PROMPT_MS;
    const part = (ms: number) => `${Math.min(ms / 1000, seconds).toFixed(1)} s`;
    const lost = outageMs + absentMs > 0 && state.limits.session_clock === "wall";
    const advice = server ? `Mend that server: ${server.why}` : `Raise ${key} if the task needs longer.`;
    const message = [
      `The agent ran out of time${doing ? ` during ${doing}` : ""} (${key}: ${seconds}).`,
      waitedMs > 0 && `It spent ${part(waitedMs)} of that waiting on rate limits and retries.`,
      outageMs > 0 && `It spent ${part(outageMs)} of that waiting out an outage of its provider.`,
      absentMs > 0 && `For ${part(absentMs)} of that it had no worker.`,
      state.struggle.absence?.message ?? state.struggle.lastFault,
      hostIsAway ? hostAway(state.lineage) : advice,
      lost && "With session_clock: working, outages and time with no worker do not count.",
    ];
    return raise({ ...timeStop(key, message.filter(Boolean).join(" ")), outageUntil: outageUntil(this.session) });
  }

  /** The time spent in waits, the wait in progress included. */
  private get waited(): { waitedMs: number; outageMs?: number } {
    const { waitedMs, outageMs } = this.session.state;
    const ms = Date.now() - (this.waiting?.since ?? Date.now());
    if (this.waiting?.pause.server) return { waitedMs, outageMs };
    return this.waiting?.pause.for === "outage"
      ? { waitedMs, outageMs: (outageMs ?? 0) + ms }
      : { waitedMs: waitedMs + ms, outageMs };
  }
}
