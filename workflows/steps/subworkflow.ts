import { layerLimits } from "../../src/core/limits/settings.js";
import { hasScripts } from "../../src/core/nodes.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { FilePlan, JsonText, Setting, SubworkflowInput, WorkflowStep } from "../../src/core/stored/index.js";
import type { Dict, Value } from "../../src/template/index.js";
import { dumpJson, mappedValue, parseJson, typeName, valueAt } from "../../src/template/index.js";
import { missingInputs } from "../../src/template/inputs.js";
import { fail } from "../common/failures.js";
import { fingerprint, mapping } from "../common/templates.js";
import { code } from "../common/visibility.js";
import { INLINE_BYTES, type Job, slimFor } from "../run/children.js";
import { fileOf, untypedIn } from "../run/visit.js";

const MAX_DEPTH = 10;

export async function inputsFor(caller: Setting, step: WorkflowStep, scope: Dict): Promise<JsonText> {
  const most = Math.min(step.maxDepth ?? MAX_DEPTH, MAX_DEPTH);
  if (caller.depth >= most)
    throw fail(
      "ExecutionError",
      `"${step.name}" would nest sub-workflows more than ${most} deep (max_depth: ${most}).`,
    );
  const file = fileOf({ ...caller, file: step.file });
  const convert = (key: string, text: string, typed?: string): Value => {
    const declared = file.inputs.find(({ name }) => name === key)?.type;
    if (typed !== undefined && (declared ?? "string") === "string") return typed;
    const value = mappedValue(text);
    return declared === "string" && ["number", "boolean"].includes(typeName(value)) ? text : value;
  };
  const typedScope = { values: scope, untyped: untypedIn(caller) };
  const given = step.inputMapping
    ? await mapping(step.inputMapping, typedScope, `the input_mapping of "${step.name}"`, convert)
    : new Map([...(valueAt(scope, ["workflow", "input"]) as Dict)].filter(([key]) => takes(file, key)));
  const missing = missingInputs(file.inputs, given);
  if (missing.length > 0)
    throw fail("ValidationError", `"${step.name}" cannot start "${file.name}". ${missing.join(" ")}`);
  return dumpJson(given);
}

function takes({ inputs, alsoReads = "all" }: FilePlan, key: string): boolean {
  return alsoReads === "all" || alsoReads.includes(key) || inputs.some(({ name }) => name === key);
}

export function subworkflowJob(caller: Setting, step: WorkflowStep, inputs: JsonText): Job {
  const file = fileOf({ ...caller, file: step.file });
  const instructions = [...caller.instructions, ...file.instructions];
  const handed = { instructions, inherited: layerLimits(caller.inherited, file.sessionLimits) };
  const setting: Setting = { ...slimFor(step, caller), file: step.file, depth: caller.depth + 1, ...handed };
  const { more, ...given } = rulesOf(caller.lineage.rules).sharesScopes ? setApart(inputs) : { inputs, more: [] };
  return {
    type: "curfewSubworkflow",
    more,
    hash: fingerprint(step.digest, inputs, ...caller.instructions),
    label: `sub-workflow ${code(file.name)}`,
    input: (previous): SubworkflowInput => ({ setting, ...given, previous }),
    hasScripts: hasScripts(setting.plan, step),
    redoes: setting.retry?.chosen === "finished" || setting.retry?.only !== undefined,
  };
}

/** Takes out the values that are large enough for the payload store. */
function setApart(inputs: JsonText): { inputs: JsonText; apart?: string[]; more?: JsonText[] } {
  if (inputs.length < INLINE_BYTES) return { inputs };
  const values = parseJson(inputs) as Dict;
  const texts = [...values].map(([key, value]) => [key, dumpJson(value)] as const);
  const large = new Map(texts.filter(([, text]) => text.length >= INLINE_BYTES));
  for (const key of large.keys()) values.set(key, null);
  return { inputs: dumpJson(values), apart: [...large.keys()], more: [...large.values()] };
}
