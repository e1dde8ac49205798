// Finds an item's work, whatever its agent has done with git. Its clone's settings and hooks could run programs, so git
// runs here under the user's own, and only reads the clone's files. New objects stay in a store apart from the user's.
import { cpSync, existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { attempt } from "../../src/system/errors.js";
import { identityIn, type Submodule } from "./clone.js";
import { commitOf, entriesOf, type Git, gitIn, LOCAL, type Repository } from "./git.js";
import { Trees } from "./trees.js";

const HALF_DONE = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
};
const MOST_IGNORED = 100;
const FEW = 5;

/** An item's clone. */
export interface Checkout extends Repository {
  folder: string;
  gitDir: string;
  /** The commit that was checked out. */
  start: string;
  submodules?: Submodule[];
  /** What `setup` left: its tree, the repositories that it made, and when it ended. */
  prepared?: { tree: string; repositories: string[]; at: number };
}

export interface Work {
  tree: string;
  /** The agent's last commit on the item's branch. */
  parent: string;
  /** Commits that hold further work, by the name of the branch or stash. */
  aside: Map<string, string>;
  /** The repositories within the folder, whose files no commit can hold. */
  repositories: string[];
}

export class WorkReader {
  readonly trees: Trees;
  readonly git: Git;

  /** `store` is a bare repository that can read the clone's objects and the user's. */
  constructor(
    private readonly checkout: Checkout,
    private readonly store: string,
  ) {
    this.git = this.gitFor(checkout.folder, "scratch");
    this.trees = new Trees(this.git, store);
  }

  /** A git for the files in `folder`, with the index of this name. */
  gitFor(folder: string, index: string, { commonDir }: Repository = this.checkout): Git {
    const objects = commonDir === this.checkout.commonDir && { GIT_OBJECT_DIRECTORY: join(this.store, "objects") };
    const GIT_INDEX_FILE = join(this.store, `${index}.index`);
    return gitIn(folder, { GIT_DIR: commonDir, GIT_WORK_TREE: folder, GIT_INDEX_FILE, ...objects });
  }

  /** Keeps a clone's index under this name. git tells a changed file by that file's own time. */
  copyIndex(gitDir: string, name: string): void {
    cpSync(join(gitDir, "index"), join(this.store, `${name}.index`), { preserveTimestamps: true });
  }

