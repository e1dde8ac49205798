import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import type { AddressInfo, Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeAll, beforeEach, onTestFinished, vi } from "vitest";
import { findTemporal } from "../../../src/server/program.js";

export const PATIENT = { timeout: 40_000, interval: 50 };

/** A folder that is deleted after the test. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "curfew-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Keeps the tests of a file from the developer's own Temporal and AWS settings, and from Temporal's download. */
export function isolate(): void {
  let program: string;
  beforeAll(async () => {
    program = await findTemporal();
    process.env.CURFEW_TEMPORAL_BIN = program;
  }, 600_000);
  beforeEach(() => {
    for (const name of Object.keys(process.env)) if (/^(TEMPORAL|CURFEW|AWS)_/.test(name)) vi.stubEnv(name, undefined);
    vi.stubEnv("CURFEW_TEMPORAL_BIN", program);
    vi.stubEnv("TEMPORAL_CONFIG_FILE", join(scratchFolder(), "none.toml"));
    vi.stubEnv("CURFEW_HOME", join(scratchFolder(), "home"));
  });
  afterEach(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
    vi.useRealTimers();
  });
}

/** Has a server listen on loopback until the test ends, and gives its port. */
export async function listen(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** Runs a module in a process group of its own. It prints one line, and then lives until `crash`. */
export async function startElsewhere(source: string, code: string) {
  const path = new URL(`../../../src/${source}`, import.meta.url);
  const script = `const it = await import("${path}"); console.log(${code}); process.stdin.resume();`;
  const child = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", script], { detached: true });
  onTestFinished(() => void child.kill("SIGKILL"));
  const closed = once(child, "close");
  child.stderr.pipe(process.stderr);
  const [line] = await once(child.stdout, "data");
  /** Resolves once nothing holds the process's pipes. */
  const crash = async () => {
    process.kill(-(child.pid as number), "SIGKILL");
    await closed;
  };
  return { line: String(line).trim(), crash };
}
