import type { SetStep } from "../../src/core/plan.js";
import { type Dict, dumpJson, render, setValue, type Value } from "../../src/template/index.js";
import { shortActivity } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import { evaluate, mapping } from "../common/templates.js";

export async function runSet({ name, set, output: schema }: SetStep, scope: Dict): Promise<Value> {
  const value =
    "values" in set
      ? await mapping(set.values, scope, `the values of "${name}"`, (text) => setValue(text, "auto"))
      : await evaluate(`the value of "${name}"`, () => setValue(render(set.value, scope), set.as));
  // A schema's patterns need a time limit, which only a worker can keep.
  const problems = schema
    ? await shortActivity("curfewCheck", { schema, value: dumpJson(value) }, "check the value")
    : [];
  if (problems.length === 0) return value;
  throw fail("ValidationError", `The value of "${name}" does not fit its output schema: ${problems.join("; ")}.`);
}
