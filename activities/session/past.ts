// What a session did before one of its calls.
import { activityInfo } from "@temporalio/activity";
import { objectOf, tryParseJson } from "../../src/core/json.js";
import type { Entry, ToolRun } from "../../src/core/stored/index.js";
import { callOutcome, isPlanned } from "../../src/core/transcript.js";
import { readEntries, readTranscript } from "../../src/history/entries.js";
import type { ProposedCall } from "../../src/tools/policy.js";
import type { Past } from "../../src/tools/types.js";
import { callerRun } from "../common/lifetimes.js";
import type { Resources } from "../worker/resources.js";

/** The transcript up to the reply that holds the call. */
export async function entriesBefore(
  { transcripts, reader }: Resources,
  run: Pick<ToolRun, "before">,
): Promise<Entry[]> {
  const cached = run.before && (await transcripts.get(run.before, [], callerRun()));
  return Array.isArray(cached) ? cached : readTranscript(reader(), callerRun());
}

/** The calls in a transcript, in order, each with its reply and what became of it. */
export function callsIn(entries: Entry[]) {
  type Made = ProposedCall["earlier"][number] & { id: string; reply: Entry; result?: string };
  const made: Made[] = [];
  let latest = new Map<string, Made>();
  for (const entry of entries) {
    if (entry.role === "tool")
      Object.assign(latest.get(entry.call) ?? {}, { outcome: callOutcome(entry), result: entry.text });
    if (entry.role !== "assistant") continue;
    const calls = (entry.given ? entry.calls : entry.calls.filter(isPlanned)).map(({ id, tool, args }): Made => {
      return { id, tool, args: objectOf(tryParseJson(args)), outcome: "unknown", reply: entry };
    });
    latest = new Map(calls.map((call) => [call.id, call]));
    made.push(...calls);
  }
  return made;
}

export function pastOf(resources: Resources, run: ToolRun): Past | undefined {
  const { before, n } = run;
  if (!before) return undefined;
  return {
    repeated: activityInfo().attempt > 1,
    began: async () => (await resources.reader().start(callerRun())).at,
    async results() {
      const range = { from: before.count, to: n, known: new Set<number>() };
      const beside = await readEntries(resources.reader(), callerRun(), range);
      // The model wrote this call before it got what the same reply read.
      const done = [...beside.values()].filter((entry) => entry.role === "tool" && entry.tool !== "read_file");
      const entries = [...(await entriesBefore(resources, run)), ...done.sort((a, b) => a.n - b.n)];
      return entries.filter((entry) => entry.role === "tool");
    },
  };
}
