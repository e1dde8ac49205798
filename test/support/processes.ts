import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished, vi } from "vitest";

const ROOT = resolve(import.meta.dirname, "../..");
export const TEST_SERVER = join(ROOT, "test/support/mcp-server.mjs");

/** A folder that goes when the test ends. */
export function scratch(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "curfew-test-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 30_000, interval: 25 });
}

/** A zombie does not count: a container may have nothing that reaps it. */
export function alive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export function gone(...pids: number[]): Promise<void> {
  return eventually(() => {
    const left = pids.filter(alive);
    if (left.length > 0) throw new Error(`still running: ${left}`);
  });
}

/** Waits for a process to write its id to `file`. */
export function pidIn(file: string): Promise<number> {
  return eventually(() => {
    const text = existsSync(file) ? readFileSync(file, "utf8") : "";
    if (!/^\d+\n$/.test(text)) throw new Error(`no id in ${file}`);
    return Number(text);
  });
}

/** Runs `script` in a process group of its own, beside compiled copies of the `entries` that it may import. */
export function startWorker(entries: string[], script: string) {
  const folder = scratch();
  const flags = "--ignoreConfig --noCheck --module nodenext --target es2023 --rootDir . --outDir".split(" ");
  execFileSync(join(ROOT, "node_modules/.bin/tsc"), [...flags, folder, ...entries], { cwd: ROOT });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  writeFileSync(join(folder, "package.json"), '{"type":"module"}');
  writeFileSync(join(folder, "worker.js"), script);
  const worker = spawn(process.execPath, ["worker.js"], { cwd: folder, detached: true });
  onTestFinished(() => void worker.kill("SIGKILL"));
  return { worker, folder };
}
