import { CurfewError } from "../../core/errors.js";
import { messageOf, plural } from "../../core/text.js";
import { homePath } from "../../runtime/home.js";
import { keepServer, serverStatus, stopServer } from "../../runtime/server/embedded.js";
import { type SupervisorReport, serverPaths } from "../../runtime/server/protocol.js";

export type ServerAction = "start" | "stop" | "status" | "prune";

export interface ServerOptions {
  /** Leaves out the summary for people. The result is JSON either way. */
  json?: boolean;
  /** For `prune`, which also works on servers other than the embedded one. */
  address?: string;
  /** For `prune`. */
  namespace?: string;
  /** For `prune`. */
  olderThanDays?: number;
}

interface Outcome {
  result: object;
  summary: string;
}

const notify = (message: string) => void process.stderr.write(`${message}\n`);

function describe(report: SupervisorReport, home: string): Outcome {
  const paths = { home, log: serverPaths(home).log };
  if (!report.running) return { result: { ...report, ...paths }, summary: "The embedded server is not running." };
  const { supervisorPid, ...rest } = report;
  const result = { ...rest, supervisor_pid: supervisorPid, ...paths };
  const until = report.kept ? "stays up until `curfew server stop`" : "ends by itself once it is idle";
  const summary =
    `The embedded server is at ${report.address}, and its Web UI at ${report.ui}\n` +
    `It has ${plural(report.commands, "command")} attached, and ${until}.`;
  return { result, summary };
}

async function stop(home: string): Promise<Outcome> {
  const stopped = await stopServer(home);
  const summary = stopped ? "Stopped the embedded server. Its runs are kept." : "The embedded server was not running.";
  return { result: { running: false, stopped, home }, summary };
}

async function prune({ address, namespace, olderThanDays }: ServerOptions): Promise<Outcome> {
  const { connect } = await import("../../runtime/connection.js");
  const { prunePayloads } = await import("../../runtime/store/prune.js");
  const link = await connect({ address, namespace, notify });
  try {
    const result = await prunePayloads(link, { olderThanDays });
    const size = `${(result.bytes / 2 ** 20).toFixed(1)} MiB`;
    const summary = `Removed ${plural(result.removed, "payload")} (${size}) from ${result.store}, and kept ${result.kept}.`;
    return { result, summary };
  } catch (error) {
    if (error instanceof CurfewError) throw error;
    throw new CurfewError(`Cannot prune ${link.store.blobs.location}: ${messageOf(error)}`);
  } finally {
    await link.close();
  }
}

async function perform(action: ServerAction, options: ServerOptions): Promise<Outcome> {
  const home = homePath();
  switch (action) {
    case "start":
      return describe(await keepServer({ home, notify }), home);
    case "status":
      return describe(await serverStatus(home), home);
    case "stop":
      return stop(home);
    case "prune":
      return prune(options);
  }
}

/** `curfew server`. Gives the exit code. */
export async function server(action: ServerAction, options: ServerOptions): Promise<number> {
  try {
    const { result, summary } = await perform(action, options);
    if (!options.json) notify(summary);
    process.stdout.write(`${JSON.stringify(result, null, 2)}\n`);
    return 0;
  } catch (error) {
    if (!(error instanceof CurfewError)) throw error;
    notify(error.message);
    return 1;
  }
}
