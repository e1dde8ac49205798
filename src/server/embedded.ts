// A command's side of the embedded server: finding its supervisor, starting one, and staying attached.

import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { CurfewError, failAs, messageOf } from "../core/errors.js";
import { fullDisk, openHome } from "../system/home.js";
import { reachHolder } from "../system/lock.js";
import { settlesWithin } from "../system/wait.js";
import type { SupervisorLaunch } from "./launch.js";
import { onMessage, type Request, type RunningServer, type SupervisorReport, send, serverPaths } from "./protocol.js";

const PATIENCE_MS = 150_000;
const POLL_MS = 15;
const DISK_MS = 2000;

export interface EmbeddedOptions {
  home: string;
  notify?(message: string): void;
  /** Called if the server has to be started, so that the wait can be put to use. */
  meanwhile?(): void;
}

function unresponsive(home: string): CurfewError {
  return new CurfewError(fullDisk(home) ?? `The embedded server does not answer. Its log is ${serverPaths(home).log}.`);
}

/** Puts a request to the supervisor. Undefined if there is none, and with no `report` if it ended without answering. */
async function ask(home: string, action: Request["action"]) {
  const socket = await reachHolder(serverPaths(home).lock).catch(
    failAs(`Cannot reach the embedded server of ${home}:`),
  );
  if (!socket) return undefined;
  const answer = new Promise<{ socket: Socket; report?: SupervisorReport }>((resolve) => {
    onMessage<SupervisorReport>(socket, (report) => resolve({ socket, report }));
    socket.once("close", () => resolve({ socket }));
  });
  send(socket, { action });
  if (await settlesWithin(answer, PATIENCE_MS)) return answer;
  socket.destroy();
  throw unresponsive(home);
}

/** Puts a request to the supervisor, starting one if need be. If several commands do, one supervisor wins the lock. */
async function askOrStart(options: EmbeddedOptions, action: "attach" | "keep") {
  const { home, notify, meanwhile } = options;
  openHome(home);
  let launch: SupervisorLaunch | undefined;
  for (;;) {
    const answer = await ask(home, action);
    if (answer?.report?.running) return { socket: answer.socket, server: answer.report };
    answer?.socket.destroy();
    if (answer?.report) throw new CurfewError("The embedded server was stopped while it was starting.");
    if (launch?.failure) throw new CurfewError(fullDisk(home) ?? launch.failure.message);
    if (launch && Date.now() - launch.began > PATIENCE_MS) throw unresponsive(home);
    if (!launch || launch.ended) {
      launch = await (await import("./launch.js")).launchSupervisor(home, notify);
      meanwhile?.();
    }
    await sleep(POLL_MS);
  }
}

/** Keeps the embedded server up until `release`, even if its supervisor is killed. `stopped` aborts if somebody stops it. */
export async function attachServer(options: EmbeddedOptions) {
  const { home, notify } = options;
  let { socket, server } = await askOrStart(options, "attach");
  let over = false;
  const stopping = new AbortController();

  const recover = async () => {
    if (over) return;
    const next = await askOrStart({ home, notify }, "attach");
    socket = next.socket;
    if (over) return void socket.destroy();
    watch();
    if (next.server.address === server.address) return;
    throw new Error(`The embedded server lost ${server.address} to another program. Run this command again.`);
  };
  const watch = () => {
    onMessage<SupervisorReport>(socket, (report) => {
      if (report.running || over) return;
      over = true;
      stopping.abort();
      notify?.("The embedded server was stopped. Its runs are kept, and carry on when the same --id is run again.");
    });
    socket.unref().once("close", () => recover().catch((error) => notify?.(messageOf(error))));
  };

  let wasFull = false;
  const watchingDisk = setInterval(() => {
    const full = fullDisk(home);
    if (full && !wasFull) notify?.(`${full} Open runs wait, and then go on.`);
    wasFull = full !== undefined;
  }, DISK_MS).unref();

  watch();
  const release = () => {
    over = true;
    clearInterval(watchingDisk);
    socket.destroy();
  };
  return { server, stopped: stopping.signal as AbortSignal, release };
}

/** Starts the embedded server if need be, and keeps it up until `stopServer`. */
export async function keepServer(options: EmbeddedOptions): Promise<RunningServer> {
  const { socket, server } = await askOrStart(options, "keep");
  socket.destroy();
  return server;
}

/** Says whether the embedded server runs, and where. It starts nothing. */
export async function serverStatus(home: string): Promise<SupervisorReport> {
  const answer = await ask(home, "status");
  answer?.socket.destroy();
  return answer?.report ?? { running: false };
}

/** Stops the embedded server and waits for it to end. False if it was not running. */
export async function stopServer(home: string): Promise<boolean> {
  // The only answer to this is the connection closing.
  return (await ask(home, "stop")) !== undefined;
}
