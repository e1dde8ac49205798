import { workflowInfo } from "@temporalio/workflow";
import { isObject, type JsonObject } from "../../src/core/json.js";
import { limitsProblem } from "../../src/core/limits.js";
import type { Wire } from "../../src/core/plan.js";
import type { Execution, JournalEntry, RunInput, RunOptions, Setting } from "../../src/core/run.js";
import { clip, didYouMean } from "../../src/core/text.js";
import { NO_USAGE } from "../../src/core/usage.js";
import { type Dict, dumpJson, fromPlain, parseJson } from "../../src/template/index.js";
import { inputProblems, withDefaults } from "../../src/template/inputs.js";
import { errand } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import { index } from "../common/visibility.js";
import { loadJournal } from "./journal.js";
import { fileOf, type Tally } from "./visit.js";

/** All that a run or a sub-workflow remembers between two nodes. It travels through continue-as-new. */
export interface RunState extends Tally {
  setting: Setting;
  inputs: Wire;
  nodes: Wire;
  history: string[];
  /** The node to run. */
  next: string;
  /** `limits.max_iterations`, and what a person has added. */
  allowed: number;
  /** The highest number that each node's children have had in their ids. */
  visits: [node: string, last: number][];
  precedents: JournalEntry[];
  maxRunUsd?: number;
  /** Against `maxRunUsd`, earlier attempts included. */
  spent: number;
  /** In US dollars, by earlier attempts. `usage` is this attempt's alone. */
  spentBefore: number;
  warnedOfBudget?: boolean;
  startedAt: number;
  asked: number;
}

export type StoredRunInput = RunInput & { curfew?: RunOptions & { state?: RunState } };

export interface SubworkflowInput {
  setting: Setting;
  inputs: Wire;
  previous?: Execution;
  state?: RunState;
}

const KEYS = ["workflow", "inputs", "limits"];

function runInputProblem(input: unknown): string | undefined {
  if (!isObject(input) || typeof input.workflow !== "string") {
    return 'The input must be an object that names a served file, such as {"workflow": "nightly"}.';
  }
  const unknown = Object.keys(input).find((key) => key !== "curfew" && !KEYS.includes(key));
  if (unknown !== undefined) return `The input has an unknown key, "${clip(unknown, 80)}".${didYouMean(unknown, KEYS)}`;
  if (!isObject(input.inputs ?? {})) return 'The input\'s "inputs" must be an object.';
  return limitsProblem(input.limits ?? {}, "run");
}

/** The state that a run starts in. */
export async function beginRun(input: StoredRunInput): Promise<RunState> {
  const problem = runInputProblem(input);
  if (problem) throw fail("ValidationError", problem);
  const { workflow } = input;
  const options = input.curfew ?? {};
  const limits = input.limits ?? {};
  const { max_run_usd, ...overrides } = limits;
  const opened = await errand(
    "curfewOpenRun",
    { workflow, plan: options.plan, limits },
    "find the file and check its models",
  );
  const plan = options.plan ?? opened.plan;
  if (!plan) throw fail("InternalError", "The worker gave no plan.");
  const [file] = plan.files;
  const lineage = {
    root: workflowInfo().workflowId,
    indexed: opened.indexed,
    host: plan.affinity === "none" ? undefined : opened.host,
    hostSeconds: plan.affinitySeconds,
  };
  index(lineage, { CurfewFile: file.name });

  const given = (options.inputs ? parseJson(options.inputs) : fromPlain((input.inputs ?? {}) as JsonObject)) as Dict;
  const problems = inputProblems(file.inputs, given);
  if (problems.length > 0) throw fail("ValidationError", problems.join(" "));
  const { skipGates, interactive, fresh } = options;
  const setting: Setting = {
    lineage,
    plan,
    overrides,
    skipGates,
    interactive,
    fresh,
    file: 0,
    depth: 0,
    instructions: file.instructions,
    inherited: file.sessionLimits,
  };
  const state = await begin(setting, given, options.previous);
  return max_run_usd === undefined ? state : { ...state, maxRunUsd: max_run_usd ?? undefined };
}

export async function beginSubworkflow({ setting, inputs, previous }: SubworkflowInput): Promise<RunState> {
  return begin(await settled(setting), parseJson(inputs) as Dict, previous);
}

/** An item that is to stay on one host takes the host of whichever worker comes to it first. */
export async function settled(setting: Setting): Promise<Setting> {
  const { lineage, plan } = setting;
  if (lineage.host || plan.affinity !== "item") return setting;
  const { host } = await errand("curfewLocate", {}, "pick the item's host");
  return { ...setting, lineage: { ...lineage, host } };
}

async function begin(setting: Setting, given: Dict, previous: Execution | undefined): Promise<RunState> {
  const file = fileOf(setting);
  const journal = await loadJournal(previous, setting.fresh);
  const { lineage } = setting;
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
    usage: NO_USAGE,
    flawed: false,
    startedAt: Date.now(),
    asked: 0,
  };
}
