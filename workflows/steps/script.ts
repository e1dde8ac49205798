import { uuid4 } from "@temporalio/workflow";
import type { HeldCall, JsonText, ScriptStep } from "../../src/core/stored/index.js";
import { parseJson, type Value, valueAt } from "../../src/template/index.js";
import { dispatch } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import { code } from "../common/visibility.js";
import type { Visit } from "../run/visit.js";

/** The workflow never sees the command. It names the step by its digest, and sends the values that its templates read. */
export async function runScript(visit: Visit, step: ScriptStep, script: HeldCall): Promise<Value> {
  const { setting, slot, earlier } = visit;
  const [{ name, file: path }] = setting.plan.files;
  const { failsOnExit } = visit.rules;
  const mustSucceed = (failsOnExit && step.mustSucceed) || undefined;
  // A script that failed runs again, unless later work was built on that.
  const mayFail = !failsOnExit || (!mustSucceed && earlier.remaining.length > 1);
  const { mcp } = step;
  const stands = (output: JsonText) => mayFail || !valueAt(parseJson(output), [mcp ? "is_error" : "exit_code"]);
  const [known, once] = [visit.knownScripts(stands), step.idempotent ? undefined : uuid4()];
  const run = { mustSucceed, mcp, file: { name, path }, branch: setting.lineage.branch, script, slot, known, once };
  const placement = { lineage: setting.lineage, label: `${mcp ? "mcp" : "script"} ${code(step.name)}` };
  const outcome = await dispatch("curfewScript", run, placement).catch((error) => {
    visit.wrote();
    throw error;
  });
  if (outcome.kind !== "unchanged") visit.wrote();
  if (outcome.kind === "ran") return parseJson(outcome.output);
  if (outcome.kind === "unchanged")
    return parseJson(earlier.take({ slot, hash: outcome.hash })?.entry.result as JsonText);
  throw fail(
    "ExecutionError",
    `The ${mcp ? "mcp step" : "script"} "${step.name}" was interrupted, and its outcome is unknown, so it was not run again. ` +
      'Resume the run to run it again, or mark it "idempotent: true" if that is always safe.',
  );
}
