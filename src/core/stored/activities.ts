// The contract between the workflows and the worker.
import type { Json, JsonObject } from "../json.js";
import type { Away, Ceilings, RunLimits, ServerWait, Terms, Unmeasured } from "./limits.js";
import type { Budget, FileRef, HeldCall, Host } from "./lineage.js";
import type { ToolCall } from "./messages.js";
import type { Delivery, Posted } from "./notices.js";
import type { Change, Counters, Failure, Usage } from "./outcomes.js";
import type { JsonText, Plan } from "./plan.js";
import type { Journal, Mark, Previous, ReusedItems, Setting } from "./run.js";
import type { AgentFacts } from "./session.js";
import type {
  CallOutcome,
  Compaction,
  Entry,
  Reply,
  Result,
  ServerState,
  Setup,
  ToolScope,
  TranscriptRef,
} from "./transcript.js";

/** What every long call carries. */
export interface LongCall {
  /** The id of the outermost workflow, where that is another one. */
  root?: string;
  /** The id of the innermost item of a `for_each` that the call is within. */
  item?: string;
  /** In ms since 1970. The worker aborts the call then, without waiting to be told. */
  deadline?: number;
  /** Marks a call that runs at most once, and names it across activities. */
  once?: string;
  /** The activity that started this call was lost. Join the call if it is here; never start it. */
  rejoin?: boolean;
  /** The workflow follows the rule `heedsWorkers`. */
  heeds?: true;
  /** The workers that have passed this call on since that time, once for each time that they did. */
  passed?: { by: string[]; since: number };
}

/** The worker lacks a tool that the call needs, and has done nothing. Another may have it. */
export interface PassedOn {
  kind: "passed_on";
  by: string;
}

/** The call was aborted, or its worker was lost. Whether it took effect is unknown. */
export interface Cut {
  kind: "cut";
}

export interface WorkerFacts {
  indexed: boolean;
  heartbeatMs?: number;
  /** Absent if this worker polls no queue of its host's own. */
  host?: Host;
}

export interface ModelCall extends LongCall {
  transcript: TranscriptRef;
  entries?: Entry[];
  /** For readers of the history, who need no worker. */
  progress: { counters: Counters; usage: Usage };
  /** The session has had no reply yet: check its setup strictly, and tell it about this worker. */
  first?: boolean;
  /** The model will not be asked again. */
  last?: boolean;
  /** A reply that repeats itself without end is to be cut. */
  cutsRunaway?: boolean;
  /** A dollar limit applies, so the model must have a price. */
  priced?: boolean;
  /** A limit on tokens applies, so a coding agent must report them as it goes. */
  metered?: boolean;
  budgets?: Budget[];
  /** The ceilings that the session already keeps to. */
  ceilings?: Ceilings;
  /** Tools that it has already sought in vain. */
  lacking?: string[];
  /** The reply's text goes in the heartbeats as it is written. */
  stream?: boolean;
  /** The session has waited as it was told to. */
  waited?: boolean;
  /** How many times in a row the provider has said that the conversation is too long. Compact it. */
  overflows?: number;
  /** The conversation has just been compacted. */
  compacted?: boolean;
  /** How the session takes an outage. Absent: as a fault like any other, with no fallback. */
  outage?: {
    /** The session waits for the provider. Otherwise the outage uses up an attempt. */
    waits: boolean;
    /** How much longer it can bear one. */
    leftMs: number;
    /** The provider has answered before, so an address that cannot be reached is no slip. */
    proven: boolean;
    /** How often in a row the request for this reply has failed, if it has. */
    failures?: number;
  };
}

/** Why a reply that was meant to end the session cannot. */
export interface AnswerFault {
  kind: "no_answer" | "wrong_answer" | "cut_off" | "runaway";
  text: string;
}

export interface ModelReplied {
  kind: "reply";
  entry: Entry<Reply>;
  usage: Usage;
  /** The reply ends the session: with its text, or with a structured answer that fits the schema. */
  answer?: { json?: JsonText };
  fault?: AnswerFault;
  /** A fallback wrote it. This is what was wrong with the first model. */
  passedOver?: string;
  /** A coding agent has made one more call of its last reply. */
  sameReply?: true;
}

/** What a coding agent has consumed, its sub-agents included. */
export interface AgentUsage {
  usage: Usage;
  modelCalls: number;
}

