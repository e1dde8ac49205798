import type { FilePlan, InputPlan } from "../core/stored/index.js";
import { clip, didYouMean, nearest } from "../core/text.js";
import { dumpJson, parseJson } from "./json.js";
import { type Dict, typeName } from "./values.js";

const A = { string: "text", number: "a number", boolean: "true or false", array: "a list", object: "a mapping" };

export function withDefaults(declared: readonly InputPlan[], given: Dict): Dict {
  const inputs = new Map(given);
  for (const { name, fallback } of declared)
    if (!inputs.has(name) && fallback !== undefined) inputs.set(name, parseJson(fallback));
  return inputs;
}

/** A sentence for each needed input that is not given. */
export function missingInputs(declared: readonly InputPlan[], given: Dict): string[] {
  return declared
    .filter(({ name, needed }) => needed && !given.has(name))
    .map(({ name, type }) => `The input "${name}" (${A[type]}) is required.`);
}

type Inputs = Pick<FilePlan, "inputs" | "alsoReads">;

/**
 * A sentence for each given input that nothing would read. Those that a resume has `kept` from the last attempt cannot be
 * taken back, so they count only while the input that they resemble is left out.
 */
export function unreadInputs({ inputs, alsoReads }: Inputs, given: string[], kept: string[] = []): string[] {
  if (!alsoReads) return [];
  const declared = inputs.map(({ name }) => name);
  const leftOut = declared.filter((name) => !given.includes(name));
  const letters = (name: string) => name.toLowerCase().replace(/[-_. ]/g, "");
  const isUnread = (name: string): boolean => {
    if (declared.includes(name) || (kept.includes(name) && !nearest(name, leftOut))) return false;
    return alsoReads === "all" ? leftOut.some((each) => letters(each) === letters(name)) : !alsoReads.includes(name);
  };
  const known = [...declared, ...(alsoReads === "all" ? [] : alsoReads)];
  return given
    .filter(isUnread)
    .slice(0, 20)
    .map((name) => {
      const hint = didYouMean(name, known) || ` It takes ${clip(known.join(", "), 400) || "none"}.`;
      return `The file has no input "${clip(name, 80)}".${hint}`;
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

export function inputProblems(file: Inputs, given: Dict, kept?: string[]): string[] {
  const unread = unreadInputs(file, [...given.keys()], kept);
  return [...unread, ...missingInputs(file.inputs, given), ...mistypedInputs(file.inputs, given)];
}
