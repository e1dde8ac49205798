import { setTimeout as sleep } from "node:timers/promises";
import type { HistoryEvent, HistoryReader } from "../../../activities/history/reader.js";
import { type CurfewEvent, unfinishedEvent } from "../../core/events.js";
import { CANCELLED } from "../../core/failure.js";
import { defined } from "../../core/json.js";
import type { Question } from "../../core/questions.js";
import { type GroupTotals, MEMO, type RunSummary } from "../../core/status.js";
import { type Child, Children, type Close, closeOf } from "./children.js";
import { Cursor } from "./cursor.js";
import { iso, msOf, unlessMissing } from "./executions.js";
import { persist } from "./requests.js";
import type { Rounds, Visited } from "./rounds.js";
import { SessionEvents } from "./session-events.js";
import { StepEvents } from "./step-events.js";

/** What all the tails of one `follow` share. */
export interface Watch {
  reader: HistoryReader;
  glance: boolean;
  signal: AbortSignal;
  rounds: Rounds;
  /** How many more long polls may be open. The server allows a namespace only so many, and the run needs its own. */
  longPolls: number;
  /** Waits while the consumer is far behind. */
  emit(events: CurfewEvent[]): Promise<void>;
  fail(error: unknown): void;
}

/** In a group of more items than this, a glance reads an item's own history only if it must. */
const CROWD = 50;
/** A glance lets a crowd's events gather for this long. */
const GATHER_MS = 200;
const ORPHANED = closeOf({ failure: { ...CANCELLED, message: "Its parent ended first." } });

/** Follows one workflow, and has a tail for each of its open children. */
export class Tail implements Visited {
  readonly id: string;
  private readonly cursor: Cursor;
  private readonly children: Children;
  private readonly own: SessionEvents | StepEvents;
  private readonly tails = new Map<string, Tail>();
  private readonly inCrowd: boolean;
  private readonly holdsCrowd: boolean;
  private totals: GroupTotals = { completed: 0, failed: 0 };
  private questions: string[] = [];
  private summary?: RunSummary;
  /** From its own history. */
  private closed?: { close: Close; at: number };
  private polling?: AbortController;
  private reading?: Promise<unknown>;
  private ending = false;

  constructor(
    private readonly watch: Watch,
    private readonly child: Child,
    private readonly parent?: Tail,
  ) {
    const { reader, glance } = watch;
    const { id, kind, total = 0 } = child;
    this.id = id;
    this.cursor = new Cursor(reader, child, (events) => this.take(events));
    this.children = new Children(reader, id);
    this.own = kind === "session" ? new SessionEvents(reader, id, !glance) : new StepEvents(reader, id);
    this.inCrowd = Boolean(parent?.inCrowd || parent?.holdsCrowd);
    this.holdsCrowd = total > CROWD;
  }

  /** Follows the outermost workflow to its end. */
  async run(): Promise<void> {
    const { reader, signal } = this.watch;
    await this.start();
    await (this.polling ? this.reading : persist(reader, signal, () => reader.ending(this.child)));
    await this.end(undefined, Date.now());
  }

  look(): Promise<void> {
    const read = () => (this.ending ? undefined : unlessMissing(this.cursor.catchUp(this.watch.signal)));
    const reading = Promise.resolve(this.reading).then(read);
    this.reading = reading;
    return reading;
  }

  hasShown({ id }: Question): boolean {
    return this.questions.includes(id);
  }

  private async start(): Promise<void> {
    const { watch, id } = this;
    const { kind, node: name, item, total, startedAt, indexed } = this.child;
    const facts = defined({ name, parent: this.parent?.id, item, total });
    await watch.emit([{ type: "started", id, at: iso(startedAt), kind, ...facts }]);
    watch.rounds.indexed ||= indexed;
    const worthIt = !watch.glance || (!this.inCrowd && (kind === "run" || kind === "group"));
    if (worthIt && watch.longPolls > 0) this.poll();
    else watch.rounds.add(this, startedAt);
  }

