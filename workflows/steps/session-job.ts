import type { Json } from "../../src/core/json.js";
import { stepLimits } from "../../src/core/limits/layers.js";
import { layerLimits } from "../../src/core/limits/settings.js";
import { rulesOf } from "../../src/core/rules/index.js";
import { sessionInputProblem } from "../../src/core/session/input.js";
import type { AgentStep, Effort, RenderedAgent, Setting, StoredSessionInput } from "../../src/core/stored/index.js";
import { EFFORTS } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import type { Dict } from "../../src/template/index.js";
import { fail } from "../common/failures.js";
import { fingerprint, heldCall, optionalText, text } from "../common/templates.js";
import { code } from "../common/visibility.js";
import type { Job } from "../run/children.js";

const AGAIN = "A person has asked you to go over this task again.";

export async function renderAgent(setting: Setting, step: AgentStep, scope: Dict): Promise<RenderedAgent> {
  const { instructions, inItem } = setting;
  const place = (field: string): string => `the ${field} of "${step.name}"`;
  const effort = (await optionalText(step.effort, scope, place("reasoning effort")))?.trim() || undefined;
  if (effort !== undefined && !EFFORTS.includes(effort as Effort))
    throw fail(
      "ValidationError",
      `In ${place("reasoning effort")}: "${clip(effort, 80)}" is not one of ${EFFORTS.join(", ")}.`,
    );
  const lead = "These instructions hold for all work in this workspace.";
  const preamble = `<workspace_instructions>\n${lead}\n\n${instructions.join("\n\n---\n\n")}\n</workspace_instructions>\n\n`;
  return {
    model: (await optionalText(step.model, scope, place("model")))?.trim() || undefined,
    prompt: (instructions.length > 0 ? preamble : "") + (await text(step.prompt, scope, place("prompt"))),
    system: await optionalText(step.system, scope, place("system prompt")),
    effort: effort as Effort | undefined,
    output: step.output,
    tools: step.tools ?? "all",
    folder: step.workingDir && heldCall(step.workingDir, scope, setting.lineage),
    check: step.check,
    forItem: inItem,
  };
}

/** The session that carries out `agent` under the step's limits. */
export function sessionJob(setting: Setting, step: AgentStep, agent: RenderedAgent): Job {
  const { plan, lineage } = setting;
  const { prompt, system, model, effort, output, tools, folder, check, forItem } = agent;
  const rules = rulesOf(lineage.rules);
  const [{ name, file: path }] = plan.files;
  const input: StoredSessionInput = {
    prompt,
    system,
    output,
    check,
    model: plan.override.model ?? model,
    fallback_models: step.fallbacks,
    tools: tools === "all" ? undefined : tools,
    limits: stepLimits(setting, step, rules),
    curfew: {
      ...lineage,
      effort,
      folder,
      file: { name, path },
      agent: step.name,
      provider: plan.override.provider ?? step.provider,
      allTools: tools === "all" || undefined,
      retry: step.retry,
      timeoutSeconds: step.timeoutSeconds,
      pin: plan.affinity === "item" || undefined,
      unattended: rules.reviewsDenied || undefined,
      mayGiveUp: (rules.allowsGivingUp && forItem) || undefined,
      checkedItem: check && setting.item,
    },
  };
  return jobOf(setting, step, input, withItem(hashOf(step, agent), input.curfew?.checkedItem));
}

/** The session whose input is an item of an `agentForEach`. */
export function givenSessionJob(setting: Setting, step: AgentStep, item: Json): Job {
  const problem = sessionInputProblem(item, false);
  if (problem) throw fail("ValidationError", problem);
  const { plan, lineage, inherited, overrides } = setting;
  const { limits, ...task } = item as unknown as StoredSessionInput;
  const curfew = { ...lineage, agent: step.name, unattended: true, mayGiveUp: true } as const;
  const chosen = { model: plan.override.model ?? task.model, limits: layerLimits(inherited, limits, overrides) };
  return jobOf(setting, step, { ...task, ...chosen, curfew }, fingerprint(JSON.stringify(task)));
}

export const withItem = (hash: string, item?: string): string => (item ? `${hash}:${fingerprint(item)}` : hash);

function jobOf({ fresh, retry }: Setting, step: AgentStep, input: StoredSessionInput, hash: string): Job {
  return {
    type: "agentSession",
    hash,
    label: `agent ${code(step.name)}`,
    agent: step.name,
    input(earlier, same) {
      const goingOn = { ...input, messages: undefined, continue_from: earlier?.id };
      if (retry?.accept && earlier?.refused)
        return { ...goingOn, curfew: { ...input.curfew, accepted: earlier.refused.answer } };
      const resumes = earlier && same && !fresh;
      const advised = retry?.chosen || (same && !retry?.only);
      const advice = advised
        ? (retry?.message ?? (resumes && retry?.chosen === "finished" ? AGAIN : undefined))
        : undefined;
      const curfew = { ...input.curfew, advice };
      return resumes ? { ...goingOn, curfew: { ...curfew, resume: true } } : { ...input, curfew };
    },
    redoes: retry?.chosen === "finished",
  };
}

/** A model or an effort counts only if a template picked it. The model stands apart, for `--model` to leave out. */
export function hashOf(
  step: Pick<AgentStep, "digest" | "model" | "effort">,
  { prompt, system, model, effort, folder }: RenderedAgent,
): string {
  const work = fingerprint(step.digest, prompt, system, folder?.values, effort === step.effort ? undefined : effort);
  const picked = step.model !== undefined && step.model !== model;
  return picked ? `${work}.${fingerprint(model)}` : work;
}
