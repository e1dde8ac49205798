// An item's branch in the user's repository: who may build on it, and how the work gets there.
import { cpSync, existsSync, lstatSync, rmSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { attempt, CurfewError, messageOf } from "../../src/core/errors.js";
import type { Change } from "../../src/core/stored/index.js";
import { succeeds } from "../../src/system/wait.js";
import { commitOf, entriesOf, gitIn, LOCAL, type Repository } from "./git.js";
import { anyIsNew, heldIn, patchesOf, secretsInHistory, summaryOf } from "./patches.js";
import { type Checkout, conflictIn, editedSubmodules, halfDoneIn, ignoredIn, storeOf, type Work } from "./work.js";

const FETCH = ["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules"];

export function leftByAnother(what: string): CurfewError {
  return new CurfewError(`${what} holds the work of another run with this id. Remove it, or give this run another id.`);
}

/** The commit that the item starts from: its branch's if the run `origin` made that, and otherwise the base. */
export async function claimBranch(source: Repository, branch: string, origin: string): Promise<string> {
  const { base } = source;
  const git = gitIn(source.top);
  const tip = await commitOf(git, `refs/heads/${branch}`);
  const messages = tip && (await git(["log", "--format=%h %B", `${base}..${tip}`]));
  if (tip && messages) {
    // The reflog outlasts an owner's rebase, and the messages outlast a fetch to another host.
    if (`${messages} ${await git(["log", "-g", "--format=%gs", `refs/heads/${branch}`])}`.includes(origin)) return tip;
    throw leftByAnother(`The branch ${branch}`);
  }
  await moveBranch(source, branch, tip, base, origin).catch((error) => {
    const advice = /exists; cannot create/.test(messageOf(error)) ? " Rename the branch that is in the way." : "";
    throw new CurfewError(`The branch ${branch} could not be made. ${messageOf(error)}${advice}`);
  });
  return base;
}

/** A checkout that is on the branch moves too, as with `git pull`. If its edits are in the way, it stays, on no branch. */
async function moveBranch(source: Repository, branch: string, from: string | undefined, to: string, origin = "") {
  const [git, ref, note] = [gitIn(source.top), `refs/heads/${branch}`, `curfew ${origin}`];
  // Only a curfew that was killed leaves this lock.
  attempt(() => rmSync(join(source.commonDir, `${ref}.lock`)));
  const checkout = from && from !== to && (await git(["for-each-ref", "--format=%(worktreepath)", ref]));
  if (checkout) {
    const owner = gitIn(checkout, { GIT_REFLOG_ACTION: note });
    const merge = ["merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", to];
    if (await succeeds(owner(merge))) return;
    await succeeds(owner(["update-ref", "--no-deref", "HEAD", from]));
  }
  await git(["update-ref", "--create-reflog", "-m", note, ref, to, from ?? ""]);
}

/** Finds which files and commits of the work hold one of `texts`. */
export async function secretsOf(checkout: Checkout, { trees, tip, from }: Work, texts: string[]) {
  const large = [storeOf(checkout), checkout.gitDir].map((each) => join(each, "lfs/objects")).filter(existsSync);
  const known = [...texts];
  // A commit names a file of git-lfs by its hash, so that stands for a secret in it.
  for (const folder of texts.length > 0 ? large : []) {
    const git = gitIn(folder, { GIT_DIR: storeOf(checkout) });
    const found = await git(["grep", "--no-index", "-lzF", "-f", "-"], { stdin: texts.join("\n") }).catch(() => "");
    known.push(...entriesOf(found).map((path) => basename(path)));
  }
  const inTree = async (tree: string) => {
    const [patches, secrets] = [await patchesOf(trees, from, tree, known), [] as string[]];
    for (const { path, secrets: held } of patches) if (await anyIsNew(trees, held, tip)) secrets.push(path);
    return { patches, secrets };
  };
  const inHistory = async (commit: string) =>
    commit !== tip && anyIsNew(trees, await secretsInHistory(trees, [commit, "--not", "--all"], known), tip);
  return { large, known, inTree, inHistory };
}

/** Puts the work on the branch, less the files and the commits that hold one of `texts`. */
export async function publish(checkout: Checkout, branch: string, work: Work, message: string, texts: string[]) {
  const { trees, tip, from } = work;
  const { large, known, inTree, inHistory } = await secretsOf(checkout, work, texts);
  const whole = await inTree(work.tree);
  const { secrets } = whole;
  const since = secrets.length > 0 ? await trees.changes(tip, work.tree) : [];
  const leaking = since.filter(({ path }) => secrets.includes(path));
  const tree = await trees.with(work.tree, leaking, "before");
  const { patches, secrets: left } = tree === work.tree ? whole : await inTree(tree);
  // A name that is not UTF-8 cannot be given back to git.
  if (left.length > 0) throw new CurfewError(`A secret is in ${left.join(", ")}, which cannot be left out.`);
  const commit = await trees.commit(tree, tip, (await inHistory(work.parent)) ? tip : work.parent, message);
  const aside = new Map<string, string>();
  for (const [name, id] of work.aside) {
    const shown = heldIn(name, known).length > 0 ? "branch" : name.replace(/ \d+$/, "").replace(/\W+/g, "-");
    if (!(await inHistory(id))) aside.set(`refs/${branch}/${shown}-${id.slice(0, 7)}`, id);
  }

  for (const folder of large) {
    const to = (path: string) => join(checkout.commonDir, "lfs/objects", relative(folder, path));
    const isNew = (path: string) =>
      lstatSync(path).isDirectory() || (lstatSync(path).isFile() && !existsSync(to(path)));
    cpSync(folder, to(folder), { recursive: true, filter: (path) => isNew(path) && !known.includes(basename(path)) });
  }
  const refs = [...aside].map(([ref, id]) => `${id}:${ref}`);
  await gitIn(checkout.top)([...FETCH, storeOf(checkout), commit, ...refs], LOCAL);
  const change: Change = { branch, commit, base: from, ...summaryOf(patches) };
  const lists = { ignored: await ignoredIn(checkout), aside: [...aside.keys()], secrets };
  Object.assign(change, Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0)));
  const linked = patches.flatMap(({ path, after }) => (after.startsWith("160000") ? path : []));
  const inner = [...new Set([...linked, ...(await editedSubmodules(checkout))])].join(", ");
  const [holds] = [
    secrets.length > 0 && "a secret",
    aside.size < work.aside.length && "a secret on another branch or in the stash",
    halfDoneIn(checkout) && `a ${halfDoneIn(checkout)} that is half done`,
    inner && "the work in a submodule",
    work.repositories.some((path) => !checkout.submodules?.some((each) => each.path === path)) && "another repository",
  ].filter(Boolean);
  if (holds) Object.assign(change, { kept: checkout.folder, holds });
  await moveBranch(checkout, branch, work.last, commit);
  const unsent = inner ? `It has changed the submodule ${inner}, whose files the branch cannot hold.` : undefined;
  const agreed = await trees.with(work.own, leaking, "before");
  return { change, doubt: conflictIn(checkout, patches) ?? unsent, changed: commit !== tip, agreed };
}
