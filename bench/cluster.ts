import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { WorkflowExecutionAlreadyStartedError } from "@temporalio/client";
import { type Link, openLink } from "../src/client/connection.js";
import { HistoryReader } from "../src/history/reader.js";
import { freePort } from "../src/server/ports.js";
import { type ScratchServer, startScratchServer } from "../src/server/scratch.js";
import type { ServerSettings } from "../src/server/settings.js";

const BIN = fileURLToPath(new URL("../dist/src/cli/main.js", import.meta.url));
const TASK_QUEUE = "chaos";

/** Goes on trying through a server's absence. */
async function persist<Result>(attempt: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (tries === 200) throw error;
      await sleep(250);
    }
  }
}

/** A server on a database file, and `curfew worker` processes that serve the folder's flow.yaml. */
export class Cluster {
  private readonly workers: ChildProcess[];

  private constructor(
    private readonly folder: string,
    private readonly settings: ServerSettings,
    private server: ScratchServer,
    private readonly link: Link,
    size: number,
  ) {
    this.workers = Array.from({ length: size }, () => this.startWorker());
  }

  static async start(folder: string, size: number): Promise<Cluster> {
    const settings = { database: join(folder, "temporal.db"), port: await freePort() };
    const server = await startScratchServer(settings);
    const link = await openLink({ address: server.address, namespace: "default" }, { home: join(folder, "home") });
    return new Cluster(folder, settings, server, link, size);
  }

  /** Runs a served file as a plain client does, and gives its result or its failure. */
  async run(workflow: string, id: string): Promise<unknown> {
    const { client } = this.link;
    const args = [{ workflow, inputs: { run: id } }];
    const options = { workflowId: id, taskQueue: TASK_QUEUE, args, workflowIdReusePolicy: "REJECT_DUPLICATE" } as const;
    await persist(() =>
      client.workflow.start("curfewRun", options).catch((error) => {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      }),
    );
    const ending = await persist(() => new HistoryReader(client).ending({ id }));
    return "result" in ending ? ending.result : ending;
  }

  async killAndRestart({ workers, server }: { workers: number[]; server: boolean }): Promise<void> {
    if (server) process.kill(this.server.pid, "SIGKILL");
    await Promise.all(workers.map((index) => this.kill(index)));
    if (server) {
      await this.server.stop();
      this.server = await startScratchServer(this.settings);
    }
    // A worker that was still starting when its server went has ended by itself.
    for (const [index, worker] of this.workers.entries())
      if (hasEnded(worker)) this.workers[index] = this.startWorker();
  }

  async pause(which: number | "server", ms: number): Promise<void> {
    const worker = which === "server" ? undefined : this.workers[which];
    const signal = (name: NodeJS.Signals) => (worker ? worker.kill(name) : process.kill(this.server.pid, name));
    signal("SIGSTOP");
    await sleep(ms);
    signal("SIGCONT");
  }

  async stop(): Promise<void> {
    await Promise.all(this.workers.map((_, index) => this.kill(index)));
    await this.link.close();
    await this.server.stop();
  }

  private async kill(index: number): Promise<void> {
    const worker = this.workers[index];
    if (!worker || hasEnded(worker)) return;
    worker.kill("SIGKILL");
    await once(worker, "exit");
  }

  private startWorker(): ChildProcess {
    const env = { ...process.env, TEMPORAL_ADDRESS: this.server.address, CURFEW_HOME: join(this.folder, "home") };
    const args = [BIN, "worker", "flow.yaml", "--task-queue", TASK_QUEUE];
    return spawn(process.execPath, args, { cwd: this.folder, env, stdio: "ignore" });
  }
}

function hasEnded({ exitCode, signalCode }: ChildProcess): boolean {
  return exitCode !== null || signalCode !== null;
}
