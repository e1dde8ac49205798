import { existsSync } from "node:fs";
import type { Client } from "@temporalio/client";
import { checkRun, type RunRequest } from "../../client/request.js";
import type { Resumable } from "../../client/start.js";
import { CurfewError } from "../../core/errors.js";
import { isFanOut } from "../../core/group/fan-out.js";
import { ownQueue } from "../../core/ids.js";
import { isName } from "../../core/session/input.js";
import type { StoredRunInput } from "../../core/stored/index.js";
import { forecast } from "../../readers/forecast.js";
import type { ResumeFlags } from "../flags.js";
import { attend } from "../running/attend.js";
import { carryOn } from "../running/carry-on.js";
import { type Connected, connected, inContext, loadStart } from "../running/context.js";
import { commandLine } from "../running/hints.js";
import { launchOf, load, requestOf } from "../running/launch.js";
import { firstPrompt } from "../running/plan.js";
import { EXIT, printJson } from "../terminal.js";

/** `curfew resume`, which with `--all` is given no id. Gives the exit code. */
export function resume(given: string | undefined, file: string | undefined, flags: ResumeFlags): Promise<number> {
  return inContext(flags, async (context) => {
    const here = await connected(context);
    if (given === undefined) return (await import("./resume-all.js")).resumeAll(here);
    const { run: id, name } = await (await import("../../readers/locate.js")).splitId(here.link.client, given);
    const only = [...(name === undefined ? [] : [name]), ...(flags.only ?? [])];
    here.reporter.id = id;
    here.reporter.startLog();
    const { needsAttempt, recorded, resumable } = await loadStart();
    const found = await recorded(here.link.client, id);
    if (found?.type === "agentSession") return (await import("./resume-session.js")).resumeSession(here, found, flags);
    const earlier = await resumable(here.link.client, id).catch((error) => {
      if (file !== undefined || !/\.ya?ml$/.test(id) || !existsSync(id)) throw error;
      throw new CurfewError(`resume takes a run's id, and ${id} is a file. \`curfew list\` shows the ids.`);
    });
    const changed = (file ?? flags.input ?? flags.provider ?? flags.model) !== undefined;
    const how = { steer: commandLine(["steer", `${id}/KEY`, "TEXT"], flags), only: "--only" };
    const again = needsAttempt(earlier, { ...flags, only, changed }, how);
    // An attempt that is open, or that has nothing left, runs nothing that is done.
    if (flags.dryRun) return startAgain(here, earlier, file, { ...flags, only, failed: again ? flags.failed : true });
    if (again && !flags.ifOpen) return startAgain(here, earlier, file, { ...flags, only });
    return carryOn(here, earlier, file, !flags.ifOpen);
  });
}

/** The file to load, if any. Other workers can do without one, since they hold their own. */
function fileOf(stored: StoredRunInput, local: boolean, { reporter, flags }: Connected): string | undefined {
  if (isFanOut(stored.curfew?.plan)) return undefined;
  const path = stored.curfew?.plan?.files[0].file;
  if (path !== undefined && existsSync(path)) return path;
  if (!local && !flags.provider && !flags.model) return undefined;
  const why = path === undefined ? "It was started by name, with no file" : `Its file, ${path}, is gone`;
  throw new CurfewError(`${why}. Name the file: ${commandLine(["resume", reporter.id, "FILE"], flags)}`);
}

async function startAgain(here: Connected, earlier: Resumable, file: string | undefined, flags: ResumeFlags) {
  const { id, stored } = earlier;
  if (!isName(stored.workflow)) throw new CurfewError(`"${id}" names no workflow file to resume.`);
  const taskQueue = flags.taskQueue ?? earlier.taskQueue;
  const local = taskQueue === ownQueue(id);
  const launch = launchOf(flags, stored);
  const path = file ?? fileOf(stored, local, here);
  const work = path === undefined ? undefined : load(path, launch, !local || Boolean(flags.dryRun));
  work?.warnings.forEach(here.reporter.warn);
  const kept = stored.curfew?.plan;
  const plan = work?.served.plan ?? (kept && isFanOut(kept) ? { ...kept, override: { model: launch.model } } : kept);
  const given = { id, taskQueue, workflow: plan ?? stored.workflow, ...requestOf(here, launch, plan) };
  const { requestAfter, resumeRun } = await loadStart();
  const request = requestAfter(earlier, given);
  if (flags.dryRun) return dryRun(here.link.client, stored, request, flags);
  const { started } = await resumeRun(here.link.client, earlier, request, flags);
  if (!started) here.reporter.warn(`${id} was resumed from elsewhere just now, so this command joins that attempt.`);
  return attend(here, { id, taskQueue, verb: "Resuming", work: local ? work : undefined });
}

async function dryRun(client: Client, stored: StoredRunInput, request: RunRequest, flags: ResumeFlags) {
  const { id, inputs, workflow } = request;
  checkRun(request);
  const groups = await (await import("../../readers/report.js")).groupsOf(client, id);
  // The file of a run that was started by name is its workers', and is taken to be as it was.
  const was = stored.curfew?.plan ?? groups[0]?.[0].input.setting.plan;
  const plan = typeof workflow === "string" ? was : workflow;
  const kept = flags.input && !flags.failed ? [] : was?.files.flatMap(({ nodes }) => nodes);
  const retry = await (await loadStart()).retrialOf(client, id, flags);
  const told = plan && { ...forecast(plan, inputs, groups, kept, retry), first_prompt: firstPrompt(plan, inputs) };
  printJson({ id, would_run: null, ...told });
  return EXIT.done;
}
