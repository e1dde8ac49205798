// A session's transcript lives in its history and nowhere else. Each entry is numbered and enters once: as the result
// of the activity that made it or, if the workflow made it, in the input of the next activity.
import type { JsonObject } from "../json.js";
import type { FileRef, HeldCall } from "./lineage.js";
import type { AssistantMessage, ToolCall, ToolMessage, UserMessage } from "./messages.js";
import type { Effort } from "./plan.js";
/** Which tools a session has. It only names them. */
export interface ToolScope {
  file?: FileRef;
  folder?: HeldCall;
  /** Names its worktree. */
  branch?: string;
  /** How deep a sub-agent is. */
  depth?: number;
}

/** How the model is called from here on. */
export interface Setup extends ToolScope {
  role: "setup";
  system?: string;
  provider?: string;
  model?: string;
  fallbacks?: string[];
  effort?: Effort;
  tools: string[] | "all";
  output?: JsonObject;
  check?: string;
  /** The model is told that it may answer `BLOCKED: why`. */
  mayGiveUp?: true;
  /** What the conversation had cost until here. */
  earlierUsd?: number;
  /** A coding agent's own id for the conversation, which it keeps on its host. */
  conversation?: string;
  /** The fallback whose conversation that is, and what was wrong with the session's own agent. */
  standIn?: { name: string; why: string };
}

/** A call, with what the worker knows of its tool. */
export interface PlannedCall extends ToolCall {
  /** Absent if the call cannot run, or gives the answer. */
  effect?: "read" | "idempotent" | "once";
  /** Why it cannot run, or why its answer is refused, for the model. */
  problem?: string;
  /** The call's arguments hold `[secret]`, in a conversation where that has stood for one. */
  masked?: true;
  /** The call only waits for a command that is running. */
  waits?: true;
  /** A coding agent has started it without asking, so it cannot be withheld. */
  watched?: true;
}

export interface Prompt extends UserMessage {
  /** The run of this workflow whose input has the attachments. The history does not hold them twice. */
  attachedIn?: string;
}

export interface Reply extends AssistantMessage {
  calls: PlannedCall[];
  /** The conversation's size up to and including this reply, as the provider counted it. */
  tokens?: number;
  /** Which model wrote it, where the session has fallbacks. */
  model?: string;
}

export interface Result extends ToolMessage {
  /** The call did not run. */
  withheld?: boolean;
  /** A sub-agent's answer. */
  delegated?: boolean;
  /** What became of that sub-agent's own calls. */
  calls?: CallTally;
  /** The denial is a person's, or their silence, and no tool's. */
  unapproved?: true;
  /** The command that it waited for is still running. */
  pending?: true;
  /** A secret in it was masked. */
  masked?: true;
  /** One of the worker's guards has stopped the session, for this reason. */
  stop?: string;
  /** What the session's own MCP server holds after the call. */
  state?: ServerState;
  /** The call failed for a passing fault of its server, so the model is not stuck if it tries again. */
  excused?: true;
  /** The tool's server stayed away for longer than the session could wait. */
  unserved?: true;
  /** The call succeeded, though the sandbox refused it one host of several, or a write. */
  worked?: true;
  /** The file that the call showed to the model, or wrote for it. */
  seen?: SeenFile;
  /** When its shell command started and ended, in ms by the clock of the host that has the files. */
  ran?: [from: number, to: number];
}

/** Hashes of a file's path and, if it existed, its whole text. With `from` or `to`, only those bytes were shown. */
export interface SeenFile {
  path: string;
  text?: string;
  from?: number;
  to?: number;
}

/** What an MCP server of `scope: session` holds. With no `id` it has been lost, and the result says so. */
export interface ServerState {
  server: string;
  id?: string;
}

/** What became of a conversation's calls, its sub-agents' included. */
export interface CallTally {
  /** In this session alone. */
  denials: number;
  /** The latest tool that denied a call, and its words. */
  refusal?: string;
  /** Some call has succeeded. */
  worked?: true;
}

/** `unknown`: it was interrupted, or is still running. */
export type CallOutcome = "ok" | "failed" | "denied" | "unknown";

/** A guard's words, which the model reads at the end of the latest result of `call`. */
export interface Warning {
  role: "warning";
  call: string;
  text: string;
}

/** From here on the model reads `text` in place of the entries `from` up to, not including, `to`. */
export interface Compaction {
  role: "compaction";
  from: number;
  to: number;
  text: string;
}

export type Content = Setup | Prompt | Reply | Result | Warning | Compaction;

/** `id` tells apart the entries that two attempts of one activity made for the same `n`. A `given` one came in the input's `messages`. */
export type Entry<Of extends Content = Content> = Of & { n: number; id: string; given?: true };

/** All that a model activity is told of the transcript, beside the entries that have not travelled yet. */
export interface TranscriptRef {
  /** Names the transcript in workers' caches. */
  key: string;
  count: number;
  /** `addToChecksum` over the entries below `count`. */
  checksum: number;
}
