import type { ScriptOutcome, ScriptRun, WorkerFacts } from "../../src/core/activities.js";
import { isObject, type Json } from "../../src/core/json.js";
import type { ChildMemo, Execution, Journal, JournalEntry, Mark, RunOptions } from "../../src/core/run.js";
import type { Host } from "../../src/core/session.js";
import { MEMO } from "../../src/core/status.js";
import { addUsd, type Usage } from "../../src/core/usage.js";
import {
  continuedRun,
  type Ending,
  type HistoryEvent,
  type HistoryReader,
  MissingHistory,
  type Started,
} from "./reader.js";

type Scheduled = NonNullable<HistoryEvent["activityTaskScheduledEventAttributes"]>;

/** The activities whose results a journal is made from. */
const TELLING = ["curfewOpenRun", "curfewLocate", "curfewReadJournal", "curfewScript"];

/**
 * What a closed run, group or item had done, read from its history alone, so that it holds for a terminated one too.
 * A resumed execution has its predecessor's journal in its own history, so no resume needs more than the last.
 */
export async function readJournal(reader: HistoryReader, latest: Execution): Promise<Journal> {
  const seen = new Set<string>();
  for (let execution = latest; ; ) {
    const { id } = execution;
    const book = new Book(reader, id);
    const started = await book.readAll(execution).catch((error) => {
      // A child closes before its run, and so expires before it. Its work can only be done again.
      if (!(error instanceof MissingHistory) || execution.runId) throw error;
    });
    if (!started) return new Book(reader, id).close();
    if (book.hasPredecessor) return book.close();
    // An attempt that ended before it had read its predecessor's journal did nothing, and must not hide that one.
    const input = await reader.value<{ previous?: Execution; curfew?: RunOptions }>(started.input, id);
    const previous = input?.previous ?? input?.curfew?.previous;
    seen.add(`${execution.runId} ${id}`);
    if (!previous || seen.has(`${previous.runId} ${previous.id}`)) return book.close();
    execution = previous;
  }
}

class Book {
  hasPredecessor = false;
  private readonly entries = new Map<string, JournalEntry>();
  private readonly replaced = new WeakMap<JournalEntry, JournalEntry>();
  private readonly visits = new Map<string, number>();
  /** Children whose end this history has not shown, by id. A budget's keeper has no entry. */
  private readonly open = new Map<string, JournalEntry | undefined>();
  private readonly scheduled = new Map<string, Scheduled>();
  private host?: Host;
  private spent = 0;
  /** The keeper of a `max_run_usd` has also counted sessions that were cancelled. */
  private kept = 0;

  constructor(
    private readonly reader: HistoryReader,
    private readonly id: string,
  ) {}

  /** Reads every run of the execution, and gives how the first was started. */
  async readAll(execution: Execution): Promise<Started> {
    const { reader, id } = this;
    const runs = [execution.runId];
    let started = await reader.start(execution);
    for (let runId = continuedRun(started); runId; runId = continuedRun(started)) {
      runs.unshift(runId);
      started = await reader.start({ id, runId });
    }
    for (const runId of runs) {
      for await (const page of reader.pages({ id, runId })) for (const event of page) await this.read(event);
    }
    return started;
  }

  private async read(event: HistoryEvent): Promise<void> {
    const { reader } = this;
    const {
      startChildWorkflowExecutionInitiatedEventAttributes: initiated,
      startChildWorkflowExecutionFailedEventAttributes: refused,
      childWorkflowExecutionCompletedEventAttributes: completed,
      childWorkflowExecutionFailedEventAttributes: failed,
      activityTaskScheduledEventAttributes: scheduled,
      activityTaskCompletedEventAttributes: done,
    } = event;
    const child = (initiated ?? refused ?? (completed ?? failed)?.workflowExecution)?.workflowId ?? "";
    if (initiated) this.started(child, await reader.memo<ChildMemo>(initiated.memo, MEMO.child, child));
    if (refused) this.forget(child);
    if (completed) this.ended(child, { result: (await reader.value<Json>(completed.result, child)) ?? null, text: "" });
    if (failed) this.ended(child, { failure: await reader.failure(failed.failure, child) });
    if (scheduled) await this.activityScheduled(String(event.eventId), scheduled);
    const activity = done && this.scheduled.get(String(done.scheduledEventId));
    if (activity)
      await this.activityDone(activity, await reader.value(done.result, this.id, activity.activityId ?? ""));
  }