  /** The tree of the files in the folder that git does not ignore. */
  async snapshot(): Promise<Pick<Work, "tree" | "repositories">> {
    const { folder, gitDir } = this.checkout;
    const git = this.gitFor(folder, "files");
    const take = async (index: string) => {
      cpSync(index, join(this.store, "files.index"), { preserveTimestamps: true, dereference: true });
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
    return take(join(gitDir, "index")).catch(() => take(join(this.store, "start.index")));
  }

  async find(branch: string): Promise<Work> {
    const { git, trees } = this;
    const { start, prepared } = this.checkout;
    const [files, aside] = await Promise.all([this.snapshot(), this.refs()]);
    let tree = prepared ? await trees.carry(prepared.tree, start, files.tree, "onto") : files.tree;
    const own = aside.get(branch) ?? start;
    const head = aside.get("HEAD") ?? own;
    const fork = await this.forkOf(head, own);
    // An agent that stands elsewhere, as on an old commit, brings along only what it has changed there.
    if (fork !== own) tree = await trees.carry(fork, tree, own, "to");
    const parent = fork === own ? head : own;
    const others = [...aside].filter(([, commit]) => commit !== head && commit !== own);
    const stdin = others.map(([, commit]) => `${commit}\n`).join("");
    const unknown = stdin && (await git(["rev-list", "--stdin", "--not", head, own, "--all"], { stdin }));
    const left = others.filter(([, commit]) => unknown.includes(commit));
    const [[, only] = []] = left.length === 1 ? left : [];
    if (!only || (await trees.changes(start, tree)).length > 0) return { ...files, tree, parent, aside: new Map(left) };
    // All its work is on one other branch, or in the stash, whose third parent has the new files.
    tree = await trees.carry(await this.forkOf(only, own), only, tree, "to");
    const untracked = await commitOf(git, `${only}^3`);
    if (untracked) tree = await trees.carry(await git(["mktree"]), untracked, tree, "to");
    return { ...files, tree, parent, aside: new Map() };
  }

  /** The merge or the like that the agent has begun and not ended. */
  get halfDone(): string | undefined {
    return Object.entries(HALF_DONE).find(([name]) => existsSync(join(this.checkout.gitDir, name)))?.[1];
  }

  /** What the item has written that git ignores. Call it after `find`. */
  async ignored(): Promise<string[]> {
    const { folder, prepared } = this.checkout;
    const list = async (...more: string[]) =>
      entriesOf(await this.gitFor(folder, "files")(["ls-files", "-z", "-oi", "--exclude-standard", ...more]));
    const written = (await list()).filter(
      (path) => (attempt(() => lstatSync(join(folder, path)).ctimeMs) ?? 0) > (prepared?.at ?? Infinity),
    );
    const folders = new Set(written.length > FEW ? await list("--directory") : []);
    const groups = new Map<string, string[]>();
    for (const path of written) {
      let up = dirname(path);
      while (up !== "." && !folders.has(`${up}/`)) up = dirname(up);
      const name = up === "." ? path : `${up}/`;
      groups.set(name, [path, ...(groups.get(name) ?? []).slice(0, FEW)]);
    }
    const names = [...groups].flatMap(([name, paths]) => (paths.length > FEW ? name : paths)).sort();
    return names.length > MOST_IGNORED
      ? [...names.slice(0, MOST_IGNORED), `and ${names.length - MOST_IGNORED} more`]
      : names;
  }

  /** Whether one of these repositories within the folder holds work, as a submodule that is as it came does not. */
  async holdWork(repositories: string[]): Promise<boolean> {
    const { folder, prepared, submodules = [] } = this.checkout;
    for (const [at, submodule] of submodules.entries()) {
      if (!existsSync(join(folder, submodule.path))) continue;
      const git = this.gitFor(join(folder, submodule.path), `submodule-${at}`, submodule);
      if (await git(["ls-files", "--modified", "--others", "--exclude-standard"])) return true;
    }
    const given = [...submodules.map(({ path }) => path), ...(prepared?.repositories ?? [])];
    return repositories.some((path) => !given.includes(path));
  }

  /** A commit of `tree` that comes after all of `parents`, or the parent that is such a commit already. */
  async commit(tree: string, parents: string[], message: string): Promise<string> {
    const { git } = this;
    const [first = "", ...rest] = entriesOf(await git(["merge-base", "--independent", ...parents]), "\n");
    if (rest.length === 0 && tree === (await git(["rev-parse", `${first}^{tree}`]))) return first;
    const args = ["commit-tree", "--no-gpg-sign", ...[first, ...rest].flatMap((parent) => ["-p", parent]), tree];
    return git(args, { stdin: message.replaceAll("\0", ""), env: await identityIn(gitIn(this.checkout.top)) });
  }

  /** The clone's HEAD, branches and stash. Those of a repository that has taken its place are left out. */
  private async refs(): Promise<Map<string, string>> {
    const { gitDir, base } = this.checkout;
    // A worktree that 0.2.0 made has the user's own refs.
    const listed = basename(gitDir) === ".git" ? await this.git(["ls-remote", gitDir], LOCAL).catch(() => "") : "";
    const refs = new Map(
      [...listed.matchAll(/^(\w+)\t(?:refs\/heads\/(.+)|HEAD)$/gm)].map(([, id = "", name]) => [name ?? "HEAD", id]),
    );
    const log = join(gitDir, "logs/refs/stash");
    const stashes = (attempt(() => lstatSync(log).isFile()) && readFileSync(log, "utf8")) || "";
    for (const [, id = ""] of stashes.matchAll(/^\w+ ([\da-f]+) /gm)) refs.set(`stash-${refs.size}`, id);
    const head = refs.get("HEAD");
    return head && !(await this.git(["merge-base", head, base]).catch(() => "")) ? new Map() : refs;
  }

  /** Where the agent's own commits up to `commit` leave those that `own` or the user has. */
  private async forkOf(commit: string, own: string): Promise<string> {
    if (commit === own) return own;
    const listed = await this.git(["rev-list", "--boundary", commit, "--not", own, "--all"]);
    const forks = [...listed.matchAll(/^-(\w+)$/gm)].map(([, id = ""]) => id);
    return forks.includes(own) ? own : (forks[0] ?? commit);
  }
}