  private poll(): void {
    const { watch } = this;
    const polling = new AbortController();
    const stop = (): void => polling.abort();
    const { signal } = polling;
    const gather = async (): Promise<void> => {
      if (watch.glance && this.holdsCrowd && !this.ending && !this.closed) await sleep(GATHER_MS, null, { signal });
    };
    watch.longPolls--;
    watch.signal.addEventListener("abort", stop);
    if (watch.signal.aborted) stop();
    this.polling = polling;
    this.reading = unlessMissing(this.cursor.toEnd(signal, gather))
      .catch((error) => signal.aborted || watch.fail(error))
      .finally(() => {
        watch.longPolls++;
        watch.signal.removeEventListener("abort", stop);
      });
  }

  /** Reads the rest and emits `ended`. With no `close`, the workflow may still be open. */
  private async end(close: Close | undefined, at: number): Promise<void> {
    const { watch, id, own } = this;
    this.ending = true;
    watch.rounds.remove(this);
    if (!close) this.polling?.abort();
    await this.reading;
    if (!this.closed && (!close || this.worthReading(close))) await unlessMissing(this.cursor.catchUp(watch.signal));
    const endedAt = this.closed?.at ?? at;
    for (const tail of this.tails.values()) await tail.end(undefined, endedAt);
    const { failure, usage = this.summary?.usage, counters } = this.closed?.close ?? close ?? ORPHANED;
    const outcome = failure ? unfinishedEvent(failure) : { status: "completed" as const };
    const items = this.child.kind === "group" ? this.totals : undefined;
    await watch.emit([
      ...(own instanceof StepEvents ? own.abandon(endedAt) : []),
      ...this.asked([], endedAt),
      { type: "ended", id, at: iso(endedAt), ...outcome, ...defined({ usage, counters, items }) },
    ]);
  }

  /** Whether the history of a workflow that has closed may tell what its parent's has not. */
  private worthReading({ flawed, counters }: Close): boolean {
    const { kind } = this.child;
    if (!this.watch.glance || this.tails.size > 0 || kind === "group") return true;
    if (kind === "session") return !this.inCrowd && counters?.tool_calls !== 0;
    return !this.inCrowd || this.reading !== undefined || (flawed && kind === "run");
  }

  private async take(events: HistoryEvent[]): Promise<void> {
    const { watch } = this;
    let progress: CurfewEvent[] = [];
    for (const event of events) {
      const told = [...(await this.own.read(event)), ...(await this.memos(event))];
      // A glance tells only the latest progress.
      if (watch.glance && told.at(-1)?.type === "progress") progress = told.splice(-1);
      if (told.length > 0) await watch.emit(told);
      const child = await this.children.read(event);
      if (child) await this.onChild(child, msOf(event.eventTime));
      const ending = await watch.reader.endingIn(event, this.id);
      if (!ending) continue;
      const isOutput = this.child.kind === "run" && "result" in ending;
      this.closed = { close: closeOf(isOutput ? {} : ending), at: msOf(event.eventTime) };
    }
    await watch.emit(progress);
  }

  private async onChild(child: Child, at: number): Promise<void> {
    const { id, close } = child;
    if (!close) {
      const tail = new Tail(this.watch, child, this);
      this.tails.set(id, tail);
      return tail.start();
    }
    await this.tails.get(id)?.end(close, at);
    this.tails.delete(id);
    this.totals[close.failure ? "failed" : "completed"]++;
  }

  private async memos(event: HistoryEvent): Promise<CurfewEvent[]> {
    const memo = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo;
    if (!memo) return [];
    const read = <Value>(key: string) => this.watch.reader.memo<Value>(memo, key, this.id);
    this.summary = (await read<RunSummary>(MEMO.summary)) ?? this.summary;
    this.totals = (await read<GroupTotals>(MEMO.totals)) ?? this.totals;
    const open = await read<Question[]>(MEMO.questions);
    return open ? this.asked(open, msOf(event.eventTime)) : [];
  }

  /** What has changed, now that these are the open questions. */
  private asked(open: Question[], at: number): CurfewEvent[] {
    const base = { id: this.id, at: iso(at) };
    const before = this.questions;
    this.questions = open.map(({ id }) => id);
    const gone = before.filter((id) => !this.questions.includes(id));
    const fresh = open.filter(({ id }) => !before.includes(id));
    return [
      ...gone.map((question): CurfewEvent => ({ type: "answered", ...base, question })),
      ...fresh.map((question): CurfewEvent => ({ type: "question", ...base, question })),
    ];
  }
}
