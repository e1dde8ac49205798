// Checks what templates, sources and `input:` lists read against what will exist by then. A read that fails every
// run is an error. One that a run can avoid, by its routes or by a guard, is a warning.
import { isObject } from "../../core/json.js";
import type { Node, ParallelGroup, Path } from "../../core/stored/index.js";
import { didYouMean } from "../../core/text.js";
import type { FileScope, Use } from "../compile/scope.js";
import { BOUNDS } from "../read/bounds.js";
import { quote, suggest } from "../report.js";
import type { Flow } from "./flow.js";

const FIELDS: Record<string, string[]> = {
  workflow: ["input", "name", "dir", "file"],
  context: ["iteration", "history"],
};
const DICT_METHODS = ["get", "items", "keys", "values", "copy"];
const GROUP_FIELDS = ["type", "outputs", "errors", "count", "branches", "duplicates", "error"];

interface BadRead {
  message: string;
  hint?: string;
  /** The index of the name in the path that cannot exist. Without it, the value only may not. */
  missing?: number;
}

interface FileFacts {
  scope: FileScope;
  nodes: Map<string, Node>;
  /** The parallel groups that each step is in. */
  groups: Map<string, ParallelGroup[]>;
  flow: Flow;
  /** The routes are all understood, so that `flow` can be trusted. */
  routed: boolean;
}

export function checkReads(list: Node[], flow: Flow, routed: boolean, scope: FileScope): void {
  const groups = new Map<string, ParallelGroup[]>();
  for (const group of list.filter((node) => node.type === "parallel"))
    for (const { name } of group.members) groups.set(name, [...(groups.get(name) ?? []), group]);
  const context = { scope, nodes: new Map(list.map((node) => [node.name, node])), groups, flow, routed };
  const told = new Set<string>();
  let faults = 0;
  for (const use of scope.uses) {
    const fault = faultOf(use, context);
    if (!fault) continue;
    if (++faults > BOUNDS.doubtfulReads) {
      scope.load.report.warn(use.place(), `After ${BOUNDS.doubtfulReads} doubtful reads, the rest are not checked.`);
      return;
    }
    const fails = (fault.missing ?? Infinity) < (use.needed ?? use.path.length) && !use.guarded;
    const severity = fails && isCertain(use, context) ? "error" : "warning";
    // Once for each step is enough, however often its templates repeat the read.
    const key = JSON.stringify([severity, use.where.node, fault.message]);
    if (!told.has(key)) scope.load.report.add(severity, use.place(), fault.message, fault.hint);
    told.add(key);
  }
}

/** Whether every run makes the read, and fails with it. */
function isCertain({ where }: Use, { scope, nodes, groups, flow }: FileFacts): boolean {
  if (!scope.file.certain || where.sometimes) return false;
  if (where.node === undefined) return flow.isCertain(undefined);
  const own = nodes.get(where.node);
  const strict = (groups.get(where.node) ?? []).filter(
    (group) => !where.after && group.failureMode !== "continue_on_error",
  );
  return [own, ...strict].some((node) => node !== undefined && node.onError === undefined && flow.isCertain(node.name));
}

function faultOf(use: Use, context: FileFacts): BadRead | undefined {
  const { path, where } = use;
  const [name = ""] = path;
  const { scope, nodes } = context;
  if (where.locals?.includes(name) || name === "_context_summary") return undefined;
  if (scope.names.has(name)) {
    const node = nodes.get(name);
    return node && (timingFault(use, context) ?? fieldFault(use, node) ?? unlistedFault(use, scope));
  }
  if (name === "workflow" || name === "context") return builtInFault(use, scope);
  const known = [...scope.names.keys(), "workflow", "context", ...(where.locals ?? [])];
  const hints: Record<string, string> = {
    output: "output exists only in routes. Elsewhere write step.output.",
    _branch: "_branch exists only in a for_each group with a worktree.",
    _key: "_key exists only in a for_each group with key_by.",
  };
  const inRoute = where.locals?.includes("output") && !didYouMean(name, known);
  const hint = inRoute
    ? `For a field of the result, write output.${name}.`
    : suggest(name, known, "The names here are");
  return {
    message: `Nothing is named ${quote(name)}.`,
    hint: Object.hasOwn(hints, name) ? hints[name] : hint,
    missing: 0,
  };
}

