// Makes one git tree of another, with no checkout.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { succeeds } from "../../src/system/wait.js";
import type { Git } from "./git.js";

/** Where a path has no file. */
const NO_FILE = "000000";

/** How a path differs between two trees. Each side is a mode and an object's id. */
export type TreeChange = Awaited<ReturnType<Trees["changes"]>>[number];

export const isFile = (side: string): boolean => !side.startsWith(NO_FILE);

export class Trees {
  /** `git` has an index of its own, and `scratch` is a folder for files. */
  constructor(
    readonly git: Git,
    readonly scratch: string,
  ) {}

  async changes(from: string, to: string) {
    const raw = await this.git(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to]);
    return [...raw.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g)].map(([, was, is, old, now, path = ""]) => ({
      path,
      before: `${was} ${old}`,
      after: `${is} ${now}`,
    }));
  }

  /** `tree`, with each of these paths as one side of its change has it. */
  async with(tree: string, changes: TreeChange[], side: "before" | "after"): Promise<string> {
    if (changes.length === 0) return tree;
    await this.git(["read-tree", tree]);
    await this.put(changes, side);
    return this.git(["write-tree"]);
  }

  /** Makes the change `from` → `to` in `onto`. Where the two cannot both stand, the file is as `winner` has it. */
  async carry(from: string, to: string, onto: string, winner: "to" | "onto"): Promise<string> {
    const wanted = from === to ? [] : await this.changes(from, to);
    if (wanted.length === 0) return onto;
    const own = new Map((await this.changes(from, onto)).map((change) => [change.path, change]));
    await this.git(["read-tree", onto]);
    const [whole, kept] = [wanted.filter(({ path }) => !own.has(path)), [] as TreeChange[]];
    const patch = join(this.scratch, "patch");
    const diff = ["diff-tree", "-p", "--full-index", `--output=${patch}`, from, to];
    for (const change of wanted) {
      const other = own.get(change.path);
      if (!other || other.after === change.after) continue;
      await this.git([...diff, "--", `:(literal)${change.path}`]);
      if (await succeeds(this.git(["apply", "--cached", "--3way", "--whitespace=nowarn", patch]))) continue;
      kept.push(winner === "to" ? change : other);
    }
    rmSync(patch, { force: true });
    await this.put([...whole, ...kept], "after");
    return this.git(["write-tree"]);
  }

  /** A commit of `tree` that comes after both commits, or the one of them that is such a commit already. */
  async commit(tree: string, one: string, other: string, message: string): Promise<string> {
    const { git } = this;
    const parents = one === other ? [one] : (await git(["merge-base", "--independent", one, other])).split("\n");
    const [first = "", second] = parents;
    if (!second && tree === (await git(["rev-parse", `${first}^{tree}`]))) return first;
    const args = ["commit-tree", "--no-gpg-sign", ...parents.flatMap((parent) => ["-p", parent]), tree];
    return git(args, { stdin: message.replaceAll("\0", "") });
  }

  private async put(changes: TreeChange[], side: "before" | "after"): Promise<void> {
    const stdin = changes.map((change) => `${change[side]}\t${change.path}\0`).join("");
    await this.git(["update-index", "-z", "--index-info"], { stdin });
  }
}
