import type { Client } from "@temporalio/client";
import type { Labels } from "../client/start.js";
import type { CurfewEvent, Transcript } from "../core/events.js";
import type { Json, JsonObject } from "../core/json.js";
import type { RunLimits } from "../core/stored/limits.js";
import type { Question } from "../core/stored/notices.js";
import type { FailureDetails, StopReason, Usage } from "../core/stored/outcomes.js";
import type { ForEachInput, ForEachResult, SessionInput, SessionResult } from "../core/stored/session.js";
import type { Status } from "../readers/status.js";
import type { WorkflowFile } from "../spec/workflow-file.js";
import type { Tool } from "../tools/define.js";
import type { InputSchema } from "../tools/input.js";
import type { AnyContext } from "../tools/policy.js";
import type { ResumeOptions, RunOptions } from "./options.js";

/** How a session or a run ended without a result, with as much as is known of what it had done. */
export type NoResult = { message: string } & Pick<FailureDetails, "usage" | "counters" | "last_text" | "last_calls"> &
  (
    | { status: "stopped" /** The key of the limit. */; reason: StopReason }
    | { status: "failed"; reason: "error" /** Such as `ValidationError`, for bad input. */; type: string }
    | { status: "cancelled"; reason: "cancelled" }
  );

export type SessionOutcome<Output = Json> = ({ status: "completed" } & SessionResult<Output>) | NoResult;

export type RunOutcome<Output = JsonObject> = { status: "completed"; output: Output; usage: Usage } | NoResult;

/** A session or a run. It holds nothing but an id, so one made later, or in another process, does as well. */
export interface Handle<Outcome> {
  readonly id: string;
  /** The workflow's page in Temporal's Web UI, if curfew knows where that is. */
  readonly url: string | undefined;
  /** Waits for the end. It rejects only if the end cannot be learnt: the id is unknown, or Curfew was closed. */
  result(): Promise<Outcome>;
  /** All that happened in it and below it, from its start and until its end. `signal` ends the reading early. */
  events(options?: { signal?: AbortSignal }): AsyncGenerator<CurfewEvent, void, undefined>;
  status(): Promise<Status>;
  cancel(): Promise<void>;
  /** Deletes it once it has ended, with all that it stored. */
  delete(): Promise<void>;
  /** What it, or anything below it, waits for a person to answer. */
  questions(): Promise<Question[]>;
  /** `"approve"` approves a call. Give the question's id, so that a late answer cannot meet the next question. */
  answer(value: string, options?: { question?: string; by?: string }): Promise<void>;
  /** Adds a user message to it or, for a run, to each of its live sessions. */
  steer(text: string): Promise<void>;
  /** Changes its limits or, for a run, those of its live sessions and its `max_run_usd`. */
  setLimits(limits: RunLimits): Promise<void>;
}

/** `Options`, with tools by name or as objects, and a `context` of the type that those need. */
export type WithTools<Options, Context> = Omit<Options, "tools" | "context"> & {
  tools?: readonly (string | Tool<NoInfer<Context>>)[];
  context?: Context & object;
};

export interface SessionOptions extends Omit<SessionInput, "output" | "attachments">, Labels {
  /** Images and PDFs that go with the prompt. Each is a file's bytes, or those in base64. */
  attachments?: readonly (Uint8Array | string)[];
  /** The same request with the same id attaches to that session, open or closed. Another is rejected. Default: a new id. */
  id?: string;
  /** A JSON Schema or a zod schema for the answer. Without it the answer is text. */
  output?: JsonObject | InputSchema;
}

/** What is left out stays as the earlier session had it, limit by limit. `output: null` goes back to text. */
export interface FollowUpOptions extends Omit<SessionOptions, "continue_from" | "messages" | "output"> {
  output?: SessionOptions["output"] | null;
}

export type FollowUp = WithTools<FollowUpOptions, AnyContext>;

export interface SessionHandle<Output = Json> extends Handle<SessionOutcome<Output>> {
  /** The session's conversation so far. */
  transcript(): Promise<Transcript>;
  /** Starts a session that goes on with this one's conversation. This one must have ended. */
  followUp<Next>(options: FollowUp & { output: InputSchema<Next> }): Promise<SessionHandle<Next>>;
  followUp(options: FollowUp & { output: null }): Promise<SessionHandle<string>>;
  followUp(prompt: string | (FollowUp & { output?: undefined })): Promise<SessionHandle<Output>>;
  followUp(options: FollowUp): Promise<SessionHandle>;
  /** Carries on one that failed or was stopped, as a new session with its conversation. Any other gives itself. */
  resume(
    options?: Pick<FollowUpOptions, "id" | "limits" | "model" | "fallback_models"> & { message?: string },
  ): Promise<SessionHandle<Output>>;
}

export interface ForEachOptions<Context = JsonObject> extends Omit<ForEachInput, "items">, Pick<RunOptions, ForRuns> {
  /** Each is what `startSession` takes, less its id and labels. */
  items: readonly WithTools<Omit<SessionOptions, "id" | "output" | keyof Labels>, Context>[];
  /** A JSON Schema or a zod schema for every answer. Without it each is `{ result: text }`. */
  output?: SessionOptions["output"];
}

type ForRuns = "id" | "sample" | "reuse" | keyof Labels;

export interface RunHandle<Output = JsonObject> extends Handle<RunOutcome<Output>> {
  /** The conversation of each of its sessions so far. */
  transcript(): Promise<Transcript[]>;
}

/** A connection to Temporal, with or without a worker in this process. */
export interface Curfew {
  /** Temporal's own client, with the codecs and the payload store set: for Schedules, say. */
  readonly client: Client;
  readonly taskQueue: string;
  /** Starts a guarded agent session. Bad input does not reject: it gives a `failed` outcome. */
  startSession<Output, Context = JsonObject>(
    options: WithTools<SessionOptions, Context> & { output: InputSchema<Output> },
  ): Promise<SessionHandle<Output>>;
  startSession<Context = JsonObject>(
    options: WithTools<SessionOptions, Context> & { output?: undefined },
  ): Promise<SessionHandle<string>>;
  startSession<Context = JsonObject>(options: WithTools<SessionOptions, Context>): Promise<SessionHandle>;
  /** Starts a guarded session for each item. It is a run, so `run` and `resume` take its id. */
  startForEach<Output = { result: string }, Context = JsonObject>(
    options: ForEachOptions<Context> & { output?: InputSchema<Output> | JsonObject },
  ): Promise<RunHandle<ForEachResult<Output>>>;
  /** Runs a loaded file, which a worker here serves from then on, or a served file by its `workflow.name`. */
  startWorkflow(workflow: WorkflowFile | string, options?: RunOptions): Promise<RunHandle>;
  /** Starts a run again under its id, reusing what it finished. An open one is attached to. */
  resume(id: string, options?: ResumeOptions): Promise<RunHandle>;
  /** A handle on a session that exists. With `output`, its answer is parsed by that schema. */
  session<Output>(id: string, options: { output: InputSchema<Output> }): SessionHandle<Output>;
  session(id: string): SessionHandle;
  /** A handle on a run that exists. */
  run(id: string): RunHandle;
  /** Lets calls in flight finish, for 5 s by default, and disconnects. Open work carries on with the next worker. */
  close(options?: { graceSeconds?: number }): Promise<void>;
}
