// A clone that borrows the user's objects and reads their settings, and shares nothing that git could change.
import { appendFileSync, cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { runProcess } from "../process/index.js";
import { entriesOf, type Git, gitIn, type Repository, sourceOf } from "./git.js";

const STAND_IN = { "user.name": "curfew", "user.email": "curfew@localhost" };

/** A submodule that a clone has been given. `path` is from the outermost clone. */
export type Submodule = Repository & { path: string };

/** Makes an empty repository that can read the objects in the folders `borrowed`. */
export async function initRepository(gitDir: string, { base }: Repository, borrowed: string[], bare = false) {
  mkdirSync(gitDir, { recursive: true });
  const args = ["init", "--quiet", "--template=", `--object-format=${base.length === 64 ? "sha256" : "sha1"}`];
  await gitIn(gitDir, { GIT_DEFAULT_REF_FORMAT: "files" })([...args, bare ? "--bare" : ".."]);
  writeFileSync(join(gitDir, "objects/info/alternates"), borrowed.map((folder) => `${folder}\n`).join(""));
}

/** Checks out `source.base` in `folder`, with the submodules that the user's checkout has. Gives those. */
export async function cloneInto(folder: string, source: Repository, branch?: string, borrowed: string[] = []) {
  const { top, commonDir, base } = source;
  const [gitDir, theirs, git] = [join(folder, ".git"), gitIn(top), gitIn(folder)];
  const [refs, sparse] = await Promise.all([
    theirs(["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"]),
    theirs(["rev-parse", "--git-path", "info/sparse-checkout"]),
    initRepository(gitDir, source, [join(commonDir, "objects"), ...borrowed]),
  ]);
  writeFileSync(join(gitDir, "packed-refs"), refs && `${refs}\n`);
  for (const name of ["hooks", "info"]) mkdirSync(join(gitDir, name));
  writeFileSync(join(gitDir, "info/exclude"), "");
  for (const name of ["hooks", "shallow", "info/exclude", "info/attributes", "info/sparse-checkout"]) {
    const from = name.endsWith("checkout") ? resolve(top, sparse) : join(commonDir, name);
    if (existsSync(from)) cpSync(from, join(gitDir, name), { recursive: true, verbatimSymlinks: true });
  }
  await inheritSettings(folder, source);
  await git(["checkout", "--quiet", "--force", ...(branch ? ["--no-track", "-B", branch] : ["--detach"]), base]);
  const submodules: Submodule[] = [];
  const linked = existsSync(join(folder, ".gitmodules")) ? await git(["ls-files", "-z", "--stage"]) : "";
  for (const [, commit = "", path = ""] of linked.matchAll(/(?<![^\0])160000 (\w+) 0\t([^\0]+)/g)) {
    const inner = await sourceOf(join(top, path), commit).catch(() => undefined);
    if (inner?.top !== join(top, path) || !existsSync(join(folder, path))) continue;
    const deeper = await cloneInto(join(folder, path), inner);
    submodules.push({ ...inner, path }, ...deeper.map((each) => ({ ...each, path: `${path}/${each.path}` })));
  }
  return submodules;
}

/** Has the clone read each file of settings that the user's checkout reads, those for its path alone too. */
async function inheritSettings(folder: string, { top, commonDir }: Repository): Promise<void> {
  const path = join(folder, ".git/config");
  const include = (file: string) => `[include]\n\tpath = ${JSON.stringify(file)}\n`;
  writeFileSync(path, include(join(commonDir, "config")) + readFileSync(path, "utf8"));
  const [theirs, ours] = await Promise.all([settingsIn(top), settingsIn(folder)]);
  const missing = new Set(theirs.flatMap(({ file }) => (!file || ours.some((each) => each.file === file) ? [] : file)));
  // A remote's relative path starts from the user's checkout.
  const remotes = theirs
    .filter(({ key, value }) => /^remote\..+\.(push)?url$/.test(key) && /^[^/~:][^:]*$/.test(value))
    .map(({ value }) => `[url ${JSON.stringify(resolve(top, value))}]\n\tinsteadOf = ${JSON.stringify(value)}\n`);
  const identity = Object.entries(STAND_IN).map(
    ([name, value]) =>
      `\t${name.slice(5)} = ${JSON.stringify(theirs.findLast(({ key }) => key === name)?.value || value)}\n`,
  );
  const own = "[core]\n\tbare = false\n\tsplitIndex = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n[user]\n";
  appendFileSync(path, [...[...missing].map(include), ...remotes, own, ...identity].join(""));
}

async function settingsIn(folder: string) {
  const listed = await gitIn(folder)(["config", "--list", "--show-origin", "-z"]);
  return [...listed.matchAll(/(?:file:([^\0]+)|[^\0]+)\0([^\n\0]+)\n?([^\0]*)\0/g)].map(
    ([, file, key = "", value = ""]) => ({ file: file && resolve(folder, file), key, value }),
  );
}

/** The variables under which git commits as the user, or as curfew where the user has given no name. */
export async function identityIn(git: Git): Promise<Record<string, string>> {
  const known = entriesOf(await git(["config", "--get-regexp", "^user\\.(name|email)$"]).catch(() => ""), "\n");
  if (Object.keys(STAND_IN).every((key) => known.some((line) => line.startsWith(`${key} `)))) return {};
  const standIn = (role: string) => [
    [`GIT_${role}_NAME`, process.env[`GIT_${role}_NAME`] ?? STAND_IN["user.name"]],
    [`GIT_${role}_EMAIL`, process.env[`GIT_${role}_EMAIL`] ?? STAND_IN["user.email"]],
  ];
  return Object.fromEntries(["AUTHOR", "COMMITTER"].flatMap(standIn));
}

/** Removes a folder, though some within it cannot be written, as those of Go's module cache cannot. */
export async function removeFolder(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(() => runProcess({ command: "chmod", args: ["-R", "u+rwX", path] }).then(remove));
}
