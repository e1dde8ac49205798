import { spawn } from "node:child_process";
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { attempt, CurfewError } from "../core/errors.js";
import { packagePath } from "../system/paths.js";
import { endOf } from "./process.js";
import { findTemporal } from "./program.js";
import { serverPaths } from "./protocol.js";
import { serverEnvironment } from "./settings.js";

const SUPERVISOR = "dist/src/supervisor/main.js";
const IDLE_SECONDS = 15 * 60;

/** What has become of a supervisor that we started. It also ends, with no failure, if another won the lock. */
export type SupervisorLaunch = { began: number; ended: boolean; failure?: CurfewError };

function idleMs(): number {
  const setting = process.env.CURFEW_SERVER_IDLE_SECONDS;
  const seconds = setting ? Number(setting) : IDLE_SECONDS;
  if (seconds >= 0) return seconds * 1000;
  throw new CurfewError(`CURFEW_SERVER_IDLE_SECONDS must be a number, 0 or more, not "${setting}".`);
}

/** Starts a supervisor in a session of its own, holding neither our pipes nor our folder. */
export async function launchSupervisor(home: string, notify?: (message: string) => void): Promise<SupervisorLaunch> {
  const paths = serverPaths(home);
  const args = [packagePath(SUPERVISOR), home, await findTemporal(notify), String(idleMs())];
  mkdirSync(paths.folder, { recursive: true, mode: 0o700 });
  const log = openSync(paths.log, "a", 0o600);
  const offset = fstatSync(log).size;
  const [cwd, env] = [paths.folder, serverEnvironment()];
  const child = spawn(process.execPath, args, { cwd, env, detached: true, stdio: ["ignore", "ignore", log] });
  closeSync(log);
  child.unref();

  const launch: SupervisorLaunch = { began: Date.now(), ended: false };
  endOf(child).then((how) => {
    launch.ended = true;
    if (child.exitCode === 0) return;
    const logged = attempt(() => readFileSync(paths.log).subarray(offset).toString().slice(-2500).trim());
    const cause = logged || `The embedded server did not start (${how}).`;
    launch.failure = new CurfewError(`${cause}\nThe embedded server's log is ${paths.log}.`);
  });
  return launch;
}
