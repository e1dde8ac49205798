import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { attempt } from "../core/errors.js";
import { writeWholeSync } from "../system/whole-file.js";
import { type GatedServer, startGatedServer } from "./gate.js";
import { isFree } from "./ports.js";
import { serverPaths } from "./protocol.js";

const USUAL_PORT = 7233;
const USUAL_UI_PORT = 8233;
const RETENTION = `${30 * 24}h`;
const DATABASE = "temporal.db";
const PORT_WAIT_MS = 2000;
const UPDATE_TIMEOUT_MS = 60_000;

/**
 * Builds the database aside and moves it into place, because a server that is killed while it lays the schema leaves a
 * file that never opens again. The retention is set here as well: a running server is slow to notice a change, and
 * would keep the first runs for one day.
 */
async function createDatabase(program: string, folder: string, log: (text: string) => void): Promise<void> {
  const draft = `${folder}.draft`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { mode: 0o700 });
  const server = await startGatedServer({ program, database: join(draft, DATABASE), log });
  const target = ["--address", server.address, "--namespace", "default", "--disable-config-file"];
  const update = ["operator", "namespace", "update", "--retention", RETENTION, ...target];
  await promisify(execFile)(program, update, { timeout: UPDATE_TIMEOUT_MS }).finally(() => server.stop(0));
  renameSync(draft, folder);
}

/** The ports that commands may still be dialling. The file is removed when the server ends with none attached. */
export const portsInUse = (file: string): { port?: number; uiPort?: number } =>
  attempt(() => JSON.parse(readFileSync(file, "utf8"))) ?? {};

/** Starts the server of this home, where the last one was if that one was cut short. The caller holds the lock. */
export async function boot(program: string, home: string, log: (text: string) => void): Promise<GatedServer> {
  const paths = serverPaths(home);
  if (!existsSync(paths.data)) await createDatabase(program, paths.data, log);
  const last = portsInUse(paths.ports);
  // A server that has just been killed holds its port for a moment.
  const deadline = Date.now() + PORT_WAIT_MS;
  while (last.port && !(await isFree(last.port)) && Date.now() < deadline) await sleep(25);
  const wanted = { grpc: [last.port ?? USUAL_PORT, USUAL_PORT], ui: [last.uiPort ?? USUAL_UI_PORT, USUAL_UI_PORT] };
  const server = await startGatedServer({ program, database: join(paths.data, DATABASE), log }, wanted);
  writeWholeSync(paths.ports, JSON.stringify({ port: server.port, uiPort: server.uiPort }));
  return server;
}
