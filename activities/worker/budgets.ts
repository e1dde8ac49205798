import { randomBytes, randomUUID } from "node:crypto";
import { type Client, WorkflowNotFoundError } from "@temporalio/client";
import { LRUCache } from "lru-cache";
import { getOrAdd } from "../../src/core/cached.js";
import { CurfewError } from "../../src/core/errors.js";
import { BUDGET, HEADROOM_LEASE_MS, LEASE_MS } from "../../src/core/limits/budget.js";
import type { Budget, Grant, ModelOutcome, Reservation, Usage } from "../../src/core/stored/index.js";
import { NO_USAGE } from "../../src/core/usage.js";
import { throughOutage } from "../../src/system/outage.js";
import { settlesWithin, untilAborted } from "../../src/system/wait.js";
import type { Model } from "../model/types.js";

export const noPrice = (model: string): string =>
  `The model "${model}" has no known price, so a limit in dollars (max_session_usd, max_run_usd, budget_usd) cannot hold. ` +
  "Give its price under workflow.cost.pricing or the library's prices, or use max_session_tokens.";

export function requirePrice(model: Model): void {
  if (!model.priced) throw new CurfewError(noPrice(model.id));
}

/** For a model with no `max_tokens`, or no known window. */
const USUAL = { output: 8000, window: 200_000 };
/** Until a step's first reply shows what its calls cost, but no longer than this, a call is taken to fill the window. */
const FIRST_REPLY_MS = 10_000;
/** A call that waits longer for room goes back to its workflow, where the wait shows. */
const MAX_WAIT_MS = 10_000;
const CLOSING_MS = 1000;
const MAX_STEPS = 10_000;

type StepCost = { since: number; dearest?: number };

export interface PaidCall {
  budgets?: readonly Budget[];
  session: string;
  model: Pick<Model, "id" | "costOf" | "maxTokens" | "contextWindow">;
  inputTokens(): number;
  signal: AbortSignal;
}

/** Has a worker's model calls reserve their cost, so that a wide fan-out ends near its `max_run_usd`. */
export class Budgets {
  private readonly worker = randomUUID();
  private readonly accounts = new Map<string, BudgetAccount>();
  /** The dearest call so far of each step of a run, on each model. */
  private readonly steps = new LRUCache<string, StepCost>({ max: MAX_STEPS });

  constructor(
    private readonly client: () => Client,
    private readonly closed: AbortSignal,
  ) {}

  /** Does `work` if every budget has room for it, and charges them. */
  async spend<Made extends { usage?: Usage }>(paid: PaidCall, work: () => Promise<Made>): Promise<Made | ModelOutcome> {
    const { budgets = [], signal } = paid;
    if (budgets.length === 0) return work();
    const { step, usd } = this.estimate(paid);
    const call = randomBytes(9).toString("base64url");
    const accounts: BudgetAccount[] = [];
    let cost = 0;
    try {
      // Always from the outermost in, so that no two calls wait for each other.
      for (const budget of budgets) {
        // A cap that has been changed is compared with all that was spent under the one before.
        for (const other of this.accounts.values())
          if (other.budget.id === budget.id && other.budget.usd !== budget.usd) await other.pay();
        const account = this.accountOf(budget);
        accounts.push(account);
        const reserving = untilAborted(account.reserve(call, usd), signal);
        if (!(await settlesWithin(reserving, MAX_WAIT_MS))) return { kind: "wait", ms: 1 };
        const refusal = await reserving;
        if (refusal) return { kind: "over_budget", ...refusal };
      }
      const outcome = await work();
      if (outcome.usage) {
        cost = outcome.usage.cost_usd;
        step.dearest = Math.max(cost, step.dearest ?? 0);
      }
      return outcome;
    } finally {
      await Promise.all(accounts.map((account) => account.settle(call, cost)));
    }
  }

