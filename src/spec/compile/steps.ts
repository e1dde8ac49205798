// Compiles one step of any type. The types with more to them have files of their own.
import type { SetStep, Step, TerminateStep, WaitStep, WorkflowStep } from "../../core/stored/index.js";
import { checkStepKeys } from "../check/step-keys.js";
import type { Cursor } from "../read/tree.js";
import { quote } from "../report.js";
import { type StepData, type StepType, step as stepSchema } from "../schema/nodes.js";
import { parse } from "../schema/parse.js";
import { agent } from "./agent.js";
import { gate, questions } from "./asking.js";
import { digest, keysAsWritten, NOT_THE_WORK, variablesIn } from "./digest.js";
import { mcp } from "./mcp.js";
import { outputSchema } from "./output-schema.js";
import { exits } from "./routes.js";
import type { Body, FileScope, StepScope, UsePlace } from "./scope.js";
import { script } from "./script.js";
import { isTemplated, optionalTemplate, template, templates } from "./templates.js";

const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600 };
const LONGEST_WAIT_SECONDS = 24 * 3600;

type Bodies = Record<StepType, (data: StepData, scope: StepScope) => Body<Step>>;
const BODIES: Bodies = { agent, script, mcp, set, wait, terminate, human_gate: gate, questions, workflow: subWorkflow };

/** `item` is given for the step of a fan-out. Undefined if the step is too broken to check further. */
export function compileStep(at: Cursor, file: FileScope, item?: UsePlace): Step | undefined {
  const data = parse(stepSchema, at);
  if (!data || (at.has("type") && !data.type)) return undefined;
  const { name, type = "agent" } = data;
  checkStepKeys(type, at);
  const base = item ?? { node: name };
  const input = inputList(at.get("input"), base, file);
  const narrowedBy = { input, seesAllInputs: type !== "agent" };
  const seesAll = type === "human_gate" || type === "questions";
  const scope: StepScope = { ...file, step: at, where: seesAll ? base : { ...base, narrowedBy }, included: [] };
  const body = BODIES[type](data, scope);
  const routing = stepExits(data, scope, item !== undefined);
  const step = { name, ...body, ...routing, input, digest: stepDigest(body, scope) };
  if (step.type === "workflow") file.calls.push({ step, node: base.node ?? name, at });
  return step;
}

function stepDigest(body: Body<Step>, { step: at, included, load }: StepScope): string {
  const isWork = (key: string) => !NOT_THE_WORK.has(key) && key !== "type";
  // Under `--model` and `--provider` these variables need not be set.
  const variables = variablesIn(at, (key) => isWork(key) && key !== "model" && key !== "provider", load.unhashed);
  const inherited = body.type === "agent" && [body.prompt, body.system, body.workingDir?.digest];
  return digest(body.type, keysAsWritten(at, isWork), included, variables, inherited);
}

function stepExits(data: StepData, scope: StepScope, isItem: boolean): Pick<Step, "routes" | "onError"> {
  const { step: at } = scope;
  const routes = at.get("routes").key;
  if (isItem) {
    for (const key of ["routes", "on_error"] as const)
      if (data[key]?.length) at.get(key).key.warn(`"${key}" is ignored here.`, "Put it on the group.");
    return { routes: [] };
  }
  if (data.type === "terminate" && data.routes?.length)
    routes.error('A step of the type terminate cannot have "routes".', "It ends the run.");
  const routed = data.type !== "terminate" && data.type !== "human_gate";
  if (data.type === "human_gate" && data.routes?.length)
    routes.warn("A gate's routes are ignored.", "The run follows the route of the chosen option.");
  if (data.type === "human_gate" && !data.options) scope.misrouted.add(data.name);
  return exits(routed ? data : { name: data.name, routes: [] }, at, scope);
}

