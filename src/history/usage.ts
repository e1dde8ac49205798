// What a workflow has used, where it could not say so itself: it was cancelled or terminated.

import { isUntold } from "../core/failure.js";
import type { Execution } from "../core/run.js";
import type { StoredSessionInput } from "../core/session/state.js";
import { addUsage, NO_USAGE, type Usage } from "../core/usage.js";
import { mapSome } from "../system/wait.js";
import { childrenOf, closeOf } from "./children.js";
import type { Ending } from "./events.js";
import { describe, firstRun, KINDS } from "./executions.js";
import { type HistoryReader, unlessMissing } from "./reader.js";

/** Waits until the workflow closes. A failure has its `usage`, however it came about. */
export async function endingWithUsage(reader: HistoryReader, execution: Execution): Promise<Ending> {
  const ending = await reader.ending(execution);
  if ("result" in ending || !isUntold(ending.failure)) return ending;
  return { failure: { ...ending.failure, usage: await usageOf(reader, execution) } };
}

export async function usageOf(reader: HistoryReader, { id, runId }: Execution): Promise<Usage> {
  const read = async (): Promise<Usage | undefined> => {
    const found = await describe(reader, id, runId);
    if (!found || !KINDS.has(found.type)) return undefined;
    const summary = await found.memo("curfewSummary");
    const told =
      summary?.usage ??
      (found.open || found.type === "curfewRun" ? undefined : closeOf(await reader.ending(found)).usage);
    if (told) return told;
    if (found.type === "agentSession") return usageOfSession(reader, found);
    const children = await childrenOf(reader, await firstRun(reader, found));
    const each = await mapSome(children, async ({ id, close }) => close?.usage ?? usageOf(reader, { id }));
    return each.reduce(addUsage, NO_USAGE);
  };
  return (await unlessMissing(read())) ?? NO_USAGE;
}

/** Each model call carries the usage before it, so only the end of the history is read. */
async function usageOfSession(reader: HistoryReader, execution: Execution): Promise<Usage> {
  let since: Usage = NO_USAGE;
  for await (const event of reader.backwards(execution)) {
    if (event.type === "child_started") since = addUsage(since, await usageOf(reader, event));
    if (event.type === "activity_completed" && event.name === "curfewModel") {
      const outcome = await event.result();
      if (outcome && "usage" in outcome && outcome.usage) since = addUsage(since, outcome.usage);
    }
    if (event.type === "activity_scheduled" && event.name === "curfewModel")
      return addUsage(since, (await event.input())?.progress.usage ?? NO_USAGE);
    if (event.type === "started" && event.continues)
      return addUsage(since, (await event.input<StoredSessionInput>())?.curfew?.state?.usage ?? NO_USAGE);
  }
  return since;
}
