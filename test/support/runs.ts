// Runs workflow files in this process: one worker for a test file, and a folder, an id and a scripted model a test.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, test } from "vitest";
import type { Failure } from "../../src/core/failure.js";
import type { Json, JsonObject } from "../../src/core/json.js";
import type { Question } from "../../src/core/questions.js";
import type { Served } from "../../src/core/served.js";
import type { RunSummary } from "../../src/core/status.js";
import type { Ending, HistoryEvent } from "../../src/history/events.js";
import { HistoryReader, MissingHistory } from "../../src/history/reader.js";
import { type Link, openLink } from "../../src/runtime/connection.js";
import type { RunRequest } from "../../src/runtime/request.js";
import { recorded, resumable, resumeRun, startRun } from "../../src/runtime/start.js";
import { type LoadOptions, loadFile } from "../../src/spec/index.js";
import { type Dict, fromPlain, parseJson } from "../../src/template/index.js";
import { type Script, type ScriptedModel, scriptedModel } from "../../src/testing/scripted-model.js";
import { CurfewWorker } from "../../src/worker/curfew-worker.js";
import { uniqueId, until } from "./scratch.js";
import { temporalAddress } from "./temporal.js";

type Named = { name: string; [key: string]: unknown };

/** A workflow file. It starts at its first step, or else its first group, and calls the test's model. */
export interface FlowFile {
  workflow?: { runtime?: object; [key: string]: unknown };
  agents?: Named[];
  parallel?: Named[];
  for_each?: Named[];
  tools?: string[];
  output?: Record<string, string>;
}

export interface RunSetup extends Pick<RunRequest, "limits" | "skipGates" | "interactive"> {
  /** JSON text keeps what an object would lose. */
  inputs?: JsonObject | string;
  load?: LoadOptions;
  fresh?: boolean;
}

interface Shared {
  link: Link;
  worker: CurfewWorker;
  taskQueue: string;
  /** The worker's own folder. */
  cwd: string;
  models: Map<string, ScriptedModel>;
}

export const to = (target: string, when?: string) => ({ to: target, ...(when && { when }) });
export const set = (name: string, value: string, more: object = {}) => ({ name, type: "set", value, ...more });
export const sh = (name: string, code: string, ...args: string[]) => ({
  name,
  type: "script",
  command: "sh",
  args: ["-c", code, "sh", ...args],
});
export const gate = (name: string, prompt: string, route = "$end") => ({
  name,
  type: "human_gate",
  prompt,
  options: ["yes", "no"].map((value) => ({ label: value, value, route })),
});

/** The steps, each but the last routed to the next. */
export const chain = (...steps: Named[]): Named[] =>
  steps.map((step, at) => ({ routes: steps.slice(at + 1, at + 2).map(({ name }) => to(name)), ...step }));

/** A file that runs `agent` for each of the input `items`, as `item`, and gives the whole of `gather`. */
export const fanOut = (agent: object, group: object = {}, workflow: object = {}): FlowFile => ({
  workflow: { entry_point: "gather", input: { items: { type: "array" } }, ...workflow },
  for_each: [
    {
      name: "gather",
      type: "for_each",
      source: "workflow.input.items",
      as: "item",
      agent: { name: "one", ...agent },
      ...group,
    },
  ],
  output: { outputs: "{{ gather.outputs | json }}", errors: "{{ gather.errors | json }}" },
});

/** One test's run, through all its attempts. */
export class Flow {
  readonly id = uniqueId("run");
  readonly dir: string;
  readonly reader: HistoryReader;
  /** The model's name, which is also the file's. Each call costs $1. */
  readonly name = uniqueId("flow");
  /** By default the model says its prompt back. */
  script: Script = ({ prompt }) => prompt;
  readonly model: ScriptedModel;
  private last?: { file: FlowFile; setup: RunSetup };

  constructor(readonly shared: Shared) {
    this.dir = join(shared.cwd, this.name);
    mkdirSync(this.dir);
    this.reader = new HistoryReader(shared.link.client);
    this.model = this.addModel(this.name);
  }

  get client(): Link["client"] {
    return this.shared.link.client;
  }

  /** The first prompt of each model call so far. */
  get prompts(): string[] {
    return this.model.requests.map(({ prompt }) => prompt);
  }

  /** Another model that follows the test's script. */
  addModel(name = uniqueId("model")): ScriptedModel & { name: string } {
    const model = scriptedModel(async (request) => {
      const { script } = this;
      return (typeof script === "function" ? await script(request) : script[request.turn]) as string;
    });
    this.shared.models.set(name, model);
    return Object.assign(model, { name });
  }

