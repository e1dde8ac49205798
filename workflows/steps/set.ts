import { isObject } from "../../src/core/json.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { SetStep, Setting } from "../../src/core/stored/index.js";
import { type Dict, dumpJson, setValue, spelledValue, type Value } from "../../src/template/index.js";
import { shortActivity } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import { evaluate, mapping, renderValue } from "../common/templates.js";
import { untypedIn } from "../run/visit.js";

export function renderSet(setting: Setting, { name, set, output }: SetStep, values: Dict): Promise<Value> {
  const scope = { values, untyped: untypedIn(setting) };
  const { keepsStrings } = rulesOf(setting.lineage.rules);
  const auto = (text: string): Value => (keepsStrings ? spelledValue(text) : setValue(text, "auto"));
  if ("values" in set) {
    const fields = keepsStrings && isObject(output?.properties) ? output.properties : {};
    const convert = (key: string, text: string, typed?: string): Value => {
      const declared = isObject(fields[key]) ? [fields[key].type].flat() : undefined;
      // A text that may be null is left to spell that.
      if (declared?.length === 1 && declared[0] === "string") return typed ?? text;
      return typed !== undefined && (declared?.includes("string") ?? true) ? typed : auto(text);
    };
    return mapping(set.values, scope, `the values of "${name}"`, convert);
  }
  const convert = (text: string, typed?: string) =>
    set.as === "auto" ? ((output ? undefined : typed) ?? auto(text)) : setValue(text, set.as);
  return evaluate(`the value of "${name}"`, () => renderValue(set.value, scope, convert));
}

export async function checkSet({ name, output: schema }: SetStep, value: Value): Promise<Value> {
  // A schema's patterns need a time limit, which only a worker can keep.
  const problems = schema
    ? await shortActivity("curfewCheck", { schema, value: dumpJson(value) }, "check the value")
    : [];
  if (problems.length === 0) return value;
  throw fail("ValidationError", `The value of "${name}" does not fit its output schema: ${problems.join("; ")}.`);
}
