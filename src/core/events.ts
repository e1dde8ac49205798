import { defined } from "./json.js";
import type { ScriptExit } from "./stored/activities.js";
import type { ProviderWait } from "./stored/limits.js";
import type { GroupTotals } from "./stored/memos.js";
import type { AssistantMessage, ToolCall, ToolMessage, UserMessage } from "./stored/messages.js";
import type { Question } from "./stored/notices.js";
import type { Counters, Failure, FailureDetails, StopReason, Usage } from "./stored/outcomes.js";

/** A message as people read it, in a transcript or an event. */
export type TranscriptMessage =
  | Omit<UserMessage, "attachments">
  | (Omit<AssistantMessage, "native" | "calls"> & {
      calls: (ToolCall & { readOnly?: boolean })[];
      /** Which model wrote it, where the session has `fallback_models`. */
      model?: string;
    })
  | (Omit<ToolMessage, "attachments"> & {
      /** What a guard added for the model to read. */
      warning?: string;
      /** The call did not run. */
      withheld?: boolean;
      /** A sub-agent's answer. */
      delegated?: boolean;
    })
  /** From here on the model read `text` in place of earlier messages. */
  | { role: "compaction"; text: string };

export interface Transcript {
  /** The session's id. */
  id: string;
  system?: string;
  messages: TranscriptMessage[];
}

/** How something ended, if not with a result. `stopped` means that a limit ended it. */
export type Unfinished = { message: string } & Pick<FailureDetails, "usage" | "counters" | "last_text" | "last_calls"> &
  ({ status: "stopped"; reason: StopReason } | { status: "failed"; type: string } | { status: "cancelled" });

export function unfinished({ type, message, reason, usage, counters, last_text, last_calls }: Failure): Unfinished {
  const told = defined({ message, usage, counters, last_text, last_calls });
  if (type === "CancelledError") return { status: "cancelled", ...told };
  // A run whose step was cancelled has failed: the run itself was not.
  return reason && reason !== "cancelled"
    ? { status: "stopped", reason, ...told }
    : { status: "failed", type, ...told };
}

/** An event has a `type` of its own, so there a failure's is `error`. */
type UnfinishedEvent =
  | Exclude<Unfinished, { status: "failed" }>
  | (Omit<Extract<Unfinished, { status: "failed" }>, "type"> & { error: string });

/** `unfinished`, as an `ended` event tells it. */
export function unfinishedEvent(failure: Failure): UnfinishedEvent {
  const ending = unfinished(failure);
  if (ending.status !== "failed") return ending;
  const { type, ...rest } = ending;
  return { ...rest, error: type };
}

/** Something that happened in a session or a run, or in anything below it. Later releases may add types. */
export type CurfewEvent = {
  /** The workflow that it happened in or, for a script or a wait, the id that such a child would have. */
  id: string;
  /** In ISO 8601. */
  at: string;
} & (
  | {
      type: "started";
      kind: "run" | "group" | "session" | "item" | "script" | "wait";
      /** The file's or the node's name. */
      name?: string;
      parent?: string;
      /** An item's key, or a member's name. */
      item?: string;
      /** How many items a group has. */
      total?: number;
    }
  | { type: "progress"; counters: Counters; usage: Usage }
  | { type: "message"; message: TranscriptMessage }
  /** A guard warned the model. */
  | { type: "warning"; text: string }
  | { type: "notice"; text: string }
  /** A session has begun to wait for its provider or, with no `wait`, has ceased to. */
  | { type: "provider_wait"; wait?: ProviderWait }
  /** A resume has taken the result of the step `name` from an earlier attempt. */
  | { type: "reused"; name: string }
  /** With `answered`, it was no longer open when this event was read: ask nobody. */
  | { type: "question"; question: Question; answered?: true }
  /** The question with this id is no longer open. */
  | { type: "answered"; question: string; by?: string }
  /** A piece of the reply that the model is writing. Without `stream`, only a handle in the worker's process gets these. */
  | { type: "text"; text: string }
  /** The reply is being written again: drop its pieces so far. */
  | { type: "text_restart" }
  /** A group's has `items`, which counts those that a resume reused too. */
  | ({ type: "ended"; items?: GroupTotals } & (
      | {
          status: "completed";
          usage?: Usage;
          counters?: Counters;
          /** For a script whose result a resume took from an earlier attempt. */
          reused?: true;
          /** For a script that did not exit with 0. The run's routes decide what that means. */
          exit?: ScriptExit;
        }
      | UnfinishedEvent
    ))
);

/** The reply that a model is writing, from the character `from` on. With `stream`, the call's heartbeats carry one. */
export interface Draft {
  /** How many replies the session has had before this one. */
  turn: number;
  /** Another one means that the reply is being written again. */
  attempt: string;
  from: number;
  text: string;
}
