#!/usr/bin/env node
import { Command } from "commander";
import { HistoryReader } from "../../activities/history/reader.js";
import { connect } from "../runtime/connection.js";
import { newId, ownQueue, startRun } from "../runtime/start.js";
import { CurfewWorker } from "../runtime/worker.js";
import { formatDiagnostic, loadFile } from "../spec/index.js";
import { inputValue } from "../template/index.js";

const warn = (message: string): void => console.error(message);
const program = new Command("curfew");
program
  .command("run <file>")
  .option("--id <id>")
  .option("--provider <name>")
  .option("--model <name>")
  .option("-i, --input <pair...>")
  .action(async (file: string, options: { id?: string; input?: string[]; provider?: string; model?: string }) => {
    const { served, warnings } = loadFile(file, options);
    for (const warning of warnings) warn(formatDiagnostic(warning));
    const id = options.id ?? newId(served.plan.files[0].name);
    const pairs = (options.input ?? []).map((pair) => pair.split(/=(.*)/s));
    const inputs = new Map(pairs.map(([name = "", text = ""]) => [name, inputValue(text)]));
    const link = await connect({ notify: warn });
    const taskQueue = ownQueue(id);
    await startRun(link.client, { id, taskQueue, workflow: served.plan, inputs });
    const worker = await CurfewWorker.start(link, { taskQueue, files: [served], warn });
    const ending = await new HistoryReader(link.client).ending({ id });
    if ("failure" in ending) warn(ending.failure.message);
    const text = "failure" in ending ? (ending.failure.output ?? "") : ending.text;
    await new Promise((resolve) => process.stdout.write(text, resolve));
    await worker.close(0);
    await link.close();
    process.exit("failure" in ending ? (ending.failure.type === "CancelledError" ? 130 : 1) : 0);
  });
program
  .command("worker [files...]")
  .option("--task-queue <name>", "", "curfew")
  .action(async (paths: string[], { taskQueue }: { taskQueue: string }) => {
    const files = paths.map((path) => loadFile(path).served);
    await (await CurfewWorker.start(await connect({ notify: warn }), { taskQueue, files, warn })).failed;
  });
await program.parseAsync();
