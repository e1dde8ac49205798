import type { TerminateStep } from "../../src/core/stored/index.js";
import { dumpJson } from "../../src/template/index.js";
import { fail, failureIn, raise } from "../common/failures.js";
import { resultOf, text } from "../common/templates.js";
import { dict } from "../run/context.js";
import type { FileRun } from "../run/run.js";
import { type StepOutcome, untypedIn } from "../run/visit.js";

export async function terminate({ context, file, setting, rules }: FileRun, step: TerminateStep): Promise<StepOutcome> {
  const reason = await text(step.reason, context.of(step), `the reason of "${step.name}"`);
  context.store(step.name, dict({ status: step.status, reason, terminated_by: step.name }), false);
  const result = () => resultOf(step.outputTemplate ?? file.output, context.whole(), untypedIn(setting));
  if (step.status === "success") return { result };
  const nested = setting.depth > 0;
  const message = `"${step.name}" ended ${nested ? `the sub-workflow "${file.name}"` : "the run"} as failed: ${reason}`;
  const type = nested ? "SubworkflowTerminatedError" : "WorkflowTerminated";
  const output = await result().catch((error) => {
    // The reason is what its reader needs most.
    const failure = failureIn(error, setting.lineage);
    const both = `${message}\n${failure.message}`;
    throw rules.terminatesPlainly ? fail(type, both, { output: "{}" }) : raise({ ...failure, message: both });
  });
  throw fail(type, message, { output: dumpJson(output, { strict: true }) });
}
