import { CurfewError } from "../../src/core/errors.js";
import { isFanOut } from "../../src/core/group/fan-out.js";
import { runLimitsOf, stepLimits } from "../../src/core/limits/layers.js";
import { layerLimits } from "../../src/core/limits/settings.js";
import { agentsIn } from "../../src/core/nodes.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { Activities, FilePlan, Node, Plan, RunLimits, Template, Terms } from "../../src/core/stored/index.js";
import { checkDemands, checkProgram } from "../agents/launch.js";
import { callerRun } from "../common/lifetimes.js";
import { requirePrice } from "../worker/budgets.js";
import { type Integrations, unmeasured } from "../worker/integrations.js";
import type { Resources } from "../worker/resources.js";
import { fixedSource } from "./workspace-activities.js";

type OpenRun = Activities["curfewOpenRun"];

export async function openRun(resources: Resources, input: Parameters<OpenRun>[0]): ReturnType<OpenRun> {
  // A fan-out has no file, and each of its items names its own model.
  const file = isFanOut(input.plan) ? undefined : { name: input.workflow, path: input.plan?.files[0].file };
  const integrations = resources.registry.of(file);
  const plan = input.plan ?? integrations.served?.plan;
  if (!plan) throw new CurfewError(`This worker does not serve "${input.workflow}".`);
  const [facts, agents] = await Promise.all([
    resources.facts(),
    file ? checkModels(integrations, plan, input.limits) : [],
    file && resources.registry.checkBeforeRun(integrations),
  ]);
  const { id, runId: origin = "" } = callerRun();
  // What is wrong with a repository is said by the items that need it. A step may yet make it.
  for (const held of integrations.served?.worktrees.values() ?? [])
    if (isFixed(held.repo) && isFixed(held.base)) await fixedSource(resources, [id, origin], held).catch(() => {});
  const terms = { ceilings: resources.policy.ceilings, agents };
  return { ...facts, plan: input.plan ? undefined : plan, terms, origin };
}

/**
 * Fails, before anything is spent, for a model that cannot be called and that the run is sure to need, and for one
 * with no price under a limit in dollars. A model that a template picks is checked when its session starts.
 * Gives what a later change of limits must fit.
 */
async function checkModels(integrations: Integrations, plan: Plan, overrides: RunLimits): Promise<Terms["agents"]> {
  const agents: Terms["agents"] = [];
  const [root] = plan.files;
  const approvals = integrations.settings.tools.needsApproval.length > 0;
  const certain = new Set(certainNodes(root).flatMap(agentsIn));
  for (const file of plan.files) {
    for (const step of file.nodes.flatMap(agentsIn)) {
      const { max_session_usd, max_conversation_usd, max_session_tokens, max_repeats } = stepLimits(
        { inherited: layerLimits(root.sessionLimits, file.sessionLimits), overrides },
        step,
        rulesOf(plan.rules),
      );
      const capped = runLimitsOf(root, overrides).max_run_usd ?? (file === root ? null : file.maxRunUsd);
      const budgeted = root.budget?.enforce || file.budget?.enforce;
      const priced = Boolean(max_session_usd ?? max_conversation_usd ?? capped);
      const provider = plan.override.provider ?? step.provider;
      const picked = plan.override.model ?? step.model;
      const names = [...(isFixed(picked) ? [picked] : []), ...(step.validator?.model ? [step.validator.model] : [])];
      const unsure = !priced && !isFixed(picked) && ({ dollars: "template" } as const);
      const known = await unmeasured(integrations, { provider, fallbacks: step.fallbacks }, names);
      agents.push({ step: step.name, digest: step.digest, max_repeats, ...unsure, ...known });
      const agent = integrations.agent({ provider });
      if (agent) {
        const demands = { approvals, limits: priced || budgeted || max_session_tokens !== null, tools: step.tools };
        for (const each of [agent, ...(step.fallbacks ?? []).flatMap((name) => integrations.agentNamed(name) ?? [])]) {
          checkDemands(each, demands, integrations);
          if (certain.has(step) && plan.affinity === "run") checkProgram(each, demands);
        }
        continue;
      }
      if (!priced && !budgeted && !certain.has(step)) continue;
      const resolve = (model: string | undefined) =>
        integrations.model({ provider, model: plan.override.model ?? model });
      const fallbacks = (step.fallbacks ?? []).map((name) => integrations.fallback(provider, name));
      const needed = isFixed(step.model) ? [resolve(step.model), ...fallbacks] : fallbacks;
      const all = Promise.allSettled(step.validator?.model ? [...needed, resolve(step.validator.model)] : needed);
      // A validator that cannot be reached does not fail its step.
      if (certain.has(step)) await Promise.all(needed);
      for (const model of await all)
        if (model.status === "fulfilled" && (priced || budgeted)) requirePrice(model.value);
    }
  }
  return agents;
}

function isFixed(model: Template | undefined): model is string | undefined {
  return model === undefined || (typeof model === "string" && !model.includes("{"));
}

/** The nodes that every run passes, and whose failure fails it. */
function certainNodes({ nodes, entry }: FilePlan): Node[] {
  const passed = new Set<Node>();
  let node = nodes.find(({ name }) => name === entry);
  while (node && !passed.has(node) && node.onError === undefined && node.type !== "human_gate") {
    passed.add(node);
    const [route] = node.routes;
    node = route && route.when === undefined ? nodes.find(({ name }) => name === route.to) : undefined;
  }
  // A parallel group may go on without the member whose model is out of reach.
  return [...passed].filter((each) => each.type !== "parallel" || each.failureMode !== "continue_on_error");
}
