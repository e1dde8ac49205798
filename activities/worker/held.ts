import { statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { CurfewError } from "../../src/core/errors.js";
import type { Template, Wire } from "../../src/core/plan.js";
import type { Origin } from "../../src/core/served.js";

/**
 * Gives a function that renders the worker's own templates with a workflow's values. The file's name and paths are
 * the worker's too: a command built on `workflow.dir` must not be pointed elsewhere by whoever starts the workflow.
 */
export async function heldRenderer(origin: Origin, values: Wire): Promise<(template: Template) => string> {
  const { isDict, parseJson, render } = await import("../../src/template/index.js");
  const sent = parseJson(values);
  const scope = isDict(sent) ? sent : new Map();
  const workflow = scope.get("workflow");
  scope.set("workflow", new Map([...(isDict(workflow) ? workflow : []), ...Object.entries(origin)]));
  return (template) => render(template, scope);
}

/** `path` made absolute from `base`, if it is a folder. */
export function existingFolder(path: string, base: string): string {
  const folder = resolve(base, path.replace(/^~(?=$|\/)/, homedir()));
  if (isFolder(folder)) return folder;
  throw new CurfewError(`The working_dir "${folder}" is not a folder on this worker's host.`);
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

export function fileChanged(name: string, what: string): CurfewError {
  return new CurfewError(
    `This worker does not serve that ${what} of "${name}": the file has changed. ` +
      "Start the worker with the file that the run began with, or resume the run with the new one.",
  );
}
