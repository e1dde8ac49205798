// An item's branch in the user's repository, which is all that curfew changes there.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { CurfewError, messageOf } from "../../src/core/errors.js";
import { attempt } from "../../src/system/errors.js";
import { identityIn } from "./clone.js";
import { commitOf, gitIn, isAncestor, type Repository, succeeds } from "./git.js";

export function leftByAnother(what: string): CurfewError {
  return new CurfewError(`${what} holds the work of another run with this id. Remove it, or give this run another id.`);
}

/** The commit that the item starts from: its branch's if this run made that, and otherwise the base. */
export async function claimBranch(source: Repository, branch: string, origin: string): Promise<string> {
  const { base } = source;
  const [git, ref] = [gitIn(source.top), `refs/heads/${branch}`];
  const tip = await commitOf(git, ref);
  if (!tip || (await isAncestor(git, tip, base))) {
    await moveBranch(source, branch, base, tip, origin).catch((error) => {
      const advice = /exists; cannot create/.test(messageOf(error)) ? " Rename the branch that is in the way." : "";
      throw new CurfewError(`The branch ${branch} could not be made. ${messageOf(error)}${advice}`);
    });
    return base;
  }
  // The reflog outlasts an owner's rebase, and the messages outlast a fetch to another host.
  const [log, messages] = await Promise.all([
    git(["log", "-g", "--format=%gs", ref]),
    git(["log", "--format=%B", `${base}..${tip}`]),
  ]);
  if (`${log}${messages}`.includes(origin)) return tip;
  throw leftByAnother(`The branch ${branch}`);
}

/**
 * Moves the branch forward. A checkout that is on it moves too, as with `git pull`. If the owner's edits are in the
 * way, that checkout stays at its commit, on no branch.
 */
export async function moveBranch(source: Repository, branch: string, to: string, from?: string, origin = "") {
  const [git, ref] = [gitIn(source.top), `refs/heads/${branch}`];
  const [identity, checkouts] = await Promise.all([identityIn(git), git(["worktree", "list", "--porcelain"])]);
  const note = `curfew ${origin}`;
  const env = { ...identity, GIT_REFLOG_ACTION: note };
  // Only a curfew that was killed leaves this lock.
  attempt(() => rmSync(join(source.commonDir, `${ref}.lock`)));
  const using = checkouts.split("\n\n").find((lines) => lines.split("\n").includes(`branch ${ref}`));
  const owner = using && gitIn(/^worktree (.+)/.exec(using)?.[1] ?? "");
  if (owner && from && from !== to) {
    const merge = ["merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", to];
    if (await succeeds(owner(merge, { env }))) return;
    await succeeds(owner(["update-ref", "--no-deref", "HEAD", from], { env }));
  }
  await git(["update-ref", "--create-reflog", "-m", note, ref, to, from ?? ""], { env });
}
