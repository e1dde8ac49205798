// Finds an item's work, whatever its agent has done with git. Its clone's settings and hooks could run programs, so git
// runs here under the store's, and only reads the clone's files.
import { existsSync, lstatSync, readdirSync, readFileSync, rmSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { attempt } from "../../src/core/errors.js";
import { clip } from "../../src/core/text.js";
import { commitOf, entriesOf, type Git, gitIn, LOCAL, type Repository } from "./git.js";
import type { FilePatch } from "./patches.js";
import { copy, gitOf, makeStore, type Submodule } from "./store.js";
import { Trees } from "./trees.js";

const HALF_DONE = ["rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
/** The reflog's entries for a stash, and for a commit that was left on no branch. */
const UNNAMED = { stash: /^\w+ ([\da-f]+) /gm, detached: /^([\da-f]+) .*\tcheckout: moving from \1 to /gm };
const MOST_IGNORED = 100;

/** An item's clone. */
export interface Checkout extends Repository {
  folder: string;
  gitDir: string;
  /** The commit that was checked out. 0.2.0 gave none, and made a worktree of the user's repository, on the branch itself. */
  start?: string;
  submodules?: Submodule[];
  /** The digest of the file's `worktree`, if that has a `setup`. */
  setup?: string;
  /** The tree as `setup` left it, the submodules that it edited, and when it ended. */
  prepared?: { tree?: string; edited?: string[]; at: number };
  /** What the branch held when the folder last agreed with it. What it has gained since then is the owner's. */
  agreed?: string;
}

export const storeOf = ({ folder }: Pick<Checkout, "folder">): string => `${folder}.git`;

export type Work = Awaited<ReturnType<typeof findWork>>;

/** The tree of the files in the folder that git does not ignore, and the repositories there, which no tree can hold. */
export function snapshot(checkout: Checkout) {
  const { folder, gitDir } = checkout;
  const store = storeOf(checkout);
  const git = gitOf(store, folder, "files");
  const take = async (index: string) => {
    copy(index, join(store, "files.index"), true);
    const listed = entriesOf(await git(["ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard"]));
    const paths = (form: RegExp) => listed.flatMap((line) => form.exec(line)?.[1] ?? []);
    const outside = paths(/^S [^\t]+\t(.+)/s).filter((path) => existsSync(join(folder, path)));
    if (outside.length > 0)
      await git(["update-index", "--no-skip-worktree", "-z", "--stdin"], { stdin: outside.join("\0") });
    // git would run itself in each of these, under settings that a model may have written.
    const nested = [...paths(/^\? (.+)\/$/s), ...paths(/^\w 160000 [^\t]+\t(.+)/s)];
    const stdin = [".", ...nested.map((path) => `:(exclude,literal)${path}`)].join("\0");
    await git(["add", "--all", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"], { stdin });
    const repositories = nested.filter((path) => attempt(() => readdirSync(join(folder, path)).length));
    return { tree: await git(["write-tree"]), repositories };
  };
  // The clone's index knows the files that were added by force, and those outside a sparse checkout.
  return take(join(gitDir, "index")).catch(() => take(join(store, "start.index")));
}

/** What is to be committed to `branch`. */
export async function findWork(checkout: Checkout, branch: string) {
  const { base, prepared } = checkout;
  const store = storeOf(checkout);
  if (!existsSync(join(store, "objects/info/alternates"))) await makeStore(store, checkout);
  // Only a curfew that was killed leaves these.
  for (const name of readdirSync(store)) if (name.endsWith(".lock")) rmSync(join(store, name));
  const trees = new Trees(gitOf(store, checkout.folder, "scratch"), store);
  const { git } = trees;
  const [files, refs, last] = await Promise.all([
    snapshot(checkout),
    refsOf(checkout, trees),
    commitOf(gitIn(checkout.top), `refs/heads/${branch}`),
  ]);
  const { start = last ?? base, agreed = start } = checkout;
  let tree = await trees.carry(prepared?.tree ?? start, start, files.tree, "onto");
  const own = refs.get(branch) ?? start;
  const head = refs.get("HEAD") ?? own;
  /** Where the agent's commits up to `commit` leave those that its branch or the user has. */
  const forkOf = async (commit: string) => {
    const listed = commit === own ? "" : await git(["rev-list", "--boundary", commit, "--not", own, "--all"]);
    const forks = [...listed.matchAll(/^-(\w+)$/gm)].map(([, id = ""]) => id);
    return forks.includes(own) ? own : (forks[0] ?? commit);
  };
  const fork = await forkOf(head);
  // An agent that stands elsewhere, as on an old commit, brings along only what it has changed there.
  if (fork !== own) tree = await trees.carry(fork, tree, await git(["rev-parse", `${own}^{tree}`]), "to");

  const others = [...refs].filter(([, commit]) => commit !== head && commit !== own && commit !== base);
  const stdin = others.map(([, commit]) => `${commit}\n`).join("");
  const unknown = stdin && (await git(["rev-list", "--stdin", "--not", head, own, "--all"], { stdin }));
  let aside = others.filter(([, commit]) => unknown.includes(commit));
  const [[, only] = []] = aside.length === 1 ? aside : [];
  if (only && (await trees.changes(start, tree)).length === 0) {
    // All its work is on one other branch, or in the stash, whose third parent has the new files.
    tree = await trees.carry(await forkOf(only), only, tree, "to");
    const untracked = await commitOf(git, `${only}^3`);
    if (untracked) tree = await trees.carry(await git(["mktree"]), untracked, tree, "to");
    aside = [];
  }
  const tip = last ?? start;
  return {
    trees,
    /** The branch's commit in the user's repository. `last` is absent if they have deleted it. */
    tip,
    last,
    /** Where the branch leaves its base. */
    from: tip === base ? base : await git(["merge-base", base, tip]).catch(() => base),
    /** The agent's last commit on the branch. */
    parent: fork === own ? head : own,
    /** The agent's files, and the same with what the owner has committed to the branch meanwhile. */
    own: tree,
    tree: await trees.carry(agreed, tip, tree, "to"),
    /** The agent's further branches and stashes. */
    aside,
    repositories: files.repositories,
  };
}

/** The clone's HEAD, branches, stashes and detached commits. A repository that has taken the clone's place has none. */
async function refsOf({ gitDir, base, start }: Checkout, { git }: Trees): Promise<Map<string, string>> {
  const listed = start ? await git(["ls-remote", gitDir], LOCAL).catch(() => "") : "";
  const found = [...listed.matchAll(/^(\w+)\t(?:refs\/heads\/(.+)|HEAD)$/gm)];
  const refs = new Map(found.map(([, id = "", name = "HEAD"]) => [name, id]));
  for (const [name, form] of Object.entries(UNNAMED)) {
    const log = join(gitDir, "logs", name === "stash" ? "refs/stash" : "HEAD");
    for (const [, id = ""] of (attempt(() => lstatSync(log).isFile()) ? readFileSync(log, "utf8") : "").matchAll(form))
      if (![...refs.values()].includes(id)) refs.set(`${name} ${refs.size}`, id);
  }
  const head = refs.get("HEAD") ?? base;
  return head === base || (await git(["merge-base", head, base]).catch(() => "")) ? refs : new Map();
}

/** The merge, or the like, that the agent has begun and not ended. */
export function halfDoneIn({ gitDir }: Checkout): string | undefined {
  const name = HALF_DONE.find((each) => existsSync(join(gitDir, each)));
  return name
    ?.replace(/-.+|_HEAD/, "")
    .toLowerCase()
    .replace("_", "-");
}

/** Says what merge is left half done, and which files have conflict markers. */
export function conflictIn(checkout: Checkout, patches: FilePatch[]): string | undefined {
  const begun = halfDoneIn(checkout);
  const paths = patches.filter(({ conflict, binary }) => conflict && !binary).map(({ path }) => path);
  const markers = paths.length > 0 && `Conflict markers are in ${clip(paths.join(", "), 500)}.`;
  return [begun && `A ${begun} is left half done.`, markers].filter(Boolean).join(" ") || undefined;
}

/** The untracked files that `flags` choose and `wanted` keeps. A folder that has over `few` of them stands for those. */
export async function untracked(git: Git, flags: string, few: number, wanted = (_path: string): unknown => true) {
  const list = async (...more: string[]) => entriesOf(await git(["ls-files", flags, "--exclude-standard", ...more]));
  const paths = (await list()).filter(wanted);
  const folders = new Set(paths.length > few ? await list("--directory") : []);
  const groups = new Map<string, string[]>();
  for (const path of paths) {
    let up = dirname(path);
    while (up !== "." && !folders.has(`${up}/`)) up = dirname(up);
    const name = up === "." ? path : `${up}/`;
    groups.set(name, [path, ...(groups.get(name) ?? []).slice(0, few)]);
  }
  return [...groups].flatMap(([name, within]) => (within.length > few ? name : within)).sort();
}

/** What the item has written that git ignores, as of the last snapshot. */
export async function ignoredIn(checkout: Checkout): Promise<string[]> {
  const { folder, prepared: { at = Infinity } = {} } = checkout;
  // A move changes only the ctime. So does a new hard link, as pnpm makes for each clone.
  const isNew = ({ nlink, mtimeMs, ctimeMs }: Stats) => (nlink > 1 ? mtimeMs : ctimeMs) > at;
  const git = gitOf(storeOf(checkout), folder, "files");
  const names = await untracked(git, "-zoi", 5, (path) => attempt(() => isNew(lstatSync(join(folder, path)))));
  const more = names.splice(MOST_IGNORED).length;
  return more > 0 ? [...names, `and ${more} more`] : names;
}

/** The submodules whose files are not as they came, unless `setup` made them so. */
export async function editedSubmodules({ folder, prepared, submodules = [] }: Checkout): Promise<string[]> {
  const edited: string[] = [];
  for (const { path, store } of submodules.filter((each) => existsSync(join(folder, each.path))))
    if (await gitOf(store, join(folder, path), "start")(["ls-files", "-mo", "--exclude-standard"])) edited.push(path);
  return edited.filter((path) => !prepared?.edited?.includes(path));
}
