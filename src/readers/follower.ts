import { setTimeout as sleep } from "node:timers/promises";
import { type CurfewEvent, unfinishedEvent } from "../core/events.js";
import { CANCELLED } from "../core/failure.js";
import { defined } from "../core/json.js";
import type { GroupTotals, Question, RunSummary } from "../core/stored/index.js";
import { type Child, Children, type Close, closeOf } from "../history/children.js";
import { HistoryCursor } from "../history/cursor.js";
import { entriesIn, noticeIn } from "../history/entries.js";
import type { HistoryEvent } from "../history/events.js";
import { iso } from "../history/executions.js";
import { type HistoryReader, unlessMissing } from "../history/reader.js";
import { throughOutage } from "../system/outage.js";
import { blockedWords } from "./advice.js";
import type { Polled, Poller } from "./poller.js";
import { StepEvents } from "./step-events.js";
import { messageIn } from "./transcripts.js";

/** What all the followers of one `follow` share. */
export interface FollowContext {
  reader: HistoryReader;
  glance: boolean;
  signal: AbortSignal;
  poller: Poller;
  /** How many more long polls may be open. The server allows a namespace only so many, and the run needs its own. */
  longPolls: number;
  /** Waits while the consumer is far behind. */
  emit(events: CurfewEvent[]): Promise<void>;
  fail(error: unknown): void;
}

/** In a group of more items than this, a glance reads an item's own history only if it must, and so tells less of it. */
export const CROWD = 50;
/** A glance lets a crowd's events gather for this long. */
const GATHER_MS = 200;
const ORPHANED = closeOf({ failure: { ...CANCELLED, message: "Its parent ended first." } });

/** Follows one workflow, and has a follower for each of its open children. */
export class Follower implements Polled {
  readonly id: string;
  private readonly cursor: HistoryCursor;
  private readonly children = new Children();
  private readonly own: SessionEvents | StepEvents;
  private readonly followers = new Map<string, Follower>();
  private readonly inCrowd: boolean;
  private readonly holdsCrowd: boolean;
  private totals: GroupTotals = { completed: 0, failed: 0 };
  private questions: string[] = [];
  private summary?: RunSummary;
  /** How the workflow closed, by its own history. */
  private closed?: { close: Close; at: number };
  private polling?: AbortController;
  private reading?: Promise<unknown>;
  private ending = false;

  constructor(
    private readonly context: FollowContext,
    private readonly child: Child,
    private readonly parent?: Follower,
  ) {
    const { reader, glance } = context;
    const { id, kind, total = 0 } = child;
    this.id = id;
    this.cursor = new HistoryCursor(reader, child, (events) => this.take(events));
    this.own = kind === "session" ? new SessionEvents(id, !glance) : new StepEvents(id);
    this.inCrowd = Boolean(parent?.inCrowd || parent?.holdsCrowd);
    this.holdsCrowd = total > CROWD;
  }

  /** Follows the outermost workflow to its end. */
  async run(): Promise<void> {
    const { reader, signal } = this.context;
    await this.start();
    await (this.polling ? this.reading : throughOutage(reader.client, signal, () => reader.ending(this.child)));
    await this.end(undefined, Date.now());
  }

  look(): Promise<void> {
    const read = () => (this.ending ? undefined : unlessMissing(this.cursor.read(this.context.signal)));
    const reading = Promise.resolve(this.reading).then(read);
    this.reading = reading;
    return reading;
  }

  hasShown({ id }: Question): boolean {
    return this.questions.includes(id);
  }

  private async start(): Promise<void> {
    const { context, id } = this;
    const { kind, node: name, item, total, startedAt, indexed } = this.child;
    const facts = defined({ name, parent: this.parent?.id, item, total });
    await context.emit([{ type: "started", id, at: iso(startedAt), kind, ...facts }]);
    context.poller.indexed ||= indexed;
    const worthIt = !context.glance || (!this.inCrowd && (kind === "run" || kind === "group"));
    if (worthIt && context.longPolls > 0) this.poll();
    else context.poller.add(this, startedAt).catch(context.fail);
  }

  private poll(): void {
    const { context } = this;
    this.polling = new AbortController();
    const signal = AbortSignal.any([context.signal, this.polling.signal]);
    context.longPolls--;
    this.reading = unlessMissing(this.cursor.read(signal, true))
      .catch((error) => signal.aborted || context.fail(error))
      .finally(() => context.longPolls++);
  }

  /** Reads the rest and emits `ended`. With no `close`, the workflow may still be open. */
  private async end(close: Close | undefined, at: number): Promise<void> {
    const { context, id, own } = this;
    this.ending = true;
    context.poller.remove(this);
    if (!close) this.polling?.abort();
    await this.reading;
    if (!this.closed && (!close || this.worthReading(close))) await unlessMissing(this.cursor.read(context.signal));
    const endedAt = this.closed?.at ?? at;
    for (const follower of this.followers.values()) await follower.end(undefined, endedAt);
    const { failure, usage = this.summary?.usage, counters } = this.closed?.close ?? close ?? ORPHANED;
    const outcome = failure ? unfinishedEvent(failure) : { status: "completed" as const };
    const items = this.child.kind === "group" ? this.totals : undefined;
    await context.emit([
      ...(own instanceof StepEvents ? own.abandon(endedAt) : []),
      ...this.asked([], endedAt),
      { type: "ended", id, at: iso(endedAt), ...outcome, ...defined({ usage, counters, items }) },
    ]);
  }

