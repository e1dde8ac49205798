import { hash } from "../../src/core/hash.js";
import type { JsonObject } from "../../src/core/json.js";
import { resolveLimits } from "../../src/core/limits.js";
import { type AgentStep, EFFORTS, type Effort } from "../../src/core/plan.js";
import type { Setting } from "../../src/core/run.js";
import type { HeldCall } from "../../src/core/session.js";
import type { Dict } from "../../src/template/index.js";
import { fail } from "../common/failures.js";
import { heldCall, optionalText, text } from "../common/templates.js";
import { code } from "../common/visibility.js";
import { asSession, type Job } from "../run/children.js";
import type { StoredInput } from "../session/state.js";

/** A model step, rendered. All of it decides whether a resume may reuse the result. */
export interface Brief {
  prompt: string;
  system?: string;
  model?: string;
  effort?: Effort;
  output?: JsonObject;
  tools: string[] | "all";
  folder?: HeldCall;
}

export async function briefOf({ instructions, plan }: Setting, step: AgentStep, scope: Dict): Promise<Brief> {
  const place = (field: string): string => `the ${field} of "${step.name}"`;
  const effort = (await optionalText(step.effort, scope, place("reasoning effort")))?.trim() || undefined;
  if (effort !== undefined && !EFFORTS.includes(effort as Effort)) {
    throw fail("ValidationError", `In ${place("reasoning effort")}: "${effort}" is not one of ${EFFORTS.join(", ")}.`);
  }
  const lead = "These instructions hold for all work in this workspace.";
  const preamble = `<workspace_instructions>\n${lead}\n\n${instructions.join("\n\n---\n\n")}\n</workspace_instructions>\n\n`;
  const model = optionalText(step.model, scope, place("model"));
  return {
    // A model that `--model` replaces need not render.
    model: (await (plan.override.model ? model.catch(() => undefined) : model))?.trim() || undefined,
    prompt: (instructions.length > 0 ? preamble : "") + (await text(step.prompt, scope, place("prompt"))),
    system: await optionalText(step.system, scope, place("system prompt")),
    effort: effort as Effort | undefined,
    output: step.output,
    tools: step.tools ?? "all",
    folder: step.workingDir && heldCall(step.workingDir, scope),
  };
}

/** The session that carries out `brief` under the step's limits. */
export function sessionJob(setting: Setting, step: AgentStep, brief: Brief): Job {
  const { plan, lineage, inherited, overrides, skipGates, fresh } = setting;
  const { prompt, system, model, effort, output, tools, folder } = brief;
  const [{ name, file: path }] = plan.files;
  const input: StoredInput = {
    ...{ prompt, system, output },
    model: plan.override.model ?? model,
    tools: tools === "all" ? undefined : tools,
    limits: resolveLimits(inherited, step.limits, overrides, skipGates ? { on_stuck: "stop" } : {}),
    curfew: {
      ...lineage,
      ...{ effort, folder },
      file: { name, path },
      agent: step.name,
      provider: plan.override.provider ? undefined : step.provider,
      allTools: tools === "all" || undefined,
      retry: step.retry,
      timeoutSeconds: step.timeoutSeconds,
      pin: plan.affinity === "item" || undefined,
    },
  };
  return {
    type: "agentSession",
    hash: hash(JSON.stringify([step.digest, prompt, system, model, folder?.values])),
    label: `agent ${code(step.name)}`,
    agent: step.name,
    input: (earlier) =>
      earlier?.same && !fresh
        ? { ...input, continue_from: earlier.id, curfew: { ...input.curfew, resume: true } }
        : input,
    done(result) {
      const { output: answer, exact, usage } = asSession(result);
      return { output: exact ?? JSON.stringify(output ? answer : { result: answer }), usage };
    },
  };
}
