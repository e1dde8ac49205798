import { existsSync } from "node:fs";
import { CurfewError } from "../../core/errors.js";
import { layerLimits, type RunLimits } from "../../core/limits/settings.js";
import { ownQueue } from "../../runtime/request.js";
import type { RecordedRun } from "../../runtime/start.js";
import type { LaunchFlags } from "../flags.js";
import { attend } from "../run/attend.js";
import { carryOn } from "../run/carry-on.js";
import { type Connected, connected, inContext, loadStart } from "../run/context.js";
import { commandLine } from "../run/hints.js";
import { givenInputs, isAttended, launchOf, load, recordedInputs, recordOf, type StoredInput } from "../run/launch.js";
import { sendLeftNotices } from "../run/notices.js";
import { endingOf, report } from "../run/result.js";

export interface ResumeFlags extends LaunchFlags {
  fresh?: boolean;
  /** For `--all`, which must not try again a run that has ended. */
  ifOpen?: boolean;
}

/** `curfew resume`. Gives the exit code. */
export function resume(id: string, file: string | undefined, flags: ResumeFlags): Promise<number> {
  return inContext(flags, async (context) => {
    const { reporter } = context;
    reporter.id = id;
    reporter.startLog();
    const here = await connected(context);
    const { resumable } = await loadStart();
    const earlier = await resumable(here.link.client, id).catch((error) => {
      if (file !== undefined || !/\.ya?ml$/.test(id) || !existsSync(id)) throw error;
      throw new CurfewError(`resume takes a run's id, and ${id} is a file. \`curfew list\` shows the ids.`);
    });
    if (earlier.open && flags.limit) await changeLimits(here, id, flags.limit);
    if (earlier.open || flags.ifOpen)
      return carryOn({ ...here, flags: { ...flags, limit: undefined } }, earlier, { file });

    const ending = await endingOf(here, earlier);
    const changed = file ?? flags.input ?? flags.provider ?? flags.model;
    if ("failure" in ending || earlier.summary?.flawed || changed !== undefined) {
      return startAgain(here, earlier, file, flags);
    }
    reporter.tell(`${id} has finished, and nothing in it failed. This is its result.`);
    await sendLeftNotices(here, earlier, file);
    return report(here, ending);
  });
}

async function changeLimits({ link, reporter }: Connected, id: string, limits: RunLimits): Promise<void> {
  const { changeRunLimits } = await import("../../runtime/watch/act.js");
  await changeRunLimits(link.client, id, limits);
  reporter.tell(`Changed ${Object.keys(limits).join(", ")} for ${id}.`);
}

/** The file to load, if any. Other workers can do without one, since they hold their own. */
function fileOf(stored: StoredInput, local: boolean, { reporter, flags }: Connected): string | undefined {
  const path = stored.curfew?.plan?.files[0].file;
  if (path !== undefined && existsSync(path)) return path;
  if (!local && !flags.provider && !flags.model) return undefined;
  const why = path === undefined ? "It was started by name, with no file" : `Its file, ${path}, is gone`;
  throw new CurfewError(`${why}. Name the file: ${commandLine(["resume", reporter.id, "FILE"], flags)}`);
}

async function startAgain(here: Connected, earlier: RecordedRun, file: string | undefined, flags: ResumeFlags) {
  const { id } = earlier;
  const stored = await earlier.input();
  if (typeof stored?.workflow !== "string") throw new CurfewError(`"${id}" names no workflow file to resume.`);
  const taskQueue = flags.taskQueue ?? earlier.taskQueue;
  const local = taskQueue === ownQueue(id);
  const launch = launchOf(flags, stored);
  const path = file ?? fileOf(stored, local, here);
  const { served, warnings = [] } = path === undefined ? {} : load(path, launch, !local);
  for (const warning of warnings) here.reporter.warn(warning);
  const plan = served?.plan ?? stored.curfew?.plan;
  const request = {
    id,
    taskQueue,
    workflow: plan ?? stored.workflow,
    inputs: new Map([...recordedInputs(stored), ...givenInputs(flags.input, plan)]),
    limits: layerLimits(await earlier.limits(), flags.limit),
    skipGates: flags.skipGates ?? stored.curfew?.skipGates,
    interactive: isAttended(flags),
    launch: recordOf(launch),
  };
  const { resumeRun } = await loadStart();
  const { started } = await resumeRun(here.link.client, earlier, request, flags.fresh);
  if (!started) here.reporter.warn(`${id} was resumed from elsewhere just now, so this command joins that attempt.`);
  return attend(here, { id, taskQueue, verb: "Resuming", work: local && served ? { served, launch } : undefined });
}
