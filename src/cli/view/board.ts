import type { CurfewEvent } from "../../core/events.js";
import type { Counters, GroupTotals, ProviderWait, Usage } from "../../core/stored/index.js";
import { clip } from "../../core/text.js";
import { addUsage, NO_USAGE } from "../../core/usage.js";
import { CROWD } from "../../readers/follower.js";

const KEY_LENGTH = 32;

export type RunEvent<Type> = Extract<CurfewEvent, { type: Type }>;

/** What is known of one workflow, script or wait. */
export interface Row {
  /** The workflow's id less the run's, and an item's key if that says more. */
  label: string;
  kind: RunEvent<"started">["kind"];
  parent?: Row;
  /** The key of the innermost item that the row is, or is within. */
  key?: string;
  /** An item's index in its `for_each`. */
  index?: number;
  startedAt: number;
  /** When its latest event happened. */
  heardAt?: number;
  endedAt?: number;
  ended?: RunEvent<"ended">;
  /** How the script of an item ended. */
  script?: RunEvent<"ended">;
  counters?: Counters;
  usage?: Usage;
  warning?: string;
  providerWait?: ProviderWait;
  /** How many of its questions are open. */
  asking: number;
  /** Something below this row has a row of its own, which shows the progress. */
  hasParts: boolean;
  partFailed?: boolean;
  items?: ItemCounts;
}

export interface ItemCounts extends GroupTotals {
  total: number;
  running: number;
}

/** How a script ended, if not with 0. */
export const exitOf = ({ ended }: Row) => (ended?.status === "completed" ? ended.exit : undefined);

export const hasFailed = ({ ended }: Row): boolean => ended?.status === "stopped" || ended?.status === "failed";

export function inCrowd({ parent }: Row): boolean {
  return parent !== undefined && ((parent.items?.total ?? 0) > CROWD || inCrowd(parent));
}

/** The state of a run, as its events have told it. */
export class Board {
  /** All rows but the run's own, in the order in which they started. */
  readonly rows: Row[] = [];
  root?: Row;
  private readonly byId = new Map<string, Row>();

  constructor(readonly id: string) {}

  /** Gives the row that the event is about. */
  apply(event: CurfewEvent): Row | undefined {
    if (event.type === "started") return this.add(event);
    if (event.type === "reused") return this.addReused(event);
    const row = this.byId.get(event.id);
    if (!row) return undefined;
    row.heardAt = Date.parse(event.at);
    if (event.type === "progress") [row.counters, row.usage] = [event.counters, event.usage];
    else if (event.type === "warning") row.warning = event.text;
    else if (event.type === "provider_wait") row.providerWait = event.wait;
    else if (event.type === "question") row.asking++;
    else if (event.type === "answered") row.asking = Math.max(0, row.asking - 1);
    else if (event.type === "ended") this.end(row, event);
    return row;
  }

  /** The earliest of the waits for a provider. */
  get providerWait(): ProviderWait | undefined {
    const waits = this.rows.flatMap(({ providerWait }) => providerWait ?? []);
    return waits.sort((a, b) => a.since.localeCompare(b.since))[0];
  }

  /** The run's usage so far. A sub-agent's usage is in its parent's once it has ended. */
  usage(): Usage {
    const counts = ({ kind, parent, ended }: Row) => kind === "session" && !(parent?.kind === "session" && ended);
    return this.rows.filter(counts).reduce((sum, { usage }) => addUsage(sum, usage ?? NO_USAGE), NO_USAGE);
  }

  private add({ id, at, kind, item, total, parent: parentId }: RunEvent<"started">): Row {
    const parent = parentId === undefined ? undefined : this.byId.get(parentId);
    const path = id.startsWith(`${this.id}/`) ? id.slice(this.id.length + 1) : id;
    const own = item === undefined || path.endsWith(`/${item}`) ? undefined : clip(item, KEY_LENGTH);
    const key = own ?? parent?.key;
    const label = key === undefined ? path : `${path} ${key}`;
    const row: Row = { label, key, kind, parent, startedAt: Date.parse(at), asking: 0, hasParts: false };
    if (kind === "group") row.items = { total: total ?? 0, running: 0, completed: 0, failed: 0 };
    if (parent && kind !== "script") parent.hasParts = true;
    if (parent?.items) parent.items.running++;
    if (parent?.items && /\/\d+$/.test(id)) row.index = Number(id.slice(id.lastIndexOf("/") + 1));
    this.byId.set(id, row);
    if (id === this.id) this.root = row;
    else this.insert(row);
    return row;
  }

  private addReused({ id, at, name }: RunEvent<"reused">): Row {
    const label = `${id}/${name}`.slice(this.id.length + 1);
    const [time, ended] = [Date.parse(at), { type: "ended", id, at, status: "completed", reused: true } as const];
    const parent = this.byId.get(id);
    const row: Row = { label, kind: "item", parent, startedAt: time, endedAt: time, ended, asking: 0, hasParts: false };
    this.rows.push(row);
    return row;
  }

  /** Items that start together start in any order, and are listed in the source's. */
  private insert(row: Row): void {
    const { parent, index = Number.POSITIVE_INFINITY } = row;
    const follows = (other?: Row) => other?.index !== undefined && other.parent === parent && other.index > index;
    let at = this.rows.length;
    while (follows(this.rows[at - 1])) at--;
    this.rows.splice(at, 0, row);
  }

  private end(row: Row, event: RunEvent<"ended">): void {
    row.ended = event;
    row.endedAt = Date.parse(event.at);
    row.counters = event.counters ?? row.counters;
    row.usage = event.usage ?? row.usage;
    row.asking = 0;
    row.providerWait = undefined;
    // A resumed group reuses items, and those have no events.
    if (row.items) Object.assign(row.items, event.items, { running: 0 });
    // An item that is a script stands for it.
    if (row.kind === "script" && row.parent?.kind === "item") row.parent.script = event;
    if (row.script?.status === "completed" && event.status === "completed")
      row.ended = { ...event, exit: row.script.exit, reused: row.script.reused };
    if (row.parent?.kind === "item" && row.kind !== "script" && hasFailed(row)) row.parent.partFailed = true;
    const siblings = row.parent?.items;
    if (!siblings) return;
    siblings.running--;
    siblings[event.status === "completed" ? "completed" : "failed"]++;
  }
}

/** Whether a row gets a line as an item. A group has its bar, and a wrapper is shown by its parts. */
export function isItem(row: Row): boolean {
  if (row.kind === "script" && row.parent?.kind === "item") return false;
  if (row.kind === "group") return false;
  return row.kind === "session" || !row.hasParts || row.asking > 0 || (hasFailed(row) && !row.partFailed);
}

/** The outermost item of a `for_each` that the row is, or is within. */
export function itemOf(row: Row): Row | undefined {
  return (row.parent && itemOf(row.parent)) ?? (row.index === undefined ? undefined : row);
}

/** Rows that wait for a person first, then the stuck, the failed, the running and the finished. */
export function byUrgency(rows: Row[]): Row[] {
  const rankOf = (row: Row): number => {
    if (!row.ended) return row.asking > 0 ? 0 : row.warning === undefined ? 3 : 1;
    return hasFailed(row) || exitOf(row) ? 2 : row.ended.status === "cancelled" ? 4 : 5;
  };
  return rows.toSorted((a, b) => rankOf(a) - rankOf(b));
}
