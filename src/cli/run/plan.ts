// What `--dry-run` prints. The plan itself is internal, so this is a summary whose shape can be kept.
import { type RunLimits, resolveLimits } from "../../core/limits.js";
import { END, type Node, type Plan } from "../../core/plan.js";

export function describePlan(plan: Plan, overrides: RunLimits = {}): object {
  const [root] = plan.files;
  const { max_run_usd = root.maxRunUsd ?? null } = overrides;

  const details = (node: Node): object => {
    switch (node.type) {
      case "agent": {
        const model = plan.override.model ?? (typeof node.model === "object" ? node.model.source : node.model);
        return { model, tools: node.tools, limits: resolveLimits(root.sessionLimits, node.limits, overrides) };
      }
      case "for_each": {
        const { source, maxConcurrent, failureMode, step } = node;
        return { source: source.join("."), max_concurrent: maxConcurrent, failure_mode: failureMode, each: part(step) };
      }
      case "parallel":
        return { failure_mode: node.failureMode, members: node.members.map(part) };
      case "workflow":
        return { file: plan.files[node.file]?.file };
      default:
        return {};
    }
  };
  const part = (node: Node): object => ({ name: node.name, type: node.type, ...details(node) });

  return {
    workflow: root.name,
    file: root.file,
    entry_point: root.entry,
    inputs: root.inputs.map(({ name, type, needed }) => ({ name, type, required: needed })),
    limits: { max_iterations: root.maxIterations, timeout_seconds: root.timeoutSeconds ?? null, max_run_usd },
    steps: root.nodes.map((node) => ({ ...part(node), routes: routesOf(node), on_error: node.onError })),
    output: root.output.map(([name]) => name),
  };
}

function routesOf(node: Node): object[] {
  if (node.type === "human_gate") return node.options.map(({ route, value }) => ({ to: route, option: value }));
  return node.routes.length === 0 ? [{ to: END }] : node.routes.map(({ to, when }) => ({ to, when }));
}
