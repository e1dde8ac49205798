import type { Json, JsonObject } from "../core/json.js";
import type { HandOver, Result, ServerState, ServerWait, ToolResult } from "../core/stored/index.js";

/** What a tool is given besides its arguments. */
export interface ToolContext<Context = JsonObject> {
  /** Aborts at the session's deadline and when it is cancelled. */
  signal: AbortSignal;
  /** The session input's `context`. The model never sees it and cannot change it. */
  context: Context;
  /** The same each time that this one call is run, and different for every other call. */
  idempotencyKey: string;
}

export interface RunContext extends ToolContext {
  /** A `[secret]` in the arguments may stand for a masked secret. */
  masked?: boolean;
  /** The session's deadline, in ms since 1970. */
  deadline?: number;
  owner?: Owner;
  /** What the model takes the session's own MCP servers to hold. */
  states?: ServerState[];
  past?: Past;
  /** How long this call has waited for its server. */
  waitedMs?: number;
  /** Told what a library tool threw, unless it refused the call or was aborted. */
  onThrow?(error: unknown): void;
  /** Told an MCP server's result as it came, before it is put into words for a model. */
  onAnswer?(result: McpResult): void;
}

export interface McpResult {
  content?: unknown[];
  structuredContent?: unknown;
  isError?: boolean;
}

/** What the session did before a call. Sessions that began under 0.1.0 do not say. */
export interface Past {
  /** This call has been started before, by a worker that was lost. */
  repeated: boolean;
  /** When the session began, in ms since 1970. */
  began(): Promise<number>;
  /** The earlier calls' results, in order. What the call's own reply read is left out. */
  results(): Promise<Result[]>;
}

/** The item, run or session that owns what a call leaves running. */
export interface Owner {
  id: string;
  whenClosed(end: () => unknown): void;
}

/**
 * Judges a session's answer. A text is a shell command, which passes by exiting with 0. A function passes by giving
 * `true`, and otherwise gives or throws what is wrong. Either may be run again after a crash.
 */
export type Check =
  string | ((answer: Json, call: Omit<ToolContext, "idempotencyKey">) => boolean | string | Promise<boolean | string>);

/** With `wait`, the call is to be made again after that, and the model is told nothing. A `partial` text lacks its middle. */
export type RunResult = ToolResult &
  Pick<Result, "pending" | "state" | "excused" | "unserved" | "worked" | "seen" | "unapproved"> & {
    wait?: ServerWait;
    partial?: true;
  };

/** A tool as the worker runs it, whether it comes from MCP, the library or the built-in groups. */
export interface RunnableTool {
  name: string;
  description: string;
  /** A JSON Schema for the arguments. */
  schema: JsonObject;
  /** `read`: changes nothing. `idempotent`: safe to run again. `once`: runs at most once. */
  effect: "read" | "idempotent" | "once";
  /** The tool works on this host's disk. */
  hostBound?: boolean;
  /** The arguments for the tool's function, after the schema's defaults and transforms. `run` takes the same `args` to the same value. */
  parse?(args: JsonObject): Promise<{ args: unknown } | { problem: string }>;
  /** The tool writes its arguments as JSON, and so can be given long integers under `INTEGER_MARK`. */
  takesMarks?: boolean;
  /** The tool puts a file's own secrets back where its arguments have their masks. */
  keepsSecrets?: boolean;
  /** Whether this call only waits for, reads or ends a command that is running, and so needs no approval. */
  tends?(args: JsonObject): boolean;
  /** Whether this call needs a person's word first. */
  needsApproval?(args: JsonObject, context: JsonObject): boolean | Promise<boolean>;
  /** For one of the user's own activities or workflows: what to start, if the arguments are valid. */
  handOver?(args: JsonObject): Promise<HandOver | undefined>;
  /** A failure is a result with `error`. It rejects only if `signal` aborts. */
  run(args: JsonObject, context: RunContext): Promise<RunResult>;
}
