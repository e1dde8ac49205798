import { once } from "node:events";
import { createServer } from "node:http";
import { DEFAULT_TASK_QUEUE } from "../../client/request.js";
import { failAs, passOver } from "../../core/errors.js";
import { defined } from "../../core/json.js";
import { shellWord } from "../../core/text.js";
import { providerNamed, type Served } from "../../settings/served.js";
import { connectBy } from "../connect.js";
import type { WorkerFlags } from "../flags.js";
import { loadWorker } from "../running/context.js";
import { commandLine } from "../running/hints.js";
import { load } from "../running/launch.js";
import { closeWorker, DRAIN_MS, Interrupted, Signals } from "../signals.js";
import { EXIT, say } from "../terminal.js";

/** `curfew worker`. It runs until a signal, and gives 0 once it has drained. */
export async function worker(paths: string[], flags: WorkerFlags): Promise<number> {
  const signals = new Signals();
  const tell = flags.silent ? () => {} : say;
  const { taskQueue = DEFAULT_TASK_QUEUE, deployment } = flags;
  const files = paths.map((path) => {
    const { served, warnings } = load(path, flags, false);
    warnings.forEach(say);
    const most = flags.ceiling?.max_run_usd ?? Infinity;
    if ((served.plan.files[0].maxRunUsd ?? Infinity) > most)
      say(`${path} has no max_run_usd of ${most} or less, so the ceiling refuses its runs unless they are given one.`);
    return served;
  });
  let serving = false;
  if (flags.healthPort !== undefined) await serveHealth(flags.healthPort, () => serving && !signals.received);
  const link = await signals.race(connectBy(flags, say, loadWorker)).catch(passOver(Interrupted));
  if (!link) return EXIT.done;
  const { startWorker } = await loadWorker();
  // With no file to carry them, the flags go to the sessions that name none.
  const { provider = "", model, builtinTools } = files.length > 0 ? {} : flags;
  const running = await startWorker(link, {
    taskQueue,
    deployment,
    metrics: flags.metrics,
    files,
    models: defined({ provider: providerNamed(provider), defaultModel: model }),
    tools: defined({ builtinTools }),
    policy: { ceilings: flags.ceiling },
    warn: say,
    commandLine: (words) => commandLine(words, { address: flags.address, namespace: flags.namespace }),
  });
  serving = true;
  tell(`Serving the task queue "${taskQueue}" in the namespace "${link.namespace}" at ${link.address}:`);
  for (const file of files) tell(`  ${describe(file)}`);
  tell("  agentSession and agentForEach, for any Temporal client");
  if (deployment) {
    const words = ["--deployment-name", deployment.name, "--build-id", deployment.buildId].map(shellWord).join(" ");
    tell(`It gets work while its build is current: temporal worker deployment set-current-version ${words}`);
  }
  try {
    await Promise.race([signals.first, running.failed]);
    tell(`Draining: calls in flight have ${DRAIN_MS / 1000} s to finish. A second signal leaves at once.`);
  } finally {
    serving = false;
    await closeWorker(running, signals.received ? DRAIN_MS : 0);
  }
  return EXIT.done;
}

function describe({ plan, tools, scripts }: Served): string {
  const [{ name, file }] = plan.files;
  const held = [
    ["MCP servers", [...tools.mcpServers.keys()]],
    ["built-in tools", tools.builtinTools],
    ["scripts", [...scripts.values()].map(({ step }) => step)],
  ] as const;
  const parts = held.filter(([, names]) => names.length > 0).map(([what, names]) => `${what}: ${names.join(", ")}`);
  return [`${name}, from ${file}`, ...parts].join("; ");
}

async function serveHealth(port: number, healthy: () => boolean): Promise<void> {
  const server = createServer((request, response) => {
    const known = request.url?.split("?")[0] === "/healthz";
    const [status, text] = !known ? [404, "not found"] : healthy() ? [200, "ok"] : [503, "not serving"];
    response.writeHead(status, { "content-type": "text/plain" }).end(`${text}\n`);
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch(failAs(`Cannot listen on the health port ${port}:`));
}
