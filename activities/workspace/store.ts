// A store is a git directory that no model can write. It borrows the user's objects, has a copy of their refs and reads
// their settings. Clones are made from it, and an item's new objects wait in it until they are known to hold no secret.
import * as fs from "node:fs";
import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { hash } from "../../src/core/hash.js";
import { succeeds } from "../../src/system/wait.js";
import { runProcess } from "../process/index.js";
import { type Git, gitIn, type Repository, sourceOf } from "./git.js";

const STAND_IN = { name: "curfew", email: "curfew@localhost" };
const OWN_SETTINGS = "[core]\nbare = false\nsplitIndex = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[user]\n";

/** A submodule that a clone has been given. `path` is from the outermost clone. */
export type Submodule = { path: string; commonDir: string; store: string };

type Checking = { commit: string; branch?: string; index: "start" | "trial"; borrowed?: string[] };

/** A git for the files in `folder`, under the store's settings, and with the store's index of this name. */
export function gitOf(store: string, folder: string, index: string): Git {
  return gitIn(folder, { GIT_DIR: store, GIT_WORK_TREE: folder, GIT_INDEX_FILE: join(store, `${index}.index`) });
}

/** git tells a changed file by its index's own time, so that is kept. */
export function copy(from: string, to: string, dereference = false): void {
  fs.cpSync(from, to, { recursive: true, preserveTimestamps: true, dereference, verbatimSymlinks: !dereference });
}

function borrow(gitDir: string, others: string[]): void {
  for (const name of ["objects/info", "refs", "hooks", "info"]) fs.mkdirSync(join(gitDir, name), { recursive: true });
  fs.appendFileSync(join(gitDir, "info/exclude"), "");
  fs.writeFileSync(join(gitDir, "objects/info/alternates"), others.map((other) => `${other}/objects\n`).join(""));
}

/** `clone` is the git directory of a clone whose objects the store can read too. */
export async function makeStore(store: string, source: Repository, ...clone: string[]): Promise<void> {
  const { top, commonDir, base } = source;
  const git = gitIn(top, { GIT_DEFAULT_REF_FORMAT: "files" });
  const [refs, sparse, theirs] = await Promise.all([
    git(["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"]),
    git(["rev-parse", "--git-path", "info/sparse-checkout"]),
    settingsIn(top),
    git(["init", "--bare", "--template=", `--object-format=${base.length === 64 ? "sha256" : "sha1"}`, store]),
  ]);
  fs.writeFileSync(join(store, "packed-refs"), refs && `${refs}\n`);
  for (const name of ["hooks", "shallow", "info/exclude", "info/attributes", "info/sparse-checkout"]) {
    const from = name.endsWith("checkout") ? resolve(top, sparse) : join(commonDir, name);
    if (fs.existsSync(from)) copy(fs.realpathSync(from), join(store, name));
  }
  const config = join(store, "config");
  const include = (file: string) => `[include]\npath = ${JSON.stringify(file)}\n`;
  fs.writeFileSync(config, include(join(commonDir, "config")) + fs.readFileSync(config, "utf8"));
  // Some files of settings hold only for the checkout's path.
  const missing = new Set(theirs.flatMap(({ file }) => file ?? []));
  for (const { file = "" } of await settingsIn(store, { GIT_DIR: store })) missing.delete(file);
  // A remote's relative path starts from the checkout.
  const remotes = theirs
    .filter(({ key, value }) => /^remote\..+\.(push)?url$/.test(key) && /^[^/~:][^:]*$/.test(value))
    .map(({ value }) => `[url ${JSON.stringify(resolve(top, value))}]\ninsteadOf = ${JSON.stringify(value)}\n`);
  const known = new Map(theirs.map(({ key, value }) => [key, value]));
  const user = Object.entries(STAND_IN).map(
    ([key, or]) => `${key} = ${JSON.stringify(known.get(`user.${key}`) || or)}\n`,
  );
  fs.appendFileSync(config, [...[...missing].map(include), ...remotes, OWN_SETTINGS, ...user].join(""));
  borrow(store, [commonDir, ...clone]);
}