export type ModelOutcome = (
  | ModelReplied
  /** A coding agent has begun a conversation, and is yet to be prompted. */
  | { kind: "opened"; entry: Entry<Setup> }
  /** A coding agent waits while the session compares what it has consumed with the limits. */
  | { kind: "counted" }
  /** The session must keep to these before the model is called. */
  | { kind: "ceilings"; ceilings: Ceilings }
  | { kind: "compacted"; entry: Entry<Compaction>; usage: Usage }
  /** `mismatch`: the history lacks this transcript. Any release's workflow can go on from a wait. */
  | { kind: "wait"; ms: number; away?: Away; server?: ServerWait; mismatch?: TranscriptRef & { message: string } }
  | { kind: "over_budget"; budget: Budget; spent: number }
  /** `too_long`: after an overflow, there is nothing to compact. */
  | {
      kind: "fault";
      fault: "transient" | "timeout" | "overflow" | "too_long" | "fatal";
      message: string;
      retryAfterMs?: number;
      halts?: true;
    }
) & {
  /** `hostBound`: the session's tools work on this host's disk. `priced`: its model has a price. */
  worker?: WorkerFacts & { hostBound: boolean; priced: boolean };
  agent?: AgentFacts;
  /** How many a coding agent has made since its last outcome. */
  modelCalls?: number;
  /** The task queue of the one worker that holds the session's own MCP servers. */
  queue?: string;
  lacking?: string[];
  /** With no reply, it is what a probe has cost, or a reply that was refused or given up on. */
  usage?: Usage;
};

export interface ToolRun extends LongCall, ToolScope {
  /** The transcript's key, and the number of the entry to make. */
  key: string;
  n: number;
  call: ToolCall;
  idempotencyKey: string;
  context?: JsonObject;
  /** A person has approved this call. */
  approved?: boolean;
  /** The hash of the arguments that they were shown. */
  shown?: string;
  approvedBy?: string;
  /** For the worker's guards: the transcript up to the call's reply, and what became of that reply's earlier calls. */
  before?: TranscriptRef & { beside?: CallOutcome[] };
  /** The user's own activity or workflow has ended so. The worker only makes that the call's result. */
  ended?: Ended;
  /** A coding agent runs it. The worker only allows it, and waits for the result. */
  byAgent?: true;
  /** How many bytes of attachments its result may have. Absent: it has only their placeholders. */
  room?: number;
  /** See `PlannedCall`. */
  masked?: true;
  /** What the model took its own MCP servers to hold when it wrote the call. */
  states?: ServerState[];
  /** How long the call has waited for its server. */
  waitedMs?: number;
  /** For readers of the history. */
  counters?: Counters;
}

/** One of the user's own activities or workflows, as a tool. */
export interface Elsewhere {
  /** The activity's or the workflow's type, as it is registered. */
  name: string;
  /** Default: the session's. */
  taskQueue?: string;
  /** Default 3 for a tool that is `readOnly` or `idempotent`, and otherwise 1. */
  attempts?: number;
  /** For each attempt. By default only the session's deadline bounds it. */
  timeoutSeconds?: number;
  /** For an activity: how long it may go with no heartbeat before it is taken to be lost. */
  heartbeatSeconds?: number;
}

export type HandOver = Elsewhere & { kind: "hand_over"; as: "activity" | "workflow"; args: Json };

export type Ended = { value?: Json } | { error: string; denied?: true };

export type ToolOutcome =
  | HandOver
  /** The server has not taken the call, or the call is safe to repeat. */
  | { kind: "wait"; server: ServerWait }
  | { kind: "result"; entry: Entry<Result> }
  | {
      kind: "needs_approval";
      /** As the tool will get them: after its schema's defaults and transforms, and with no key given twice. */
      args: string;
      seconds?: number;
      /** A guard's words. */
      why?: string;
    }
  | { kind: "delegate"; prompt: string /** Where its answer is cut, if it is. */; maxChars?: number };

export interface CheckRun extends LongCall, ToolScope {
  check: string;
  answer?: JsonText;
  /** For a command's standard input: the item that the session is within, and the transcript up to the answer. */
  reads?: { item?: JsonText; before: TranscriptRef };
  /** No check has failed yet, so there are no files to compare with. */
  first?: true;
  context?: JsonObject;
  /** When the session began, in ms since 1970. */
  since: number;
  /** Run it in a fresh clone of the branch's work, and then again with the base's tests. */
  committed?: true;
}

export type CheckOutcome = { kind: "checked" } & (
  | { passed: true }
  | {
      passed: false;
      text: string;
      /** What a stop quotes of the text. */
      brief?: string;
      /** Equal for equal failures. */
      print: string;
      /** Hashes of the files, around the check. */
      before: string;
      after: string;
      /** The command passed, but not with the base's tests, or in the middle of a merge. */
      doubt?: "tests" | "conflict";
    }
);

export interface WorktreeOpening extends LongCall, Pick<Setting, "origin" | "basis"> {
  file: FileRef;
  worktree: HeldCall;
  branch: string;
  /** The id of the item's group. */
  group: string;
  /** How long its `setup` may take. */
  seconds: number;
}

