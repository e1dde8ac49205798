import type { FilePlan, InputPlan, InputType } from "../../core/stored/index.js";
import { dumpJson, float, typeName, type Value } from "../../template/index.js";
import type { Tree } from "../read/tree.js";
import { quote } from "../report.js";
import type { FileScope, Use } from "./scope.js";

const EMPTY: Record<InputType, string> = { string: '""', number: "0", boolean: "false", array: "[]", object: "{}" };

/** Call it once the file's templates are compiled: what they read decides which inputs are needed. */
export function compileInputs({ at, settings, uses }: FileScope): InputPlan[] {
  const explicit = settings.context?.mode === "explicit";
  const read = new Set(uses.map((use) => inputNeededBy(use, explicit)));
  const definitions = at.get("workflow", "input").entries();
  return definitions.flatMap(([name, definition]): InputPlan | [] => {
    const input = Object.hasOwn(settings.input ?? {}, name) ? settings.input?.[name] : undefined;
    if (!input) return [];
    const { type, required = true } = input;
    const given = definition.get("default");
    const value = templateValue(given.tree);
    if (value === null && required) return { name, type, needed: read.has(name) };
    if (value !== null && typeName(value) !== type) {
      const message = `The default of ${quote(name)} is of the type ${typeName(value)}, not ${type}.`;
      given.error(message, type === "string" ? "Put it in quotes." : "Change the default or the type.");
    }
    return { name, type, fallback: value === null ? EMPTY[type] : dumpJson(value), needed: false };
  });
}

export function undeclaredReads({ uses, settings }: FileScope): FilePlan["alsoReads"] {
  const reads = uses.filter(({ path: [root, field = "input"] }) => root === "workflow" && field === "input");
  if (reads.some(({ path }) => path.length < 3)) return "all";
  const names = new Set(reads.flatMap(({ path }) => path[2] ?? []));
  return [...names].filter((name) => !Object.hasOwn(settings.input ?? {}, name));
}

function inputNeededBy({ path: [root, field, name], guarded, where }: Use, explicit: boolean): string | undefined {
  if (root !== "workflow" || field !== "input" || guarded) return undefined;
  // An entry of `input:` that ends in "?" puts null in the place of a missing input.
  const listed = where.narrowedBy?.input.some(({ path, optional }) => optional && path[0] === root && path[2] === name);
  return explicit && listed ? undefined : name;
}

export function templateValue(tree: Tree | undefined, texts: "value" | "written" = "value"): Value {
  switch (tree?.kind) {
    case "text":
      return tree[texts];
    case "boolean":
      return tree.value;
    case "number":
      return tree.float ? float(tree.value) : (tree.exact ?? tree.value);
    case "list":
      return tree.items.map((item) => templateValue(item, texts));
    case "mapping":
      return new Map([...tree.entries].map(([key, entry]) => [key, templateValue(entry.tree, texts)]));
    default:
      return null;
  }
}
