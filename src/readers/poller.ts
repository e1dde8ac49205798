import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { Question } from "../core/stored/index.js";
import { listed } from "../history/executions.js";
import type { HistoryReader } from "../history/reader.js";
import { throughOutage } from "../system/outage.js";

/** A workflow that is looked at now and then. */
export interface Polled {
  id: string;
  look(): Promise<void>;
  hasShown(question: Question): boolean;
}

export interface PollPace {
  /** How old a workflow is at the first look. */
  firstMs: number;
  /** The least time between two looks at one workflow, and between any two. */
  againMs: number;
  gapMs: number;
}

const SWEEP_MS = 700;
/** Up to this many workflows, the round itself finds a question in time. */
const FEW = 6;
const RUNNING = 'ExecutionStatus = "Running"';

/** Looks at workflows in turn, at a cost that does not grow with their number. One that asks a question goes first. */
export class Poller {
  /** Whether the workflows set `CurfewAwaiting`. */
  indexed = false;
  private readonly polled = new Map<string, Polled>();
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly reader: HistoryReader,
    private readonly pace: PollPace,
    private readonly signal: AbortSignal,
  ) {}

  /** Looks at the workflow until it is removed. */
  async add(polled: Polled, startedAt: number): Promise<void> {
    const { pace, signal } = this;
    const isPolled = () => this.polled.get(polled.id) === polled;
    const look = () => isPolled() && polled.look().then(() => sleep(pace.gapMs, undefined, { signal }));
    this.polled.set(polled.id, polled);
    const age = Math.max(0, Date.now() - startedAt);
    for (let ms = Math.max(0, pace.firstMs - age); isPolled(); ms = pace.againMs) {
      await sleep(ms, undefined, { signal });
      await this.inTurn(look);
    }
  }

  remove({ id }: Polled): void {
    this.polled.delete(id);
  }

  /** Hurries to those that ask a question. Ends only by throwing, as it does when the signal aborts. */
  async sweep(): Promise<void> {
    for (let tookMs = 0; ; ) {
      await sleep(Math.max(SWEEP_MS, Math.min(tookMs * 3, 2 * SWEEP_MS)), undefined, { signal: this.signal });
      if (this.polled.size <= FEW) continue;
      const since = Date.now();
      // Whoever may not list workflows still gets each question in its turn.
      const asking = await throughOutage(this.reader.client, this.signal, () => this.asking()).catch(() => []);
      tookMs = Date.now() - since;
      for (const [id, question] of asking) await this.hurry(id, question);
    }
  }

  /** Who in the namespace has a question open. It is only a hint of where to look. */
  private async asking(): Promise<[id: string, question: Question][]> {
    const { reader } = this;
    const which = this.indexed ? "CurfewAwaiting = true" : 'WorkflowType IN ("agentSession", "curfewSubworkflow")';
    const found: [string, Question][] = [];
    for await (const { id, info } of listed(reader.client, `${RUNNING} AND ${which}`)) {
      if (!this.nearest(id)) continue;
      const [question] = (await reader.payloads.memo(info.memo, "curfewQuestions", id)) ?? [];
      if (question) found.push([id, question]);
    }
    return found;
  }

  /** Looks at the workflow, after the ancestors that have yet to show it. */
  private async hurry(id: string, question: Question): Promise<void> {
    let looked: Polled | undefined;
    for (let next = this.nearest(id); next && next !== looked && !next.hasShown(question); next = this.nearest(id)) {
      await next.look();
      looked = next;
    }
  }

  private nearest(id: string): Polled | undefined {
    for (let end = id.length; end > 0; end = id.lastIndexOf("/", end - 1)) {
      const found = this.polled.get(id.slice(0, end));
      if (found) return found;
    }
    return undefined;
  }
}
