import { withPlaceholders } from "../core/attachments.js";
import { cached } from "../core/cached.js";
import { CurfewError, messageOf, orFail } from "../core/errors.js";
import type { Json, JsonObject } from "../core/json.js";
import { isName } from "../core/session/input.js";
import type { Elsewhere, HandOver, ToolResult } from "../core/stored/index.js";
import { untilAborted } from "../system/wait.js";
import { type InputSchema, jsonSchemaOf, parseArguments } from "./input.js";
import type { AnyContext } from "./policy.js";
import type { RunnableTool, ToolContext } from "./types.js";

/** Throw it from a tool to refuse a call. The model reads the message, and the call counts as a denial. */
export class ToolDenied extends Error {
  override name = "ToolDenied";

  constructor(message = "Permission denied", options?: ErrorOptions) {
    super(message, options);
  }
}

export interface ToolDefinition<Args, Context = JsonObject> {
  /** Up to 64 letters, digits, `_` and `-`, which is what providers accept. */
  name: string;
  /** Tells the model what the tool is for. */
  description: string;
  /** A zod object schema for the arguments. */
  input: InputSchema<Args>;
  /** The tool changes nothing, so it may run beside other calls, and again after a crash. */
  readOnly?: boolean;
  /** The tool is safe to run again after a crash. One with neither flag runs at most once for each call. */
  idempotent?: boolean;
  /** Whether a person must approve a call first. If the function throws, one must. */
  needsApproval?: boolean | ((args: Args, call: Pick<ToolContext<Context>, "context">) => boolean | Promise<boolean>);
  /** Returns text, a JSON value, `withAttachments(…)` or nothing. What it throws goes to the model as an error. */
  run(args: Args, call: ToolContext<Context>): unknown;
}

/** A tool that runs an `activity` or a `workflow` of your own, which gets the arguments and `{ context, idempotencyKey }`. */
export type TemporalToolDefinition<Args, Context = JsonObject> = Omit<ToolDefinition<Args, Context>, "run"> &
  (
    | { activity: Elsewhere; workflow?: undefined }
    | { workflow: Omit<Elsewhere, "heartbeatSeconds">; activity?: undefined }
  );

type AnyDefinition<Args> = Omit<ToolDefinition<Args>, "run"> &
  Partial<Pick<ToolDefinition<Args>, "run"> & Record<"activity" | "workflow", Elsewhere>>;

const KEYS = "name description input readOnly idempotent needsApproval run activity workflow".split(" ");
const RUNNABLE = Symbol.for("curfew.tool");

/** Made by `defineTool`. A session that is given it must have a `context` of this type. */
export interface Tool<Context = AnyContext> {
  readonly name: string;
  readonly description: string;
  readonly [RUNNABLE]: { needs?: (context: Context) => void };
}

/** Makes a function into a tool that a worker can offer to its sessions. */
export function defineTool<Args, Context = JsonObject>(
  definition: ToolDefinition<Args, Context>,
): Tool<JsonObject extends Context ? unknown : Context>;
export function defineTool<Args, Context = JsonObject>(
  definition: TemporalToolDefinition<Args, Context>,
): Tool<JsonObject extends Context ? unknown : Context>;
export function defineTool<Args>(definition: AnyDefinition<Args>): Tool {
  const { name, description } = definition;
  if (typeof name !== "string" || !/^[\w-]{1,64}$/.test(name))
    throw new CurfewError(`A tool's name must be 1 to 64 letters, digits, "_" or "-", not ${JSON.stringify(name)}.`);
  const problem = definitionProblem(definition);
  if (problem) throw new CurfewError(`The tool "${name}" ${problem}.`);
  return Object.freeze({ name, description, [RUNNABLE]: runnable(definition, schemaOf(definition)) as object });
}

export function toRunnable(tool: Tool): RunnableTool {
  if (!tool?.[RUNNABLE]) throw new CurfewError("Each of `tools` must be made by defineTool().");
  return tool[RUNNABLE] as RunnableTool;
}

function definitionProblem<Args>(definition: AnyDefinition<Args>): string | undefined {
  const { name, description, input, needsApproval, run, activity, workflow } = definition;
  const unknown = Object.keys(definition).find((key) => !KEYS.includes(key));
  if (unknown) return `has an unknown key, "${unknown}". Its keys are ${KEYS.join(", ")}`;
  if (name === "final_result") return "needs another name: this one is used for an agent's structured answer";
  if (typeof description !== "string") return "needs a description";
  if ([run, activity, workflow].filter(Boolean).length > 1) return "needs just one of run, activity and workflow";
  const elsewhere = activity ?? workflow;
  if (!elsewhere && typeof run !== "function") return "needs a run function";
  const problem = elsewhere && elsewhereProblem(elsewhere, activity ? "activity" : "workflow");
  if (problem) return problem;
  if (typeof input?.["~standard"]?.validate !== "function") return "needs a zod schema as input, such as z.object({})";
  if (!["undefined", "boolean", "function"].includes(typeof needsApproval))
    return "needs true, false or a function as needsApproval";
  return undefined;
}

