import { ApplicationFailure } from "@temporalio/activity";
import { LRUCache } from "lru-cache";
import { bytesIn } from "../../src/core/attachments.js";
import type { Content, Entry, Execution, TranscriptRef } from "../../src/core/stored/index.js";
import { addToChecksum } from "../../src/core/transcript.js";
import { attachedTo, readEntries } from "../../src/history/entries.js";
import { type HistoryReader, MissingHistory } from "../../src/history/reader.js";

/** Past this many characters, the transcripts that were used longest ago are dropped. They can be read again. */
const MAX_CACHED = 200_000_000;
/** Sessions that were stopped never say goodbye. */
const MAX_IDLE_MS = 30 * 60_000;

interface Cached {
  entries: Entry[];
  /** The entries below this are known to be the workflow's, and `checksum` is theirs. */
  verified: number;
  checksum: number;
}

/** Roughly how many characters an entry holds, besides its attachments. */
export function sizeOf(entry: Content): number {
  const calls = entry.role === "assistant" ? entry.calls.reduce((sum, { args }) => sum + args.length + 40, 0) : 0;
  return calls + (entry.role === "setup" ? (entry.system?.length ?? 0) : entry.text.length) + 16;
}

const memoryOf = (entry: Content): number => sizeOf(entry) + ("attachments" in entry ? bytesIn(entry.attachments) : 0);

/** A worker's cache of transcripts. What it lacks, or has from an attempt that did not count, it reads from the history. */
export class Transcripts {
  private readonly cache = new LRUCache<string, Cached>({ maxSize: MAX_CACHED, ttl: MAX_IDLE_MS, ttlAutopurge: true });

  constructor(private readonly reader: () => HistoryReader) {}

  /** The entries below `ref.count`, or the number of the first that there is not. `sent` came with the activity's input. */
  async get(ref: TranscriptRef, sent: readonly Entry[], execution: Execution): Promise<Entry[] | { missing: number }> {
    const cached = this.cache.get(ref.key) ?? { entries: [], verified: 0, checksum: 0 };
    for (const entry of sent) store(cached, entry);
    this.keep(ref.key, cached);
    const missing = verify(cached, ref) ? undefined : await this.fill(cached, ref, sent, execution);
    if (missing !== undefined) return { missing };
    for (const entry of cached.entries.slice(0, ref.count)) {
      if (entry.role !== "user" || !entry.attachedIn) continue;
      const { attachedIn: runId, ...prompt } = entry;
      const attachments = await attachedTo(this.reader(), { id: execution.id, runId }).catch(expired);
      cached.entries[entry.n] = { ...prompt, attachments };
    }
    this.keep(ref.key, cached);
    return cached.entries.slice(0, ref.count);
  }

  /** Caches an entry that an activity here has made. */
  put(key: string, entry: Entry): void {
    const cached = this.cache.get(key);
    if (!cached || entry.n < cached.verified) return;
    store(cached, entry);
    this.keep(key, cached);
  }

  drop(key: string): void {
    this.cache.delete(key);
  }

  /** The cache takes a size only with a value that is new to it. A transcript that is too large has the cache alone. */
  private keep(key: string, cached: Cached): void {
    const size = cached.entries.reduce((sum, entry) => sum + memoryOf(entry), 1);
    this.cache.delete(key);
    this.cache.set(key, cached, { size: Math.min(Math.ceil(size), MAX_CACHED) });
  }

  /** Reads the tail, and all of it if that does not help: a workflow that was reset has other entries further back. */
  private async fill(cached: Cached, ref: TranscriptRef, sent: readonly Entry[], execution: Execution) {
    const read = async (from: number): Promise<(n: number) => boolean> => {
      const known = new Set(sent.map(({ n }) => n).filter((n) => n >= from));
      const found = await readEntries(this.reader(), execution, { from, to: ref.count, known }).catch(expired);
      for (const entry of found.values()) store(cached, entry);
      return (n) => known.has(n) || found.has(n);
    };
    if (cached.verified > 0 && cached.verified < ref.count) {
      await read(cached.verified);
      if (verify(cached, ref)) return undefined;
    }
    Object.assign(cached, { verified: 0, checksum: 0 });
    const has = await read(0);
    for (let n = 0; n < ref.count; n++) if (!has(n)) return n;
    // The history is what the model has read. If the checksum still differs, replay has only drawn other ids.
    Object.assign(cached, { verified: ref.count, checksum: ref.checksum });
    return undefined;
  }
}

function store(cached: Cached, entry: Entry): void {
  if (cached.entries[entry.n]?.id === entry.id) return;
  if (entry.n < cached.verified) Object.assign(cached, { verified: 0, checksum: 0 });
  cached.entries[entry.n] = entry;
}

function verify(cached: Cached, ref: TranscriptRef): boolean {
  let { checksum } = cached;
  for (let n = cached.verified; n < ref.count; n++) {
    const entry = cached.entries[n];
    if (!entry) return false;
    checksum = addToChecksum(checksum, entry);
  }
  if (checksum !== ref.checksum) return false;
  Object.assign(cached, { verified: ref.count, checksum });
  return true;
}

function expired(error: unknown): never {
  if (!(error instanceof MissingHistory)) throw error;
  throw ApplicationFailure.nonRetryable(
    "The earlier part of this session's history has expired, and its transcript with it. " +
      "The namespace's retention must outlast the longest session.",
    "ExecutionError",
  );
}
