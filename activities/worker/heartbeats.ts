import type { Context } from "@temporalio/activity";
import { CurfewError } from "../../src/core/errors.js";
import { OVERDUE_MS } from "../../src/core/limits/clock.js";

const TICK_MS = 50;
const NEWS_MS = 100;
/** Each heartbeat is a write on the server, so all of a worker's activities share about 100 a second. */
const MS_PER_ACTIVITY = 10;

const SECONDS = { least: 0.1, most: 60 };
/** Heartbeats to a server of our own cost nothing but a little of its time. */
const EMBEDDED_MS = 200;
/** Any other server may bill each heartbeat. */
const BILLED_HEARTBEAT_MS = 3000;

/** How often a worker's calls send a heartbeat: as its option says, or the environment, or the kind of server. */
export function heartbeatMsOf(option: number | undefined, embedded: boolean): number {
  const given = option ?? process.env.CURFEW_HEARTBEAT_SECONDS;
  if (given === undefined || given === "") return embedded ? EMBEDDED_MS : BILLED_HEARTBEAT_MS;
  const seconds = Number(given);
  if (seconds >= SECONDS.least && seconds <= SECONDS.most) return Math.round(seconds * 1000);
  const name = option === undefined ? "CURFEW_HEARTBEAT_SECONDS" : "heartbeatSeconds";
  throw new CurfewError(
    `${name} must be a number of seconds from ${SECONDS.least} to ${SECONDS.most}, not "${given}".`,
  );
}

/** Sends the heartbeats of all of a worker's activities. One that ends quickly sends none. */
export class Heartbeats {
  private readonly last = new Map<Context, { at: number; sent?: unknown; details?(): unknown }>();
  private timer?: NodeJS.Timeout;

  constructor(private readonly intervalMs: number) {}

  /** New `details` are sent promptly, however many activities there are. */
  async during<Result>(context: Context, work: () => Promise<Result>, details?: () => unknown): Promise<Result> {
    if (this.last.size === 0) this.timer = setInterval(() => this.tick(), TICK_MS).unref();
    this.last.set(context, { at: performance.now(), details });
    try {
      return await work();
    } finally {
      this.last.delete(context);
      if (this.last.size === 0) clearInterval(this.timer);
    }
  }

  private tick(): void {
    const now = performance.now();
    const shared = Math.max(this.intervalMs, this.last.size * MS_PER_ACTIVITY);
    for (const [context, last] of this.last) {
      const details = last.details?.();
      // The timeout may have been set for a worker with a shorter interval.
      const timeoutMs = context.info.heartbeatTimeoutMs || 30_000;
      const latest = Math.max(timeoutMs / 4, Math.min(this.intervalMs, timeoutMs - OVERDUE_MS));
      if (now - last.at < Math.min(details === last.sent ? shared : NEWS_MS, latest)) continue;
      Object.assign(last, { at: now, sent: details });
      context.heartbeat(details);
    }
  }
}
