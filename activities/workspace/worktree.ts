// Where one item works: a private clone in the home folder. Workflows know only its branch. A record beside it lets each
// method be called again after a crash.
import * as fs from "node:fs";
import { basename, join } from "node:path";
import { CurfewError, messageOf } from "../../src/core/errors.js";
import { hash } from "../../src/core/hash.js";
import type { CheckRun, WorktreeSaved, WorktreeSaving } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { inTurn } from "../../src/system/wait.js";
import { writeWholeSync } from "../../src/system/whole-file.js";
import { claimBranch, leftByAnother, publish, secretsOf } from "./branch.js";
import { type Copy, copyIn, makeTrial, type Trial, trialOf } from "./copy.js";
import type { Repository } from "./git.js";
import { cloneInto, gitOf, makeStore, removeFolder } from "./store.js";
import { type Checkout, editedSubmodules, findWork, snapshot, storeOf, untracked } from "./work.js";

interface WorktreeRecord extends Checkout {
  /** The run that it belongs to, through all its resumes. */
  origin?: string;
  /** Only in the stages `checked out` and `set up` is the folder of use. */
  stage: "making" | "checked out" | "set up" | "committed";
  /** The last check that passed, and on what. */
  passed?: { run: CheckRun; tree: string };
  saved?: WorktreeSaved;
}

/** `lent` are files of the user's checkout that the clone gets if it lacks them, and never commits. */
type Claim = { origin: string; setup?: string; lent?: string[] };

const holdsWork = ({ stage, folder }: WorktreeRecord): boolean =>
  stage !== "making" && stage !== "committed" && fs.existsSync(folder);

export class Worktree {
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

  /** Makes the clone, or takes up the one that is there. `setUp` is run until it has once succeeded. */
  open(source: Repository, claim: Claim, setUp: () => Promise<void>): Promise<void> {
    return inTurn(this.path, async () => {
      let record = this.read();
      if (!record || !holdsWork(record)) record = await this.make(source, claim.origin);
      if (record.top !== source.top)
        throw new CurfewError(`${record.folder} holds work on ${this.branch} of another repository, ${record.top}.`);
      if (claim.origin && record.origin !== claim.origin) throw leftByAnother(`The folder ${record.folder}`);
      record = this.write({ ...record, setup: claim.setup });
      if (record.stage === "set up") return;
      lend(record, claim.lent);
      await setUp();
      const made = claim.setup && record.start ? await noteSetup(record) : {};
      this.write({ ...record, stage: "set up", prepared: { ...made, at: Date.now() } });
    });
  }

  get copy(): Copy {
    return copyIn(this.opened());
  }

  /** Undoes what confined commands have set git up to run. Call it before a program that is not confined works there. */
  disarm(): void {
    const record = this.opened();
    if (!record.start) return;
    for (const name of ["config", "commondir"]) fs.rmSync(join(record.gitDir, name), { recursive: true, force: true });
    fs.copyFileSync(join(storeOf(record), "config"), join(record.gitDir, "config"), fs.constants.COPYFILE_EXCL);
  }

  /** Whether the work, or a commit that the agent has made of it, holds one of `secrets`. */
  leaks(secrets: string[]): Promise<boolean> {
    return inTurn(this.path, async () => {
      const work = await findWork(this.opened(), this.branch);
      const { inTree, inHistory } = await secretsOf(this.opened(), work, secrets);
      return (await inHistory(work.parent)) || (await inTree(work.tree)).secrets.length > 0;
    });
  }

  /** Lends the work to `judge`, which gives what is wrong with it, if anything. */
  tryOut<Fault>(run: CheckRun, judge: (trial: Trial) => Promise<Fault | undefined>): Promise<Fault | undefined> {
    return inTurn(this.path, async () => {
      const record = this.opened();
      const trial = await makeTrial(record, this.branch);
      const fault = await judge(trial).finally(() => removeFolder(trial.top).catch(() => {}));
      if (fault === undefined) this.write({ ...record, passed: { run, tree: trial.tree } });
      return fault;
    });
  }

