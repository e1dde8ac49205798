// What commands and the supervisor say to each other: lines of JSON on the socket of the supervisor's lock.
// A supervisor may be older or newer than the command, so add to these messages and change nothing.
import type { Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { tryParseJson } from "../core/json.js";

/** `attach` keeps the server up until the connection closes, and `keep` until `stop`. */
export interface Request {
  action: "attach" | "keep" | "status" | "stop";
}

export interface RunningServer {
  running: true;
  address: string;
  ui: string;
  pid: number;
  supervisorPid: number;
  /** How many commands are attached. */
  commands: number;
  /** Whether it stays up with no command attached. */
  kept: boolean;
  /** Whether it serves its owner alone. Missing if 0.2.0 or earlier started it, which served anyone. */
  isolated?: boolean;
}

/** Attached commands get `{ running: false }` unasked when somebody stops the server. */
export type SupervisorReport = RunningServer | { running: false };

/** Where the embedded server keeps its files. */
export function serverPaths(home: string) {
  const folder = join(home, "server");
  const files = { lock: join(folder, "lock"), log: join(folder, "server.log"), ports: join(folder, "ports.json") };
  return { folder, ...files, data: join(folder, "data"), pruned: join(folder, "pruned") };
}

export function send(socket: Socket, message: Request | SupervisorReport): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

export function onMessage<T extends Request | SupervisorReport>(socket: Socket, handle: (message: T) => void): void {
  const lines = createInterface({ input: socket }).on("error", () => {});
  lines.on("line", (line) => tryParseJson(line) && handle(JSON.parse(line)));
}
