import type { CheckRun, WorktreeSaved, WorktreeSaving } from "../../src/core/stored/index.js";
import type { Fence } from "../process/fence.js";
import type { Repository } from "./git.js";

/** A copy of the repository in which commands can run. */
export interface Copy {
  /** Where a `working_dir` leads. `path` is as written, and `from` is where it would start with no workspace. */
  folder(path: string, from: string): string;
  /** What a confined command needs of it. */
  fence(): Pick<Fence, "writable" | "readable" | "fixed">;
}

/** Whose workspace it is: the run, through all its resumes. `setup` is the digest of the file's `worktree`, if that has one. */
export interface Claim {
  origin: string;
  setup?: string;
}

/** A fresh clone of the item's work as it would be committed. */
export interface Trial extends Copy, Pick<Claim, "setup"> {
  /** The clone's folder, and the agent's. */
  top: string;
  home: string;
  tree: string;
  /** Says what merge is left half done, or which files have conflict markers. */
  conflict?: string;
  /** What the item has written that git ignores. */
  ignored(): Promise<string[]>;
  /**
   * Call it once the clone is set up. It gives the files that have the base's version in the check's second run, and
   * `restore`, which puts those in place and clears away what the first run made.
   */
  baseTests(check: string, cwd: string): Promise<{ paths: string[]; restore(): Promise<void> }>;
  /** The check has passed. */
  pass(run: CheckRun): void;
}

/** Where one item works, apart from all others. Workflows know only its branch. Each method can be called again after a crash. */
export interface Workspace extends Copy {
  /** Makes the workspace, or takes up the one that is there. `setUp` is run until it has once succeeded. */
  open(source: Repository, claim: Claim, setUp: () => Promise<void>): Promise<void>;
  /** Undoes what confined commands have set git up to run. Call it before a program that is not confined works there. */
  disarm(): void;
  tryOut<Result>(work: (trial: Trial) => Promise<Result>): Promise<Result>;
  /** The folders in which its processes run: the agent's, the trial's, and the user's checkout. */
  places(): { folder: string; trial: string; top: string } | undefined;
  /** Puts the work on the branch, without `secrets`. With `done`, work that has changed since its check is not saved yet. */
  save(saving: Omit<WorktreeSaving, "branch">, secrets: string[]): Promise<WorktreeSaved>;
  /** Drops what is left of a workspace that has been saved. */
  forget(): void;
}
