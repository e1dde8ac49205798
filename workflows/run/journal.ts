import type { Execution, Journal, JournalEntry, Mark } from "../../src/core/stored/index.js";
import { shortActivity } from "../common/dispatch.js";

const EMPTY: Journal = { entries: [], visits: [], spent: 0 };

export async function loadJournal(previous: Execution | undefined, anyHost?: boolean): Promise<Journal> {
  if (!previous) return EMPTY;
  const { id, runId } = previous;
  return shortActivity("curfewReadJournal", { id, runId, anyHost }, "read what the last attempt finished");
}

/** What an earlier attempt did with a piece of work. It is not the `same` if its definition or input has changed. */
export type EarlierAttempt = NonNullable<ReturnType<EarlierWork["take"]>>;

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
  take({ slot, hash }: Mark, anywhere = false) {
    const here = this.inSlot(slot);
    const equal = here.filter((each) => this.left.has(each) && sameWork(each.hash, hash));
    const [elsewhere] = (anywhere && this.byHash.get(hash)) || [];
    const entry = equal.findLast(({ result }) => result !== undefined) ?? equal.at(-1) ?? elsewhere;
    if (entry) {
      this.left.delete(entry);
      this.byHash.get(entry.hash)?.delete(entry);
      return { entry, same: true };
    }
    const latest = this.latest(slot);
    return latest && { entry: latest, same: false };
  }
}

/** What follows a dot is the model that a template picked. Under `--model` none is picked, and any will do. */
function sameWork(a: string, b: string): boolean {
  return a === b || a.startsWith(`${b}.`) || b.startsWith(`${a}.`);
}

/** Whether a step that comes before this work may have changed files since it was done. */
export const isOutdated = ({ at = 0 }: JournalEntry, changedAt = 0): boolean => at < changedAt;
