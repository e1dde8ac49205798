// Steps and groups. One schema holds the keys of every type of step, so that a wrong `type` hides no other mistake.
import * as z from "zod";
import { flag, text, texts } from "../../settings/options.js";
import * as parts from "./parts.js";
import { closed, ignored, maybe, refused, textMap, valueType, whole } from "./parts.js";
import { agentName, launchKeys, providerName } from "./settings.js";

const route = closed({
  to: text.describe("A step or a group, self, or $end."),
  when: maybe(text, "A template or a bare expression. Without it the route always matches."),
  output: maybe(textMap, "Templates laid over the run's result, if this route leads to $end."),
});

const nodeKeys = {
  name: text.min(1).describe("The name that routes and templates use."),
  description: maybe(text, "For readers of the file."),
  routes: maybe(z.array(route), "Tried in order; the first match is taken. With none, the run ends."),
  on_error: maybe(text, "The step or group, or $end, to go to if this fails."),
};

export type RouteData = z.infer<typeof route>;

/** The keys of an output field that hold no other field. */
const plainField = closed({
  type: valueType.describe("The kind of value."),
  description: maybe(text, "Shown to the model."),
  enum: maybe(z.array(z.union([text, z.number(), flag])).min(1), "The only values allowed."),
  pattern: maybe(text, "A Python regular expression that must match somewhere in the string."),
  minLength: maybe(whole.min(0), "The fewest characters."),
  maxLength: maybe(whole.min(0), "The most characters."),
  minimum: maybe(z.number(), "The lowest value allowed."),
  maximum: maybe(z.number(), "The highest value allowed."),
  nullable: maybe(flag, "Whether null is allowed too."),
  required: maybe(flag, "False lets a nested property be left out."),
});

export type FieldData = z.infer<typeof plainField> & { items?: FieldData; properties?: Record<string, FieldData> };

const nested: z.ZodType<FieldData> = z.lazy(() => field);

const field: z.ZodType<FieldData> = plainField.extend({
  items: maybe(nested, "What each element of an array must be."),
  properties: maybe(z.record(text, nested), "The fields of an object."),
});

const retry = closed({
  max_attempts: maybe(whole.min(1).max(10), "Tries of one model call, the first included. Default 1."),
  backoff: maybe(z.enum(["exponential", "fixed"]), "How the pause grows. Default exponential."),
  delay_seconds: maybe(z.number().min(0).max(300), "The first pause. Default 2."),
  retry_on: maybe(z.array(z.enum(["provider_error", "timeout"])), "The failures to retry. Default both."),
  max_parse_recovery_attempts: maybe(whole.min(0).max(10), "How many wrong answers are corrected."),
});

const validator = closed({
  criteria: text.describe("What a good output is."),
  model: maybe(text, "The model that judges."),
  max_retries: maybe(whole.min(0).max(1), "1 runs the step again if its output is judged bad. Default 1."),
});

export const agentKeys = {
  prompt: maybe(text, "The user message, or what a gate or a set of questions shows. A template."),
  system_prompt: maybe(text, "The system message. A template."),
  provider: maybe(
    z.union([providerName, closed({ name: agentName.describe("The coding agent."), ...launchKeys })]),
    "This step's provider, or its coding agent.",
  ),
  model: maybe(text, "This step's model. A template."),
  fallback_models: parts.fallbackModels,
  output: maybe(z.record(text, field), "The fields of the step's output."),
  output_mode: maybe(z.enum(["raw", "envelope"]), "Has no effect, but raw cannot go with output."),
  tools: maybe(texts, "The tools that this step may use, as server__tool."),
  ...parts.sessionLimits,
  timeout_seconds: maybe(z.number().min(1), "Seconds that the whole step may take."),
  retry: maybe(retry, "How failed model calls are repeated."),
  reasoning: maybe(
    closed({ effort: maybe(text, "low, medium, high, xhigh or max. A template.") }),
    "How hard the model thinks.",
  ),
  working_dir: maybe(text, "The folder that tools, or the script, work in. A template."),
  check: maybe(text, "A shell command, and no template. The answer stands only if it exits with 0."),
  validator: maybe(validator, "A second model call that judges the output."),
  dialog: maybe(
    closed({
      trigger_prompt: text.describe("When the model should offer a chat."),
      conversation_prompt: maybe(text, "Instructions for the model while it chats."),
    }),
    "Offers a person a chat after the step.",
  ),
  ...ignored(["context_tier", "session_key", "skills", "plugins"]),
  ...ignored(["fusion_tier", "auto_tier"], "Name the model that you want."),
  settings_dir: refused("Remove it: a coding agent reads its settings in working_dir."),
  sandbox: refused("There is no remote sandbox. Remove it, and set workflow.runtime.confine."),
};

