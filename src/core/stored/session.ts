// A session's input, result and state.
import type { Json, JsonObject } from "../json.js";
import type { GuardState } from "./guards.js";
import type { Attempts, Ceilings, ClockState, Corrections, Limits, RunLimits } from "./limits.js";
import type { Lineage } from "./lineage.js";
import type { ToolCall, ToolMessage, UserMessage } from "./messages.js";
import type { Counters, FailureDetails, Usage } from "./outcomes.js";
import type { Effort, FailureMode, Retry } from "./plan.js";
import type { CallTally, Entry, ServerState, ToolScope, TranscriptRef } from "./transcript.js";
/** The input of the `agentSession` workflow. */
export interface SessionInput {
  prompt: string;
  /** Images and PDFs that go with the prompt, in base64. */
  attachments?: string[];
  system?: string;
  /** `provider/name`, or a name on the worker's default provider. Default: the worker's model. */
  model?: string;
  /** Models to go on with, in order, when that one is away, spent or gone. */
  fallback_models?: string[];
  /** Names of tools that the worker has. Default: none. */
  tools?: string[];
  /** A JSON Schema for the answer. Without it the answer is text. */
  output?: JsonObject;
  /** The name of one of the worker's `checks`. The answer stands only if that passes. */
  check?: string;
  limits?: Partial<Limits>;
  /** Handed to library tools, and never to the model. */
  context?: JsonObject;
  /** The id of a closed session whose conversation this one goes on with. */
  continue_from?: string;
  /** A conversation to go on with, as `transcript()` gave it. A role and a text are enough. */
  messages?: KeptMessage[];
  /** Whether `events()` gives the pieces of its replies in any process. */
  stream?: boolean;
}

/** The result of the `agentSession` workflow. */
export interface SessionResult<Output = Json> {
  output: Output;
  usage: Usage;
  counters: Counters;
}

/** The input of the `agentForEach` workflow. */
export interface ForEachInput<Item = SessionInput> {
  items: readonly Item[];
  /** How many sessions run at once. Default 10. */
  max_concurrent?: number;
  /** Default `continue_on_error`. */
  failure_mode?: FailureMode;
  /** When this many items have failed, no more start. */
  max_failures?: number;
  /** Limits that win over each item's, and `max_run_usd` for them all. */
  limits?: RunLimits;
}

/** The result of the `agentForEach` workflow. */
export interface ForEachResult<Output = { result: string }> {
  /** The answers of the items that are done, in the list's order. */
  outputs: Output[];
  /** Why each other item is not, by its index. */
  errors: Record<string, { exception_type: string; message: string; reason: FailureDetails["reason"] }>;
}

/** What a run or a parent session adds to a session's input. It is no part of the public contract. */
export interface StepOptions extends Lineage, ToolScope {
  agent?: string;
  provider?: string;
  effort?: Effort;
  /** Offer every tool of the file. */
  allTools?: boolean;
  retry?: Retry;
  timeoutSeconds?: number;
  /** Stay on the host that makes the first model call. */
  pin?: boolean;
  /** `continue_from` names this step's stopped session: say why it stopped, in place of the prompt. */
  resume?: boolean;
  /** What a person who resumed it has to say first. */
  advice?: string;
  /** A person has accepted this output of the session that `continue_from` names, so no model is called. */
  accepted?: string;
  /** Nobody reads the answer before it is used, so one that may be a guess needs review. */
  unattended?: true;
  /** The session does the work of an item, and so may give up. */
  mayGiveUp?: true;
  /** The item that it is within, for its check to read. */
  checkedItem?: string;
  /** For a sub-agent: the denials that it takes over. */
  denials?: GuardState["denials"];
}

/** A message of a transcript is one. */
export type KeptMessage =
  | Omit<UserMessage, "attachments">
  | { role: "assistant"; text: string; calls?: ToolCall[] }
  | (Omit<ToolMessage, "attachments"> & { withheld?: boolean })
  | { role: "compaction"; text: string };

export interface LogState extends TranscriptRef {
  /** Entries that the workflow made, and that no activity's input has carried yet. */
  unsent: Entry[];
}

export interface FailedCheck {
  /** A hash of the failure. `files` is a hash of the files as the check left them. */
  print: string;
  files: string;
  /** The session's count of calls at that time. */
  toolCalls: number;
}

/** All that a session remembers. It is plain JSON and bounded, since it travels through continue-as-new. */
export interface SessionState extends Corrections {
  lineage: Lineage;
  limits: Limits;
  guards: GuardState;
  clock: ClockState;
  log: LogState;
  usage: Usage;
  /** What the sessions that it continues from have cost. */
  earlierUsd?: number;
  /** The lowest that its workers have told it of. */
  ceilings?: Ceilings;
  /** The tools that it names, and that no worker has. */
  lacking?: string[];
  /** Who gave the latest answer, if they said. */
  answeredBy?: string;
  iterations: number;
  toolCalls: number;
  calls?: CallTally;
  /** What its own MCP servers hold, as far as the model has been told. */
  servers?: ServerState[];
  warnings: number;
  delegations: number;
  asked: number;
  /** People's messages that the model has not been sent. */
  inbox: string[];
  struggle: Attempts;
  /** Time spent waiting out rate limits and faults. */
  waitedMs: number;
  outageMs?: number;
  /** With `fallback_models`: the one that last answered in place of the first. */
  standIn?: string;
  /** The iteration before which the model was last told to finish. */
  urgedAt?: number;
  /** The iteration before which the conversation was last compacted. */
  compactedAt?: number;
  /** Whether the model has a price. The first worker to answer says so. */
  priced?: boolean;
  agent?: AgentFacts;
  /** The worker that holds its own MCP servers. */
  holder?: { queue?: string };
  /** The session has made a call that may have changed something. */
  wrote?: true;
  /** How often its check has run, and how that last failed. */
  checks?: { runs: number; failures: number; last?: FailedCheck };
  lastWarning?: string;
  lastText: string;
  lastCalls: NonNullable<FailureDetails["last_calls"]>;
}

/** A session's input as its history holds it. `state` is there after continue-as-new. */
export type StoredSessionInput = SessionInput & { curfew?: Partial<StepOptions> & { state?: SessionState } };

/** What the workflow knows of the coding agent that carries out its session. */
export interface AgentFacts {
  /** The task queue of the one worker that holds its process. */
  queue?: string;
  metered: boolean;
}
