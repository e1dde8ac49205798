import type { Cursor } from "../read/tree.js";
import { agentKeys, questionsKeys, type StepType, step } from "../schema/nodes.js";
import { unfollowed } from "../schema/parts.js";

const COMMON = ["name", "type", "description", "input", "routes", "on_error", "restart"];
const MODEL = ["provider", "model", "system_prompt", "tools", "output", "retry"];

/** `tolerates` has another type's keys that older files have on this one, and that promise nothing there. */
const KEYS: Record<StepType, { needs: string[]; takes: string[]; tolerates?: string[] }> = {
  agent: { needs: [], takes: Object.keys(agentKeys) },
  script: {
    needs: ["command"],
    takes: ["args", "env", "timeout", "working_dir", "stdin", "output", "idempotent", "allow_failure"],
  },
  mcp: { needs: ["server", "tool"], takes: ["arguments", "timeout", "output", "idempotent", "allow_failure"] },
  set: { needs: [], takes: ["value", "values", "output_type", "output"] },
  wait: { needs: ["duration"], takes: ["reason"] },
  terminate: { needs: ["status", "reason"], takes: ["output_template"] },
  human_gate: { needs: ["prompt", "options"], takes: [], tolerates: MODEL },
  questions: { needs: [], takes: ["prompt", ...Object.keys(questionsKeys)], tolerates: MODEL },
  workflow: { needs: ["workflow"], takes: ["input_mapping", "max_depth", "output"] },
};

const INSTEAD: Record<string, string> = {
  "agent timeout": "An agent step's limit is timeout_seconds, or max_session_seconds.",
  "script timeout_seconds": "A script's limit is timeout.",
  "script retry": "Route on exit_code to run a script again.",
};

export function checkStepKeys(type: StepType, at: Cursor): void {
  const { needs, takes, tolerates = [] } = KEYS[type];
  for (const key of needs) {
    const value = at.get(key);
    if (isEmpty(value) || value.text?.trim() === "")
      value.error(`A step of the type ${type} needs "${key}".`, `Give it a value that is not empty.`);
  }
  for (const [key, value] of at.entries()) {
    const schema = Object.hasOwn(step.shape, key) && step.shape[key as keyof typeof step.shape];
    if (!value.given || !schema || unfollowed.has(schema)) continue;
    if ([COMMON, needs, takes].some((keys) => keys.includes(key))) continue;
    const owners = Object.entries(KEYS).filter(([, keys]) => keys.needs.includes(key) || keys.takes.includes(key));
    const hint = INSTEAD[`${type} ${key}`] ?? `It is for type: ${owners.map(([owner]) => owner).join(" or ")}.`;
    if (tolerates.includes(key) || key === "output_mode" || isEmpty(value)) {
      value.key.warn(`"${key}" is ignored on a step of the type ${type}.`, hint);
    } else value.key.error(`A step of the type ${type} cannot have "${key}".`, hint);
  }
}

function isEmpty({ tree, given }: Cursor): boolean {
  if (tree?.kind === "list") return tree.items.length === 0;
  if (tree?.kind === "mapping") return tree.entries.size === 0;
  return !given || (tree?.kind === "text" && tree.value === "");
}
