import type { JsonObject } from "../core/json.js";
import type { ToolResult } from "../core/messages.js";

/** What a tool is given besides its arguments. */
export interface ToolContext {
  /** Aborts at the session's deadline and when it is cancelled. */
  signal: AbortSignal;
  /** The session input's `context`. The model never sees it and cannot change it. */
  context: JsonObject;
  /** The same each time that this one call is run, and different for every other call. */
  idempotencyKey: string;
}

/** `masked`: a `[secret]` in the arguments may stand for one. */
export type RunContext = ToolContext & { masked?: boolean };

/** A tool as the worker runs it, whether it comes from MCP, the library or the built-in groups. */
export interface RunnableTool {
  name: string;
  description: string;
  /** A JSON Schema for the arguments. */
  schema: JsonObject;
  /** `read`: changes nothing. `idempotent`: safe to run again. `once`: runs at most once. */
  effect: "read" | "idempotent" | "once";
  /** It works on this host's disk. */
  hostBound?: boolean;
  /** Its function's arguments, after the schema's defaults and transforms. `run` takes the same `args` to the same value. */
  parse?(args: JsonObject): Promise<{ args: unknown } | { problem: string }>;
  /** It puts a file's own secrets back where its arguments have their masks. */
  keepsSecrets?: boolean;
  /** Whether this call needs a person's word first. */
  needsApproval?(args: JsonObject, context: JsonObject): boolean | Promise<boolean>;
  /** A failure is a result with `error`. It rejects only if `signal` aborts. */
  run(args: JsonObject, context: RunContext): Promise<ToolResult>;
}
