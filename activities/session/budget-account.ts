import { randomUUID } from "node:crypto";
import { type Client, WorkflowNotFoundError } from "@temporalio/client";
import { CurfewError } from "../../src/core/errors.js";
import { failureOf } from "../../src/core/failure.js";
import { BUDGET, type Grant, LEASE_MS, type Reservation } from "../../src/core/limits/budget.js";
import type { Budget } from "../../src/core/lineage.js";
import { throughOutage } from "../../src/system/outage.js";
import { settlesWithin } from "../../src/system/wait.js";

/** How soon waiting calls ask again, for room that another worker has made. */
const ASK_AGAIN_MS = 1000;
const OPENING_MS = 5000;

interface Waiter {
  /** What it may cost, by what is known now. */
  usd(): number;
  /** With nothing, it may go. */
  resolve(refusal?: { budget: Budget; spent: number }): void;
  reject(error: unknown): void;
}

/** One worker's reservations against one budget. Those that come together share a request. */
export class BudgetAccount {
  private readonly worker = randomUUID();
  private readonly held = new Map<string, () => number>();
  private readonly waiting = new Map<string, Waiter>();
  private readonly since = Date.now();
  private wake?: () => void;

  constructor(
    private readonly client: Client,
    private readonly budget: Budget,
    private readonly closed: AbortSignal,
    private readonly onIdle: () => void,
  ) {}

  /** Waits for room. Gives what has been spent if there will be none. Call `settle` however it ends. */
  reserve(call: string, usd: () => number): Promise<{ budget: Budget; spent: number } | undefined> {
    return new Promise((resolve, reject) => {
      this.waiting.set(call, { usd, resolve, reject });
      if (this.wake) this.wake();
      else void this.keepUp();
    });
  }

  /** A signal, since a draining worker runs no workflow. A paid reply is not lost for want of a server. */
  async settle(call: string, usd: number): Promise<void> {
    const send = () => this.client.workflow.getHandle(this.budget.id).signal(BUDGET.settle, call, usd);
    this.waiting.delete(call);
    if (!this.held.has(call)) return;
    await throughOutage(this.client, this.closed, send).catch(() => undefined);
    this.held.delete(call);
    if (this.waiting.size > 0 || this.held.size === 0) this.wake?.();
  }

  private async keepUp(): Promise<void> {
    while (this.waiting.size + this.held.size > 0 && !this.closed.aborted) {
      const woken = new Promise<void>((resolve) => {
        this.wake = resolve;
      });
      await this.ask().catch((error) => this.refuseAll(error));
      await settlesWithin(woken, this.waiting.size > 0 ? ASK_AGAIN_MS : LEASE_MS / 3);
    }
    this.wake = undefined;
    this.onIdle();
  }

  private async ask(): Promise<void> {
    const { client, budget, worker } = this;
    const send = () => {
      const held = [...this.held].map(([call, usd]): [string, number] => [call, usd()]);
      const wanted = [...this.waiting].map(([call, { usd }]): [string, number] => [call, usd()]);
      const args: [Reservation] = [{ worker, cap: budget.usd, held, wanted }];
      return client.workflow.getHandle(budget.id).executeUpdate<Grant, [Reservation]>(BUDGET.reserve, { args });
    };
    const { spent, granted } = await throughOutage(client, this.closed, send);
    const going = new Set(granted);
    for (const [call, waiter] of this.waiting) {
      if (going.has(call)) this.held.set(call, waiter.usd);
      else if (spent < budget.usd) continue;
      waiter.resolve(going.has(call) ? undefined : { budget, spent });
      this.waiting.delete(call);
    }
  }

  private refuseAll(error: unknown): void {
    // In a rolling deploy the update may reach a worker that lacks it. Another will take the next.
    if (/No registered handler/i.test(failureOf(error).message)) return;
    // A cap that is set on an open run reaches its sessions as the run is opening the budget.
    if (error instanceof WorkflowNotFoundError && Date.now() - this.since < OPENING_MS) return;
    const gone = `The workflow "${this.budget.id}" has been ended, so max_run_usd cannot hold. Resume the run.`;
    for (const { reject } of this.waiting.values())
      reject(error instanceof WorkflowNotFoundError ? new CurfewError(gone) : error);
    this.waiting.clear();
  }
}