  /** Puts the work on the branch, without `secrets`. With `done`, work that has changed since its check is not saved yet. */
  save({ message, done }: Omit<WorktreeSaving, "branch">, secrets: string[]): Promise<WorktreeSaved> {
    return inTurn(this.path, async () => {
      let record = this.read();
      if (!record) return { kind: "saved" };
      const { folder, passed, stage } = record;
      const unsaved = (error: unknown): never => {
        const what = `The changes could not be committed to ${this.branch}, and stay in ${folder}.`;
        throw new CurfewError(`${what} ${messageOf(error)}`);
      };
      // What a setup that did not end has made is no work.
      if (stage === "checked out") record = this.write({ ...record, stage: "committed" });
      if (holdsWork(record)) {
        const work = await findWork(record, this.branch).catch(unsaved);
        if (done && passed && passed.tree !== work.tree) return { kind: "unchecked", run: passed.run };
        const { agreed, changed, ...rest } = await publish(record, this.branch, work, message, secrets).catch(unsaved);
        const saved = { kind: "saved", ...rest, untested: changed && !passed } as const;
        record = this.write({ ...record, agreed, saved, stage: rest.change.kept ? stage : "committed" });
      }
      // What another user has made there, as a container may, cannot be removed, and is no fault of the item's.
      if (record.stage === "committed") await remove(record).catch(() => {});
      return record.saved ?? { kind: "saved" };
    });
  }

  /** Drops what is left of a worktree that has been saved. */
  forget(): void {
    if (this.read()?.stage === "committed") fs.rmSync(`${this.path}.json`, { force: true });
  }

  private opened(): WorktreeRecord {
    const record = this.read();
    if (record && holdsWork(record)) return record;
    const advice = "Resume its item to make it again.";
    throw new CurfewError(`The worktree of ${clip(this.branch, 200)} is not on this worker's host. ${advice}`);
  }

  private async make(source: Repository, origin: string): Promise<WorktreeRecord> {
    const { home, branch } = this;
    fs.mkdirSync(join(home, "worktrees"), { recursive: true, mode: 0o700 });
    const folder = join(fs.realpathSync(home), "worktrees", basename(this.path));
    const gitDir = join(folder, ".git");
    await remove(this.read() ?? { ...source, folder, gitDir });
    const start = await claimBranch(source, branch, origin);
    const record = this.write({ ...source, folder, gitDir, start, origin, stage: "making" });
    await makeStore(storeOf(record), source, gitDir);
    const submodules = await cloneInto(folder, storeOf(record), source, { commit: start, branch, index: "start" });
    return this.write({ ...record, submodules, stage: "checked out" });
  }

  read(): WorktreeRecord | undefined {
    const path = `${this.path}.json`;
    return fs.existsSync(path) ? (JSON.parse(fs.readFileSync(path, "utf8")) as WorktreeRecord) : undefined;
  }

  private write(record: WorktreeRecord): WorktreeRecord {
    writeWholeSync(`${this.path}.json`, JSON.stringify(record));
    return record;
  }
}

async function remove(checkout: Checkout): Promise<void> {
  for (const path of [checkout.gitDir, checkout.folder, storeOf(checkout), trialOf(checkout)]) await removeFolder(path);
}

function ignore(checkout: Checkout, paths: string[]): void {
  const patterns = paths.map((path) => `\n/${path.replace(/[\\*?[ ]/g, "\\$&")}\n`).join("");
  for (const each of [checkout.gitDir, storeOf(checkout)]) fs.appendFileSync(join(each, "info/exclude"), patterns);
}

/** Has git ignore the files that `setup` has made, and notes those that it has rewritten. */
async function noteSetup(checkout: Checkout) {
  const made = await untracked(gitOf(storeOf(checkout), checkout.folder, "start"), "-zo", 100);
  ignore(checkout, made);
  return { tree: (await snapshot(checkout)).tree, edited: await editedSubmodules(checkout) };
}

function lend(record: WorktreeRecord, paths: string[] = []): void {
  for (const path of paths) {
    const [from, to] = [join(record.top, path), join(record.folder, path)];
    if (!record.start || !fs.existsSync(from) || fs.existsSync(to)) continue;
    ignore(record, [path]);
    fs.cpSync(from, to, { recursive: true, dereference: true });
  }
}
