import type { SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Fields } from "../core/json.js";

/** One model call, as its agent tells of it. `input` includes what was `read` from the cache and `written` to it. */
export type ModelUse = Partial<Record<"id" | "model" | "input" | "output" | "read" | "written" | "usd", unknown>>;

/** `result` is what the tools of a reply gave. */
export type Logged = ModelUse & { result?: unknown };

export interface StartTerms {
  /** The text of the user's settings. */
  user: string;
  /** The tools and MCP servers that need approval. */
  held: string[];
  /** Whether the working folder is `path`, or lies below it. */
  worksIn(path: string): boolean;
  confined: boolean;
  toolless: boolean;
  env: NodeJS.ProcessEnv;
  /** The session's hook: as the settings that run its command at each of its events, or as a plugin's address. */
  hook: { settings: Record<string, { hooks: object[] }[]>; plugin: string };
}

export interface Start {
  env?: Record<string, string>;
  mode?: string;
  meta?: Record<string, unknown>;
  /** One of `held` for which `needs_approval` cannot hold. */
  unheld?: string;
  /** Whether a request for permission is granted, unless `needs_approval` holds it. Any other goes to a person. */
  isRoutine?(request: { tool: string; args: string; always: boolean }): boolean;
}

/** What curfew knows of one agent beyond the protocol. */
export interface Quirks {
  title: string;
  /** Matches a command line that starts the agent. */
  pattern: RegExp;
  command: [program: string, ...args: string[]];
  /** The command that installs the program. */
  install?: string;
  /** Versions of its package before this one cannot hold that setting. */
  oldest?: { version: string; for: "approvals" | "limits" };
  /** Where the agent keeps its sign-in and its conversations, from the home folder. */
  state: string[];
  /** The names of the secret variables that the agent needs for its provider. */
  keys?(model: string | undefined, env: NodeJS.ProcessEnv): RegExp;
  /** The name of its hook in `HOOKS`, if it runs one in a session. */
  hook?: "claude-code" | "codex" | "opencode";
  /** A request that shows the hook to be trusted. Without one, the hook tells of itself as the conversation opens. */
  hookList?: string;
  /** The files and folders that hold a conversation's logs. `told` is one that the hook has named. */
  logs?(conversation: { id: string; folder: string; env: NodeJS.ProcessEnv; told?: string }): string[];
  /** What a line of a log says of a model call. With no `id`, it only names the model of the calls that follow. */
  useIn?(line: Fields): Logged;
  /** Whether a call's command runs on in the background, or else the id of its process. */
  background?(call: { open: boolean; text: string }): boolean | number;
  /** The folders and files of the user's settings. A relative one is a project's, and may be above the working folder. */
  settings?(env: NodeJS.ProcessEnv): string[];
  /** How to start the agent so that the user's settings hold. */
  start?(terms: StartTerms): Start;
  /** The variable that chooses the model, in place of the protocol. */
  modelVariable?: string;
  canDropTools?: boolean;
  reportsCost?: boolean;
  /** The agent drops a turn that was cancelled or failed from its conversation, with the prompt. */
  forgetsTurns?: boolean;
  /** The agent's own name for a call's tool. */
  toolName?(call: ToolCallUpdate): unknown;
  /** The id by which the hook knows a call. */
  callId?(id: string): string;
  exitCode?(call: ToolCallUpdate): unknown;
  /** Whether a piece of a message is the agent's own remark or a sub-agent's, and so no part of the answer. */
  isAside?(update: SessionUpdate): boolean;
  /** Whether an update says that the turn has failed, however the turn then ends. */
  isFailure?(update: SessionUpdate): boolean;
  /** When the agent's usage limit resets, in seconds since 1970. */
  resetsAt?(update: SessionUpdate): unknown;
}

/** What lies at `path` in a value of no known shape. */
export function dig(value: unknown, ...path: string[]): unknown {
  return path.reduce((within, key) => (within as Record<string, unknown> | null | undefined)?.[key], value);
}
