// The same id again: an open run goes on as it was started, and a closed one gives its result.
import { isDeepStrictEqual } from "node:util";
import { haveSameSteps, recordedInputs, requireSameRun, storedInput } from "../../client/identity.js";
import type { Recorded } from "../../client/start.js";
import { ownQueue } from "../../core/ids.js";
import type { Plan, StoredRunInput } from "../../core/stored/index.js";
import { attend } from "./attend.js";
import type { Connected } from "./context.js";
import { commandLine } from "./hints.js";
import { givenInputs, launchOf, load } from "./launch.js";
import { hasNoticesLeft, sendLeftNotices } from "./notices.js";
import { endingOf, report } from "./result.js";

/** With `resumes`, the command is `resume`, whose inputs are laid over the run's, and whose limits change the run's. */
export async function carryOn(here: Connected, run: Recorded, file?: string, resumes = false): Promise<number> {
  const { flags, reporter } = here;
  const { id, taskQueue } = run;
  const stored = await storedInput(run);
  const earlier = stored.curfew?.plan;
  const local = taskQueue === ownQueue(id) && (run.open || (await hasNoticesLeft(here, id, earlier)));
  const path = file ?? (local ? earlier?.files[0].file : undefined);
  const work = path === undefined ? undefined : load(path, launchOf(flags, stored), !local);
  const plan = work?.served.plan;
  const given = [...(resumes ? recordedInputs(stored) : []), ...givenInputs(flags.input, earlier ?? plan)];
  // With no inputs, an open run is carried on whatever it was given. Of a closed one, the file's defaults are asked.
  const byDefault = !run.open && file !== undefined && !plan?.files[0].inputs.some(({ needed }) => needed);
  requireSameRun(id, stored, { workflow: plan, inputs: flags.input || byDefault ? new Map(given) : undefined });
  work?.warnings.forEach(reporter.warn);

  const limits = resumes && run.open ? flags.limit : undefined;
  if (limits) {
    await (await import("../../client/act.js")).changeRunLimits(here.link.client, id, limits);
    reporter.tell(`Changed ${Object.keys(limits).join(", ")} for ${id}.`);
  }
  const ignored = differences(limits ? { ...flags, limit: undefined } : flags, run, stored, plan);
  if (ignored.length > 0 && (run.open || !resumes)) {
    const how = run.open ? "It goes on as it was started" : `To run it so, use ${commandLine(["resume", id], flags)}`;
    reporter.warn(`${id} was started with ${ignored.join(", ")}. ${how}${run.open ? "." : " or another id."}`);
  }
  if (run.open) return attend(here, { id, taskQueue, verb: "Carrying on", work: local ? work : undefined });
  if (resumes) reporter.tell(`${id} has finished, and nothing in it failed. This is its result.`);
  else reporter.tell(`${id} has already ended, so nothing is run. Give another id for a new run.`);
  if (local && work) await sendLeftNotices(here, id, work);
  return report(here, await endingOf(here, run), run);
}

/** How the command would run it, where that is not how the run was started. */
function differences(flags: Connected["flags"], run: Recorded, stored: StoredRunInput, plan?: Plan): string[] {
  const earlier = stored.curfew?.plan;
  const had = new Map<string, unknown>(Object.entries(stored.limits ?? {}));
  const limits = Object.entries(flags.limit ?? {}).filter(([name, value]) => !isDeepStrictEqual(value, had.get(name)));
  const overridden = (key: "provider" | "model") => flags[key] && flags[key] !== earlier?.override[key];
  return [
    limits.length > 0 && `other limits (${limits.map(([name]) => name).join(", ")})`,
    overridden("provider") && "another --provider",
    overridden("model") && "another --model",
    flags.skipGates && !stored.curfew?.skipGates && "no --skip-gates",
    flags.taskQueue && flags.taskQueue !== run.taskQueue && `the task queue "${run.taskQueue}"`,
    earlier && plan && !haveSameSteps(earlier, plan) && "an earlier version of the file",
  ].filter((difference) => typeof difference === "string");
}