  write(path: string, content: FlowFile | string): string {
    const target = join(this.dir, path);
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, typeof content === "string" ? content : JSON.stringify(this.complete(content, path)));
    return target;
  }

  /** The lines of a file that the test's scripts append to. */
  lines(path: string): string[] {
    const target = join(this.dir, path);
    return existsSync(target) ? readFileSync(target, "utf8").split("\n").filter(Boolean) : [];
  }

  async serve(file: FlowFile, options?: LoadOptions): Promise<Served> {
    const { served } = loadFile(this.write("flow.yaml", file), options);
    await this.shared.worker.serve(served);
    return served;
  }

  async start(file: FlowFile, setup: RunSetup = {}): Promise<void> {
    await startRun(this.client, await this.request(file, setup));
  }

  /** By default with the file and the inputs of the last attempt. */
  async resume(file = this.last?.file ?? {}, changes: RunSetup = {}): Promise<void> {
    const setup = { inputs: this.last?.setup.inputs, ...changes };
    await resumeRun(this.client, await resumable(this.client, this.id), await this.request(file, setup), setup.fresh);
  }

  /** Starts `curfewRun` as any Temporal client can. */
  async startPlain(...args: unknown[]): Promise<void> {
    await this.client.workflow.start("curfewRun", { workflowId: this.id, taskQueue: this.shared.taskQueue, args });
  }

  ending(path = ""): Promise<Ending> {
    return this.reader.ending({ id: this.id + path });
  }

  /** The result as it was stored. Throws if the run fails. */
  async text(): Promise<string> {
    const ending = await this.ending();
    if ("failure" in ending) throw new Error(`The run failed: ${ending.failure.type}: ${ending.failure.message}`);
    return ending.text;
  }

  async output(): Promise<Json> {
    return JSON.parse(await this.text());
  }

  async failure(path = ""): Promise<Failure> {
    const ending = await this.ending(path);
    if ("result" in ending) throw new Error(`It succeeded: ${ending.text.slice(0, 500)}`);
    return ending.failure;
  }

  async run(file: FlowFile, setup?: RunSetup): Promise<Json> {
    await this.start(file, setup);
    return this.output();
  }

  async fails(file: FlowFile, setup?: RunSetup): Promise<Failure> {
    await this.start(file, setup);
    return this.failure();
  }

  async summary(): Promise<RunSummary | undefined> {
    return (await recorded(this.client, this.id))?.summary;
  }

  /** Waits for the question of the run, or of the child at `path`, as a reader with no worker sees it. */
  question(path = ""): Promise<Question> {
    const id = this.id + path;
    return until(`a question of ${id}`, async () => {
      const request = { namespace: this.client.options.namespace, execution: { workflowId: id } };
      const found = await this.client.workflowService.describeWorkflowExecution(request).catch(() => undefined);
      const info = found?.workflowExecutionInfo;
      if (info?.closeTime) throw new Error(`It has ended: ${JSON.stringify(await this.ending(path)).slice(0, 500)}`);
      return (await this.reader.payloads.memo(info?.memo, "curfewQuestions", id))?.[0];
    });
  }

  /** Answers the next question, and gives it. */
  async answer(value: string, path = "", terminal = false): Promise<Question> {
    const question = await this.question(path);
    const args: [object] = [{ value, question: question.id, terminal }];
    await this.client.workflow.getHandle(this.id + path).executeUpdate("answer", { args });
    return question;
  }

  cancel(path = ""): Promise<void> {
    return this.client.workflow.getHandle(this.id + path).signal("cancel");
  }

  /** The events of the latest run of the workflow at `path`. */
  async events(path = ""): Promise<HistoryEvent[]> {
    const events: HistoryEvent[] = [];
    try {
      for await (const page of this.reader.pages({ id: this.id + path })) events.push(...page);
    } catch (error) {
      if (!(error instanceof MissingHistory)) throw error;
    }
    return events;
  }

  /** The paths of all that the latest attempt started, at any depth. */
  async children(path = ""): Promise<string[]> {
    const ids = (await this.events(path)).flatMap(
      (event) => event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowId ?? [],
    );
    const paths = ids.map((id) => id.slice(this.id.length));
    return (await Promise.all(paths.map(async (child) => [child, ...(await this.children(child))]))).flat();
  }

  private async request(file: FlowFile, setup: RunSetup): Promise<RunRequest> {
    this.last = { file, setup };
    const { inputs = {}, load, limits, skipGates, interactive } = setup;
    return {
      ...{ limits, skipGates, interactive },
      id: this.id,
      taskQueue: this.shared.taskQueue,
      workflow: (await this.serve(file, load)).plan,
      inputs: (typeof inputs === "string" ? parseJson(inputs) : fromPlain(inputs)) as Dict,
    };
  }

  private complete({ workflow = {}, agents = [], ...rest }: FlowFile, path: string): object {
    const entry_point = [...agents, ...(rest.parallel ?? []), ...(rest.for_each ?? [])][0]?.name;
    const root = path === "flow.yaml" && {
      name: this.name,
      runtime: { provider: "openai", default_model: this.name, ...workflow.runtime },
      cost: { pricing: { [this.name]: { input_per_mtok: 10_000, output_per_mtok: 0 } } },
    };
    return { workflow: { name: path, entry_point, ...workflow, ...root }, agents, ...rest };
  }
}

/** Starts the worker of this test file, and gives a `test` whose tests run side by side, each with a `flow`. */
export function flowTests({ concurrent = true } = {}) {
  let shared: Shared;
  beforeAll(async () => {
    const cwd = realpathSync(mkdtempSync(join(tmpdir(), "curfew-test-")));
    const link = await openLink({ address: temporalAddress(), namespace: "default" }, { home: join(cwd, "home") });
    const [taskQueue, models] = [uniqueId("queue"), new Map<string, ScriptedModel>()];
    const worker = await CurfewWorker.start(link, { taskQueue, cwd, customModels: models, warn: () => {} });
    shared = { link, worker, taskQueue, cwd, models };
  });
  afterAll(async () => {
    await shared.worker.close(0);
    await shared.link.close();
    rmSync(shared.cwd, { recursive: true, force: true, maxRetries: 5 });
  });
  const withFlow = test.extend<{ flow: Flow }>({
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
    flow: ({}, use) => use(new Flow(shared)),
  });
  return concurrent ? withFlow.concurrent : withFlow.sequential;
}