  /** Whether the history of a workflow that has closed may tell what its parent's has not. */
  private worthReading({ flawed, counters }: Close): boolean {
    const { kind } = this.child;
    if (!this.context.glance || this.followers.size > 0 || kind === "group") return true;
    if (kind === "session") return !this.inCrowd && counters?.tool_calls !== 0;
    return !this.inCrowd || this.reading !== undefined || (flawed && kind === "run");
  }

  private async take(events: HistoryEvent[]): Promise<void> {
    const { context } = this;
    let progress: CurfewEvent[] = [];
    for (const event of events) {
      const told = [...(await this.own.read(event)), ...(await this.told(event))];
      // A glance tells only the latest progress.
      if (context.glance && told.at(-1)?.type === "progress") progress = told.splice(-1);
      if (told.length > 0) await context.emit(told);
      const child = await this.children.read(event);
      if (child) await this.onChild(child, event.at);
      if (event.type !== "closed") continue;
      const ending = await event.ending();
      const isOutput = this.child.kind === "run" && "result" in ending;
      this.closed = { close: closeOf(isOutput ? {} : ending), at: event.at };
    }
    await context.emit(progress);
    const gathers = context.glance && this.holdsCrowd && this.polling && !this.ending && !this.closed;
    if (gathers) await sleep(GATHER_MS, null, { signal: context.signal });
  }

  private async onChild(child: Child, at: number): Promise<void> {
    const { id, close } = child;
    if (!close) {
      const follower = new Follower(this.context, child, this);
      this.followers.set(id, follower);
      return follower.start();
    }
    await this.followers.get(id)?.end(close, at);
    this.followers.delete(id);
    this.totals[close.failure ? "failed" : "completed"]++;
  }

  /** What any kind of workflow tells: its notices, its questions, and that it is blocked. */
  private async told(event: HistoryEvent): Promise<CurfewEvent[]> {
    const { id } = this;
    const text = event.type === "task_ended" && event.bug ? blockedWords(id, await event.bug()) : await noticeIn(event);
    if (text) return [{ type: "notice", id, at: iso(event.at), text }];
    if (event.type !== "memos_set") return [];
    this.summary = (await event.memo("curfewSummary")) ?? this.summary;
    this.totals = (await event.memo("curfewTotals")) ?? this.totals;
    const open = await event.memo("curfewQuestions");
    return open ? this.asked(open, event.at, await event.memo("curfewAnsweredBy")) : [];
  }

  /** What has changed, now that these are the open questions. */
  private asked(open: Question[], at: number, by?: string): CurfewEvent[] {
    const base = { id: this.id, at: iso(at) };
    const before = this.questions;
    this.questions = open.map(({ id }) => id);
    const gone = before.filter((id) => !this.questions.includes(id));
    const fresh = open.filter(({ id }) => !before.includes(id));
    return [
      ...gone.map((question): CurfewEvent => ({ type: "answered", ...base, question, ...defined({ by }) })),
      ...fresh.map((question): CurfewEvent => ({ type: "question", ...base, question })),
    ];
  }
}

/** Turns a session's history into its progress, its warnings and, if wanted, its messages. */
class SessionEvents {
  /** The entries that were last sent. A call that no worker took is scheduled again with the same. */
  private lastSent = "";

  constructor(
    private readonly id: string,
    private readonly withMessages: boolean,
  ) {}

  async read(event: HistoryEvent): Promise<CurfewEvent[]> {
    const wait = event.type === "memos_set" ? await event.memo("curfewProviderWait") : undefined;
    if (wait !== undefined) return [{ type: "provider_wait", id: this.id, at: iso(event.at), ...(wait && { wait }) }];
    const made = event.type === "activity_completed" && event.name !== "curfewLoadTranscript" && this.withMessages;
    if (event.type !== "activity_scheduled" && !made) return [];
    const base = { id: this.id, at: iso(event.at) };
    const entries = await entriesIn(event);
    const sent = entries.map(({ n, id }) => `${n}:${id}`).join();
    const events = (sent === this.lastSent ? [] : entries).flatMap((entry): CurfewEvent | [] => {
      if (entry.role === "warning") return { type: "warning", ...base, text: entry.text };
      const message = this.withMessages && !entry.given && messageIn(entry);
      return message ? { type: "message", ...base, message } : [];
    });
    this.lastSent = sent || this.lastSent;
    const call = event.type === "activity_scheduled" && event.name === "curfewModel" && (await event.input());
    return call ? [...events, { type: "progress", ...base, ...call.progress }] : events;
  }
}
