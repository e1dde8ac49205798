import { isUntold } from "../core/failure.js";
import { isObject } from "../core/json.js";
import type { GroupInput, Host, Usage } from "../core/stored/index.js";
import type { ChildMemo, Execution, Journal, JournalEntry, Previous, RunExtras } from "../core/stored/run.js";
import { addUsd } from "../core/usage.js";
import { mapSome } from "../system/wait.js";
import type { Ending, EventOf, HistoryEvent } from "./events.js";
import { type HistoryReader, MissingHistory, unlessMissing } from "./reader.js";
import { TreeNode } from "./tree.js";

/**
 * What a closed run, group or item had done, read from its history alone, so that it holds for a terminated one too.
 * A resumed execution has its predecessor's journal in its own history, so no resume needs more than the last.
 */
export async function readJournal(reader: HistoryReader, latest: Previous): Promise<Journal> {
  const seen = new Set<string>();
  let { borrowed } = latest;
  for (let execution: Execution = latest; ; ) {
    const { id } = execution;
    const builder = new JournalBuilder(reader);
    const started = await builder.readAll(execution).catch((error) => {
      // A child closes before its run, and so expires before it. Its work can only be done again.
      if (!(error instanceof MissingHistory) || execution.runId) throw error;
    });
    if (!started) return new JournalBuilder(reader).close();
    if (builder.hasPredecessor && !borrowed) return builder.close();
    // An attempt that ended before it had read its predecessor's journal did nothing, and must not hide that one.
    const input = await started.input<Partial<GroupInput> & { curfew?: RunExtras }>();
    const previous: Previous | undefined = input?.previous ?? input?.curfew?.previous ?? input?.curfew?.reuse;
    seen.add(`${execution.runId} ${id}`);
    if (builder.hasPredecessor || !previous || seen.has(`${previous.runId} ${previous.id}`))
      return borrowed ? lent(await builder.close(), input?.group?.type === "for_each") : builder.close();
    [execution, borrowed] = [previous, borrowed ?? previous.borrowed];
  }
}

/** A result outlasts a few runs that had no use for it, as with a bad list. No more, or journals would grow for ever. */
const MOST_UNUSED = 7;

/**
 * What another run may take: the results of a `for_each`'s items, and elsewhere only the way to such a group. So that
 * run's other steps, which may fetch its list or ask a person, all run.
 */
function lent({ entries }: Journal, ofItems: boolean): Journal {
  const children = new Map(entries.flatMap(({ slot, hash, id }) => (id ? [[slot, { slot, hash, id }]] : [])));
  // No step of the new run has come after them, so none outdates them.
  const results = entries.flatMap(({ slot, hash, result, unused = 0 }) =>
    result && unused < MOST_UNUSED ? { slot, hash, result, at: Date.now(), unused: unused + 1 } : [],
  );
  const kept: JournalEntry[] = ofItems ? results : [...children.values()];
  return { entries: kept.map((entry) => ({ ...entry, borrowed: true })), visits: [], spent: 0 };
}

class JournalBuilder {
  hasPredecessor = false;
  private readonly entries = new Map<string, JournalEntry>();
  private readonly replaced = new WeakMap<JournalEntry, JournalEntry>();
  private readonly visits = new Map<string, number>();
  /** Children whose end this history has not shown, by id. A budget has no entry. */
  private readonly open = new Map<string, JournalEntry | undefined>();
  private readonly refused = new Set<string>();
  private host?: Host;
  private origin?: string;
  private spent = 0;
  /** The budget of a `max_run_usd` has also counted replies that were lost with their worker. */
  private kept = 0;

  constructor(private readonly reader: HistoryReader) {}

  /** Reads every run of the execution, and gives how the first was started. */
  async readAll({ id, runId }: Execution): Promise<EventOf<"started">> {
    const started = await this.reader.start({ id, runId });
    if (started.continues) return this.readAll({ id, runId: started.continues });
    for await (const event of this.reader.events({ id, runId })) await this.read(event);
    return started;
  }

