import { workflowInfo } from "@temporalio/workflow";
import { sealOf } from "../../src/core/hash.js";
import { isObject, type JsonObject } from "../../src/core/json.js";
import { runLimitsOf } from "../../src/core/limits/layers.js";
import { layerLimits, limitsProblem } from "../../src/core/limits/settings.js";
import { RULES_VERSION, rulesOf } from "../../src/core/rules/index.js";
import type { Previous, RunState, Setting, StoredRunInput, SubworkflowInput } from "../../src/core/stored/index.js";
import { clip, didYouMean } from "../../src/core/text.js";
import { NO_USAGE } from "../../src/core/usage.js";
import { type Dict, dumpJson, fromPlain, parseJson } from "../../src/template/index.js";
import { inputProblems, withDefaults } from "../../src/template/inputs.js";
import { shortActivity } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import { type Lifecycle, settleRules } from "../common/lifecycle.js";
import { index, setMemos } from "../common/visibility.js";
import { loadJournal } from "./journal.js";
import { fileOf } from "./visit.js";

const KEYS = ["workflow", "inputs", "limits"];

function runInputProblem(input: unknown): string | undefined {
  if (!isObject(input) || typeof input.workflow !== "string")
    return 'The input must be an object that names a served file, such as {"workflow": "nightly"}.';
  const unknown = Object.keys(input).find((key) => key !== "curfew" && !KEYS.includes(key));
  if (unknown !== undefined) return `The input has an unknown key, "${clip(unknown, 80)}".${didYouMean(unknown, KEYS)}`;
  if (!isObject(input.inputs ?? {})) return 'The input\'s "inputs" must be an object.';
  return limitsProblem(input.limits ?? {}, "run");
}

/** Has the workflow follow the rules of the run that it is part of. */
export function enterChild(life: Lifecycle, setting: Setting): void {
  const { parent, workflowType } = workflowInfo();
  if (!parent) throw fail("ValidationError", `Only a run may start a ${workflowType}. Start curfewRun.`);
  life.adopt(setting.lineage);
}

export async function beginRun(input: StoredRunInput, life: Lifecycle): Promise<RunState> {
  const problem = runInputProblem(input);
  if (problem) throw fail("ValidationError", problem);
  const { workflow } = input;
  const options = input.curfew ?? {};
  const limits = input.limits ?? {};
  const { max_run_usd: _, ...overrides } = limits;
  const known = settleRules(RULES_VERSION);
  const opened = await shortActivity(
    "curfewOpenRun",
    { workflow, plan: options.plan, limits },
    "find the file and check its models",
  );
  const plan = options.plan ?? opened.plan;
  if (!plan) throw fail("InternalError", "The worker gave no plan.");
  const [file] = plan.files;
  const lineage = {
    root: workflowInfo().workflowId,
    rules: known && plan.rules && Math.min(known, plan.rules),
    // 0.1.0 sealed nothing, and would have failed a run with a bad plan at once.
    unchecked: known && input.curfew && options.seal !== sealOf(options) ? true : undefined,
    indexed: opened.indexed,
    heartbeatMs: opened.heartbeatMs,
    host: plan.affinity === "none" ? undefined : opened.host,
    hostSeconds: plan.affinitySeconds,
    notify: plan.notifies && { name: file.name, path: file.file },
  };
  life.adopt(lineage);
  index(lineage, { CurfewFile: file.name });

  const given = (options.inputs ? parseJson(options.inputs) : fromPlain((input.inputs ?? {}) as JsonObject)) as Dict;
  const problems = inputProblems(file, given, options.keptInputs);
  if (problems.length > 0) throw fail("ValidationError", problems.join(" "));
  const { skipGates, interactive, fresh, retry, sample } = options;
  const terms = rulesOf(lineage.rules).checksChanges ? opened.terms : undefined;
  if (terms) setMemos({ curfewTerms: terms });
  const ofRun = { lineage, plan, overrides, terms, skipGates, interactive, fresh, retry, sample };
  const inherited = layerLimits(options.defaults, file.sessionLimits);
  const ofFile = { file: 0, depth: 0, instructions: file.instructions, inherited };
  const setting: Setting = { ...ofRun, origin: plan.worktrees && opened.origin, ...ofFile };
  const state = await begin(setting, given, options.previous ?? options.reuse);
  return { ...state, maxRunUsd: runLimitsOf(file, limits).max_run_usd ?? undefined };
}

export async function beginSubworkflow(input: SubworkflowInput, more: string[]): Promise<RunState> {
  const setting = await settled(input.setting);
  const given = parseJson(input.inputs) as Dict;
  for (const [at, key] of input.apart?.entries() ?? []) given.set(key, parseJson(more[at] ?? "null"));
  return begin(setting, given, input.previous);
}

/** An item that is to stay on one host takes the host of whichever worker comes to it first. */
export async function settled(setting: Setting): Promise<Setting> {
  const { lineage, plan } = setting;
  if (lineage.host || plan.affinity !== "item") return setting;
  const { host } = await shortActivity("curfewLocate", {}, "pick the item's host");
  return { ...setting, lineage: { ...lineage, host } };
}

async function begin(setting: Setting, given: Dict, previous: Previous | undefined): Promise<RunState> {
  const file = fileOf(setting);
  const journal = await loadJournal(previous, setting.fresh);
  const { lineage } = setting;
  if (setting.origin && setting.depth === 0) setting.origin = journal.origin ?? setting.origin;
  return {
    // Reused steps left their files on the earlier attempt's host.
    setting: lineage.host && journal.host ? { ...setting, lineage: { ...lineage, host: journal.host } } : setting,
    inputs: dumpJson(withDefaults(file.inputs, given)),
    nodes: "{}",
    history: [],
    next: file.entry,
    allowed: file.maxIterations,
    // A sub-workflow is resumed under a new id, so its children's ids are new already.
    visits: previous?.id === workflowInfo().workflowId ? journal.visits : [],
    precedents: journal.entries,
    maxRunUsd: file.maxRunUsd,
    spent: journal.spent,
    spentBefore: journal.spent,
    budgetAbove: setting.budgetLeft,
    usage: NO_USAGE,
    flawed: false,
    changedAt: previous?.changedAt,
    startedAt: Date.now(),
    asked: 0,
  };
}
