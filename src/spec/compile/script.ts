// Scripts and working folders stay with the worker. The plan names them by digest, and says what they read.
import type { Held, Path, ScriptStep } from "../../core/stored/index.js";
import { clip } from "../../core/text.js";
import type { Cursor } from "../read/tree.js";
import type { StepData } from "../schema/nodes.js";
import { asWritten, digest, keysAsWritten } from "./digest.js";
import { outputSchema } from "./output-schema.js";
import { type Body, type FileScope, runtimeAt, type StepScope, type TemplateScope } from "./scope.js";
import { isTemplated, optionalTemplate, template, templateList } from "./templates.js";

const HELD_KEYS = ["name", "command", "args", "env", "working_dir", "stdin", "timeout", "output"];

export function script(data: StepData, outer: StepScope): Body<ScriptStep> {
  const { step: at, origin, load } = outer;
  const program = at.get("command");
  if (/^[\w.-]+\s+\S/.test(program.text ?? "") && !isTemplated(program.text ?? "")) {
    const [name, ...args] = (program.text ?? "").trim().split(/\s+/);
    const hint = `Write command: ${name} and args: ${clip(JSON.stringify(args), 80)}, or use sh with args: ["-c", …].`;
    program.warn("command is one program and is run with no shell, so this one will not be found.", hint);
  }
  const definition = keysAsWritten(at, (key) => HELD_KEYS.includes(key));
  const held = hold(definition, outer, load.held.scripts, (scope) => ({
    origin,
    step: data.name,
    command: template(at.get("command"), scope),
    args: templateList(at.get("args"), scope),
    env: data.env ?? {},
    workingDir: data.working_dir ? template(at.get("working_dir"), scope) : undefined,
    stdin: optionalTemplate(at.get("stdin"), scope),
    timeoutSeconds: data.timeout,
    output: outputSchema(data, at),
  }));
  const { idempotent = false, timeout: timeoutSeconds } = data;
  return { type: "script", script: held, idempotent, timeoutSeconds, mustSucceed: !data.allow_failure || undefined };
}

export function workingDir(scope: StepScope): Held | undefined {
  const inRuntime = (file: { at: Cursor } | undefined) => file && runtimeAt(file).get("working_dir");
  const own = scope.step.get("working_dir");
  const at = [own, inRuntime(scope)].find((each) => each?.text);
  // A step with no folder would get the root file's, which is not a sub-workflow's. An empty one is the worker's.
  return at || inRuntime(scope.load.root)?.text ? holdFolder(at ?? own, scope) : undefined;
}

export function holdFolder(at: Cursor, outer: TemplateScope): Held {
  const { origin, load } = outer;
  return hold(asWritten(at.tree), outer, load.held.folders, (scope) => ({ origin, template: template(at, scope) }));
}

/** A shell command that takes no template, since what a model or an item wrote would then be run. */
function shellLine(at: Cursor): string | undefined {
  const { text, path } = at;
  if (text?.trim() === "") at.error(`${path.at(-1)} is blank.`, "Give it a command, or remove it.");
  if (text !== undefined && /\{\{\s*[^.\s]|\{%/.test(text)) {
    const hint = "It runs in the working folder. Put what differs between items in a file there.";
    at.warn(`${path.at(-1)} is no template, so the shell gets this as it stands.`, hint);
  }
  return text;
}

export function holdCheck(at: Cursor, scope: FileScope): string | undefined {
  const command = shellLine(at);
  if (command === undefined) return undefined;
  const key = digest(scope.file.trail, asWritten(at.tree));
  scope.load.held.checks.set(key, command);
  return key;
}

/** `at` is a group's `worktree`. */
export function holdWorktree(at: Cursor, outer: TemplateScope): Held {
  const { origin, load } = outer;
  const repo = at.has("repo") ? at.get("repo") : runtimeAt(outer).get("working_dir");
  return hold([asWritten(at.tree), asWritten(repo.tree)], outer, load.held.worktrees, (scope) => ({
    origin,
    repo: optionalTemplate(repo, scope) ?? "",
    base: optionalTemplate(at.get("base"), scope),
    setup: shellLine(at.get("setup")),
  }));
}

export function hold<Kept>(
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
