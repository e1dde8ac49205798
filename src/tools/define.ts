import { withPlaceholders } from "../core/attachments.js";
import { cached } from "../core/cached.js";
import { CurfewError, messageOf, orFail } from "../core/errors.js";
import type { Json, JsonObject } from "../core/json.js";
import { isName } from "../core/session/input.js";
import type { Elsewhere, HandOver, ToolResult } from "../core/stored/index.js";
import { callback, checkOptions, count, flag, is, positive, shape, text } from "../settings/options.js";
import { untilAborted } from "../system/wait.js";
import { type InputSchema, jsonSchemaOf, parseArguments } from "./input.js";
import type { AnyContext } from "./policy.js";
import type { RunContext, RunnableTool, ToolContext } from "./types.js";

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

const label = is("a text of 1 to 200 characters", (value) => isName(value) && String(value).length <= 200);
const ELSEWHERE = { name: label, taskQueue: label, attempts: count.lt(2 ** 31), timeoutSeconds: positive };
const DEFINITION = {
  name: text.regex(/^[\w-]{1,64}$/, 'must be 1 to 64 letters, digits, "_" or "-"'),
  description: text,
  input: is("a zod schema, such as z.object({})", (value) => Boolean((value as InputSchema)?.["~standard"]?.validate)),
  readOnly: flag,
  idempotent: flag,
  needsApproval: is("true, false or a function", (value) => ["boolean", "function"].includes(typeof value)),
  run: callback(),
  activity: shape({ ...ELSEWHERE, heartbeatSeconds: positive }, "name"),
  workflow: shape(ELSEWHERE, "name"),
};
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
  const { name, description, input, run, activity, workflow } = definition;
  checkOptions(`defineTool(${JSON.stringify(name)})`, DEFINITION, definition, "name", "description", "input");
  if (name === "final_result")
    throw new CurfewError(`The tool "${name}" needs another name: this one is used for an agent's structured answer.`);
  if ([run, activity, workflow].filter(Boolean).length !== 1)
    throw new CurfewError(`The tool "${name}" needs a run function, an activity or a workflow, and just one of them.`);
  const schema = orFail(`The input of the tool "${name}" cannot be described to a model`, () => jsonSchemaOf(input));
  if (schema.type !== "object")
    throw new CurfewError(`The input of the tool "${name}" must be an object schema, such as z.object({ value: … }).`);
  return Object.freeze({ name, description, [RUNNABLE]: runnable(definition, schema) as object });
}

export function toRunnable(tool: Tool): RunnableTool {
  if (!tool?.[RUNNABLE]) throw new CurfewError("Each of `tools` must be made by defineTool().");
  return tool[RUNNABLE] as RunnableTool;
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

  async function call(args: JsonObject, { signal, context, idempotencyKey }: ToolContext): Promise<ToolResult> {
    const parsed = await parse(args);
    if ("problem" in parsed) return { text: parsed.problem, error: true, denied: false };
    signal.throwIfAborted();
    if (!definition.run) throw new Error(`"${name}" is an activity or a workflow, which cannot be started from here.`);
    return resultOf(await definition.run(parsed.args, { signal, context, idempotencyKey }));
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
    run: (args, context) => untilAborted(call(args, context).catch(failure(context)), context.signal),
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

function failure({ signal, onThrow }: RunContext): (error: unknown) => ToolResult {
  return (error) => {
    // By name, since an application may hold two copies of this package.
    const denied = error instanceof ToolDenied || (error instanceof Error && error.name === "ToolDenied");
    if (!denied && !signal.aborted) onThrow?.(error);
    return { text: messageOf(error) || "The tool failed.", error: true, ...(denied && { denied }) };
  };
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
