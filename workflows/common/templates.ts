import { sleep, workflowInfo } from "@temporalio/workflow";
import { hashOfParts } from "../../src/core/hash.js";
import type { Held, HeldCall, Lineage, Pairs, Template } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { MAX_DEPTH, stepsTaken } from "../../src/template/bounds.js";
import type { Dict, Value } from "../../src/template/index.js";
import { dumpJson, outputValue, prune, render, TemplateError, typedText } from "../../src/template/index.js";
import { fail } from "./failures.js";

/** About half a second of evaluation. */
const STEPS_PER_TASK = 5_000_000;

/** Each workflow has its own copy of this module. `charged` is work that the templates' meter does not see. */
const task = { historyLength: 0, startedAt: 0, charged: 0 };

/**
 * One template or value is bounded, but many in one workflow task are not, and a task that takes too long is retried
 * for ever. So after much work this ends the task, with a timer. `steps` is the cost of what the caller does next.
 */
export async function pace(steps = 0): Promise<void> {
  for (;;) {
    const { historyLength } = workflowInfo();
    const done = stepsTaken() + task.charged;
    if (historyLength !== task.historyLength) Object.assign(task, { historyLength, startedAt: done });
    if (done - task.startedAt < STEPS_PER_TASK) break;
    await sleep(1, { summary: "a pause between heavy templates" });
  }
  task.charged += steps;
}

/** What a resume knows a piece of work by: a hash of its definition and its rendered input. */
export function fingerprint(...parts: (string | undefined)[]): string {
  // A text that is hashed is also sent on, which costs more than the hash does.
  for (const part of parts) task.charged += Math.ceil((part?.length ?? 0) / 4);
  return hashOfParts(...parts);
}

/** Runs template code, naming `place` if it fails. */
export async function evaluate<Result>(place: string, work: () => Result): Promise<Result> {
  await pace();
  try {
    return work();
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    const line = error.line !== undefined && error.line > 1 ? `, line ${error.line}` : "";
    throw fail("TemplateError", `In ${clip(place, 500)}${line}: ${error.message}`);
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

/** What templates read, and which of its names have texts with no declared type. */
export interface TypedScope {
  values: Dict;
  untyped?: string[];
}

/** Renders `template`, and gives `convert` the text and, if the template only passes on a field that is a text, that. */
export function renderValue(
  template: Template,
  { values, untyped }: TypedScope,
  convert: (text: string, typed?: string) => Value,
) {
  const text = render(template, values);
  const typed = untyped && typedText(template, values, text, untyped);
  if (typed === undefined || typeof typed === "string") return convert(text, typed);
  // As Python prints a list, it cannot be read back.
  const whole = convert(dumpJson(typed));
  return typeof whole === "string" ? convert(text) : whole;
}

/** The same for each of `templates`. */
export async function mapping(
  templates: Pairs<Template>,
  scope: TypedScope,
  place: string,
  convert: (key: string, text: string, typed?: string) => Value,
): Promise<Dict> {
  const values: Dict = new Map();
  for (const [key, template] of templates) {
    const work = () => renderValue(template, scope, (text, typed) => convert(key, text, typed));
    values.set(key, await evaluate(`"${key}" of ${place}`, work));
  }
  return values;
}

/** Renders the templates of a file's `output`, or of what takes its place. */
export function resultOf(templates: Pairs<Template>, values: Dict, untyped: string[] | undefined): Promise<Dict> {
  return mapping(templates, { values, untyped }, "the output", (_, text, typed) => typed ?? outputValue(text));
}

/** What the worker needs to render templates that only it holds. */
export function heldCall({ digest, reads }: Held, scope: Dict, { rules }: Lineage): HeldCall {
  return { digest, values: dumpJson(prune(scope, reads)), rules };
}

/** `error`, or a failure that says whose value it was if it is a value that passed the bounds. */
export function tooLarge(owner: string, error: unknown): unknown {
  if (!(error instanceof TemplateError)) return error;
  const cause = error.message.startsWith("Nested") ? `is nested more than ${MAX_DEPTH} levels deep` : "is too large";
  return fail("ValidationError", `A value of ${owner} ${cause}. Keep such data in a file, and pass its path.`);
}