function elsewhereProblem(given: Elsewhere, as: HandOver["as"]): string | undefined {
  const { name, taskQueue = name, attempts = 1, timeoutSeconds = 1, ...rest } = given;
  const { heartbeatSeconds = 1, ...others } = rest;
  const [unknown] = Object.keys(as === "activity" ? others : rest);
  if (unknown) return `has an unknown key in its ${as}, "${unknown}"`;
  if (![name, taskQueue].every((text) => isName(text) && text.length <= 200))
    return `needs a name for its ${as}, and any taskQueue, of 1 to 200 characters`;
  const fits = Number.isInteger(attempts) && attempts > 0 && attempts < 2 ** 31;
  if (fits && [timeoutSeconds, heartbeatSeconds].every((each) => Number.isFinite(each) && each > 0)) return undefined;
  return `needs a whole number of attempts, and seconds, above 0 in its ${as}`;
}

function schemaOf<Args>({ name, input }: AnyDefinition<Args>): JsonObject {
  const schema = orFail(`The input of the tool "${name}" cannot be described to a model`, () => jsonSchemaOf(input));
  if (schema.type === "object") return schema;
  throw new CurfewError(`The input of the tool "${name}" must be an object schema, such as z.object({ value: … }).`);
}

function runnable<Args>(definition: AnyDefinition<Args>, schema: JsonObject): RunnableTool {
  const { name, description, input, readOnly, idempotent, needsApproval, activity, workflow } = definition;
  const elsewhere = activity ?? workflow;
  // A default or a refinement may come out otherwise a moment later, and what a person is shown must be what runs.
  const parse = cached((args: JsonObject) => parseArguments(input, args));
  async function mustAsk(args: JsonObject, context: JsonObject): Promise<boolean> {
    const parsed = await parse(args);
    if ("problem" in parsed) return false;
    return typeof needsApproval !== "function" || Boolean(await needsApproval(parsed.args, { context }));
  }

  async function call(args: JsonObject, context: ToolContext): Promise<ToolResult> {
    const parsed = await parse(args);
    if ("problem" in parsed) return { text: parsed.problem, error: true, denied: false };
    context.signal.throwIfAborted();
    if (!definition.run) throw new Error(`"${name}" is an activity or a workflow, which cannot be started from here.`);
    return resultOf(await definition.run(parsed.args, context));
  }

  async function handOver(args: JsonObject): Promise<HandOver | undefined> {
    const parsed = await parse(args);
    if ("problem" in parsed || !elsewhere) return undefined;
    const attempts = elsewhere.attempts ?? (readOnly || idempotent ? 3 : 1);
    const as = activity ? "activity" : "workflow";
    return { ...elsewhere, attempts, kind: "hand_over", as, args: parsed.args as Json };
  }

  return {
    name,
    description,
    schema,
    parse,
    ...(elsewhere && { handOver }),
    effect: readOnly ? "read" : idempotent ? "idempotent" : "once",
    ...(needsApproval && { needsApproval: (args, context) => mustAsk(args, context).catch(() => true) }),
    run(args, { signal, context, idempotencyKey, onThrow }) {
      const failed = (error: unknown): ToolResult => {
        const result = failure(error);
        if (!result.denied && !signal.aborted) onThrow?.(error);
        return result;
      };
      return untilAborted(call(args, { signal, context, idempotencyKey }).catch(failed), signal);
    },
  };
}

export function resultOf(value: unknown): ToolResult {
  if (typeof value === "string") return { text: value };
  const attached = (value as { [RESULT]?: ToolResult } | null | undefined)?.[RESULT];
  if (attached) return attached;
  try {
    return { text: JSON.stringify(value, (_key, each) => (typeof each === "bigint" ? String(each) : each)) ?? "Done." };
  } catch (error) {
    return { text: `The tool ran, but its result is not JSON: ${messageOf(error)}`, error: true };
  }
}

function failure(error: unknown): ToolResult {
  const text = messageOf(error) || "The tool failed.";
  // By name, since an application may hold two copies of this package.
  const denied = error instanceof ToolDenied || (error instanceof Error && error.name === "ToolDenied");
  return denied ? { text, error: true, denied } : { text, error: true };
}

/** A registered symbol, since an application may hold two copies of this package. */
const RESULT = Symbol.for("curfew.attachments");

export const inBase64 = <Other>(file: Uint8Array | Other): string | Other =>
  file instanceof Uint8Array ? Buffer.from(file.buffer, file.byteOffset, file.byteLength).toString("base64") : file;

/** Return it from a tool, to show the model images or PDFs beside `text`. Each is a file's bytes, or those in base64. */
export function withAttachments(text: string, attachments: readonly (Uint8Array | string)[]): object {
  const all = Array.isArray(attachments) ? attachments.map(inBase64) : undefined;
  if (typeof text !== "string" || !all?.every((each) => typeof each === "string"))
    throw new TypeError("withAttachments takes a text, and a list of files as bytes or in base64.");
  return { [RESULT]: { text: withPlaceholders(text, all), attachments: all } };
}
