// A plan is a workflow file, compiled for the run workflow. It enters the history, so it is plain JSON and holds no
// secret and no capability: those stay in `Served`. Users' names are never keys of an object here, because JavaScript
// reorders keys that look like integers.
import type { JsonObject } from "../json.js";
import type { Limits } from "./limits.js";

/** Template source. One that was read with `!file` carries the sources that it includes, imports or extends. */
export type Template = string | { source: string; includes: Pairs<string> };
export type Pairs<T> = [name: string, value: T][];
/** A template value as JSON text, which keeps the order of keys and tells `2.0` from `2`. */
export type JsonText = string;
/** A chain of names that a template reads, such as `["split", "output", "title"]`. */
export type Path = string[];

export const END = "$end";
export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];
export type Affinity = "run" | "item" | "none";
export type InputType = "string" | "number" | "boolean" | "array" | "object";

export interface Plan {
  /** The version of the rules that it was compiled for. Absent: 0.1.0's. */
  rules?: number;
  /** The root file first, then each sub-workflow file once. */
  files: [FilePlan, ...FilePlan[]];
  affinity: Affinity;
  /** How long work that is tied to a host waits for it. */
  affinitySeconds: number;
  /** Some group has a `worktree`. */
  worktrees?: true;
  /** The root file has a `notify`, which the worker holds. */
  notifies?: true;
  /** `--provider` and `--model`, for every step. What the steps name is then left out of the plan. */
  override: { provider?: string; model?: string };
}

export interface FilePlan {
  name: string;
  /** Absolute paths, for `workflow.dir` and `workflow.file`. */
  dir: string;
  file: string;
  entry: string;
  inputs: InputPlan[];
  /**
   * The undeclared inputs that the file reads, or forwards to a file that takes them. `all`: it reads the inputs as a
   * whole. Absent, in a plan of 0.2.0 or before: any input passes.
   */
  alsoReads?: string[] | "all";
  nodes: Node[];
  output: Pairs<Template>;
  /** Trimmed, not yet joined or wrapped. */
  instructions: string[];
  /** The names whose texts have no declared type, such as an agent's with no schema, and so may spell any value. */
  untyped?: string[];
  /** The session limits under this file's `runtime`. */
  sessionLimits: Partial<Limits>;
  maxIterations: number;
  timeoutSeconds?: number;
  budget?: { usd: number; enforce: boolean };
  maxRunUsd?: number;
  context: {
    mode: "accumulate" | "last_only" | "explicit";
    trim?: { maxTokens: number; strategy: "drop_oldest" | "truncate" | "summarize" };
  };
}

export interface InputPlan {
  name: string;
  type: InputType;
  /** The declared default, or the empty value of an optional input's type. */
  fallback?: JsonText;
  /** True if the input is required, has no default, and the file reads it somewhere without a guard. */
  needed: boolean;
}

export interface Route {
  /** A node's name or `END`. `self` is already resolved. */
  to: string;
  when?: string;
  output: Pairs<Template>;
}

interface NodeBase {
  name: string;
  routes: Route[];
  /** A node's name or `END`. */
  onError?: string;
}

interface StepBase extends NodeBase {
  /**
   * Changes when the step's definition does, or a variable in it that is no secret, or a sub-workflow that it reaches.
   * Its routes, `on_error`, description, limits, timeouts and `retry` are left out, so that changing those repeats no
   * finished work.
   */
  digest: string;
  /** The `input:` list, for the `explicit` context mode. `path` is as written, split at the dots. */
  input: { path: Path; optional: boolean }[];
}

/** Names templates that only the worker holds. The workflow sends the values at `reads`, and the worker renders. */
export interface Held {
  /** The key in `Served`: a digest of the whole held definition, as written. */
  digest: string;
  reads: Path[];
}

export interface Retry {
  /** The first included. */
  attempts: number;
  backoff: "exponential" | "fixed";
  delaySeconds: number;
  on: ("provider_error" | "timeout")[];
  /** How many wrong answers are corrected. */
  corrections: number;
}