export interface WorktreeSaving extends LongCall {
  branch: string;
  /** The commit's message. */
  message: string;
  /** The item is to count as done. */
  done?: true;
}

export type WorktreeSaved =
  /** `doubt` says why the work needs review. With `untested`, the branch has changed, and no check has passed. */
  | { kind: "saved"; change?: Change; doubt?: string; untested?: boolean }
  /** Nothing was saved, since the files have changed after this check passed. */
  | { kind: "unchecked"; run: CheckRun; change?: undefined };

export interface ScriptRun extends LongCall {
  file: FileRef;
  branch?: string;
  script: HeldCall;
  /** `script` names a tool call. */
  mcp?: true;
  /** The step's slot. The worker makes the hash, since only it renders the command. */
  slot: string;
  /** Hashes of this slot's finished runs. */
  known: string[];
  /** An exit code other than 0 is a failure. */
  mustSucceed?: true;
}

/** How a script ended, if not with 0. `stderr` is the end of what it wrote there. */
export interface ScriptExit {
  code: number;
  stderr: string;
}

export type ScriptOutcome =
  { kind: "ran"; hash: string; output: JsonText; exit?: ScriptExit } | { kind: "unchanged"; hash: string };

export interface Activities {
  curfewModel(call: ModelCall): Promise<ModelOutcome | Cut | PassedOn>;
  curfewTool(run: ToolRun): Promise<ToolOutcome | Cut | PassedOn>;
  curfewScript(run: ScriptRun): Promise<ScriptOutcome | Cut>;
  curfewRunCheck(run: CheckRun): Promise<CheckOutcome | Cut>;
  /** Makes an item's worktree, unless it is there, and runs its `setup`. */
  curfewOpenWorktree(opening: WorktreeOpening): Promise<{ kind: "opened" } | Cut>;
  /** Ends what the item left running, commits its changes, and removes its worktree. It has none if that was never made. */
  curfewSaveWorktree(saving: WorktreeSaving): Promise<WorktreeSaved>;
  /** Finds the served file and checks what can be known before anything is spent. */
  curfewOpenRun(input: {
    workflow: string;
    plan?: Plan;
    limits: RunLimits;
  }): Promise<WorkerFacts & { /** Unless the input had one. */ plan?: Plan; terms?: Terms; origin?: string }>;
  /** Tells what cannot be counted of a session's work, before its first reply has. */
  curfewUnmeasured(setup: Pick<Setup, "file" | "provider" | "model" | "fallbacks">): Promise<Unmeasured>;
  /** `tokens` are those that the session has counted. */
  curfewEndAgent(input: { key: string; tokens: number; budgets?: Budget[] }): Promise<AgentUsage>;
  /** Tells which worker took it. */
  curfewLocate(input: object): Promise<WorkerFacts>;
  /** Copies a closed session's transcript, and says what the conversation has cost. With `optional`, one that cannot be had is empty. */
  curfewLoadTranscript(input: {
    id: string;
    optional?: boolean;
  }): Promise<{ entries: Entry[]; ending?: string; usd?: number }>;
  /** With `anyHost`, the journal names none. */
  curfewReadJournal(previous: Previous & { anyHost?: boolean }): Promise<Journal>;
  /** Waits for a child that an earlier run of this workflow started. */
  curfewAwaitChild(input: { id: string }): Promise<{ result: Json } | { failure: Failure }>;
  /** After a reset: whether the child with this id is this workflow's own, and has the work that `hash` names. */
  curfewFindChild(child: { id: string; hash: string; firstRunId: string }): Promise<boolean>;
  /** For each cancelled or terminated child: ends what it left running, and gives its failure with its usage. */
  curfewWindUp(input: { ids: string[] }): Promise<(Failure | null)[]>;
  /** What is wrong with a value, by a JSON Schema. */
  curfewCheck(input: { schema: JsonObject; value: JsonText }): Promise<string[]>;
  /** Aborts this worker's calls for the workflow and all below it. With `cancel`, asks Temporal to cancel it. */
  curfewHalt(input: { root: string; cancel: boolean }): Promise<void>;
  /** Hands a notice to the run's notifier, which it starts if need be. */
  curfewPost(posted: Posted): Promise<void>;
  /** Sends one message to where the file's `notify` says. */
  curfewNotify(delivery: Delivery): Promise<void>;
  /** Does nothing: its input is in the history for later readers. */
  curfewRecord(
    input: { entries: Entry[] } | { mark: Mark; result: Json } | { notice: string } | ReusedItems,
  ): Promise<void>;
}

export type InputOf<Name extends keyof Activities> = Parameters<Activities[Name]>[0];
export type OutputOf<Name extends keyof Activities> = Awaited<ReturnType<Activities[Name]>>;
