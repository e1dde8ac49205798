import { connect } from "node:net";
import { json } from "node:stream/consumers";
import type { Verdict } from "../core/guards/index.js";
import type { Fields } from "../core/json.js";
import type { GuardLimits } from "../guards/guards.js";
import type { HookEvent } from "../guards/hook-events.js";
import type { ModelUse } from "./quirks.js";

/** A hook judges by these limits. In a session it has a `socket`, and the worker that listens there judges. */
export type HookTerms = GuardLimits & { socket?: string };

export interface HookMessage {
  /** The id of the conversation, or of its sub-agent. */
  from: string;
  events: HookEvent[];
  /** The file in which the agent logs it. */
  log?: string;
  used?: ModelUse;
  /** The id of a call for which the agent wants permission. */
  asks?: string;
  /** Why the agent is about to wait long for its provider, which is for the session to do. */
  retries?: string;
}

/** The answer comes once the session has caught up, or a person has decided. */
export function tellWorker(socket: string, message: HookMessage): Promise<Verdict> {
  const connection = connect(socket);
  connection.write(`${JSON.stringify(message)}\n`);
  return json(connection) as Promise<Verdict>;
}

interface Hook {
  /** Where the hook is installed, from the project's folder. */
  file: string;
  /** What the user must still do after that. */
  advice?: string;
}

/** For an agent that runs a command at each event. The command reads JSON, and answers in JSON. */
export interface CommandHook extends Hook {
  /** By the agent's name for each event to hook, what the event's input tells. */
  events: Record<string, (input: Fields) => HookEvent[]>;
  /** No answer ever allows a call. That is for the user's own settings. */
  answer(hook: string, verdict: Exclude<Verdict, { kind: "go" }>, input: Fields): object | undefined;
}

/** For an agent that loads a plugin into its own process. */
export interface PluginHook extends Hook {
  /** The plugin's code, which loads curfew's `bundle` from `url`. `terms` is JSON. */
  source(url: string, terms: string): string;
  bundle: string;
}

/** How Claude Code and Codex are told to withhold a call. */
export const denial = (reason: string) => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason: reason },
});

export const note = (hook: string, text: string) => ({
  hookSpecificOutput: { hookEventName: hook, additionalContext: text },
});