async function settingsIn(folder: string, variables = {}) {
  const listed = await gitIn(folder, variables)(["config", "--list", "--show-origin", "-z"]);
  return [...listed.matchAll(/(?:file:([^\0]+)|[^\0]+)\0([^\n\0]+)\n?([^\0]*)\0/g)].map(
    ([, file, key = "", value = ""]) => ({ file: file && resolve(folder, file), key, value }),
  );
}

/**
 * Checks out `commit` in a new clone, with its submodules, and gives those. The store keeps the clone's index under the
 * name `index`. The clone reads the user's objects, and those of the git directories `borrowed`.
 */
export async function cloneInto(folder: string, store: string, source: Repository, at: Checking): Promise<Submodule[]> {
  const { commit, branch, index, borrowed = [] } = at;
  const [gitDir, git] = [join(folder, ".git"), gitIn(folder)];
  for (const name of ["HEAD", "config", "packed-refs", "shallow", "hooks", "info"])
    if (fs.existsSync(join(store, name))) copy(join(store, name), join(gitDir, name));
  borrow(gitDir, [source.commonDir, ...borrowed]);
  // git-lfs would give the clone hard links to the user's objects, through which a command could damage them.
  const checkOut = ["-c", `lfs.storage=${join(store, "lfs")}`, "checkout", "--quiet", "--force"];
  await git([...checkOut, ...(branch ? ["--no-track", "-B", branch] : ["--detach"]), commit]);
  copy(join(gitDir, "index"), join(store, `${index}.index`));
  const submodules: Submodule[] = [];
  const linked = fs.existsSync(join(folder, ".gitmodules")) ? await git(["ls-files", "-z", "--stage"]) : "";
  for (const [, id = "", path = ""] of linked.matchAll(/(?<![^\0])160000 (\w+) 0\t([^\0]+)/g)) {
    if (!fs.existsSync(join(folder, path))) continue;
    const fetched = join(store, `${hash(path)}-${id}`);
    const repositoryAt = async (top: string) =>
      [await sourceOf(top, id).catch(() => undefined)].find((found) => found?.top === top);
    let inner = (await repositoryAt(join(source.top, path))) ?? (await repositoryAt(fetched));
    // The user has not checked it out, or not at this commit. An address that a model has written is never dialled.
    if (!inner && (await succeeds(git(["diff", "--quiet", source.base, "--", ".gitmodules"])))) {
      await succeeds(fetchSubmodule(git, path, fetched));
      inner = await repositoryAt(fetched);
    }
    if (!inner) continue;
    const own = { path, commonDir: inner.commonDir, store: `${fetched}.git` };
    if (!fs.existsSync(own.store)) await makeStore(own.store, inner);
    const deeper = await cloneInto(join(folder, path), own.store, inner, { commit: id, index });
    submodules.push(own, ...deeper.map((each) => ({ ...each, path: `${path}/${each.path}` })));
  }
  return submodules;
}

async function fetchSubmodule(git: Git, path: string, into: string): Promise<void> {
  const keyOf = ["--fixed-value", "--name-only", "--get-regexp", "path$"];
  const named = await git(["config", "-f", ".gitmodules", ...keyOf, path]);
  await git(["submodule", "init", "--", path]);
  const url = await git(["config", named.replace(/path$/, "url")]);
  await git(["clone", "--quiet", "--no-checkout", "--", url, into], { env: { GIT_PROTOCOL_FROM_USER: "0" } });
}

/** Removes a folder, though some within it cannot be written, as those of Go's module cache cannot. */
export async function removeFolder(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(() => runProcess({ command: "chmod", args: ["-R", "u+rwX", path] }).then(remove));
}
