import { isUtf8 } from "node:buffer";
import { closeSync, constants, existsSync, lstatSync, mkdirSync, openSync, readdirSync, type Stats } from "node:fs";
import { type FileHandle, lstat, open, readlink, realpath } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { attempt, passOver } from "../../../src/core/errors.js";
import { clip } from "../../../src/core/text.js";
import { ToolDenied } from "../../../src/tools/define.js";
import { accessTo, isWithin } from "../../process/fence.js";
import { runProcess } from "../../process/index.js";
import type { Workplace } from "../../process/shell.js";

const MAX_LINKS = 40;
/** Linux names each open file here. Node has no `openat`, and no name for O_PATH, which needs no right to list a folder. */
const [OPEN_FILES, O_PATH] = ["/proc/self/fd", 0o10000000];
const absent = passOver("ENOENT", "ENOTDIR");
const CAN_PIN = existsSync(OPEN_FILES);
/** The largest file that a tool takes in whole. */
export const MAX_FILE_BYTES = 16 * 2 ** 20;

export interface ResolvedPath {
  /** Absolute, with no link in it. Tools use this path and never the one that they were given. */
  real: string;
  /** The same, relative to the working folder. */
  shown: string;
}

/** Where `path` leads, whether or not anything is there. Throws `ToolDenied` if that is out of bounds. */
export async function confine(
  { folder, fence }: Workplace,
  path: string,
  to: "read" | "write" = "read",
): Promise<ResolvedPath> {
  if (path.includes("\0")) throw new Error("A path cannot hold a NUL character.");
  const root = await realpath(folder);
  const real = await follow(resolve(root, path));
  const shown = relative(root, real);
  if (shown === ".." || shown.startsWith(`..${sep}`)) {
    throw new ToolDenied(`Access denied: ${clip(path, 300)} leads outside the working folder, ${root}.`);
  }
  const access = fence ? accessTo(real, fence) : "writable";
  if (access === "hidden" || access === "private" || (to === "write" && access !== "writable"))
    throw new ToolDenied(`Access denied: the sandbox does not let you ${to} ${clip(path, 300)}.`);
  if (to === "write" && (await isProtected(real, root)))
    throw new ToolDenied(`Access denied: ${clip(path, 300)} could make git or a coding agent run a program.`);
  return { real, shown: shown || "." };
}

/**
 * Lends out a path to the place that no link can divert. Each folder is opened from the one before it, and the last is
 * held open, so a link that has come since the check is an error. With `make`, missing folders are made.
 */
export async function pinned<T>(real: string, use: (path: string) => Promise<T>, make = false): Promise<T> {
  if (!CAN_PIN && make) mkdirSync(dirname(real), { recursive: true });
  if (!CAN_PIN) return use(real);
  let [held, reached]: [number, string] = [openSync(sep, O_PATH), ""];
  try {
    for (const name of dirname(real).split(sep).filter(Boolean)) {
      const path = `${OPEN_FILES}/${held}/${name}`;
      if (make && !existsSync(path)) mkdirSync(path);
      const next = openSync(path, O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW);
      closeSync(held);
      [held, reached] = [next, `${reached}/${name}`];
    }
    return await use(`${OPEN_FILES}/${held}/${basename(real)}`);
  } catch (error) {
    if (error instanceof Error) error.message = error.message.replaceAll(`${OPEN_FILES}/${held}`, () => reached);
    throw error;
  } finally {
    closeSync(held);
  }
}

/** `realpath` that goes on where the file does not exist, since a write would follow a dangling link. */
export async function follow(path: string, seen = { links: 0 }): Promise<string> {
  const real = await realpath(path).catch(absent);
  if (real) return real;
  const parent = await follow(dirname(path), seen);
  const here = join(parent, basename(path));
  const target = await readlink(here).catch(() => undefined);
  if (target === undefined) return here;
  if (++seen.links > MAX_LINKS) throw new Error(`${basename(path)} leads through too many links.`);
  return follow(resolve(parent, target), seen);
}

export const statOf = ({ real }: ResolvedPath) => pinned(real, (path) => lstat(path)).catch(absent);

function checkIsFile({ shown }: ResolvedPath, stats: Stats): void {
  if (stats.isDirectory()) throw new Error(`${shown} is a folder, not a file.`);
  if (!stats.isFile()) throw new Error(`${shown} is not a regular file.`);
}

