// The same id again: an open run goes on as it was started, and a closed one gives its result.

import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { CurfewError } from "../../core/errors.js";
import type { Plan } from "../../core/plan.js";
import { ownQueue } from "../../runtime/request.js";
import type { RecordedRun } from "../../runtime/start.js";
import { withDefaults } from "../../template/inputs.js";
import { attend } from "./attend.js";
import type { Connected } from "./context.js";
import { commandLine } from "./hints.js";
import { givenInputs, launchOf, load, recordedInputs, type StoredInput } from "./launch.js";
import { sendLeftNotices } from "./notices.js";
import { endingOf, report } from "./result.js";

/** The file that the command names, with its plan if it has been loaded, and its warnings shown. */
interface Named {
  file?: string;
  plan?: Plan;
}

export async function carryOn(here: Connected, run: RecordedRun, named: Named): Promise<number> {
  const { flags, reporter } = here;
  const { id, taskQueue } = run;
  const stored = (await run.input()) ?? { workflow: "" };
  const earlier = stored.curfew?.plan;
  const launch = launchOf(flags, stored);
  const local = run.open && taskQueue === ownQueue(id);
  const path = named.file ?? (local ? earlier?.files[0].file : undefined);
  const loaded = path !== undefined && (local || !named.plan) ? load(path, launch, !local) : undefined;
  const plan = loaded?.served.plan ?? named.plan;
  if (plan) refuseOtherFile(id, stored, plan);
  for (const warning of named.plan ? [] : (loaded?.warnings ?? [])) reporter.warn(warning);

  const unheeded = differences(here, run, stored, plan);
  if (unheeded.length > 0) {
    const how = run.open ? "It goes on as it was started" : `To run it so, use ${commandLine(["resume", id], flags)}`;
    reporter.warn(`${id} was started with ${unheeded.join(", ")}. ${how}${run.open ? "." : " or another id."}`);
  }
  if (run.open) {
    const work = local && loaded ? { served: loaded.served, launch } : undefined;
    return attend(here, { id, taskQueue, verb: "Carrying on", work });
  }
  reporter.tell(`${id} has already ended, so nothing is run. Give another id for a new run.`);
  await sendLeftNotices(here, run, named.file);
  return report(here, await endingOf(here, run), run.summary?.flawed);
}

/** Less the limit that a `retry` implies, which a plan of 0.1.0's lacks. */
const stepsOf = ({ files }: Plan): unknown =>
  JSON.parse(JSON.stringify(files.map(({ entry, nodes, output }) => ({ entry, nodes, output }))), (key, value) =>
    key === "max_outage_seconds" && value === 0 ? undefined : value,
  );

/** A file may have been edited, or moved, but one that differs in both ways is another. */
function refuseOtherFile(id: string, stored: StoredInput, plan: Plan): void {
  const earlier = stored.curfew?.plan;
  const [{ name, file }] = plan.files;
  const moved = earlier !== undefined && resolve(earlier.files[0].file) !== resolve(file);
  if (name === stored.workflow && !(moved && !isDeepStrictEqual(stepsOf(earlier), stepsOf(plan)))) return;
  const from = earlier ? ` (${earlier.files[0].file})` : "";
  throw new CurfewError(
    `The id "${id}" belongs to a run of another file, "${stored.workflow}"${from}. Choose another id.`,
  );
}

/** What the command asks for that the run was not started with. */
function differences({ flags }: Connected, run: RecordedRun, stored: StoredInput, plan?: Plan): string[] {
  const earlier = stored.curfew?.plan;
  const known = earlier ?? plan;
  const inputs = withDefaults(known?.files[0].inputs ?? [], recordedInputs(stored));
  const limits = new Map<string, unknown>(Object.entries(stored.limits ?? {}));
  const others = (what: string, given: Iterable<[unknown, unknown]>, had: ReadonlyMap<unknown, unknown>) => {
    const names = [...given].filter(([name, value]) => !isDeepStrictEqual(value, had.get(name))).map(([name]) => name);
    return names.length > 0 && `other ${what} (${names.join(", ")})`;
  };
  const overridden = (key: "provider" | "model") => flags[key] && flags[key] !== earlier?.override[key];
  return [
    others("inputs", givenInputs(flags.input, known), inputs),
    others("limits", Object.entries(flags.limit ?? {}), limits),
    overridden("provider") && "another --provider",
    overridden("model") && "another --model",
    flags.skipGates && !stored.curfew?.skipGates && "no --skip-gates",
    flags.taskQueue && flags.taskQueue !== run.taskQueue && `the task queue "${run.taskQueue}"`,
    earlier && plan && !isDeepStrictEqual(stepsOf(earlier), stepsOf(plan)) && "an earlier version of the file",
  ].filter((difference) => typeof difference === "string");
}
