// A bad night, shortened: an outage, a spent quota, a usage window that resets, and a reboot.

import { setTimeout as sleep } from "node:timers/promises";
import type { ServerReply, ServerRequest } from "../test/support/model-server.js";
import type { Cluster } from "./cluster.js";

export const SPARE = "spare";
const OUTAGE_MS = 6000;
const WINDOW_SECONDS = 4;

export interface NightReport {
  refused: number;
  /** Replies that the fallback gave. */
  bySpare: number;
}

/** What the provider is doing. */
export class Weather {
  readonly report: NightReport = { refused: 0, bySpare: 0 };
  private answered = 0;
  private refusal: (model: string) => ServerReply | undefined = () => undefined;

  /** The refusal that `request` gets, if any. */
  meet({ body: { model } }: ServerRequest): ServerReply | undefined {
    const refusal = this.refusal(model);
    if (refusal) this.report.refused++;
    else this.answered++;
    if (!refusal && model === SPARE) this.report.bySpare++;
    return refusal;
  }

  /** Call it as a run begins. Each spell comes a few replies after the last. */
  async night(cluster: Cluster): Promise<void> {
    const overloaded = { error: { status: 529, message: "Overloaded" } };
    const spent = { error: { status: 402, message: "Your credit balance is too low." } };
    const limited = { error: { status: 429, message: "Usage limit reached.", retryAfterSeconds: WINDOW_SECONDS } };
    await this.spell(
      () => overloaded,
      () => sleep(OUTAGE_MS),
    );
    await this.spell(
      (model) => (model === SPARE ? undefined : spent),
      () => this.replies(6),
    );
    await this.spell(
      () => limited,
      () => sleep(WINDOW_SECONDS * 1000),
    );
    await this.spell(
      () => overloaded,
      () => sleep(1000).then(() => cluster.killAndRestart({ workers: [0, 1], server: true })),
    );
  }

  private async spell(refusal: Weather["refusal"], lasting: () => Promise<unknown>): Promise<void> {
    await this.replies(4);
    this.refusal = refusal;
    await lasting();
    this.refusal = () => undefined;
  }

  private async replies(count: number): Promise<void> {
    const [wanted, giveUp] = [this.answered + count, Date.now() + 120_000];
    while (this.answered < wanted) {
      if (Date.now() > giveUp) throw new Error("No model call was answered for two minutes of the night.");
      await sleep(10);
    }
  }
}
