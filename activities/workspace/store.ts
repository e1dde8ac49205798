// A store is a git directory that no model can write. It borrows the user's objects, has a copy of their refs and reads
// their settings. Clones are made from it, and an item's new objects wait in it until they are known to hold no secret.
import * as fs from "node:fs";
import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { hash } from "../../src/core/hash.js";
import { runProcess } from "../process/index.js";
import { type Git, gitIn, type Repository, sourceOf } from "./git.js";

const STAND_IN = { name: "curfew", email: "curfew@localhost" };
const OWN_SETTINGS = "[core]\nbare = false\nsplitIndex = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n[user]\n";

/** A submodule that a clone has been given. `path` is from the outermost clone. */
export type Submodule = { path: string; commonDir: string; store: string };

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
 * Checks out `source.base` in a new clone, with the submodules that the user's checkout has, and gives those. The store
 * keeps the clone's index under the name `index`. Only a `trial` can read the store's own objects.
 */
export async function cloneInto(
  folder: string,
  store: string,
  source: Repository,
  index: "start" | "trial",
  branch?: string,
) {
  const [gitDir, git] = [join(folder, ".git"), gitIn(folder)];
  for (const name of ["HEAD", "config", "packed-refs", "shallow", "hooks", "info"])
    if (fs.existsSync(join(store, name))) copy(join(store, name), join(gitDir, name));
  borrow(gitDir, index === "trial" ? [source.commonDir, store] : [source.commonDir]);
  await git(["checkout", "--quiet", "--force", ...(branch ? ["--no-track", "-B", branch] : ["--detach"]), source.base]);
  copy(join(gitDir, "index"), join(store, `${index}.index`));
  const submodules: Submodule[] = [];
  const linked = fs.existsSync(join(folder, ".gitmodules")) ? await git(["ls-files", "-z", "--stage"]) : "";
  for (const [, commit = "", path = ""] of linked.matchAll(/(?<![^\0])160000 (\w+) 0\t([^\0]+)/g)) {
    const inner = await sourceOf(join(source.top, path), commit).catch(() => undefined);
    if (inner?.top !== join(source.top, path) || !fs.existsSync(join(folder, path))) continue;
    const own = { path, commonDir: inner.commonDir, store: join(store, hash(path)) };
    if (!fs.existsSync(own.store)) await makeStore(own.store, inner);
    const deeper = await cloneInto(join(folder, path), own.store, inner, index);
    submodules.push(own, ...deeper.map((each) => ({ ...each, path: `${path}/${each.path}` })));
  }
  return submodules;
}

/** Removes a folder, though some within it cannot be written, as those of Go's module cache cannot. */
export async function removeFolder(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(() => runProcess({ command: "chmod", args: ["-R", "u+rwX", path] }).then(remove));
}