  /** Charges what has been spent already, whether or not there is room. */
  async charge(budgets: readonly Budget[], usd: number): Promise<void> {
    const tell = ({ id, opened }: Budget) =>
      this.client().workflow.getHandle(id).signal(BUDGET.settle, randomUUID(), usd, { calls: [], opened });
    await Promise.allSettled(usd > 0 ? budgets.map(tell) : []);
  }

  /** What is known of the call's step, and what the call may cost by that. */
  private estimate({ session, model, inputTokens }: PaidCall) {
    const key = `${model.id} ${session.replace(/\/\d+(?=\/|$)|~\d+/g, "")}`;
    const step = getOrAdd<string, StepCost>(this.steps, key, () => ({ since: Date.now() }));
    const costOf = (input_tokens: number) =>
      model.costOf({ ...NO_USAGE, input_tokens, output_tokens: model.maxTokens ?? USUAL.output });
    const likely = costOf(inputTokens() * 1.5);
    const isUnknown = () => step.dearest === undefined && Date.now() - step.since < FIRST_REPLY_MS;
    const most = isUnknown() ? costOf(model.contextWindow ?? USUAL.window) : 0;
    return { step, usd: () => Math.max(likely, isUnknown() ? most : (step.dearest ?? 0)) };
  }

  private accountOf(budget: Budget): BudgetAccount {
    const key = `${budget.usd} ${budget.opened} ${budget.id}`;
    const forget = () => this.accounts.delete(key);
    const open = () => new BudgetAccount(this.client(), budget, `${this.worker} ${budget.usd}`, this.closed, forget);
    return getOrAdd(this.accounts, key, open);
  }

  async close(): Promise<void> {
    await settlesWithin(Promise.all([...this.accounts.values()].map((account) => account.pay())), CLOSING_MS);
  }
}

/** How soon waiting calls ask again, for room that another worker has made, and how long a payment may wait. */
const ASK_AGAIN_MS = 1000;
const OPENING_MS = 5000;
/** The part of the cap that may wait to be paid. A crash can leave so much uncounted. */
const UNPAID = 0.01;

interface Waiter {
  /** What the call may cost, by what is known now. */
  usd(): number;
  /** With no refusal, the call may go. */
  resolve(refusal?: { budget: Budget; spent: number }): void;
  reject(error: unknown): void;
}

/** One worker's reservations against one budget. Calls that come together share a request, as do small payments. */
class BudgetAccount {
  private readonly held = new Map<string, () => number>();
  private readonly waiting = new Map<string, Waiter>();
  /** Costs by call. Each stays in `held` until the budget has been told of it. */
  private readonly unpaid = new Map<string, number>();
  /** The room that the budget has set aside for this worker, and what calls have taken of it. */
  private headroom?: { usd: number; until: number; taken: Map<string, number> };
  /** A call has come since the last request. */
  private busy = false;
  private readonly since = Date.now();
  private wake?: () => void;

  constructor(
    private readonly client: Client,
    readonly budget: Budget,
    private readonly worker: string,
    private readonly closed: AbortSignal,
    private readonly onIdle: () => void,
  ) {}

  /** Waits for room. Gives what has been spent if there will be none. Call `settle` however the call ends. */
  async reserve(call: string, usd: () => number): Promise<{ budget: Budget; spent: number } | undefined> {
    // A budget with no `opened` is not made up by its run, so each payment must reach it in time.
    this.busy = this.budget.opened !== undefined;
    if (this.waiting.size === 0 && this.takeHeadroom(call, usd)) return undefined;
    return new Promise((resolve, reject) => {
      this.waiting.set(call, { usd, resolve, reject });
      if (this.wake) this.wake();
      else void this.keepUp();
    });
  }

  async settle(call: string, usd: number): Promise<void> {
    this.waiting.delete(call);
    if (!this.held.has(call)) return;
    this.held.set(call, () => usd);
    this.unpaid.set(call, usd);
    const { headroom } = this;
    if (headroom) headroom.usd += (headroom.taken.get(call) ?? 0) - usd;
    if (headroom && headroom.usd > 0 && this.owed <= this.budget.usd * UNPAID) return;
    await this.pay();
    if (this.waiting.size > 0 || this.held.size === 0) this.wake?.();
  }