/** Lends out a regular file, opened for reading. */
export async function withFile<T>(
  place: ResolvedPath,
  use: (file: FileHandle, stats: Stats) => Promise<T>,
): Promise<T> {
  const file = await pinned(place.real, async (path) => {
    checkIsFile(place, await lstat(path));
    // Opening a FIFO would block one of Node's few I/O threads for good, and one may have just taken the file's place.
    return open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  }).catch(absent);
  if (!file) throw new Error(`${place.shown} does not exist.`);
  try {
    const stats = await file.stat();
    checkIsFile(place, stats);
    return await use(file, stats);
  } finally {
    await file.close();
  }
}

/** By the first bytes, as git judges it. */
export function isBinary(start: Buffer): boolean {
  return start.subarray(0, 8000).includes(0);
}

/** The exact text of the lines from `first` on. The file tools take only UTF-8, which they can write back as it was. */
export function textOf({ shown }: ResolvedPath, bytes: Buffer, first = 1): string {
  if (isUtf8(bytes)) return bytes.toString();
  const lines = bytes.toString("latin1").split("\n");
  const line = first + lines.findIndex((each) => !isUtf8(Buffer.from(each, "latin1")));
  throw new Error(
    `${shown} is not UTF-8 text at line ${line}, and this tool would lose its letters. It is left as it is.`,
  );
}

/** The files from which git and coding agents take programs to run. To write one would be as good as to have a shell. */
const NAMES = [
  ...[".git", "git~1", ".gitconfig", ".husky", ".pre-commit-config.yaml"],
  ...["yml", "yaml", "json", "toml"].flatMap((type) =>
    ["lefthook", ".lefthook", "lefthook-local", ".lefthook-local"].map((name) => `${name}.${type}`),
  ),
  ...[".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".cursor/hooks.json"],
  ...[".claude.json", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"],
  ...["settings.json", "settings.local.json", "hooks", "agents", "commands", "skills"].map((name) => `.claude/${name}`),
  ...["hooks", "agents", "extensions", "copilot", "mcp.json", "lsp.json"].map((name) => `.github/${name}`),
];
const ASK_FOLDERS = ["rev-parse", "--git-path", "hooks", "--git-common-dir"];
const ASK_INCLUDES = ["config", "-z", "--show-origin", "--path", "--get-regexp", "^include.*\\.path$"];
/** What a disk of macOS or Windows leaves out of a name. */
const IGNORED = /\p{Cf}|(?<![. ])[. ]+(?=\/)/gu;
const folded = (path: string) => `/${path}/`.normalize("NFKC").toLowerCase().replace(IGNORED, "");

async function askGit(args: string[], cwd: string): Promise<string> {
  const env = { ...process.env, GIT_DIR: undefined };
  const git = { command: "git", args: ["-c", "safe.directory=*", ...args], cwd, env, timeoutMs: 20_000 };
  return (await runProcess(git).catch(() => undefined))?.stdout ?? "";
}

/** `root` is the working folder. */
async function isProtected(real: string, root: string) {
  // A HEAD makes a repository of any folder, and git then obeys the config beside it.
  if (basename(real) === "HEAD" || folded(real).includes("/.git/")) return true;
  if (NAMES.some((name) => folded(relative(root, real)).includes(`/${name}/`))) return true;
  // git's settings may put its folders anywhere, and a hook or one of the names may be a link.
  let cwd = dirname(real);
  while (!existsSync(`${cwd}/`)) cwd = dirname(cwd);
  const [folders, includes] = await Promise.all([askGit(ASK_FOLDERS, cwd), askGit(ASK_INCLUDES, cwd)]);
  const [hooks = join(root, ".git/hooks"), own = root] = folders.match(/.+/g)?.map((path) => resolve(cwd, path)) ?? [];
  const included = [...includes.matchAll(/file:([^\0]+)\0[^\n]+\n([^\0]+)/g)].map(([, from = "", path = ""]) =>
    resolve(own, "..", from, "..", path),
  );
  const links = attempt(() => readdirSync(hooks))?.filter((name) => /^(pre|post|commit|prepare)-/.test(name)) ?? [];
  const present = NAMES.filter((name) => lstatSync(join(root, name.replace(/\/.*/, "")), { throwIfNoEntry: false }));
  const paths = [own, hooks, ...links.map((name) => join(hooks, name)), ...present.map((name) => join(root, name))];
  const places = await Promise.all([...paths, ...included].map((path) => follow(path).catch(() => root)));
  return places.some((place) => !isWithin(root, place) && folded(real).startsWith(folded(place)));
}
