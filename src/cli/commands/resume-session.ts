// `curfew resume` on a session that is no part of a run. Each attempt is a session of its own: ID~2, ID~3 and so on.
import { type Recorded, recorded } from "../../client/start.js";
import { CurfewError } from "../../core/errors.js";
import { defined } from "../../core/json.js";
import { SharedConnection } from "../../library/handle.js";
import { LibrarySession } from "../../library/sessions.js";
import type { ResumeFlags } from "../flags.js";
import { attend } from "../running/attend.js";
import type { Connected } from "../running/context.js";

const OF_RUNS = { input: "--input", only: "--only", accept: "--accept", fresh: "--fresh", provider: "--provider" };

export async function resumeSession(here: Connected, last: Recorded, flags: ResumeFlags): Promise<number> {
  const { link, reporter } = here;
  const [, unfit] = Object.entries({ ...OF_RUNS, dryRun: "--dry-run" }).find(([key]) => key in flags) ?? [];
  if (unfit) throw new CurfewError(`${unfit} is for a run, and "${last.id}" is a single session.`);
  const [, stem, attempt = "1"] = /^(.*?)(?:~(\d+))?$/s.exec(last.id) ?? [];
  const next = `${stem}~${Number(attempt) + 1}`;
  const later = await recorded(link.client, next);
  if (later) return resumeSession(here, later, flags);
  const { taskQueue = last.taskQueue, limit: limits, model, message } = flags;
  const session = new LibrarySession(new SharedConnection(link, taskQueue), last.id);
  const resumed = await session.resume(defined({ id: next, limits, model, message }));
  // A session that was refused says why when it is asked for anything.
  reporter.id = (await resumed.status()).id;
  if (last.open && limits) await session.setLimits(limits);
  return attend(here, { id: resumed.id, taskQueue, verb: resumed === session ? "Following" : "Resuming as" });
}