  /** Pays by a signal, since a draining worker runs no workflow. A paid reply is not lost for want of a server. */
  async pay(): Promise<void> {
    const [call, ...calls] = this.unpaid.keys();
    if (call === undefined) return;
    const { client, budget, owed } = this;
    this.unpaid.clear();
    const send = () =>
      client.workflow.getHandle(budget.id).signal(BUDGET.settle, call, owed, { calls, opened: budget.opened });
    await throughOutage(client, this.closed, send).catch(() => undefined);
    for (const paid of [call, ...calls]) this.held.delete(paid);
  }

  private get owed(): number {
    return [...this.unpaid.values()].reduce((total, usd) => total + usd, 0);
  }

  private takeHeadroom(call: string, usd: () => number): boolean {
    const { headroom } = this;
    const amount = usd();
    if (!headroom || headroom.until < performance.now() || headroom.usd < amount) return false;
    headroom.usd -= amount;
    headroom.taken.set(call, amount);
    this.held.set(call, usd);
    return true;
  }

  private async keepUp(): Promise<void> {
    const inUse = (): boolean => this.busy || this.waiting.size + this.held.size > 0;
    while (inUse() && !this.closed.aborted) {
      const wokenMeanwhile = this.nextWaking();
      await this.pay();
      if (inUse()) await this.ask().catch((error) => this.refuseAll(error));
      if (this.waiting.size === 0 && this.headroom) await settlesWithin(this.nextWaking(), ASK_AGAIN_MS);
      else if (inUse() && this.unpaid.size === 0)
        await settlesWithin(wokenMeanwhile, this.waiting.size > 0 ? ASK_AGAIN_MS : LEASE_MS / 3);
    }
    this.wake = undefined;
    this.headroom = undefined;
    this.onIdle();
  }

  private nextWaking(): Promise<void> {
    return new Promise((resolve) => {
      this.wake = resolve;
    });
  }

  private async ask(): Promise<void> {
    const { client, budget, worker, busy } = this;
    this.busy = false;
    let until = 0;
    const send = () => {
      until = performance.now() + HEADROOM_LEASE_MS / 2;
      const held = [...this.held].map(([call, usd]): [string, number] => [call, usd()]);
      const wanted = [...this.waiting].map(([call, { usd }]): [string, number] => [call, usd()]);
      const args: [Reservation] = [{ worker, cap: budget.usd, held, wanted, busy }];
      return client.workflow.getHandle(budget.id).executeUpdate<Grant, [Reservation]>(BUDGET.reserve, { args });
    };
    // The request gives back the headroom.
    if (this.headroom) this.headroom.until = 0;
    const { spent, granted, spare: headroom } = await throughOutage(client, this.closed, send);
    this.headroom = headroom ? { usd: headroom, until, taken: new Map() } : undefined;
    const going = new Set(granted);
    for (const [call, waiter] of this.waiting) {
      if (going.has(call)) this.held.set(call, waiter.usd);
      else if (spent < budget.usd && !this.takeHeadroom(call, waiter.usd)) continue;
      waiter.resolve(this.held.has(call) ? undefined : { budget, spent });
      this.waiting.delete(call);
    }
  }

  private refuseAll(error: unknown): void {
    this.headroom = undefined;
    // A cap that is set on an open run reaches its sessions as the run is opening the budget.
    if (error instanceof WorkflowNotFoundError && Date.now() - this.since < OPENING_MS) return;
    const gone = `The workflow "${this.budget.id}" has been ended, so max_run_usd cannot hold. Resume the run.`;
    for (const { reject } of this.waiting.values())
      reject(error instanceof WorkflowNotFoundError ? new CurfewError(gone) : error);
    this.waiting.clear();
  }
}
