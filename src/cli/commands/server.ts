import { CurfewError, failAs } from "../../core/errors.js";
import { plural } from "../../core/text.js";
import { keepServer, serverStatus, stopServer } from "../../server/embedded.js";
import { type RunningServer, type SupervisorReport, serverPaths } from "../../server/protocol.js";
import { homePath } from "../../system/home.js";
import type { OperateFlags } from "../flags.js";
import { EXIT, printJson, say } from "../terminal.js";

type ServerFlags = OperateFlags & { olderThanDays?: number };

/** The result is printed as JSON. The summary is for people, and `--json` leaves it out. */
type ServerResult = { result: object; summary: string };

/** Who besides its owner can use a server that is not isolated, and what mends that. */
function exposure({ isolated }: RunningServer): string | undefined {
  if (isolated) return undefined;
  const risk = "who can read every history and start runs as you";
  const restart = "`curfew server stop && curfew server start`, which keeps its runs";
  if (isolated === undefined)
    return `An older curfew started it, so it is open to web pages and other users, ${risk}. Run ${restart}.`;
  const open = `It has no network namespace here, so its inner ports are open to this machine's other users, ${risk}.`;
  if (process.platform !== "linux") return `${open} On a shared machine, use a server of your own.`;
  const allow = "on Ubuntu: `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`";
  return `${open} Allow user namespaces (${allow}), install iproute2 or bubblewrap, and run ${restart}.`;
}

function describe(report: SupervisorReport, home: string): ServerResult {
  const paths = { home, log: serverPaths(home).log };
  if (!report.running) return { result: { ...report, ...paths }, summary: "The embedded server is not running." };
  const { supervisorPid, isolated, ...rest } = report;
  const open = exposure(report);
  const result = { ...rest, open: open ?? false, supervisor_pid: supervisorPid, ...paths };
  const until = report.kept ? "stays up until `curfew server stop`" : "ends by itself once it is idle";
  const summary =
    `The embedded server is at ${report.address}, and its Web UI at ${report.ui}\n` +
    `It has ${plural(report.commands, "command")} attached, and ${until}.\n${open ?? "It serves you alone."}`;
  return { result, summary };
}

/** Pruning also works on servers other than the embedded one. */
async function prune({ address, namespace, olderThanDays }: ServerFlags): Promise<ServerResult> {
  const { connect } = await import("../../client/connection.js");
  const { prunePayloads } = await import("../../client/prune.js");
  const link = await connect({ address, namespace, notify: say });
  const unknown = failAs(`Cannot prune ${link.store.blobs.location}:`);
  const result = await prunePayloads(link, { olderThanDays })
    .catch((error) => (error instanceof CurfewError ? Promise.reject(error) : unknown(error)))
    .finally(link.close);
  const size = `${(result.bytes / 2 ** 20).toFixed(1)} MiB`;
  const summary = `Removed ${plural(result.removed, "payload")} (${size}) from ${result.store}, and kept ${result.kept}.`;
  return { result, summary };
}

export async function server(action: "start" | "stop" | "status" | "prune", flags: ServerFlags): Promise<number> {
  const home = homePath();
  const actions = {
    start: async () => describe(await keepServer({ home, notify: say }), home),
    status: async () => describe(await serverStatus(home), home),
    async stop() {
      const stopped = await stopServer(home);
      const what = stopped ? "Stopped the embedded server. Its runs are kept." : "The embedded server was not running.";
      return { result: { running: false, stopped, home }, summary: what };
    },
    prune: () => prune(flags),
  };
  const { result, summary } = await actions[action]();
  if (!flags.json) say(summary);
  printJson(result);
  return EXIT.done;
}
