import { setTimeout as sleep } from "node:timers/promises";
import { ApplicationFailure, CancelledFailure, Context } from "@temporalio/activity";
import { LRUCache } from "lru-cache";
import type { Cut, LongCall, PassedOn } from "../../src/core/stored/index.js";
import { LONGEST_TIMER_MS, untilAborted } from "../../src/system/wait.js";
import { callerRun, type Lifetimes } from "../common/lifetimes.js";

const CUT: Cut = { kind: "cut" };
/** How long a call goes on once Temporal has given up on its activity, waiting for the next to join it. */
const ORPHAN_MS = 30_000;
/**
 * How long the activity of a halted call waits to be cancelled. Its result would have the workflow make the call again,
 * or redo the task in which it is closing.
 */
const HALTED_MS = 10_000;
/** The latest results are kept, in case the server never got them: more than can be in flight, up to this many characters. */
const KEPT = { max: 5000, maxSize: 32_000_000 };

type Work<Result> = (signal: AbortSignal) => Promise<Result>;

type RunningCall = ReturnType<RunningCalls["start"]>;

function halt(call: RunningCall): void {
  call.halted = true;
  call.controller.abort();
}

/**
 * The model calls, tools and scripts that this worker is running. A call outlives its activity: if a heartbeat comes
 * late or the server restarts, the next attempt joins the call or takes its result, and nothing is done twice.
 */
export class RunningCalls {
  private readonly live = new Map<string, RunningCall>();
  private readonly finished = new LRUCache<string, { outcome: unknown }>(KEPT);
  private readonly closed = new AbortController();

  constructor(private readonly lifetimes: Lifetimes) {}

  /** Call it from an activity. `work` must settle soon after its signal aborts. */
  async run<Result>(input: LongCall, work: Work<Result>): Promise<Result | Cut> {
    const context = Context.current();
    const { id: workflowId, runId } = callerRun();
    const key = input.once ?? `${runId}/${context.info.activityId}`;
    const finished = this.finished.get(key);
    if (finished) return finished.outcome as Result;
    const late = input.deadline !== undefined && input.deadline <= Date.now();
    const call = this.live.get(key) ?? (input.rejoin || late ? undefined : this.start(key, workflowId, input, work));
    if (!call) return CUT;
    call.waiters++;
    // That the workflow has closed is known sooner than the answer to the next heartbeat.
    const forget = this.lifetimes.whenClosed(workflowId, () => halt(call));
    try {
      const outcome = await Promise.race([call.result, context.cancelled]);
      if (outcome === CUT && call.halted) {
        const stop = AbortSignal.any([context.cancellationSignal, this.closed.signal]);
        await sleep(HALTED_MS, undefined, { signal: stop }).catch(() => context.cancellationSignal.throwIfAborted());
      }
      return outcome as Result | Cut;
    } catch (error) {
      if (!context.cancellationSignal.aborted) throw error;
      throw await this.abandon(call, context);
    } finally {
      call.waiters--;
      forget();
    }
  }

  /** Aborts the calls of a workflow and of all below it. */
  halt(root: string, workflowId: string): void {
    for (const call of this.live.values()) {
      const below =
        workflowId === root || call.workflowId === workflowId || call.workflowId.startsWith(`${workflowId}/`);
      if (call.root === root && below) halt(call);
    }
  }

  close(): void {
    this.closed.abort();
    for (const call of this.live.values()) call.controller.abort();
  }

  private start(key: string, workflowId: string, input: LongCall, work: Work<unknown>) {
    const controller = new AbortController();
    const { signal } = controller;
    const leftMs = (input.deadline ?? Number.POSITIVE_INFINITY) - Date.now();
    const timer = leftMs < LONGEST_TIMER_MS ? setTimeout(() => controller.abort(), leftMs + 1) : undefined;
    const cut = (error: unknown) => (signal.aborted ? CUT : Promise.reject(error));
    const result = untilAborted(work(signal), signal)
      .catch(cut)
      .finally(() => {
        clearTimeout(timer);
        this.live.delete(key);
      });
    const keep = (outcome: unknown): void => {
      if (outcome === CUT || (outcome as Partial<PassedOn>).kind === "passed_on") return;
      this.finished.set(key, { outcome }, { size: Math.min(JSON.stringify(outcome).length, KEPT.maxSize) });
    };
    result.then(keep, () => undefined);
    const call = { workflowId, root: input.root ?? workflowId, controller, result, waiters: 0, halted: false };
    this.live.set(key, call);
    return call;
  }

  /** Decides what becomes of a call whose activity was cancelled, and gives the error that the activity ends with. */
  private async abandon(call: RunningCall, context: Context): Promise<Error> {
    const { cancelRequested, notFound, timedOut } = context.cancellationDetails ?? {};
    const lost = (notFound || timedOut) && !cancelRequested;
    const { id, runId } = callerRun();
    // A closed workflow and a late heartbeat look the same to an activity, so ask.
    if (lost && !call.controller.signal.aborted && (await this.lifetimes.isOpen(id, runId))) {
      setTimeout(() => call.waiters === 0 && call.controller.abort(), ORPHAN_MS).unref();
    } else call.controller.abort();
    if (cancelRequested || lost) return new CancelledFailure("Cancelled.");
    return ApplicationFailure.retryable("The worker stopped before the call had ended.", "WorkerStopped");
  }
}
