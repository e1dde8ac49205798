import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { type Link, openLink } from "../../src/client/connection.js";
import type { ModelSettings } from "../../src/settings/served.js";
import { type CurfewWorker, startWorker } from "../../src/worker/curfew-worker.js";
import type { EngineOptions } from "../../src/worker/engine.js";
import { Remote } from "./remote.js";
import { removeFolder, scratchFolder, uniqueId } from "./scratch.js";
import { temporalAddress } from "./temporal.js";

/** A worker in this process and a client, shared by the tests of a file. Make it at the file's top. */
export class SharedWorker {
  link!: Link;
  worker!: CurfewWorker;
  /** The worker's own folder. */
  dir!: string;
  readonly taskQueue = uniqueId("queue");
  readonly warnings: string[] = [];

  constructor(private readonly options: () => Partial<EngineOptions> | Promise<Partial<EngineOptions>>) {
    beforeAll(async () => {
      this.dir = scratchFolder();
      const where = { address: temporalAddress(), namespace: "default" };
      this.link = await openLink(where, { home: join(this.dir, "home") });
      await this.restart();
    });
    afterAll(async () => {
      await this.worker?.close(0);
      await this.link?.close();
      removeFolder(this.dir);
    });
  }

  /** Replaces the worker with one that remembers nothing. */
  async restart(models?: Partial<ModelSettings>): Promise<void> {
    await this.worker?.close(0);
    const options = await this.options();
    this.worker = await startWorker(this.link, {
      ...options,
      ...{ taskQueue: this.taskQueue, cwd: this.dir, models: { ...options.models, ...models } },
      warn: (message) => this.warnings.push(message),
    });
  }

  remote = (id: string) => new Remote(this.link.client.workflow.getHandle(id), this.link);

  /** Starts a workflow with exactly these arguments, as any Temporal client can. */
  async raw(args: unknown[], type = "agentSession", workflowId = uniqueId("session")): Promise<Remote> {
    const { link, taskQueue } = this;
    return new Remote(await link.client.workflow.start(type, { workflowId, taskQueue, args }), link);
  }
}
