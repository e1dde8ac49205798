// `agentForEach` is a run of one `for_each`, so all that reads, steers or resumes a run does the same for it.
import { sealOf } from "../hash.js";
import { defined, isObject, type JsonObject } from "../json.js";
import { type Field, limitsProblem, oneOf } from "../limits/settings.js";
import { RULES_VERSION } from "../rules/index.js";
import { fieldsProblem } from "../session/input.js";
import type { AgentStep, FilePlan, ForEachGroup, ForEachInput, Plan, StoredRunInput } from "../stored/index.js";
import { DEFAULT_RETRY } from "../stored/index.js";

export const FAN_OUT = "agentForEach";

const upTo = (most: number) => (value: unknown) =>
  Number.isInteger(value) && Number(value) > 0 && Number(value) <= most;

const FIELDS = new Map<string, Field>([
  ["items", ["a list of sessions' inputs", Array.isArray]],
  ["max_concurrent", ["a whole number from 1 to 1000", upTo(1000)]],
  ["failure_mode", oneOf("continue_on_error", "all_or_nothing", "fail_fast")],
  ["max_failures", ["a whole number above 0", upTo(Infinity)]],
  ["limits", ["an object", isObject]],
]);

/** What is wrong with the input as a whole. A bad item fails on its own. */
export function fanOutProblem(input: unknown): string | undefined {
  if (!isObject(input) || !input.items) return 'The input needs "items", as in {"items": [{"prompt": "Say hello."}]}.';
  return fieldsProblem(input, FIELDS) ?? limitsProblem(input.limits ?? {}, "run");
}

export function fanOutPlan({ max_concurrent, failure_mode, max_failures }: ForEachInput<unknown>): Plan {
  const task = { name: "agent", prompt: "", given: true, digest: "", input: [] as [] } as const;
  const step: AgentStep = { type: "agent", ...task, routes: [], limits: {}, retry: DEFAULT_RETRY };
  const [maxConcurrent, failureMode] = [max_concurrent ?? 10, failure_mode ?? "continue_on_error"];
  const each = defined({ as: "item", step, maxConcurrent, failureMode, maxFailures: max_failures ?? undefined });
  const source = ["workflow", "input", "items"];
  const group: ForEachGroup = { type: "for_each", name: "items", source, ...each, routes: [] };
  const file: FilePlan = {
    ...{ name: FAN_OUT, dir: "", file: "", instructions: [], sessionLimits: {}, context: { mode: "accumulate" } },
    ...{ inputs: [{ name: "items", type: "array", needed: true }], entry: "items", nodes: [group], maxIterations: 1 },
    output: ["outputs", "errors"].map((part) => [part, `{{ items.${part} | json(none) }}`]),
  };
  return { rules: RULES_VERSION, files: [file], affinity: "none", affinitySeconds: 120, override: {} };
}

export const isFanOut = (plan?: Plan): boolean => plan?.files[0].name === FAN_OUT && plan.files[0].file === "";

/** A plain client's input to `agentForEach`, as a run's. Any other input stays as it is. */
export function asRunInput<Input>(input: Input): Input | StoredRunInput {
  if (fanOutProblem(input)) return input;
  const { items, limits } = input as ForEachInput<JsonObject>;
  const curfew = { plan: fanOutPlan(input as ForEachInput) };
  return { workflow: FAN_OUT, inputs: { items: [...items] }, limits, curfew: { ...curfew, seal: sealOf(curfew) } };
}