function inputList(at: Cursor, where: UsePlace, { load, settings, uses }: FileScope): Step["input"] {
  const explicit = settings.context?.mode === "explicit";
  return at.items().flatMap(({ text, place }) => {
    if (text === undefined) return [];
    const optional = text.endsWith("?");
    const path = text.replace(/\?$/, "").split(".");
    if (path.includes("") || /[{}[\]]/.test(text)) {
      const hint = "Write workflow.input.name, step.output, step.output.field, group.outputs or group.errors.";
      load.report.add(explicit ? "error" : "warning", place, `${quote(text)} is not a dotted path.`, hint);
      return [];
    }
    // Only the name is certain, since `step.field` is short for `step.output.field`.
    const read = path[0] === "workflow" ? path : path.slice(0, 1);
    uses.push({ path: read, guarded: optional || !explicit, where, place: () => place });
    return [{ path, optional }];
  });
}

function set(data: StepData, scope: StepScope): Body<SetStep> {
  const { step: at } = scope;
  if (at.has("value") === at.has("values")) {
    at.error('A step of the type set needs exactly one of "value" and "values".');
  } else if (at.has("values") && at.has("output_type")) {
    at.get("output_type").key.error('output_type is only for "value".', "Use a step for each value.");
  }
  return {
    type: "set",
    set: at.has("values")
      ? { values: templates(at.get("values"), scope) }
      : { value: template(at.get("value"), scope), as: data.output_type ?? "auto" },
    output: outputSchema(data, at),
  };
}

function wait({ duration = "" }: StepData, scope: StepScope): Body<WaitStep> {
  const at = scope.step.get("duration");
  if (duration !== "" && !isTemplated(String(duration))) {
    const [, amount, unit = "s"] = /^(\d+(?:\.\d*)?|\.\d+)\s*(ms|s|m|h)?$/.exec(String(duration).trim()) ?? [];
    const seconds = Number(amount) * (UNIT_SECONDS[unit] ?? 1);
    if (!(seconds > 0 && seconds <= LONGEST_WAIT_SECONDS)) {
      const hint = "Write seconds, or one number with ms, s, m or h, such as 90s.";
      at.error("duration must be a time above 0 and of at most 24 hours.", hint);
    }
  }
  return {
    type: "wait",
    duration: typeof duration === "number" ? String(duration) : template(at, scope),
    reason: optionalTemplate(scope.step.get("reason"), scope),
  };
}

function terminate(data: StepData, scope: StepScope): Body<TerminateStep> {
  const { step: at } = scope;
  const where = { node: data.name, after: true };
  return {
    type: "terminate",
    status: data.status ?? "failed",
    reason: template(at.get("reason"), scope),
    outputTemplate: at.has("output_template") ? templates(at.get("output_template"), { ...scope, where }) : undefined,
  };
}

function subWorkflow(data: StepData, scope: StepScope): Body<WorkflowStep> {
  const { step: at } = scope;
  if (data.output) at.get("output").key.warn("A sub-workflow's output is not checked against this.");
  return {
    type: "workflow",
    file: fileIndex(at.get("workflow"), scope),
    inputMapping: at.has("input_mapping") ? templates(at.get("input_mapping"), scope) : undefined,
    maxDepth: data.max_depth,
  };
}

/** Where the file named at `at` is, or will be, in the plan. -1 if it cannot be read. */
function fileIndex({ tree, place }: Cursor, { load, file, models }: StepScope): number {
  if (tree?.kind !== "text" || tree.value.trim() === "" || tree.expansion?.unset.size) return -1;
  const source = load.reader.find(tree.value, place, file.source);
  if ("problem" in source) {
    const hint = /@|#/.test(tree.value)
      ? "curfew has no workflow registries. Save the file beside this one, and give its path."
      : (source.hint ?? "The path is relative to the folder of the workflow file.");
    load.report.error(source.place ?? place, `The sub-workflow ${quote(tree.written)} ${source.problem}.`, hint);
    return -1;
  }
  const copies = load.files.filter((each) => each.source.path === source.path);
  const known = copies.find(({ inherited }) => (inherited?.suffix ?? "") === models.suffix);
  const trail = copies[0]?.trail ?? [...file.trail, tree.written];
  return known ? load.files.indexOf(known) : load.files.push({ source, trail, inherited: models, certain: false }) - 1;
}
