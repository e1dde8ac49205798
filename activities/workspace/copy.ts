// The places where an item's commands run: its own clone, and a fresh one for each check.
import { isAbsolute, join, relative, resolve } from "node:path";
import { isWithin, realPaths } from "../process/fence.js";
import { baseTests, isTest } from "./base-tests.js";
import { entriesOf } from "./git.js";
import { patchesOf } from "./patches.js";
import { cloneInto, gitOf, removeFolder } from "./store.js";
import type { TreeChange } from "./trees.js";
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

/** The item's work as it would be committed, for fresh clones of it. */
export async function makeTrial(checkout: Checkout, branch: string) {
  const [top, store] = [trialOf(checkout), storeOf(checkout)];
  const { trees, tree, tip, parent, from } = await findWork(checkout, branch);
  const patches = await patchesOf(trees, from, tree);
  const commit = await trees.commit(tree, tip, parent, "The work to check");
  const [borrowed, git] = [[store, checkout.gitDir], gitOf(store, top, "trial")];
  return {
    ...copyIn(checkout, top, borrowed),
    top,
    checkout,
    tree,
    conflict: conflictIn(checkout, patches),
    async clone() {
      await removeFolder(top);
      await cloneInto(top, store, checkout, { commit, branch, index: "trial", borrowed });
    },
    /** What differs from the base's tests: by the ticket's change, or by what has since been run in the clone. */
    async baseTests(check: string, cwd: string) {
      const { undone, belongs } = await baseTests(git, from, patches, check, relative(top, cwd));
      // What the base's own setup rewrites is as the user wants it.
      const ready = checkout.start === from && checkout.prepared?.tree;
      const own = new Set((ready ? await trees.changes(from, ready) : []).map(({ path }) => path));
      const touched = async (which: string) =>
        entriesOf(await git(["ls-files", which, "--exclude-standard"])).filter(
          (path) => belongs(path) && !own.has(path),
        );
      const restore = async (paths: string[]) => {
        const source = `--source=${await trees.with(tree, undone, "before")}`;
        const named = ["--ignore-skip-worktree-bits", "--pathspec-from-file=-", "--pathspec-file-nul"];
        const stdin = paths.map((path) => `:(literal)${path}`).join("\0");
        if (stdin) await git(["restore", "--staged", "--worktree", source, ...named], { stdin });
      };
      // A setup may build the tests, so those go back before it. The rest may name a new dependency, so that goes back after.
      const isEarly = ({ path }: TreeChange) => isTest(path) && !/(requirements|package)[^/]*$/.test(path);
      return {
        changed: async () => [...new Set([...undone.map(({ path }) => path), ...(await touched("-zmo"))])],
        beforeSetup: () => restore(undone.filter(isEarly).map(({ path }) => path)),
        async afterSetup() {
          const made = await touched("-zo");
          if (made.length > 0) await git(["clean", "--force", "--", ...made.map((path) => `:(literal)${path}`)]);
          await restore([
            ...undone.filter((each) => !isEarly(each)).map(({ path }) => path),
            ...(await touched("-zm")),
          ]);
        },
      };
    },
  };
}
