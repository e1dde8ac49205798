// What `--dry-run` prints. The plan itself is internal, so this is a summary whose shape can be kept.
import { orFail } from "../../core/errors.js";
import { runLimitsOf, stepLimits } from "../../core/limits/layers.js";
import { rulesOf } from "../../core/rules/index.js";
import { END, type Node, type Plan, type RunLimits } from "../../core/stored/index.js";
import { firstScope, listIn } from "../../readers/forecast.js";
import { type Dict, ItemNames, inspect, render } from "../../template/index.js";
import { missingInputs } from "../../template/inputs.js";

export function describePlan(plan: Plan, overrides: RunLimits = {}): object {
  const [root] = plan.files;

  const details = (node: Node): object => {
    switch (node.type) {
      case "agent": {
        const model = plan.override.model ?? (typeof node.model === "object" ? node.model.source : node.model);
        const limits = stepLimits({ inherited: root.sessionLimits, overrides }, node, rulesOf(plan.rules));
        return { model, fallback_models: node.fallbacks, tools: node.tools, check: node.check && true, limits };
      }
      case "for_each": {
        const { source, maxConcurrent, failureMode, step } = node;
        const shape = { source: source.join("."), max_concurrent: maxConcurrent, failure_mode: failureMode };
        return { ...shape, worktree: node.worktree && true, each: part(step) };
      }
      case "parallel":
        return { failure_mode: node.failureMode, members: node.members.map(part) };
      case "workflow":
        return { file: plan.files[node.file]?.file };
      default:
        return {};
    }
  };
  const part = (node: Node): object => ({ name: node.name, type: "mcp" in node ? "mcp" : node.type, ...details(node) });

  return {
    workflow: root.name,
    file: root.file,
    entry_point: root.entry,
    inputs: root.inputs.map(({ name, type, needed }) => ({ name, type, required: needed })),
    limits: runLimitsOf(root, overrides),
    steps: root.nodes.map((node) => ({ ...part(node), routes: routesOf(node), on_error: node.onError })),
    output: root.output.map(([name]) => name),
  };
}

function routesOf(node: Node): object[] {
  if (node.type === "human_gate") return node.options.map(({ route, value }) => ({ to: route, option: value }));
  return node.routes.length === 0 ? [{ to: END }] : node.routes.map(({ to, when }) => ({ to, when }));
}

/** The prompt of the first item, or of a file's first agent if it has no items. Null if that reads a step's output. */
export function firstPrompt(plan: Plan, inputs: Dict): string | null {
  const [{ nodes, entry, inputs: declared }] = plan.files;
  const node = nodes.find(({ type }) => type === "for_each") ?? nodes.find(({ name }) => name === entry);
  const [step, shared] = [node?.type === "for_each" ? node.step : node, firstScope(plan, inputs)];
  const list = node?.type === "for_each" && listIn(shared, node);
  const scope = new Map([...shared, ...(list && list.length > 0 ? new ItemNames(node, list).scope(0) : [])]);
  if (step?.type !== "agent" || step.given || missingInputs(declared, inputs).length > 0) return null;
  if (!inspect(step.prompt).reads.every(({ path: [name = ""] }) => scope.has(name))) return null;
  return orFail(`The prompt of "${step.name}" cannot be rendered`, () => render(step.prompt, scope));
}
