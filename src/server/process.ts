import { type ChildProcessWithoutNullStreams as Child, type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { get } from "node:http";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CurfewError, failAfter, messageOf } from "../core/errors.js";
import { freePort, LOOPBACK } from "./ports.js";
import { GO_SETTINGS, HTTP_HOST, type ServerSettings, serverArguments, serverEnvironment } from "./settings.js";

const START_TIMEOUT_MS = 60_000;
const GRACE_MS = 3000;
const ATTEMPTS = 4;
const POLL_MS = 15;
const PROBE_TIMEOUT_MS = 5000;
const PORT_TAKEN = /address already in use|can't (set|use) .*port/i;

/**
 * The shell becomes the program, and leaves a watcher behind on standard input. That pipe closes however we end,
 * `kill -9` included, and the watcher then kills the process group that the two of them make up.
 */
const TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

/** One `temporal server start-dev`. It does not outlive this process. */
export type ServerProcess = Awaited<ReturnType<typeof startOnce>>;

type Place = { env?: NodeJS.ProcessEnv; cwd?: string };

/** Starts a program that cannot outlive this process, and that a Ctrl-C meant for this process does not reach. */
export function spawnTethered(program: string, args: string[], options: Place = {}): Child {
  return spawn("/bin/sh", ["-c", TETHER, "sh", program, ...args], { ...options, detached: true });
}

/** Resolves with how a child ended, such as "SIGKILL" or "exit code 1". */
export function endOf(child: ChildProcess): Promise<string> {
  return once(child, "close").then(([code, signal]) => signal ?? `exit code ${code}`, messageOf);
}

async function answers(httpPort: number): Promise<boolean> {
  const target = { host: LOOPBACK, port: httpPort, headers: { host: HTTP_HOST }, path: "/api/v1/namespaces/default" };
  const asked = get({ ...target, agent: false, signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) }).on("error", () => {});
  const [response] = await once(asked, "response").catch(() => []);
  return response?.resume().statusCode === 200;
}

/**
 * The server serves a second or two before it prints its banner, so we ask it. It answers only once all its services
 * have their ports. We ask on its HTTP port, which `freePort` keeps from others: on the gRPC port, which may be the
 * usual one, another server might answer while ours is about to fail.
 */
async function untilReady(child: Child, ended: Promise<string>, httpPort: number): Promise<void> {
  let output = "";
  let failure: string | undefined;
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      output = (output + text.slice(0, 1000)).slice(0, 2000);
    });
  }
  ended.then((how) => {
    failure = how;
  });
  const deadline = performance.now() + START_TIMEOUT_MS;
  while (!(await answers(httpPort))) {
    if (performance.now() > deadline) failure ??= `not ready after ${START_TIMEOUT_MS / 1000} s`;
    if (failure) throw new CurfewError(`The Temporal server did not start (${failure}). ${output.trim()}`);
    await sleep(POLL_MS);
  }
}

async function startOnce(program: string, settings: ServerSettings, log?: (text: string) => void) {
  const httpPort = await freePort();
  const args = serverArguments(settings, httpPort);
  const cwd = settings.database && dirname(settings.database);
  const child = spawnTethered(program, args, { env: { ...GO_SETTINGS, ...serverEnvironment() }, cwd });
  const ended = endOf(child);
  /** Asks it to end, kills it if it takes longer than `graceMs`, and waits. */
  const stop = async (graceMs = GRACE_MS) => {
    child.kill("SIGINT");
    const timer = setTimeout(() => child.kill("SIGKILL"), graceMs);
    await ended;
    clearTimeout(timer);
  };
  await untilReady(child, ended, httpPort).catch(failAfter(() => stop(0)));
  if (log) child.stderr.on("data", log);
  return { ...settings, address: `${LOOPBACK}:${settings.port}`, pid: child.pid as number, ended, stop };
}

/** Starts a server and waits until it serves. `choose` is asked again if someone takes a port before the server does. */
export async function startServerProcess(
  program: string,
  choose: () => Promise<ServerSettings>,
  log?: (text: string) => void,
): Promise<ServerProcess> {
  for (let attempt = 1; ; attempt++) {
    const server = await startOnce(program, await choose(), log).catch((error) => {
      if (attempt === ATTEMPTS || !(error instanceof CurfewError && PORT_TAKEN.test(error.message))) throw error;
    });
    if (server) return server;
  }
}
