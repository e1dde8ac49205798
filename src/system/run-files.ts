import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { hash } from "../core/hash.js";

/** A run's own files in the home folder. `spills` lists those of its long results, each ended by a NUL. `bases` has its worktrees' commits. */
const RUN_FILES = ["log", "jsonl", "spills", "bases"] as const;

/** An id may hold any character, and a name may not. */
export function runFile(home: string, id: string, kind: (typeof RUN_FILES)[number]): string {
  const name = id.replace(/[^\p{L}\p{N}_.-]/gu, "_").slice(0, 160);
  return join(home, "logs", `${name === id ? name : `${name}~${hash(id)}`}.${kind}`);
}

const filesOf = (home: string, id: string): string[] => RUN_FILES.map((kind) => runFile(home, id, kind));

export function removeFilesOf(home: string, id: string): void {
  const list = runFile(home, id, "spills");
  const spills = existsSync(list) ? readFileSync(list, "utf8").split("\0").slice(0, -1) : [];
  for (const path of [...spills, ...filesOf(home, id)]) rmSync(path, { force: true });
}

/** Removes the files that were last written before this time, unless their run is among the `open`. */
export function removeOldFiles(home: string, before: Date, open: { id: string }[]): void {
  const folder = join(home, "logs");
  const inUse = new Set(open.flatMap(({ id }) => filesOf(home, id)));
  const paths = existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
  const old = paths.filter((path) => /\.(log|jsonl|spills|bases)$/.test(path) && statSync(path).mtime < before);
  for (const path of old) if (!inUse.has(path)) rmSync(path, { force: true });
}
