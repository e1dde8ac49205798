import { RawValue } from "@temporalio/common";
import * as wf from "@temporalio/workflow";
import { CANCELLED, failureOf } from "../../src/core/failure.js";
import { RULES_VERSION, rulesOf } from "../../src/core/rules/index.js";
import type { Failure, Lineage } from "../../src/core/stored/index.js";
import { uncancellableActivity } from "./dispatch.js";
import { isBug, raise } from "./failures.js";
import { index, setMemos } from "./visibility.js";

/** Whether this run's history has grown past `events`, or has grown heavy. */
export function historyIsLong(events: number): boolean {
  const { historyLength, historySize } = wf.workflowInfo();
  return historyLength > events || historySize > 12 * 2 ** 20;
}

/**
 * The version of the rules that this workflow follows: `wanted`, unless a worker that lacked it began the history. In
 * a rolling deploy that can be any workflow of a run, so each records its own. Call it before the first command.
 */
export function settleRules(wanted = 1): number | undefined {
  for (let version = Math.min(wanted, RULES_VERSION); version > 1; version--)
    if (wf.patched(`curfew-rules-${version}`)) return version;
  return undefined;
}

/** A result that is this very JSON text, so that no key moves and no digit is lost. */
export function rawJson(text: string): RawValue {
  const encoder = new TextEncoder();
  return RawValue.fromPayload({ metadata: { encoding: encoder.encode("json/plain") }, data: encoder.encode(text) });
}

/**
 * How each of our workflows ends. Whatever is thrown closes it, except a bug of ours: that fails only the workflow's
 * task, which Temporal tries again until a worker has mended code. The `cancel` signal closes it as Cancelled, as
 * Temporal's own cancellation does.
 */
export class Lifecycle {
  /** What the workflow is at, for the report of a bug. */
  place: () => string | undefined = () => undefined;
  private lineage: Lineage = { root: wf.workflowInfo().workflowId, unchecked: true };
  /** Called when the work has unwound after a failure or a cancellation. It may add to the failure. */
  onFailure: (failure: Failure) => Failure | Promise<Failure> = (failure) => failure;
  private readonly outer = wf.CancellationScope.current();
  private readonly scope = new wf.CancellationScope();
  private signalled = false;
  private cause?: Error;
  private halting?: Promise<unknown>;

  /** A parent of many aborts their calls itself, which is far quicker than the cancellation's way down to each. */
  constructor(private readonly kind: "leaf" | "parent") {
    wf.setHandler(wf.defineSignal("cancel"), () => this.onCancelSignal(), {
      description: "Cancels it, and all below it.",
    });
    this.outer.cancelRequested.catch(() => this.kind === "parent" && this.halt());
  }

  /** Call it once the input has been read. It settles the lineage's rules. */
  adopt(lineage: Lineage): void {
    lineage.rules = settleRules(lineage.rules);
    const { runId, originalExecutionRunId: original } = wf.workflowInfo();
    if (rulesOf(lineage.rules).survivesResets && original && original !== runId) lineage.reset = true;
    this.lineage = lineage;
  }

  /** Ends the work in flight, and fails the workflow with `cause`. */
  abort(cause: Error): void {
    if (this.scope.consideredCancelled) return;
    this.cause = cause;
    if (this.kind === "parent") this.halt();
    this.scope.cancel();
  }

  get ending(): boolean {
    return this.scope.consideredCancelled;
  }

  throwIfEnding(): void {
    if (this.ending) throw new wf.CancelledFailure("Cancelled.");
  }

  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await this.scope.run(work);
    } catch (error) {
      if (error instanceof wf.ContinueAsNew) throw error;
      const cancelled = !this.cause && (this.signalled || this.outer.consideredCancelled);
      if (!cancelled && !this.cause && isBug(error, this.lineage)) throw this.located(error);
      this.scope.cancel();
      return wf.CancellationScope.nonCancellable(() => this.close(cancelled ? undefined : (this.cause ?? error)));
    }
  }

  /** `args` are made after the last handler has run, so that no signal or update is lost. */
  async continueAsNew(args: () => unknown[]): Promise<never> {
    await wf.condition(wf.allHandlersFinished);
    this.throwIfEnding();
    return wf.makeContinueAsNewFunc({ workflowTaskTimeout: wf.workflowInfo().taskTimeoutMs })(...args());
  }

  /** The place goes in the message, since the stack of an error that leaves the sandbox is not kept. */
  private located(bug: unknown): Error {
    const place = this.place();
    const frames = bug instanceof Error ? [...(bug.stack ?? "").matchAll(/^\s+at (?:async )?([^(\n]+) \(/gm)] : [];
    const functions = frames.slice(0, 3).map(([, name]) => name);
    const within = frames.length > 0 ? `, in ${functions.join(" < ")}` : "";
    return new Error(`${bug}${place ? ` (at ${place})` : ""}${within}`.toWellFormed());
  }

  private onCancelSignal(): void {
    if (this.ending) return;
    this.signalled = true;
    this.halt();
    this.scope.cancel();
  }

  /** A workflow cannot cancel itself, so for the signal an activity asks Temporal to. */
  private halt(): void {
    const input = { root: this.lineage.root, cancel: this.signalled };
    this.halting ??= uncancellableActivity("curfewHalt", input, "abort calls in flight").catch(() => undefined);
  }

  /** With no error, the workflow was cancelled. */
  private async close(error: unknown): Promise<never> {
    const cancelled = error === undefined;
    const plain = cancelled ? CANCELLED : failureOf(error);
    const explain = async (): Promise<Failure> => this.onFailure(plain);
    const failure = await explain().catch((trouble) => {
      if (!cancelled && isBug(trouble, this.lineage)) throw this.located(trouble);
      return plain;
    });
    await this.halting;
    index(this.lineage, { CurfewStopReason: failure.reason ?? undefined });
    if (!cancelled) throw raise(failure);
    // A cancelled workflow has no result and no details.
    if (failure.usage && rulesOf(this.lineage.rules).recoversChildren)
      setMemos({ curfewSummary: { usage: failure.usage, flawed: true, items: failure.items } });
    if (!this.outer.consideredCancelled) await wf.condition(() => this.outer.consideredCancelled, "10s");
    throw new wf.CancelledFailure("Cancelled.");
  }
}
