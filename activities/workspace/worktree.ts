// A workspace that is a private clone in the home folder. It has a record beside it, so that every step can be done again after a crash.
import {
  appendFileSync,
  constants,
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  rmSync,
} from "node:fs";
import { basename, isAbsolute, join, relative, resolve } from "node:path";
import { CurfewError, messageOf } from "../../src/core/errors.js";
import { hash } from "../../src/core/hash.js";
import type { CheckRun, WorktreeSaved } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { inTurn } from "../../src/system/wait.js";
import { writeWholeSync } from "../../src/system/whole-file.js";
import { isWithin, realPaths } from "../process/fence.js";
import { baseTests } from "./base-tests.js";
import { claimBranch, leftByAnother, moveBranch } from "./branch.js";
import { cloneInto, initRepository, removeFolder } from "./clone.js";
import { commitOf, entriesOf, gitIn, LOCAL, type Repository } from "./git.js";
import { anyIsNew, type FilePatch, patchesOf, secretsInHistory, summaryOf } from "./patches.js";
import { type Checkout, WorkReader } from "./work.js";
import type { Claim, Copy, Trial, Workspace } from "./workspace.js";

interface WorktreeRecord extends Checkout, Partial<Claim> {
  /** Only in the stages `checked out` and `set up` does the folder hold work. */
  stage: "making" | "checked out" | "set up" | "committed";
  /** What the branch held when the folder last agreed with it. What it has gained since then is the owner's. */
  agreed?: string;
  /** The last check that passed, and on what. */
  passed?: { run: CheckRun; tree: string };
  saved?: WorktreeSaved;
}

const holdsWork = ({ stage, folder }: WorktreeRecord): boolean =>
  stage !== "making" && stage !== "committed" && existsSync(folder);

export class Worktree implements Workspace {
  private readonly path: string;