  private async read(event: HistoryEvent): Promise<void> {
    if (event.type === "child_requested") this.started(event, await event.memo());
    // After a reset, a child that exists already is refused, and then taken up.
    if (event.type === "child_refused") this.refused.add(event.id);
    if (event.type === "child_started") this.refused.delete(event.id);
    if (event.type === "child_ended") await this.ended(event.id, await event.ending());
    if (event.type === "activity_completed") await this.activityDone(event);
    const record = event.type === "activity_scheduled" && event.name === "curfewRecord" && (await event.input());
    if (record && "mark" in record) this.add({ ...record.mark, result: record.result });
    if (record && "reused" in record && record.borrowed) for (const [, entry] of record.reused) this.add(entry);
  }

  /** A child may have finished unseen: as its parent was ended, or after it continued as new. */
  async close(): Promise<Journal> {
    for (const id of this.refused) this.forget(id);
    await mapSome([...this.open.keys()], async (id) => {
      const ending = await unlessMissing(this.reader.ending({ id }));
      return ending ? this.ended(id, ending) : this.forget(id);
    });
    const { entries, visits, spent, kept, host, origin } = this;
    return { entries: [...entries.values()], visits: [...visits], spent: Math.max(spent, kept), host, origin };
  }

  /** The child was never started, or has expired. Its entry goes back to what an earlier attempt left. */
  private forget(id: string): void {
    const entry = this.open.get(id);
    this.open.delete(id);
    if (entry) Object.assign(entry, { id: undefined }, this.replaced.get(entry));
  }

  private add(entry: JournalEntry, redoes = false): JournalEntry {
    const key = `${entry.hash} ${entry.slot}`;
    const old = this.entries.get(key);
    // A child never takes over from a finished one: that is a twin, whose result another item has.
    if (old?.result !== undefined && old.id !== entry.id && !redoes) this.entries.set(`${old.id} ${key}`, old);
    else if (old) this.replaced.set(entry, old);
    entry.wroteAt ??= old?.wroteAt;
    this.entries.delete(key);
    this.entries.set(key, entry);
    return entry;
  }

  private started({ id, at }: EventOf<"child_requested">, memo: ChildMemo | undefined): void {
    if (this.refused.delete(id)) this.forget(id);
    this.open.set(id, memo && this.add({ slot: memo.slot, hash: memo.hash, value: memo.value, id, at }, memo.redoes));
    if (memo?.visit) this.visits.set(memo.node, Math.max(memo.visit, this.visits.get(memo.node) ?? 0));
  }

  private async ended(id: string, ending: Ending): Promise<void> {
    const entry = this.open.get(id);
    this.open.delete(id);
    if ("result" in ending && typeof ending.result === "number") this.kept = Math.max(this.kept, ending.result);
    const told = "failure" in ending ? ending.failure : ending.result;
    if (!entry || !isObject(told)) return;
    const untold = "failure" in ending && isUntold(ending.failure);
    const usage = untold ? await new TreeNode(this.reader, { id }).usage() : (told.usage as Usage | undefined);
    this.spent = addUsd(this.spent, usage?.cost_usd ?? 0);
    if (untold || told.wrote) entry.wroteAt = entry.at;
    if ("result" in ending && !("flawed" in told && told.flawed)) entry.result = ending.result;
    else if ("result" in ending) entry.left = { result: ending.result };
    else {
      const { type, message, reason, answer } = ending.failure;
      // No resume can take an answer whose check has failed.
      entry.left = { failure: { type, message, reason, answer: reason === "max_checks" ? undefined : answer } };
    }
  }

  private async activityDone(event: EventOf<"activity_completed">): Promise<void> {
    if (event.name === "curfewScript") {
      const outcome = await event.result();
      const run = outcome?.kind === "ran" && (await event.input());
      if (run)
        this.add({ slot: run.slot, hash: outcome.hash, result: outcome.output, at: event.at, wroteAt: event.at });
    }
    if (event.name === "curfewOpenRun" || event.name === "curfewLocate")
      this.host = (await event.result())?.host ?? this.host;
    if (event.name === "curfewOpenRun") this.origin = (await event.result())?.origin ?? "";
    const earlier = event.name === "curfewReadJournal" && (await event.result());
    if (!earlier) return;
    // A predecessor's host comes later in the history than the one that this attempt was offered, and wins.
    this.host = earlier.host ?? this.host;
    this.origin = earlier.origin ?? this.origin;
    this.hasPredecessor = true;
    for (const entry of earlier.entries) this.add(entry);
    for (const [node, last] of earlier.visits) this.visits.set(node, last);
    this.spent = earlier.spent;
  }
}
