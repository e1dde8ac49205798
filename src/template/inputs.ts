import type { InputPlan } from "../core/plan.js";
import { clip, didYouMean } from "../core/text.js";
import { dumpJson, parseJson } from "./json.js";
import { type Dict, typeName } from "./values.js";

const A = { string: "text", number: "a number", boolean: "true or false", array: "a list", object: "a mapping" };

/** `given`, with the defaults of the inputs that it lacks. Undeclared inputs pass through. */
export function withDefaults(declared: readonly InputPlan[], given: Dict): Dict {
  const inputs = new Map(given);
  for (const { name, fallback } of declared) {
    if (!inputs.has(name) && fallback !== undefined) inputs.set(name, parseJson(fallback));
  }
  return inputs;
}

/** A sentence for each needed input that is not given. */
export function missingInputs(declared: readonly InputPlan[], given: Dict): string[] {
  const strays = [...given.keys()].filter((key) => !declared.some(({ name }) => name === key));
  return declared
    .filter(({ name, needed }) => needed && !given.has(name))
    .map(({ name, type }) => {
      const stray = strays.find((key) => didYouMean(key, [name]));
      return `The input "${name}" (${A[type]}) is required${stray === undefined ? "" : `, but "${clip(stray, 80)}" was given`}.`;
    });
}

/** A sentence for each input of the wrong type. Null may stand for one that is not needed. */
export function mistypedInputs(declared: readonly InputPlan[], given: Dict): string[] {
  return declared.flatMap(({ name, type, needed }) => {
    const value = given.get(name);
    if (value === undefined || typeName(value) === type || (value === null && !needed)) return [];
    return [`The input "${name}" must be ${A[type]}, not ${clip(dumpJson(value), 80)}.`];
  });
}

export function inputProblems(declared: readonly InputPlan[], given: Dict): string[] {
  return [...missingInputs(declared, given), ...mistypedInputs(declared, given)];
}
