// The library. All that is exported here is kept for good, and a test pins the list.
import { connectCurfew, startCurfew } from "./library/curfew.js";
import type { ConnectOptions, StartOptions } from "./library/options.js";
import type * as types from "./library/types.js";

/** A connection to Temporal, with or without a worker in this process. */
export type Curfew = types.Curfew;

export const Curfew: {
  /** Connects to Temporal, and starts a worker in this process that holds these tools, models and files. */
  start(options?: StartOptions): Promise<Curfew>;
  /** Connects to Temporal, and leaves the work to workers elsewhere. It loads none of the worker's code. */
  connect(options?: ConnectOptions): Promise<Curfew>;
} = Object.freeze({ start: startCurfew, connect: connectCurfew });

export { CurfewError } from "./core/errors.js";
export type { CurfewEvent, Transcript, TranscriptMessage } from "./core/events.js";
export type { Json, JsonObject } from "./core/json.js";
export type {
  Counters,
  FailureDetails,
  ForEachInput,
  ForEachResult,
  Limits,
  Question,
  RunInput,
  RunLimits,
  SessionInput,
  SessionResult,
  StopReason,
  Usage,
} from "./core/stored/index.js";
export type { ConnectOptions, ResumeOptions, RunOptions, StartOptions } from "./library/options.js";
export type {
  FollowUpOptions,
  ForEachOptions,
  RunHandle,
  RunOutcome,
  SessionHandle,
  SessionOptions,
  SessionOutcome,
} from "./library/types.js";
export type { Status } from "./readers/status.js";
export { type Diagnostic, WorkflowFileError } from "./spec/diagnostic.js";
export type { LoadOptions } from "./spec/options.js";
export type { WorkflowFile } from "./spec/workflow-file.js";
export { loadWorkflow } from "./spec/workflow-file.js";
export { defineTool, type Tool, type ToolDefinition, ToolDenied, withAttachments } from "./tools/define.js";
export type { CallRecord, Guard } from "./tools/policy.js";
export type { ToolContext } from "./tools/types.js";
export type { WorkerOptions } from "./worker/options.js";
