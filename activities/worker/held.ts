import { statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { attempt, CurfewError } from "../../src/core/errors.js";
import type { HeldCall, InputPlan, Node, Plan, Template } from "../../src/core/stored/index.js";
import type { Origin } from "../../src/settings/served.js";
import type { Dict } from "../../src/template/values.js";

/** With the values that its `shared` points to. */
export type LoadedCall = HeldCall & { sharedValues?: Dict };

/**
 * Gives a function that renders the worker's own templates with a workflow's values. The file's name and paths are
 * the worker's too: a command built on `workflow.dir` must not be pointed elsewhere by whoever starts the workflow.
 * Nor may they slip text into it through an input that the file declares as a number.
 */
export async function heldRenderer(
  plan: Plan,
  origin: Origin,
  { values, sharedValues = new Map() }: Omit<LoadedCall, "digest">,
): Promise<(template: Template) => string> {
  const [{ isDict, parseJson, render }, { mistypedInputs }] = await Promise.all([
    import("../../src/template/index.js"),
    import("../../src/template/inputs.js"),
  ]);
  const sent = parseJson(values);
  const scope = new Map([...sharedValues, ...(isDict(sent) ? sent : [])]);
  const given = scope.get("workflow") ?? null;
  const workflow: Dict = isDict(given) ? given : new Map();
  const inputs = workflow.get("input") ?? new Map();
  if (!isDict(inputs)) throw new CurfewError("workflow.input must be a mapping.");
  const problems = mistypedInputs(typedInputs(plan, origin), inputs);
  if (problems.length > 0) throw new CurfewError(problems.join(" "));
  scope.set("workflow", new Map([...workflow, ...Object.entries(origin)]));
  return (template) => render(template, scope);
}

/** The inputs that are sure to be of their declared types. The format lets a sub-workflow be given any. */
function typedInputs({ files }: Plan, origin: Origin): InputPlan[] {
  const callsRoot = (node: Node): boolean =>
    node.type === "for_each" ? callsRoot(node.step) : node.type === "workflow" && node.file === 0;
  return origin.file !== files[0].file || files.some(({ nodes }) => nodes.some(callsRoot)) ? [] : files[0].inputs;
}

export const withHome = (path: string): string => path.replace(/^~(?=$|\/)/, homedir());

/** `path` made absolute from `base`, if it is a folder. */
export function existingFolder(path: string, base: string, what = "working_dir"): string {
  const folder = resolve(base, withHome(path));
  if (attempt(() => statSync(folder).isDirectory())) return folder;
  throw new CurfewError(`The ${what} "${folder}" is not a folder on this worker's host.`);
}

export function fileChanged(name: string, what: string): CurfewError {
  return new CurfewError(
    `This worker does not serve that ${what} of "${name}": the file has changed. ` +
      "Start the worker with the file that the run began with, or resume the run with the new one.",
  );
}
