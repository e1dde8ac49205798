// Reads a change line by line, for its patches, its conflict markers and its secrets.
import { createReadStream, rmSync } from "node:fs";
import { join } from "node:path";
import type { Change } from "../../src/core/stored/index.js";
import { clip, fairShare, plural } from "../../src/core/text.js";
import { succeeds } from "../../src/system/wait.js";
import { isFile, type TreeChange, type Trees } from "./trees.js";

const MOST_FILES = 20_000;
const CHARS = { line: 2000, file: 100_000, read: 32_000_000, kept: 400_000 };
const MARKER = /^\+(<{7}|>{7})( |$)/;
/** With `--text`, no attribute can hide a file's lines. */
const PATCH = ["--patch", "--text", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"];

export interface FilePatch extends TreeChange {
  /** The lines before the first hunk. */
  head: string[];
  /** The first of the other lines, and the number of all. */
  lines: string[];
  count: number;
  insertions: number;
  deletions: number;
  binary?: boolean;
  conflict?: boolean;
  /** Those that its name or its new lines hold. */
  secrets: Set<string>;
}

const changedType = ({ before = "", after = "" }: Partial<TreeChange> = {}): boolean =>
  [before, after].every(isFile) && before.slice(0, 2) !== after.slice(0, 2);

/** In UTF-16, a NUL stands beside each letter. */
export function heldIn(line: string, secrets: string[]): string[] {
  const text = line.replaceAll("\0", "");
  return secrets.filter((secret) => text.includes(secret));
}

/** What git prints, at any length. */
async function* linesOf({ git, scratch }: Trees, [command = "", ...args]: string[]): AsyncGenerator<string> {
  const path = join(scratch, "lines");
  await git([command, `--output=${path}`, ...args]);
  // A carriage return alone ends no line for git.
  let rest = "";
  for await (const chunk of createReadStream(path, "utf8")) {
    const lines = (chunk as string).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines;
  }
  rmSync(path);
}

export async function patchesOf(trees: Trees, from: string, to: string, secrets: string[] = []): Promise<FilePatch[]> {
  const changes = await trees.changes(from, to);
  const files: FilePatch[] = [];
  let [room, inHunk] = [0, false];
  for await (const line of linesOf(trees, ["diff-tree", ...PATCH, "--ignore-submodules=none", from, to])) {
    // A file that became a link has two patches, under one header.
    if (line.startsWith("diff --git ") && (line !== files.at(-1)?.head[0] || !changedType(files.at(-1)))) {
      const change = changes[files.length] as TreeChange;
      files.push({ ...change, head: [], lines: [], count: 0, insertions: 0, deletions: 0, secrets: new Set() });
      room = Math.min(CHARS.file, CHARS.read / changes.length);
    }
    const file = files.at(-1) as FilePatch;
    inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff --git "));
    const added = inHunk && line.startsWith("+");
    for (const secret of added || !inHunk ? heldIn(line, secrets) : []) file.secrets.add(secret);
    if (!inHunk && file.count === 0) file.head.push(line);
    if (!inHunk) continue;
    file.count++;
    file.insertions += Number(added);
    file.deletions += Number(line.startsWith("-"));
    file.binary ||= line.includes("\0");
    file.conflict ||= MARKER.test(line.trimEnd());
    const kept = clip(line, CHARS.line);
    room -= kept.length + 1;
    if (room > 0) file.lines.push(kept);
  }
  return files;
}

/** Those of `secrets` that these commits hold, in a message or a file. */
export async function secretsInHistory(trees: Trees, revisions: string[], secrets: string[]): Promise<Set<string>> {
  const found = new Set<string>();
  if (secrets.length === 0) return found;
  for await (const line of linesOf(trees, ["log", ...PATCH, "-m", "--root", "--format=%an %ae%n%B", ...revisions]))
    for (const secret of heldIn(line, secrets)) found.add(secret);
  return found;
}

/** Whether some of `secrets` is in no file of `commit`. What the user has committed is no leak of the item's. */
export async function anyIsNew({ git }: Trees, secrets: Iterable<string>, commit: string): Promise<boolean> {
  for (const stdin of secrets) if (!(await succeeds(git(["grep", "-qF", "-f", "-", commit], { stdin })))) return true;
  return false;
}

/** A long patch is cut by itself, so that it hides no other. */
export function summaryOf(all: FilePatch[]): Omit<Change, "branch" | "commit"> {
  const files = all.slice(0, MOST_FILES);
  const sum = (key: "insertions" | "deletions") =>
    all.reduce((total, file) => total + (file.binary ? 0 : file[key]), 0);
  const texts = files.map(({ lines, binary }) => (binary ? "" : lines.map((line) => `${line}\n`).join("")));
  const share = fairShare(
    texts.map(({ length }) => length),
    CHARS.kept,
  );
  const patches = files.map(({ head, count, binary }, at) => {
    const lines = (texts[at] ?? "").slice(0, share).split("\n").slice(0, -1);
    const left = lines.length < count ? [`\\ ${plural(count - lines.length, "more line")}`] : [];
    return [...head, ...(binary ? ["Binary files differ"] : [...lines, ...left])].join("\n");
  });
  const counts = { file_count: all.length, insertions: sum("insertions"), deletions: sum("deletions") };
  return { files: files.map(({ path }) => path), ...counts, diff: patches.join("\n") };
}
