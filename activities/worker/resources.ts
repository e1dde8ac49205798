// What the activities of one worker share.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { Client } from "@temporalio/client";
import { lazily } from "../../src/core/cached.js";
import { type Secret, secretsOfVariables } from "../../src/core/secrets.js";
import type { Host, ToolCall } from "../../src/core/stored/index.js";
import { shellWord } from "../../src/core/text.js";
import { HistoryReader } from "../../src/history/reader.js";
import type { Policy } from "../../src/tools/policy.js";
import type { RunResult } from "../../src/tools/types.js";
import type { RunningAgent } from "../agents/running-agent.js";
import { Lifetimes } from "../common/lifetimes.js";
import { Secrets } from "../common/secrets.js";
import type { Model } from "../model/types.js";
import { Budgets } from "./budgets.js";
import { EnvFiles } from "./env-files.js";
import { heartbeatMsOf } from "./heartbeats.js";
import { Registry, type RegistryOptions } from "./registry.js";
import { RunningCalls } from "./running-calls.js";
import { TextStreams } from "./streams.js";
import { Transcripts } from "./transcripts.js";

/** Makes spans for the calls of the activity that it is used in. */
export interface Tracer {
  /** `model`, with a span around each request. */
  model(model: Model): Model;
  tool(call: ToolCall, run: () => Promise<RunResult>): Promise<RunResult>;
}

export interface ResourceOptions extends RegistryOptions {
  policy?: Policy;
  /** Where relative paths start. */
  cwd?: string;
  /** Scripts with no `stdin` read this process's. */
  inheritStdin?: boolean;
  heartbeatSeconds?: number;
  /** Secrets to mask, besides the files', the providers' and the environment's. */
  secrets?: Secret[];
  /** A command for a person to paste, which reaches this worker's server. */
  commandLine?(words: string[]): string;
  warn(message: string): void;
}

/** What activities need of the Temporal worker that runs them, whether that is curfew's own or an application's. */
export interface Runner {
  client(): Client;
  /** Whether workflows may use curfew's search attributes. */
  indexed(): Promise<boolean>;
  /** Starts to take the activities of one more queue. */
  poll(queue: string): Promise<void>;
  /** As the server lists this worker. */
  identity(): string;
  /** Undefined unless the worker polls its host's own queue. */
  host(): Host | undefined;
  /** The addresses that no confined command may reach: Temporal's servers and their Web UIs. */
  temporal(): string[];
  taskQueue: string;
  home: string;
  embedded?: boolean;
  apiKey?: string;
  /** Absent unless tracing is on. */
  tracer?: Tracer;
  /** Aborts when the worker starts to drain. */
  draining: AbortSignal;
  closed: AbortSignal;
}

export type Resources = ReturnType<typeof createResources>;

export function createResources(options: ResourceOptions, runner: Runner) {
  const { cwd = process.cwd(), policy = {}, inheritStdin = false } = options;
  const { client, closed, home, temporal, apiKey = "" } = runner;
  // Each activity that waits listens for the drain.
  setMaxListeners(0, runner.draining, closed);
  const heartbeatMs = heartbeatMsOf(options.heartbeatSeconds, runner.embedded ?? false);
  // What a script's stored hash leaves out, so that a new key does not make finished work run again. It must go on
  // holding the same texts, whatever else comes to count as a secret.
  const credentials = new Secrets(options.secrets);
  const secrets = new Secrets([...credentials.all, ...secretsOfVariables(process.env), apiKey]);
  const warn = (message: string): void => options.warn(secrets.hide(message));
  const reader = lazily(() => new HistoryReader(client()));
  const lifetimes = new Lifetimes(reader, closed);
  const shared = { cwd, home, temporal, secrets, credentials, lifetimes, warn };
  const ownName = `${runner.taskQueue}#${randomUUID()}`;
  return {
    ...runner,
    ...shared,
    reader,
    policy,
    inheritStdin,
    heartbeatMs,
    facts: async () => ({ indexed: await runner.indexed(), host: runner.host(), heartbeatMs }),
    commandLine: options.commandLine ?? ((words: string[]) => ["curfew", ...words].map(shellWord).join(" ")),
    registry: new Registry(options, shared),
    envFiles: new EnvFiles(secrets),
    calls: new RunningCalls(lifetimes),
    budgets: new Budgets(client, closed),
    transcripts: new Transcripts(reader),
    streams: new TextStreams(),
    /** The coding agents that are running here, by their transcripts' keys. */
    agents: new Map<string, RunningAgent>(),
    /** A task queue that only this worker polls, from the first time that it is asked for. */
    ownQueue: lazily(() => runner.poll(ownName).then(() => ownName)),
  };
}
