import type { Journal, JournalEntry, Mark, Previous } from "../../src/core/stored/index.js";
import { shortActivity } from "../common/dispatch.js";

const EMPTY: Journal = { entries: [], visits: [], spent: 0 };

export async function loadJournal(previous: Previous | undefined, anyHost?: boolean): Promise<Journal> {
  if (!previous) return EMPTY;
  const { id, runId, borrowed } = previous;
  return shortActivity("curfewReadJournal", { id, runId, anyHost, borrowed }, "read what the last attempt finished");
}

/** What an earlier attempt did with a piece of work. It is not the `same` if its definition or input has changed. */
export type EarlierAttempt = { entry: JournalEntry; same: boolean };

/** The work of earlier attempts that this one has not come to yet. */
export class EarlierWork {
  private readonly left: Set<JournalEntry>;
  private readonly bySlot = new Map<string, JournalEntry[]>();
  private readonly byHash = new Map<string, Set<JournalEntry>>();

  constructor(entries: readonly JournalEntry[]) {
    this.left = new Set(entries);
    for (const entry of entries) {
      this.bySlot.set(entry.slot, [...this.inSlot(entry.slot), entry]);
      this.byHash.set(entry.hash, (this.byHash.get(entry.hash) ?? new Set()).add(entry));
    }
  }

  get remaining(): JournalEntry[] {
    return [...this.left];
  }

  inSlot(slot: string): JournalEntry[] {
    return this.bySlot.get(slot) ?? [];
  }

  latest(slot: string): JournalEntry | undefined {
    return this.inSlot(slot).at(-1);
  }

  /** With `anywhere`, equal work in another slot counts too: an item may have changed where no template reads it. */
  find({ slot, hash }: Mark, anywhere = false): EarlierAttempt | undefined {
    const equal = this.inSlot(slot).filter((each) => this.left.has(each) && sameWork(each.hash, hash));
    const [elsewhere] = (anywhere && this.byHash.get(hash)) || [];
    const same = equal.findLast(({ result }) => result !== undefined) ?? equal.at(-1) ?? elsewhere;
    const entry = same ?? this.latest(slot);
    return entry && { entry, same: same !== undefined };
  }

  /** Finds the work, which no other can then take over. */
  take(mark: Mark, anywhere = false): EarlierAttempt | undefined {
    const match = this.find(mark, anywhere);
    if (match?.same && this.left.delete(match.entry)) this.byHash.get(match.entry.hash)?.delete(match.entry);
    return match;
  }
}

/**
 * After a dot is the model that a template picked, and after a colon the item that a check read. Under `--model` no
 * model is picked, and before 0.3.0 no item was read. Any will do then.
 */
function sameWork(a: string, b: string): boolean {
  const [ours, theirs] = [a, b].map((hash) => /^([^.:]*)(\.[^:]*)?(:.*)?$/.exec(hash)?.slice(1) ?? [hash]);
  return Boolean(ours?.every((part, at) => part === undefined || (theirs?.[at] ?? part) === part));
}

/** Whether a step that comes before this work may have changed files since it was done. */
export const isOutdated = ({ at = 0 }: JournalEntry, changedAt = 0): boolean => at < changedAt;
