// A worker in this process, a scripted model on loopback and a plain Temporal client, shared by the tests of a file.
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { WorkflowHandle } from "@temporalio/client";
import { afterAll, beforeAll } from "vitest";
import { z } from "zod";
import { type Failure, failureOf } from "../../src/core/failure.js";
import type { ModelSettings } from "../../src/core/served.js";
import type { SessionInput, SessionResult } from "../../src/core/session/input.js";
import type { SessionStatus } from "../../src/core/status.js";
import { readTranscript } from "../../src/history/entries.js";
import { HistoryReader } from "../../src/history/reader.js";
import { type Link, openLink } from "../../src/runtime/connection.js";
import { loadFile } from "../../src/spec/index.js";
import { play } from "../../src/testing/script.js";
import { defineTool, type Tool, ToolDenied, toRunnable } from "../../src/tools/define.js";
import { CurfewWorker } from "../../src/worker/curfew-worker.js";
import type { EngineOptions } from "../../src/worker/engine.js";
import { type ModelServer, type ServerReply, type ServerScript, startModelServer } from "./model-server.js";
import { uniqueId, until } from "./scratch.js";
import { temporalAddress } from "./temporal.js";

export const KEY = "sk-test-0123456789abcdef";

/** A reply that calls one tool. */
export const call = (tool: string, args: object | string = {}): ServerReply => ({ calls: [{ tool, args }] });
/** A reply that makes all of these calls. */
export const together = (...replies: ServerReply[]): ServerReply => ({
  calls: replies.flatMap(({ calls = [] }) => calls),
});

