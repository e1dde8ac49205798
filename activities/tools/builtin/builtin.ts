import { lazily } from "../../../src/core/cached.js";
import { codeOf, messageOf } from "../../../src/core/errors.js";
import type { Secret } from "../../../src/core/secrets.js";
import type { ToolResult } from "../../../src/core/stored/index.js";
import type { ToolOutput } from "../../../src/settings/served.js";
import { untilAborted } from "../../../src/system/wait.js";
import { ToolDenied } from "../../../src/tools/define.js";
import { type InputSchema, jsonSchemaOf, parseArguments } from "../../../src/tools/input.js";
import type { RunContext, RunnableTool, RunResult } from "../../../src/tools/types.js";
import type { Workplace } from "../../process/shell.js";

export interface BuiltinOptions extends Workplace {
  /** The shell gets no variable whose value holds one of these, and a file that holds one keeps it. */
  secrets: readonly Secret[];
  /** If given, `read_file` may also read the spill files that `cutOutput` names with these settings. */
  toolOutput?: ToolOutput;
}

export type BuiltinCall = BuiltinOptions & RunContext;
export type BuiltinTool = (options: BuiltinOptions) => RunnableTool;

/** What a file tool returns at most. It is under the default `tool_output.max_chars`, so that its notes survive. */
export const MAX_RESULT_CHARS = 48_000;

interface BuiltinDefinition<Args>
  extends Pick<RunnableTool, "name" | "description" | "effect" | "keepsSecrets" | "tends"> {
  input: InputSchema<Args>;
  /** Plain text is a success. A result is no denial, whatever its text says, unless it sets `denied` itself. */
  run(args: Args, call: BuiltinCall): Promise<string | RunResult>;
}

export function builtin<Args>({ input, run, ...rest }: BuiltinDefinition<Args>): BuiltinTool {
  const schema = lazily(() => jsonSchemaOf(input));

  // Models often send null for an argument that they mean to leave out.
  const parse = (args: object) =>
    parseArguments(input, Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null)));
  async function attempt(args: object, call: BuiltinCall): Promise<RunResult> {
    const parsed = await parse(args);
    if ("problem" in parsed) throw new Error(parsed.problem);
    call.signal.throwIfAborted();
    const result = await run(parsed.args, call);
    return { denied: false, ...(typeof result === "string" ? { text: result } : result) };
  }

  return (options) => ({
    ...rest,
    schema: schema(),
    parse,
    hostBound: true,
    run: (args, context) => untilAborted(attempt(args, { ...options, ...context }).catch(failure), context.signal),
  });
}

function failure(error: unknown): ToolResult {
  const denied = error instanceof ToolDenied || ["EACCES", "EPERM", "EROFS"].includes(codeOf(error));
  return { text: messageOf(error), error: true, denied };
}