  constructor(
    private readonly home: string,
    private readonly branch: string,
  ) {
    const name = branch.replace(/^curfew\//, "").replace(/\W+/g, "-");
    this.path = join(
      home,
      "worktrees",
      `${name.replace(/^-/, "").slice(-60)}-${hash(`${home} ${branch}`).slice(0, 8)}`,
    );
  }

  open(source: Repository, claim: Claim, setUp: () => Promise<void>): Promise<void> {
    return inTurn(this.path, async () => {
      let record = this.read();
      if (!record || !holdsWork(record)) record = await this.make(source, claim.origin);
      if (record.top !== source.top)
        throw new CurfewError(`${record.folder} holds work on ${this.branch} of another repository, ${record.top}.`);
      if (claim.origin && record.origin !== claim.origin) throw leftByAnother(`The folder ${record.folder}`);
      record = this.write({ ...record, setup: claim.setup });
      if (record.stage === "set up") return;
      await setUp();
      const files = claim.setup ? await this.hideSetup(record) : { tree: record.start, repositories: [] };
      this.write({ ...record, stage: "set up", prepared: { ...files, at: Date.now() + 1 } });
    });
  }

  folder(path: string, from: string): string {
    return copyIn(this.opened()).folder(path, from);
  }

  fence() {
    return copyIn(this.opened()).fence();
  }

  disarm(): void {
    const { folder, gitDir } = this.opened();
    if (!isWithin(gitDir, folder)) return;
    for (const name of ["config", "commondir"]) rmSync(join(gitDir, name), { recursive: true, force: true });
    copyFileSync(join(storeOf(folder), "clone-config"), join(gitDir, "config"), constants.COPYFILE_EXCL);
  }

  places() {
    const record = this.read();
    return record && { ...record, trial: trialOf(record.folder) };
  }

  tryOut<Result>(work: (trial: Trial) => Promise<Result>): Promise<Result> {
    return inTurn(this.path, async () => {
      const record = this.opened();
      const { reader, tree, tip, parent, from } = await this.gather(record);
      const [top, patches] = [trialOf(record.folder), await patchesOf(reader.trees, from, tree)];
      const borrowed = [storeOf(record.folder), record.gitDir].map((each) => join(each, "objects"));
      const base = await reader.commit(tree, [tip, parent], "The work to check");
      await removeFolder(top);
      await cloneInto(top, { ...record, base }, this.branch, borrowed);
      const git = reader.gitFor(top, "trial");
      const untracked = async () => entriesOf(await git(["ls-files", "-z", "--others"]));
      reader.copyIndex(join(top, ".git"), "trial");
      return work({
        ...copyIn({ ...record, folder: top, gitDir: join(top, ".git") }, borrowed),
        top,
        home: record.folder,
        tree,
        setup: record.setup,
        conflict: conflictIn(reader, patches),
        ignored: () => reader.ignored(),
        pass: (run) => this.write({ ...record, passed: { run, tree } }),
        async baseTests(check, cwd) {
          const undone = await baseTests(reader.trees, from, tree, check, relative(top, cwd), patches);
          const paths = undone.map(({ path }) => path);
          const before = new Set(paths.length > 0 ? await untracked() : []);
          const restore = async () => {
            for (const path of await untracked()) if (!before.has(path)) await removeFolder(join(top, path));
            const source = `--source=${await reader.trees.with(tree, undone, "before")}`;
            const stdin = paths.map((path) => `:(literal)${path}`).join("\0");
            const named = ["--ignore-skip-worktree-bits", "--pathspec-from-file=-", "--pathspec-file-nul"];
            await git(["restore", "--staged", "--worktree", source, ...named], { stdin });
          };
          return { paths, restore };
        },
      }).finally(() => removeFolder(top).catch(() => {}));
    });
  }

  save({ message, done }: Parameters<Workspace["save"]>[0], secrets: string[]): Promise<WorktreeSaved> {
    return inTurn(this.path, async () => {
      let record = this.read();
      if (!record) return { kind: "saved" };
      const { folder } = record;
      if (holdsWork(record)) {
        const work = await this.gather(record).catch(this.unsaved(folder));
        if (done && record.passed && record.passed.tree !== work.tree)
          return { kind: "unchecked", run: record.passed.run };
        record = this.write(await this.publish(record, work, message, secrets).catch(this.unsaved(folder)));
      }
      // What another user has made there, as a container may, cannot be removed, and is no fault of the item's.
      if (record.stage === "committed") await this.remove(record).catch(() => {});
      return record.saved ?? { kind: "saved" };
    });
  }

  forget(): void {
    if (this.read()?.stage === "committed") rmSync(`${this.path}.json`, { force: true });
  }

  /** The item's work, with what the owner has committed to its branch meanwhile. */
  private async gather(record: WorktreeRecord) {
    const tip = (await commitOf(gitIn(record.top), `refs/heads/${this.branch}`)) ?? record.start;
    // 0.2.0 made a worktree of the user's repository, on the branch itself.
    const checkout = record.start ? record : { ...record, start: tip };
    const store = storeOf(record.folder);
    if (!existsSync(store)) await initRepository(store, record, [join(record.commonDir, "objects")], true);
    const reader = new WorkReader(checkout, store);
    const work = await reader.find(this.branch);
    const tree = await reader.trees.carry(record.agreed ?? checkout.start, tip, work.tree, "to");
    const from = await reader.git(["merge-base", record.base, tip]).catch(() => record.base);
    return { ...work, own: work.tree, tree, reader, tip, from };
  }

  private async publish(
    record: WorktreeRecord,
    work: Awaited<ReturnType<Worktree["gather"]>>,
    message: string,
    known: string[],
  ): Promise<WorktreeRecord> {
    const { branch } = this;
    const { folder, gitDir, commonDir } = record;
    const { reader, tip, from } = work;
    const { trees } = reader;
    let patches = await patchesOf(trees, from, work.tree, known);
    const secrets: string[] = [];
    for (const { path, secrets: held } of patches) if (await anyIsNew(trees, held, tip)) secrets.push(path);
    const leaking =
      secrets.length > 0 ? (await trees.changes(tip, work.tree)).filter(({ path }) => secrets.includes(path)) : [];
    const tree = await trees.with(work.tree, leaking, "before");
    if (tree !== work.tree) patches = await patchesOf(trees, from, tree);
    const leaks = async (commit: string) =>
      commit !== tip && anyIsNew(trees, await secretsInHistory(trees, [commit, "--not", "--all"], known), tip);
    // The agent's own commits are kept, unless one has held a secret.
    const commit = await reader.commit(tree, (await leaks(work.parent)) ? [tip] : [tip, work.parent], message);
    const aside = new Map<string, string>();
    for (const [name, id] of work.aside)
      if (!(await leaks(id))) aside.set(`refs/${branch}/${name.replace(/\W+/g, "-")}-${id.slice(0, 7)}`, id);

    const lfs = join(gitDir, "lfs/objects");
    if (existsSync(lfs))
      cpSync(lfs, join(commonDir, "lfs/objects"), { recursive: true, force: false, filter: isNoLink });
    const git = gitIn(record.top);
    const refs = [commit, ...[...aside].map(([ref, id]) => `${id}:${ref}`)];
    await git(
      [
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-prune",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
        storeOf(folder),
        ...refs,
      ],
      LOCAL,
    );
    const ignored = await reader.ignored();
    const kept = secrets.length > 0 || aside.size < work.aside.size || (await reader.holdWork(work.repositories));
    const listed = Object.entries({ ignored, secrets, aside: [...aside.keys()] }).filter(([, list]) => list.length > 0);
    const change = {
      branch,
      commit,
      ...summaryOf(patches),
      ...Object.fromEntries(listed),
      ...(kept && { kept: folder }),
    };
    const saved = { kind: "saved", change, conflict: conflictIn(reader, patches) } as const;
    await moveBranch(
      record,
      branch,
      commit,
      await commitOf(git, `refs/heads/${branch}`).then((now) => now && tip),
      record.origin,
    );
    const agreed = await trees.with(work.own, leaking, "before");
    return { ...record, saved, agreed, stage: kept ? record.stage : "committed" };
  }

  private unsaved(folder: string) {
    return (error: unknown): never => {
      const what = `The changes could not be committed to ${this.branch}, and stay in ${folder}.`;
      throw new CurfewError(`${what} ${messageOf(error)}`);
    };
  }

  /** Notes what `setup` has made, and has the agent's own git leave that alone. */
  private async hideSetup(record: WorktreeRecord) {
    const reader = new WorkReader(record, storeOf(record.folder));
    const made = await reader.gitFor(
      record.folder,
      "start",
    )(["ls-files", "-z", "-o", "--directory", "--exclude-standard"]);
    const patterns = entriesOf(made).map((path) => `\n/${path.replace(/[\\*?[ ]/g, "\\$&")}`);
    appendFileSync(join(record.gitDir, "info/exclude"), `${patterns.join("")}\n`);
    return reader.snapshot();
  }

  private opened(): WorktreeRecord {
    const record = this.read();
    if (record && holdsWork(record)) return record;
    const advice = "Resume its item to make it again.";
    throw new CurfewError(`The worktree of ${clip(this.branch, 200)} is not on this worker's host. ${advice}`);
  }

  private async make(source: Repository, origin: string): Promise<WorktreeRecord> {
    const { home, branch } = this;
    mkdirSync(join(home, "worktrees"), { recursive: true, mode: 0o700 });
    const folder = join(realpathSync(home), "worktrees", basename(this.path));
    const [gitDir, store] = [join(folder, ".git"), storeOf(folder)];
    const earlier = this.read();
    if (earlier) await this.remove(earlier);
    const start = await claimBranch(source, branch, origin);
    const record = this.write({ ...source, folder, gitDir, start, origin, stage: "making" });
    await this.remove(record);
    const submodules = await cloneInto(folder, { ...source, base: start }, branch);
    await initRepository(
      store,
      source,
      [source.commonDir, gitDir].map((each) => join(each, "objects")),
      true,
    );
    copyFileSync(join(gitDir, "config"), join(store, "clone-config"));
    const reader = new WorkReader(record, store);
    reader.copyIndex(gitDir, "start");
    for (const [at, { path }] of submodules.entries()) reader.copyIndex(join(folder, path, ".git"), `submodule-${at}`);
    return this.write({ ...record, submodules, stage: "checked out" });
  }

  private async remove({ folder, gitDir }: WorktreeRecord): Promise<void> {
    for (const path of [gitDir, folder, storeOf(folder), trialOf(folder)]) await removeFolder(path);
  }

  private read(): WorktreeRecord | undefined {
    const path = `${this.path}.json`;
    return existsSync(path) ? (JSON.parse(readFileSync(path, "utf8")) as WorktreeRecord) : undefined;
  }

  private write(record: WorktreeRecord): WorktreeRecord {
    writeWholeSync(`${this.path}.json`, JSON.stringify(record));
    return record;
  }
}

const isNoLink = (path: string): boolean => realpathSync(path) === path;
const storeOf = (folder: string): string => `${folder}.git`;
const trialOf = (folder: string): string => `${folder}-check`;

function copyIn({ folder, gitDir, top, prefix, commonDir, submodules = [] }: Checkout, borrowed: string[] = []): Copy {
  return {
    folder(path, from) {
      const own = join(folder, prefix);
      const [start = from] = realPaths([from]);
      const [usual = resolve(start, path)] = realPaths([resolve(start, path)]);
      if (path === "" || (isWithin(top, usual) && top !== usual)) return own;
      if (isWithin(usual, top) && !isWithin(usual, folder)) return join(folder, relative(top, usual));
      return isAbsolute(path) ? path : resolve(own, path);
    },
    fence() {
      const own = isWithin(gitDir, folder) ? [".git/hooks", ".git/info/exclude", ".git/objects/info"] : [".git"];
      return {
        writable: [folder],
        readable: [commonDir, ...submodules.map((each) => each.commonDir), ...borrowed],
        fixed: [...own, ...submodules.map(({ path }) => `${path}/.git`)].map((path) => join(folder, path)),
      };
    },
  };
}

function conflictIn({ halfDone }: WorkReader, patches: FilePatch[]): string | undefined {
  const paths = patches.filter(({ conflict, binary }) => conflict && !binary).map(({ path }) => path);
  const markers = paths.length > 0 && `Conflict markers are in ${clip(paths.join(", "), 500)}.`;
  return [halfDone && `A ${halfDone} is left half done.`, markers].filter(Boolean).join(" ") || undefined;
}