/** A promise that the test resolves when it is ready. */
export function latch() {
  let open = (): void => undefined;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export interface ToolUse {
  tool: string;
  text: string;
  context: Record<string, unknown>;
  signal: AbortSignal;
  idempotencyKey: string;
}

/** A workflow as its client sees it. */
export class Remote {
  constructor(
    readonly handle: WorkflowHandle,
    private readonly link: Link,
  ) {}

  get id() {
    return this.handle.workflowId;
  }
  result = (): Promise<SessionResult> => this.handle.result();
  output = async () => (await this.result()).output;
  failure = (): Promise<Failure> =>
    this.result().then((result) => Promise.reject(new Error(`It completed: ${JSON.stringify(result)}`)), failureOf);
  status = () => this.handle.query<SessionStatus>("status");
  /** Waits for the workflow to exist and to ask. */
  question = () => until("a question", async () => (await this.status().catch(() => undefined))?.questions[0]);
  update = (name: string, value: unknown) => this.handle.executeUpdate(name, { args: [value] });
  steer = (text: string) => this.update("steer", { text });
  answer = (value: string, question?: string) => this.update("answer", { value, question });
  /** The message with which an update is refused. */
  refusal = (name: string, value: unknown) =>
    this.update(name, value).then(
      () => "It was accepted.",
      (error) => failureOf(error).message,
    );
  state = async () => (await this.handle.describe()).status.name;
  transcript = () => readTranscript(new HistoryReader(this.link.client), { id: this.id });
  below = (path: string) => new Remote(this.link.client.workflow.getHandle(`${this.id}/${path}`), this.link);

  /** All that the last run's history holds, with its payloads as text. */
  async historyText(): Promise<string> {
    const textOf = (value: unknown): string => {
      if (value instanceof Uint8Array) return Buffer.from(value).toString();
      return typeof value === "object" && value ? Object.values(value).map(textOf).join(" ") : String(value);
    };
    return textOf((await this.handle.fetchHistory()).events);
  }

  /** Deletes a run, as the end of its retention would. */
  async expire(runId?: string): Promise<void> {
    const { client, namespace } = this.link;
    const execution = { workflowId: this.id, runId };
    await client.workflowService.deleteWorkflowExecution({ namespace, workflowExecution: execution });
    const read = () => client.workflowService.getWorkflowExecutionHistoryReverse({ namespace, execution });
    await until("the deletion", () => read().then(() => false, Boolean), 100);
  }
}

type RigOptions = Omit<Partial<EngineOptions>, "library"> & { library?: Tool[] };
type Input = Partial<SessionInput>;

/**
 * Its tools take `{ text, bytes, fails }` and return `text`, padded to `bytes`: `read` is read-only, `put` idempotent
 * and `send` has side effects. `fails` is `denied`, `error` or `hang`, which takes no notice of the signal.
 */
export class Rig {
  link!: Link;
  worker!: CurfewWorker;
  server!: ModelServer;
  dir!: string;
  readonly taskQueue = uniqueId("sessions");
  readonly warnings: string[] = [];
  private readonly uses: ToolUse[] = [];
  private readonly scripts = new Map<string, ServerScript>();

  /** Call it at the top of a test file. */
  constructor(private readonly options: RigOptions = {}) {
    beforeAll(async () => {
      this.dir = realpathSync(mkdtempSync(join(tmpdir(), "curfew-test-")));
      this.link = await openLink(
        { address: temporalAddress(), namespace: "default" },
        { home: join(this.dir, "home") },
      );
      this.server = await startModelServer((request) => play(this.scripts.get(request.body.model) ?? [], request));
      await this.startWorker();
    });
    afterAll(async () => {
      await this.worker?.close(0);
      await Promise.all([this.server?.stop(), this.link?.close()]);
      rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  /** Replaces the worker with one that remembers nothing. */
  async restart(models?: Partial<ModelSettings>): Promise<void> {
    await this.worker.close(0);
    await this.startWorker(models);
  }

  /** Starts a workflow with exactly these arguments. */
  async raw(args: unknown[], type = "agentSession", workflowId = uniqueId("session")): Promise<Remote> {
    const { link, taskQueue } = this;
    return new Remote(await link.client.workflow.start(type, { workflowId, taskQueue, args }), link);
  }

  /** A model of its own that plays `script`, and what it has been asked. */
  model(script: ServerScript, model = uniqueId("model")) {
    this.scripts.set(model, script);
    const requests = () => this.server.requests.filter(({ body }) => body.model === model);
    const request = (index: number) => until(`request ${index}`, () => requests()[index]);
    return { model, requests, request };
  }

  /** Starts a session that has the three tools. */
  async start(script: ServerScript, { context, ...input }: Input = {}) {
    const id = uniqueId("session");
    const played = this.model(script, input.model);
    const given = { prompt: "Go.", tools: ["read", "put", "send"], model: played.model, context: { id, ...context } };
    const uses = () => this.uses.filter((use) => use.context.id === id);
    return Object.assign(await this.raw([{ ...given, ...input }], "agentSession", id), played, { uses });
  }

  /** Serves a workflow file with one agent, named `a`, and gives the file's name. */
  async serve(runtime: object, agent: object = {}, workflow: object = {}): Promise<string> {
    const name = uniqueId("file");
    const provider = { name: "openai", base_url: this.server.url, api_key: KEY };
    const file = {
      workflow: { name, entry_point: "a", runtime: { provider, ...runtime }, ...workflow },
      agents: [{ name: "a", prompt: "Go.", ...agent }],
      output: { result: "{{ a.output.result }}" },
    };
    writeFileSync(join(this.dir, `${name}.yaml`), JSON.stringify(file));
    await this.worker.serve(loadFile(join(this.dir, `${name}.yaml`)).served);
    return name;
  }

  /** Runs such a file, for what only a file can set. Its session is `below("a")`. */
  async run(script: ServerScript, runtime: object, agent: object = {}, workflow: object = {}) {
    const played = this.model(script, "default_model" in runtime ? String(runtime.default_model) : undefined);
    const name = await this.serve({ ...runtime, default_model: played.model }, agent, workflow);
    return Object.assign(await this.raw([{ workflow: name }], "curfewRun"), played);
  }

  private async startWorker(models?: Partial<ModelSettings>): Promise<void> {
    const { library = [], ...options } = this.options;
    const providers = { openai: { baseUrl: this.server.url, apiKey: KEY } };
    const tools = [
      this.tool("read", { readOnly: true }),
      this.tool("put", { idempotent: true }),
      this.tool("send", {}),
    ];
    this.worker = await CurfewWorker.start(this.link, {
      ...options,
      taskQueue: this.taskQueue,
      cwd: this.dir,
      models: { provider: "openai", providers, ...options.models, ...models },
      library: [...tools, ...library].map(toRunnable),
      warn: (message) => this.warnings.push(message),
    });
  }

  private tool(name: string, flags: { readOnly?: true; idempotent?: true }): Tool {
    return defineTool({
      ...{ name, ...flags },
      description: `The test tool ${name}.`,
      input: z.object({ text: z.string().default("ok"), bytes: z.number().default(0), fails: z.string().optional() }),
      run: async ({ text, bytes, fails }, given) => {
        this.uses.push({ tool: name, text, ...given });
        if (fails === "denied") throw new ToolDenied(`No access to ${text}`);
        if (fails === "error") throw new Error(text);
        if (fails === "hang") await sleep(600_000, undefined, { ref: false });
        return text.padEnd(bytes, " word");
      },
    });
  }
}
