import type { Link } from "../../client/connection.js";
import { deletionOf, endedBefore, untilGone } from "../../client/delete.js";
import { CurfewError } from "../../core/errors.js";
import { plural } from "../../core/text.js";
import { listRuns } from "../../readers/list.js";
import { withLast } from "../../readers/locate.js";
import { removeOldFiles } from "../../system/run-files.js";
import { mapSome } from "../../system/wait.js";
import type { OperateFlags } from "../flags.js";
import { explain, printResult } from "../terminal.js";

const DAY_MS = 24 * 3600_000;

export async function deleteRuns(link: Link, given: string[], flags: OperateFlags & { olderThanDays?: number }) {
  const { client } = link;
  const before = flags.olderThanDays === undefined ? undefined : new Date(Date.now() - flags.olderThanDays * DAY_MS);
  const named = await mapSome(given, (id) => withLast(client, id));
  const ids = before ? await endedBefore(client, before) : [...new Set(named)];
  const deleted: string[] = [];
  try {
    // All are checked first, so that a slip in one id deletes none.
    const deletions = await mapSome(ids, async (id) => ({ id, remove: await deletionOf(link, id) }));
    for (const { id, remove } of deletions) {
      await remove();
      deleted.push(id);
    }
    await untilGone(client, ids);
  } catch (error) {
    const done =
      deleted.length > 0 ? `These are deleted, or about to be: ${deleted.join(", ")}` : "Nothing was deleted.";
    throw new CurfewError(`${explain(error)}\n${done}`);
  }
  // A log outlives its run's retention.
  if (before) removeOldFiles(link.home, before, await listRuns(client, { open: true, max: 10_000 }));
  const summary = `Deleted ${plural(deleted.length, "run")} and what was stored. Branches stay.`;
  printResult(flags, { deleted }, () => (deleted.length === 0 ? "No run ended that long ago." : summary));
}