function noField(owner: string, field: string, fields: string[]): BadRead {
  return { message: `${owner} has no field ${quote(field)}.`, hint: suggest(field, fields, "It has"), missing: 1 };
}

function builtInFault(use: Use, scope: FileScope): BadRead | undefined {
  const [name = "", field, input] = use.path;
  const fields = FIELDS[name] ?? [];
  if (field === undefined || DICT_METHODS.includes(field)) return undefined;
  if (!fields.includes(field)) return noField(name, field, fields);
  if (field !== "input" || input === undefined) return undefined;
  const declared = scope.at.get("workflow", "input").keys();
  if (declared.includes(input)) return use.where.narrowedBy?.seesAllInputs ? undefined : unlistedFault(use, scope);
  if (DICT_METHODS.includes(input)) return undefined;
  const near = didYouMean(input, declared).trim();
  // An input that is not declared can still be given, so this is never sure to fail.
  if (use.guarded && !near) return undefined;
  return { message: `The input ${quote(input)} is not declared.`, hint: near || "Declare it under workflow.input." };
}

function timingFault(
  { path: [name = ""], where, guarded }: Use,
  { groups, flow, routed }: FileFacts,
): BadRead | undefined {
  if (!routed || guarded || (where.after && where.node === name)) return undefined;
  const asMember = where.node === undefined || where.after ? [] : (groups.get(where.node) ?? []);
  const pasts = [where.node, ...asMember.map((group) => group.name)].flatMap((node) => flow.past(name, node) ?? []);
  if (pasts.every(({ must }) => must)) return undefined;
  const guard = `Guard the read with {% if ${name} is defined %}.`;
  if (pasts.some(({ may }) => may)) return { message: `On some paths ${quote(name)} has not run by now.`, hint: guard };
  const [group] = groups.get(name) ?? [];
  const hint = group ? `After its group, a member's output is ${group.name}.outputs.${name}.` : "Check the routes.";
  return { message: `${quote(name)} cannot have run by now.`, hint, missing: 0 };
}

function fieldFault({ path: [name, level, field], guarded }: Use, node: Node): BadRead | undefined {
  if (level === undefined || DICT_METHODS.includes(level)) return undefined;
  if (node.type === "parallel" || node.type === "for_each") {
    return GROUP_FIELDS.includes(level) ? undefined : noField(`The group ${quote(node.name)}`, level, GROUP_FIELDS);
  }
  if (!["output", "error", "outputs", "errors"].includes(level)) {
    const message = `The step ${quote(node.name)} has no field ${quote(level)}.`;
    return guarded ? undefined : { message, hint: `Write ${name}.output.${level}.` };
  }
  const fields = node.type === "agent" && isObject(node.output?.properties) ? Object.keys(node.output.properties) : [];
  if (level !== "output" || field === undefined || fields.includes(field) || DICT_METHODS.includes(field))
    return undefined;
  // A model may add fields, so only a near miss is worth a word.
  const hint = didYouMean(field, fields).trim();
  return hint ? { message: `${quote(node.name)} declares no output field ${quote(field)}.`, hint } : undefined;
}

function unlistedFault({ path, where: { narrowedBy } }: Use, { settings }: FileScope): BadRead | undefined {
  if (settings.context?.mode !== "explicit" || !narrowedBy) return undefined;
  const wanted = path.slice(0, path[0] === "workflow" ? 3 : 1);
  const covers = ({ path: entry }: { path: Path }) => wanted.every((part, index) => (entry[index] ?? part) === part);
  if (narrowedBy.input.some(covers)) return undefined;
  const entry = path.slice(0, path[0] === "workflow" ? 3 : 2).join(".");
  return {
    message: `In the explicit context mode this step does not see ${quote(wanted.join("."))}.`,
    hint: `Add ${entry} to the step's input list.`,
  };
}
