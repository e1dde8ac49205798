// Scripts and working folders stay with the worker. The plan names them by digest, and says what they read.
import type { Held, Path, ScriptStep } from "../../core/plan.js";
import type { Cursor } from "../read/tree.js";
import type { StepData } from "../schema/nodes.js";
import { asWritten, digest, keysAsWritten } from "./digest.js";
import { outputSchema } from "./output-schema.js";
import type { Body, StepScope, TemplateScope } from "./scope.js";
import { optionalTemplate, template } from "./templates.js";

const HELD_KEYS = ["name", "command", "args", "env", "working_dir", "stdin", "timeout", "output"];

export function script(data: StepData, outer: StepScope): Body<ScriptStep> {
  const { step: at, origin, load } = outer;
  const definition = keysAsWritten(at, (key) => HELD_KEYS.includes(key));
  const held = hold(definition, outer, load.scripts, (scope) => ({
    origin,
    step: data.name,
    command: template(at.get("command"), scope),
    args: at
      .get("args")
      .items()
      .map((arg) => template(arg, scope)),
    env: data.env ?? {},
    workingDir: data.working_dir ? template(at.get("working_dir"), scope) : undefined,
    stdin: optionalTemplate(at.get("stdin"), scope),
    timeoutSeconds: data.timeout,
    output: data.output && outputSchema(data.output, at.get("output"), load.report),
  }));
  return { type: "script", script: held, idempotent: data.idempotent ?? false, timeoutSeconds: data.timeout };
}

export function holdFolder(at: Cursor, outer: TemplateScope): Held {
  const { origin, load } = outer;
  return hold(asWritten(at.tree), outer, load.folders, (scope) => ({ origin, template: template(at, scope) }));
}

function hold<Kept>(
  definition: unknown,
  outer: TemplateScope,
  store: Map<string, Kept>,
  compile: (scope: TemplateScope) => Kept,
): Held {
  const included: string[] = [];
  const firstUse = outer.uses.length;
  const kept = compile({ ...outer, included });
  outer.included?.push(...included);
  // The same words mean another command in another file, whose folder and name the templates can read.
  const identity = [outer.file.trail, asWritten(outer.at.get("workflow", "name").tree)];
  const key = digest(identity, definition, included);
  store.set(key, kept);
  const reads = new Map<string, Path>(outer.uses.slice(firstUse).map(({ path }) => [JSON.stringify(path), path]));
  return { digest: key, reads: [...reads.values()] };
}