export const DEFAULT_RETRY: Readonly<Retry> = {
  attempts: 3,
  backoff: "exponential",
  delaySeconds: 1,
  on: ["provider_error", "timeout"],
  corrections: 2,
};

export interface AgentStep extends StepBase {
  type: "agent";
  prompt: Template;
  /** The step of an `agentForEach`, whose item is its session's whole input. */
  given?: true;
  system?: Template;
  /** The step's own; where absent, the served file's default applies. */
  provider?: string;
  model?: Template;
  /** The step's `fallback_models`, or else the runtime's. */
  fallbacks?: string[];
  /** The step's, or else the runtime's. */
  effort?: Template;
  /** A JSON Schema. Absent: the reply is stored as `{result: text}`. */
  output?: JsonObject;
  /** The allow-list that applies. Absent: every tool of the served file. */
  tools?: string[];
  /** The step's own. */
  limits: Partial<Limits>;
  timeoutSeconds?: number;
  retry: Retry;
  /** The step's, or else its file's `runtime.working_dir`. */
  workingDir?: Held;
  /** The key in `Served.checks`. */
  check?: string;
  validator?: { criteria: string; model?: string; rerun: boolean };
  dialog?: { trigger: string; instructions?: string };
}

export interface ScriptStep extends StepBase {
  type: "script";
  script: Held;
  /** An `mcp` step, which calls a tool in place of a program. Its `is_error` stands for an exit code. */
  mcp?: true;
  /** Safe to run again after a crash. */
  idempotent: boolean;
  /** An exit code other than 0 fails the step. */
  mustSucceed?: true;
  timeoutSeconds?: number;
}

export type SetType = "auto" | "string" | "integer" | "number" | "boolean" | "list" | "dict";

export interface SetStep extends StepBase {
  type: "set";
  set: { value: Template; as: SetType } | { values: Pairs<Template> };
  /** A JSON Schema. */
  output?: JsonObject;
}

export interface WaitStep extends StepBase {
  type: "wait";
  /** A number is given as its text. */
  duration: Template;
  reason?: Template;
}

export interface TerminateStep extends StepBase {
  type: "terminate";
  status: "success" | "failed";
  reason: Template;
  outputTemplate?: Pairs<Template>;
}

export interface GateStep extends StepBase {
  type: "human_gate";
  prompt: Template;
  options: { label: string; value: string; route: string; promptFor?: string; multiline: boolean }[];
}

export interface QuestionPlan {
  id: string;
  text: Template;
  hint?: Template;
  choices: Template[];
  allowFreeText: boolean;
  default?: string;
  required: boolean;
  multiline: boolean;
}

export interface QuestionsStep extends StepBase {
  type: "questions";
  prompt?: Template;
  from: { list: QuestionPlan[] } | { source: Path };
  allowBack: boolean;
  allowSkip: boolean;
  allowSkipAll: boolean;
  /** Present if the person may abort. */
  abortRoute?: string;
}

export interface WorkflowStep extends StepBase {
  type: "workflow";
  /** An index into `Plan.files`. */
  file: number;
  /** Absent: the caller's inputs are forwarded. */
  inputMapping?: Pairs<Template>;
  maxDepth?: number;
}

/** The steps that a group may run. */
export type Member = AgentStep | ScriptStep | SetStep | WorkflowStep;
export type Step = Member | WaitStep | TerminateStep | GateStep | QuestionsStep;
export type FailureMode = "fail_fast" | "continue_on_error" | "all_or_nothing";

export interface ParallelGroup extends NodeBase {
  type: "parallel";
  members: Member[];
  failureMode: FailureMode;
}

export interface ForEachGroup extends NodeBase {
  type: "for_each";
  source: Path;
  as: string;
  step: Member;
  maxConcurrent: number;
  maxFailures?: number;
  failureMode: FailureMode;
  /** As written, split at the dots. */
  keyBy?: Path;
  worktree?: Held;
}

export type Node = Step | ParallelGroup | ForEachGroup;
