import { cached } from "../core/cached.js";
import { CurfewError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import type { ToolResult } from "../core/messages.js";
import { messageOf } from "../core/text.js";
import { untilAborted } from "../system/wait.js";
import { type InputSchema, jsonSchemaOf, parseArguments } from "./input.js";
import type { RunnableTool, ToolContext } from "./types.js";

export type { ToolContext } from "./types.js";

/** Throw it from a tool to refuse a call. The model reads the message, and the call counts as a denial. */
export class ToolDenied extends Error {
  override name = "ToolDenied";

  constructor(message = "Permission denied", options?: ErrorOptions) {
    super(message, options);
  }
}

export interface ToolDefinition<Args> {
  /** Up to 64 letters, digits, `_` and `-`, which is what providers accept. */
  name: string;
  /** Tells the model what the tool is for. */
  description: string;
  /** A zod object schema for the arguments. */
  input: InputSchema<Args>;
  /** It changes nothing, so it may run beside other calls, and again after a crash. */
  readOnly?: boolean;
  /** It is safe to run again after a crash. A tool with neither flag runs at most once for each call. */
  idempotent?: boolean;
  /** Whether a person must approve a call first. If the function throws, one must. */
  needsApproval?: boolean | ((args: Args, call: Pick<ToolContext, "context">) => boolean | Promise<boolean>);
  /** Returns text, a JSON value or nothing. What it throws goes to the model as an error. */
  run(args: Args, call: ToolContext): unknown;
}

const RUNNABLE = Symbol.for("curfew.tool");

/** Made by `defineTool`. */
export interface Tool {
  readonly name: string;
  readonly description: string;
  readonly [RUNNABLE]: unknown;
}

/** Makes a function into a tool that a worker can offer to its sessions. */
export function defineTool<Args>(definition: ToolDefinition<Args>): Tool {
  const { name, description } = definition;
  if (typeof name !== "string" || !/^[\w-]{1,64}$/.test(name)) {
    throw new CurfewError(`A tool's name must be 1 to 64 letters, digits, "_" or "-", not ${JSON.stringify(name)}.`);
  }
  const problem = definitionProblem(definition);
  if (problem) throw new CurfewError(`The tool "${name}" ${problem}.`);
  return Object.freeze({ name, description, [RUNNABLE]: runnable(definition, schemaOf(definition)) });
}

export function toRunnable(tool: Tool): RunnableTool {
  if (!tool?.[RUNNABLE]) throw new CurfewError("Each of `tools` must be made by defineTool().");
  return tool[RUNNABLE] as RunnableTool;
}

function definitionProblem<Args>(definition: ToolDefinition<Args>): string | undefined {
  const { name, description, input, needsApproval, run } = definition;
  if (name === "final_result") return "needs another name: this one is used for an agent's structured answer";
  if (typeof description !== "string") return "needs a description";
  if (typeof run !== "function") return "needs a run function";
  if (typeof input?.["~standard"]?.validate !== "function") return "needs a zod schema as input, such as z.object({})";
  if (!["undefined", "boolean", "function"].includes(typeof needsApproval)) {
    return "needs true, false or a function as needsApproval";
  }
  return undefined;
}

function schemaOf<Args>({ name, input }: ToolDefinition<Args>): JsonObject {
  let schema: JsonObject;
  try {
    schema = jsonSchemaOf(input);
  } catch (error) {
    throw new CurfewError(`The input of the tool "${name}" cannot be described to a model: ${messageOf(error)}`);
  }
  if (schema.type === "object") return schema;
  throw new CurfewError(`The input of the tool "${name}" must be an object schema, such as z.object({ value: … }).`);
}

function runnable<Args>(definition: ToolDefinition<Args>, schema: JsonObject): RunnableTool {
  const { name, description, input, readOnly, idempotent, needsApproval } = definition;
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
    return resultOf(await definition.run(parsed.args, context));
  }

  return {
    name,
    description,
    schema,
    parse,
    effect: readOnly ? "read" : idempotent ? "idempotent" : "once",
    ...(needsApproval && { needsApproval: (args, context) => mustAsk(args, context).catch(() => true) }),
    run: (args, { signal, context, idempotencyKey }) =>
      untilAborted(call(args, { signal, context, idempotencyKey }).catch(failure), signal),
  };
}

function resultOf(value: unknown): ToolResult {
  if (typeof value === "string") return { text: value };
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
