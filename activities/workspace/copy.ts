// The places where an item's commands run: its own clone, and a fresh one for each check.
import { isAbsolute, join, relative, resolve } from "node:path";
import { isWithin, realPaths } from "../process/fence.js";
import { baseTests } from "./base-tests.js";
import { entriesOf } from "./git.js";
import { patchesOf } from "./patches.js";
import { cloneInto, gitOf, removeFolder } from "./store.js";
import { type Checkout, conflictIn, findWork, storeOf } from "./work.js";

export type Copy = ReturnType<typeof copyIn>;
export type Trial = Awaited<ReturnType<typeof makeTrial>>;

export const trialOf = ({ folder }: Checkout): string => `${folder}-check`;

/** `borrowed` are the further git directories that its git reads. */
export function copyIn(checkout: Checkout, folder = checkout.folder, borrowed: string[] = []) {
  const { top, prefix, commonDir, start, submodules = [] } = checkout;
  return {
    /** Where a `working_dir` leads. `path` is as written, and `from` is where it would start with no worktree. */
    folder(path: string, from: string): string {
      const own = join(folder, prefix);
      const [start = from] = realPaths([from]);
      const [usual = resolve(start, path)] = realPaths([resolve(start, path)]);
      if (path === "" || (isWithin(top, usual) && top !== usual)) return own;
      if (isWithin(usual, top) && !isWithin(usual, folder)) return join(folder, relative(top, usual));
      return isAbsolute(path) ? path : resolve(own, path);
    },
    /** What a confined command needs of it. */
    fence() {
      const own = start ? [".git/hooks", ".git/info/exclude", ".git/objects/info"] : [".git"];
      return {
        writable: [folder],
        readable: [commonDir, ...submodules.map((each) => each.commonDir), ...borrowed],
        fixed: [...own, ...submodules.map(({ path }) => `${path}/.git`)].map((path) => join(folder, path)),
      };
    },
  };
}

/** Clones the item's work as it would be committed. */
export async function makeTrial(checkout: Checkout, branch: string) {
  const [top, store] = [trialOf(checkout), storeOf(checkout)];
  const { trees, tree, tip, parent, from } = await findWork(checkout, branch);
  const patches = await patchesOf(trees, from, tree);
  const commit = await trees.commit(tree, tip, parent, "The work to check");
  const borrowed = [store, checkout.gitDir];
  await removeFolder(top);
  await cloneInto(top, store, checkout, { commit, branch, index: "trial", borrowed });
  const git = gitOf(store, top, "trial");
  const untracked = async () =>
    entriesOf((await git(["ls-files", "-zo", "--directory"])) + (await git(["ls-files", "-zo"])));
  return {
    ...copyIn(checkout, top, borrowed),
    top,
    checkout,
    tree,
    conflict: conflictIn(checkout, patches),
    /** Call it once the clone is set up. `restore` puts the base's tests in place, and clears away what a check has made. */
    async baseTests(check: string, cwd: string) {
      const undone = await baseTests(git, from, patches, check, relative(top, cwd));
      const paths = undone.map(({ path }) => path);
      const before = new Set(paths.length > 0 ? await untracked() : []);
      const restore = async () => {
        for (const path of await untracked()) if (!before.has(path)) await removeFolder(join(top, path));
        const source = `--source=${await trees.with(tree, undone, "before")}`;
        const named = ["--ignore-skip-worktree-bits", "--pathspec-from-file=-", "--pathspec-file-nul"];
        const stdin = paths.map((path) => `:(literal)${path}`).join("\0");
        await git(["restore", "--staged", "--worktree", source, ...named], { stdin });
      };
      return { paths, restore };
    },
  };
}
