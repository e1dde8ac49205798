import { sleep, workflowInfo } from "@temporalio/workflow";
import type { Held, Pairs, Template } from "../../src/core/plan.js";
import type { HeldCall } from "../../src/core/session.js";
import { stepsTaken } from "../../src/template/bounds.js";
import { type Dict, dumpJson, prune, render, TemplateError, type Value } from "../../src/template/index.js";
import { fail } from "./failures.js";

/** About half a second of evaluation. */
const STEPS_PER_TASK = 5_000_000;

/** Each workflow has its own copy of this module. */
const task = { historyLength: 0, startedAt: 0 };

/**
 * Runs template code, naming `place` if it fails. One template is bounded, but many in one workflow task are not, and
 * a task that takes too long is retried for ever. So after much work this ends the task, with a timer.
 */
export async function evaluate<Result>(place: string, work: () => Result): Promise<Result> {
  for (;;) {
    const { historyLength } = workflowInfo();
    if (historyLength !== task.historyLength) Object.assign(task, { historyLength, startedAt: stepsTaken() });
    if (stepsTaken() - task.startedAt < STEPS_PER_TASK) break;
    await sleep(1, { summary: "a pause between heavy templates" });
  }
  try {
    return work();
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    const line = error.line !== undefined && error.line > 1 ? `, line ${error.line}` : "";
    throw fail("TemplateError", `In ${place}${line}: ${error.message}`);
  }
}

export function text(template: Template, scope: Dict, place: string): Promise<string> {
  return evaluate(place, () => render(template, scope));
}

export async function optionalText(
  template: Template | undefined,
  scope: Dict,
  place: string,
): Promise<string | undefined> {
  return template === undefined ? undefined : text(template, scope, place);
}

/** Renders each template and converts its text. */
export async function mapping(
  templates: Pairs<Template>,
  scope: Dict,
  place: string,
  convert: (text: string, key: string) => Value,
): Promise<Dict> {
  const values: Dict = new Map();
  for (const [key, template] of templates) {
    values.set(key, await evaluate(`"${key}" of ${place}`, () => convert(render(template, scope), key)));
  }
  return values;
}

/** What the worker needs to render templates that only it holds. */
export function heldCall({ digest, reads }: Held, scope: Dict): HeldCall {
  return { digest, values: dumpJson(prune(scope, reads)) };
}
