import { stepLimits } from "../../src/core/limits/layers.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { AgentStep, Effort, RenderedAgent, Setting, StoredSessionInput } from "../../src/core/stored/index.js";
import { EFFORTS } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import type { Dict } from "../../src/template/index.js";
import { fail } from "../common/failures.js";
import { fingerprint, heldCall, optionalText, text } from "../common/templates.js";
import { code } from "../common/visibility.js";
import { asSession, type Job } from "../run/children.js";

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
    folder: step.workingDir && heldCall(step.workingDir, scope),
    check: step.check,
    forItem: inItem,
  };
}

/** The session that carries out `agent` under the step's limits. */
export function sessionJob(setting: Setting, step: AgentStep, agent: RenderedAgent): Job {
  const { plan, lineage, fresh, retry } = setting;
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
    },
  };
  return {
    type: "agentSession",
    hash: hashOf(step, agent),
    label: `agent ${code(step.name)}`,
    agent: step.name,
    input(earlier, same) {
      if (retry?.accept && earlier?.refused)
        return { ...input, continue_from: earlier.id, curfew: { ...input.curfew, accepted: earlier.refused.answer } };
      const resumes = earlier && same && !fresh;
      const advised = retry?.chosen || (same && !retry?.only);
      const advice = advised
        ? (retry?.message ?? (resumes && retry?.chosen === "finished" ? AGAIN : undefined))
        : undefined;
      const curfew = { ...input.curfew, advice };
      return resumes
        ? { ...input, continue_from: earlier.id, curfew: { ...curfew, resume: true } }
        : { ...input, curfew };
    },
    redoes: retry?.chosen === "finished",
    done(result) {
      const { output: answer, exact, usage, wrote } = asSession(result);
      return { output: exact ?? JSON.stringify(output ? answer : { result: answer }), usage, wrote };
    },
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