  /** A child may have finished unseen: as its parent was ended, or after it continued as new. */
  async close(): Promise<Journal> {
    const ids = [...this.open.keys()];
    for (let at = 0; at < ids.length; at += 50) await Promise.all(ids.slice(at, at + 50).map((id) => this.lookUp(id)));
    const { entries, visits, spent, kept, host } = this;
    return { entries: [...entries.values()], visits: [...visits], spent: Math.max(spent, kept), host };
  }

  private async lookUp(id: string): Promise<void> {
    try {
      this.ended(id, await this.reader.ending({ id }));
    } catch (error) {
      if (!(error instanceof MissingHistory)) throw error;
      this.forget(id);
    }
  }

  /** The child was never started, or has expired. What came before it is the best there is. */
  private forget(id: string): void {
    const entry = this.open.get(id);
    this.open.delete(id);
    if (entry) Object.assign(entry, { id: undefined }, this.replaced.get(entry));
  }

  private add(entry: JournalEntry): JournalEntry {
    const key = `${entry.hash} ${entry.slot}`;
    const old = this.entries.get(key);
    // A child never takes over from a finished one: that is a twin, whose result another item has.
    if (old?.result !== undefined && old.id !== entry.id) this.entries.set(`${old.id} ${key}`, old);
    else if (old) this.replaced.set(entry, old);
    this.entries.delete(key);
    this.entries.set(key, entry);
    return entry;
  }

  private started(id: string, memo: ChildMemo | undefined): void {
    this.open.set(id, memo && this.add({ slot: memo.slot, hash: memo.hash, id }));
    if (memo?.visit) this.visits.set(memo.node, Math.max(memo.visit, this.visits.get(memo.node) ?? 0));
  }

  private ended(id: string, ending: Ending): void {
    const entry = this.open.get(id);
    this.open.delete(id);
    if ("result" in ending && typeof ending.result === "number") this.kept = Math.max(this.kept, ending.result);
    const told = "failure" in ending ? ending.failure : ending.result;
    if (!entry || !isObject(told)) return;
    this.spent = addUsd(this.spent, (told.usage as Usage | undefined)?.cost_usd ?? 0);
    if ("result" in ending && !("flawed" in told && told.flawed)) entry.result = ending.result;
  }

  private async activityScheduled(eventId: string, activity: Scheduled): Promise<void> {
    const name = activity.activityType?.name;
    if (TELLING.includes(name ?? "")) this.scheduled.set(eventId, activity);
    if (name !== "curfewRecord") return;
    const record = await this.input<{ mark: Mark; result: Json }>(activity);
    if (record?.mark) this.add({ ...record.mark, result: record.result });
  }

  private async activityDone(activity: Scheduled, result: unknown): Promise<void> {
    if (activity.activityType?.name === "curfewScript") {
      const outcome = result as ScriptOutcome;
      const run = outcome.kind === "ran" && (await this.input<ScriptRun>(activity));
      if (run) this.add({ slot: run.slot, hash: outcome.hash, result: outcome.output });
      return;
    }
    // A predecessor's host comes later in the history than the one that this attempt was offered, and wins.
    this.host = (result as WorkerFacts | Journal).host ?? this.host;
    if (activity.activityType?.name !== "curfewReadJournal") return;
    const earlier = result as Journal;
    this.hasPredecessor = true;
    for (const entry of earlier.entries) this.add(entry);
    for (const [node, last] of earlier.visits) this.visits.set(node, last);
    this.spent = earlier.spent;
  }

  private input<Input>(activity: Scheduled): Promise<Input | undefined> {
    return this.reader.value<Input>(activity.input, this.id, activity.activityId ?? "");
  }
}
