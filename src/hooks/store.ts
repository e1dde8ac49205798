// Keeps each conversation's counts between the hook's processes, in a file of its own.
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../core/errors.js";
import { hash } from "../core/hash.js";
import type { HookState } from "../guards/hook-events.js";
import { maskSecrets } from "../spec/mask.js";
import { homePath, openHome } from "../system/home.js";
import { writeWholeSync } from "../system/whole-file.js";

const KEPT = { ms: 7 * 24 * 3600 * 1000, files: 500 };
const LOCK = { staleMs: 2000, patienceMs: 5000, pollMs: 5 };

const ageOf = (path: string) => Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());

/** The server's lock would double the hook's time. This lock may be taken from a slow holder, which loses one count. */
function lock(path: string): void {
  for (const end = Date.now() + LOCK.patienceMs; ; ) {
    try {
      writeFileSync(path, "", { flag: "wx" });
      return;
    } catch (error) {
      if (codeOf(error) !== "EEXIST" || Date.now() > end) throw error;
    }
    if (Math.abs(ageOf(path)) > LOCK.staleMs) rmSync(path, { force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOCK.pollMs);
  }
}

/** Besides hashes, the counts hold a line about each of the last few calls, for warnings. */
function masked(_key: string, value: unknown): unknown {
  return typeof value === "string" && value.includes("(") ? value.split("\n").map(maskSecrets).join("\n") : value;
}

function prune(folder: string): void {
  const files = readdirSync(folder).map((name) => ({ path: join(folder, name), age: ageOf(join(folder, name)) }));
  for (const [rank, { path, age }] of files.sort((a, b) => a.age - b.age).entries())
    if (rank >= KEPT.files || age > KEPT.ms) rmSync(path, { recursive: true, force: true });
}

/** Lets `change` alter the conversation while no other process can. */
export function withConversation<T>(name: string, change: (conversation: HookState) => T): T {
  const folder = join(homePath(), "hooks");
  const file = join(folder, `${hash(name)}.json`);
  const save = (conversation: HookState) => {
    const outcome = change(conversation);
    writeWholeSync(file, JSON.stringify(conversation, masked), { mode: 0o600, flush: false });
    return outcome;
  };
  openHome(homePath());
  mkdirSync(folder, { recursive: true });
  lock(`${file}.lock`);
  try {
    return save({ ...JSON.parse(readFileSync(file, "utf8")) });
  } catch {
    // The conversation is new, or its counts are damaged.
    prune(folder);
    return save({});
  } finally {
    rmSync(`${file}.lock`, { force: true });
  }
}
