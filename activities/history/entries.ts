import type { Execution } from "../../src/core/run.js";
import type { Entry } from "../../src/core/transcript.js";
import { continuedRun, type HistoryEvent, type HistoryReader, type Payloads } from "./reader.js";

const CARRIERS = ["curfewModel", "curfewRecord"];
const MAKERS = ["curfewModel", "curfewTool", "curfewLoadTranscript"];

/**
 * A session's entries by number, read from the end of its history and through its earlier runs. Of two with one
 * number, the later in the history is the one that the workflow took. With `range`, reading ends once those are found.
 * Throws `MissingHistory` if a run that it needs has expired.
 */
export async function readEntries(
  reader: HistoryReader,
  execution: Execution,
  range?: { from: number; to: number; known: ReadonlySet<number> },
): Promise<Map<number, Entry>> {
  const found = new Map<number, Entry>();
  const wanted = (n: number): boolean => !range || (n >= range.from && n < range.to && !range.known.has(n));
  const total = range ? range.to - range.from - range.known.size : Number.POSITIVE_INFINITY;
  if (total <= 0) return found;
  for await (const entry of entriesBackwards(reader, execution)) {
    if (wanted(entry.n) && !found.has(entry.n)) found.set(entry.n, entry);
    if (found.size >= total) break;
  }
  return found;
}

async function* entriesBackwards(reader: HistoryReader, { id, runId }: Execution): AsyncGenerator<Entry> {
  // A result is met before the event that says which activity it came from.
  const results = new Map<string, Payloads>();
  let started: HistoryEvent["workflowExecutionStartedEventAttributes"];
  for await (const event of reader.backwards({ id, runId })) {
    const { activityTaskCompletedEventAttributes: completed, activityTaskScheduledEventAttributes: scheduled } = event;
    started ??= event.workflowExecutionStartedEventAttributes;
    if (completed) results.set(String(completed.scheduledEventId), completed.result);
    if (!scheduled) continue;
    const name = scheduled.activityType?.name ?? "";
    const made = MAKERS.includes(name) ? results.get(String(event.eventId)) : undefined;
    results.delete(String(event.eventId));
    for (const payloads of [made, CARRIERS.includes(name) ? scheduled.input : undefined]) {
      if (!payloads) continue;
      const value = await reader.value<{ entry?: Entry; entries?: Entry[] }>(payloads, id, scheduled.activityId ?? "");
      yield* value?.entry ? [value.entry] : (value?.entries ?? []).toReversed();
    }
  }
  const earlier = started && continuedRun(started);
  if (earlier) yield* entriesBackwards(reader, { id, runId: earlier });
}

/** The whole transcript, in order. */
export async function readTranscript(reader: HistoryReader, execution: Execution): Promise<Entry[]> {
  return [...(await readEntries(reader, execution)).values()].sort((a, b) => a.n - b.n);
}