const scriptKeys = {
  command: maybe(text, "One program, found on PATH and run with no shell. A template."),
  args: maybe(texts, "The program's arguments. Templates."),
  env: maybe(textMap, "More environment variables. Not templates."),
  stdin: maybe(text, "The program's standard input. A template."),
  timeout: maybe(whole.min(1), "Seconds after which the script is killed."),
  allow_failure: maybe(flag, "True if no exit code fails the script's step."),
  idempotent: maybe(flag, "True if the script may run again after a crash."),
};

const mcpKeys = {
  server: maybe(text, "The MCP server to call."),
  tool: maybe(text, "Its tool, without the server's prefix."),
  arguments: maybe(z.record(text, z.unknown()), "The tool's arguments. Each text in them is a template."),
};

const option = closed({
  label: text.describe("What the person sees."),
  value: text.describe("What is stored as output.selected."),
  route: text.describe("The step or group, or $end, that follows this choice."),
  prompt_for: maybe(text, "Asks for a text too, and stores it under this name."),
  multiline: maybe(flag, "Whether that text may have several lines."),
});

const question = closed({
  text: text.describe("The question. A template."),
  id: maybe(text, "Its key in output.answers. Default q1, q2 and so on."),
  hint: maybe(text, "Shown with the question. A template."),
  choices: maybe(texts, "Answers to pick from. Templates."),
  allow_free_text: maybe(flag, "Whether any text is an answer. Default true."),
  default: maybe(text, "The answer if the question is skipped."),
  required: maybe(flag, "Whether it must be answered. Default false."),
  multiline: maybe(flag, "Whether the answer may have several lines. Default true."),
});

export const questionsKeys = {
  questions: maybe(z.array(question), "The questions to ask."),
  source: maybe(text, "A dotted path to a list of questions."),
  allow_back: maybe(flag, "Whether an answer can be changed. Default true."),
  allow_skip: maybe(flag, "Whether a question can be skipped. Default true."),
  allow_skip_all: maybe(flag, "Whether all that remain can be skipped. Default true."),
  allow_abort: maybe(flag, "Whether the person can abort. Default false."),
  abort_route: maybe(text, "Where an abort leads. Default $end."),
};

const otherKeys = {
  value: maybe(text, "A template whose result is the output."),
  values: maybe(textMap, "Templates whose results are the output's fields."),
  output_type: maybe(
    z.enum(["auto", "string", "integer", "number", "boolean", "list", "dict"]),
    "How the text of value is read. Default auto, as YAML.",
  ),
  duration: maybe(z.union([z.number(), text]), "Seconds, or a number with ms, s, m or h. A template."),
  reason: maybe(text, "Why the run waits or ends. A template."),
  status: maybe(z.enum(["success", "failed"]), "How the run ends."),
  output_template: maybe(textMap, "Templates that replace the file's output."),
  workflow: maybe(text, "The path of a sub-workflow, relative to this file."),
  input_mapping: maybe(textMap, "Templates for the sub-workflow's inputs. Without it, this file's are passed on."),
  max_depth: maybe(whole.min(1).max(10), "Fails the step when it is called from this depth."),
};

const stepType = z.enum(["agent", "script", "mcp", "set", "wait", "terminate", "human_gate", "questions", "workflow"]);

export const step = closed({
  ...nodeKeys,
  type: maybe(stepType, "The kind of step. Default agent."),
  input: maybe(texts, "What the step sees in the explicit context mode. A final ? makes an entry optional."),
  ...agentKeys,
  ...scriptKeys,
  ...mcpKeys,
  options: maybe(z.array(option), "The choices at a gate."),
  ...questionsKeys,
  ...otherKeys,
  ...parts.placementKeys,
});

const failureMode = maybe(
  z.enum(["fail_fast", "continue_on_error", "all_or_nothing"]),
  "What a failure does to the group. Default fail_fast.",
);

export const parallel = closed({
  ...nodeKeys,
  agents: texts.min(2).describe("The names of the steps to run side by side."),
  failure_mode: failureMode,
});

const worktree = closed({
  repo: maybe(text, "The git repository. A template. Default: the working folder."),
  base: maybe(text, "The commit or branch to start from. A template. Default HEAD."),
  setup: maybe(text, "A shell command that prepares each worktree, such as npm ci. No template."),
});

/** A fan-out without its step, which is checked on its own. */
export const forEach = closed({
  ...nodeKeys,
  type: z.enum(["for_each"]).describe("Always for_each."),
  source: text.describe("A dotted path to the list of items."),
  as: text.describe("The name of the item in templates."),
  agent: z.unknown(),
  max_concurrent: maybe(whole.min(1).max(1000), "Items in progress at one time. Default 10."),
  max_failures: maybe(whole.min(1), "When this many items have failed, no more start and the group fails."),
  failure_mode: failureMode,
  key_by: maybe(text, "A dotted path within the item, to key the outputs by."),
  worktree: maybe(z.union([flag, worktree]), "Gives each item a git worktree, on the branch curfew/RUN-ID/KEY."),
});

export type StepData = z.infer<typeof step>;
export type StepType = z.infer<typeof stepType>;
