// `curfew resume --all`. Each run gets a process of its own, as it had before, with its own folder and file.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import type { Client } from "@temporalio/client";
import { storedInput } from "../../client/identity.js";
import { recorded } from "../../client/start.js";
import { NOTIFIER, notifierId, ownQueue } from "../../core/ids.js";
import { listed } from "../../history/executions.js";
import { Workers } from "../../history/workers.js";
import { hostName } from "../../system/home.js";
import { mapSome } from "../../system/wait.js";
import type { Connected } from "../running/context.js";
import { MAIN } from "../running/detach.js";
import { serverArguments } from "../running/hints.js";
import { EXIT, printJson } from "../terminal.js";
import { cell } from "../view/words.js";

export async function resumeAll(here: Connected): Promise<number> {
  const ids = await leftBehind(here.link.client);
  if (ids.length === 0) here.reporter.tell("No open run of this machine lacks a worker.");
  const runs = await Promise.all(ids.map(async (id) => ({ id, exit_code: await resumeApart(here, id) })));
  printJson(runs);
  if (here.signals.received === "SIGINT") return EXIT.cancelled;
  return runs.every(({ exit_code }) => exit_code === 0) ? EXIT.done : EXIT.failed;
}

/** The runs that a command on this machine was serving, and that are open or have notices to send. */
async function leftBehind(client: Client): Promise<string[]> {
  const query = `WorkflowType IN ("curfewRun", "${NOTIFIER.type}") AND ExecutionStatus = "Running"`;
  const ids = new Set<string>();
  for await (const { id: workflowId, info } of listed(client, query)) {
    const id = (info.taskQueue ?? "").slice(ownQueue("").length);
    if (info.taskQueue === ownQueue(id) && [id, notifierId(id)].includes(workflowId)) ids.add(id);
  }
  const ours = await mapSome([...ids].sort(), async (id) => {
    // Another application's payloads may be out of reach.
    const stored = await recorded(client, id)
      .then((run) => run && storedInput(run))
      .catch(() => undefined);
    const { launch, plan } = stored?.curfew ?? {};
    const isHere = launch?.host ? launch.host === hostName() : existsSync(plan?.files[0].file ?? "");
    return isHere && !(await new Workers(client).attend({ taskQueue: ownQueue(id) })) ? [id] : [];
  });
  return ours.flat();
}

async function resumeApart({ flags, signals }: Connected, id: string): Promise<number> {
  const passed = (["detach", "quiet", "silent", "json"] as const).flatMap((name) => (flags[name] ? `--${name}` : []));
  const args = [MAIN, "resume", "--if-open", ...passed, ...serverArguments(flags), "--", id];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "ignore", "pipe"] });
  const label = flags.json ? "" : `[${cell(id)}] `;
  createInterface({ input: child.stderr }).on("line", (line) => process.stderr.write(`${label}${line}\n`));
  // A terminal sends its Ctrl-C to the child as well, which takes the two for one.
  void signals.first.then((name) => child.kill(name));
  const [code] = await once(child, "close");
  return code ?? EXIT.failed;
}
