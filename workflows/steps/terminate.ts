import type { TerminateStep } from "../../src/core/plan.js";
import { dumpJson, outputValue } from "../../src/template/index.js";
import { fail } from "../common/failures.js";
import { mapping, text } from "../common/templates.js";
import type { Run } from "../run/run.js";
import type { Outcome } from "./index.js";

export async function terminate({ context, file, setting }: Run, step: TerminateStep): Promise<Outcome> {
  const reason = await text(step.reason, context.of(step), `the reason of "${step.name}"`);
  context.store(
    step.name,
    new Map([
      ["status", step.status],
      ["reason", reason],
      ["terminated_by", step.name],
    ]),
    false,
  );
  const result = step.outputTemplate ?? file.output;
  if (step.status === "success") return { result };
  const output = dumpJson(await mapping(result, context.whole(), "the output", outputValue), { strict: true });
  const message = `"${step.name}" ended ${setting.depth > 0 ? `the sub-workflow "${file.name}"` : "the run"} as failed: ${reason}`;
  throw fail(setting.depth > 0 ? "SubworkflowTerminatedError" : "WorkflowTerminated", message, { output });
}
