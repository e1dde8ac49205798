import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { ApplicationFailure } from "@temporalio/common";
import { attempt } from "../../src/core/errors.js";
import { hash } from "../../src/core/hash.js";
import { isDistinct, textOf } from "../../src/core/secrets.js";
import type { WorktreeOpening, WorktreeSaved, WorktreeSaving } from "../../src/core/stored/index.js";
import type { HeldWorktree } from "../../src/settings/served.js";
import { runFile } from "../../src/system/run-files.js";
import { projectSettings } from "../agents/launch.js";
import { ownerOf } from "../common/lifetimes.js";
import { endProcessesIn } from "../process/groups.js";
import { faultOfCommand } from "../session/trial.js";
import { existingFolder } from "../worker/held.js";
import type { Resources } from "../worker/resources.js";
import { trialOf } from "../workspace/copy.js";
import { sourceOf } from "../workspace/git.js";
import type { Worktree } from "../workspace/worktree.js";
import { findStep } from "./held-step.js";

type Render = (template: HeldWorktree["repo"]) => string;
type Scope = [run: string, origin: string, ...basis: string[]];

/**
 * The repository of a worktree, and the commit that its base stood for when `scope` first asked. That is kept among the
 * run's files, so that neither a crash nor what the user does in their checkout moves it.
 */
export async function fixedSource(resources: Resources, scope: Scope, held: HeldWorktree, render = String as Render) {
  const { cwd, home } = resources;
  const repo = held.repo === "" ? cwd : existingFolder(render(held.repo).trim(), held.origin.dir, "worktree's repo");
  const base = (held.base && render(held.base).trim()) || undefined;
  const [path, key] = [runFile(home, scope[0], "bases"), hash(JSON.stringify([scope, repo, base]))];
  const fixed = () => attempt(() => new RegExp(`^${key} (\\w+)$`, "m").exec(readFileSync(path, "utf8"))?.[1]);
  const source = await sourceOf(repo, fixed() ?? base);
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  if (!fixed()) appendFileSync(path, `${key} ${source.base}\n`);
  return { ...source, base: fixed() ?? source.base };
}

export async function openWorktree(resources: Resources, opening: WorktreeOpening, signal: AbortSignal) {
  const { file, branch, group, seconds, origin, basis = [], root = "" } = opening;
  const { home, held, render } = await findStep(resources, "worktrees", file, opening.worktree);
  const source = await fixedSource(resources, [root, origin ?? group, ...basis], held, render);
  // A setup often copies the checkout's `.env`.
  await resources.envFiles.learn(source.top);

  signal.throwIfAborted();
  const lent = home.settings.models.agents?.size ? projectSettings(source.top) : undefined;
  const claim = { lent, origin: origin ?? "", setup: held.setup && opening.worktree.digest };
  await home.workspace(branch).open(source, claim, async () => {
    if (held.setup === undefined) return;
    const call = { ...(await home.workplace({ branch }, true)), signal, owner: resources.lifetimes.ownerOf(opening) };
    const fault = await faultOfCommand(resources, held.setup, { ...call, seconds });
    if (fault) throw ApplicationFailure.nonRetryable(`The worktree's setup failed.\n${fault.text}`, "ExecutionError");
  });
  return { kind: "opened" } as const;
}

/** The texts that must reach no branch. After a crash, this worker has yet to learn those in env files. */
export async function knownSecrets({ secrets, envFiles }: Resources, worktree: Worktree): Promise<string[]> {
  const record = worktree.read();
  for (const folder of record ? [record.top, record.folder] : []) await envFiles.learn(folder);
  return secrets.all.map(textOf).filter((text) => isDistinct(text) && !text.includes("\n"));
}

export async function saveWorktree(resources: Resources, saving: WorktreeSaving): Promise<WorktreeSaved> {
  const { registry, lifetimes, secrets } = resources;
  const workspace = registry.own.workspace(saving.branch);
  const record = workspace.read();
  if (!record) return { kind: "saved" };
  const { folder } = record;
  const ending = [folder, trialOf(record)].map(endProcessesIn);
  await Promise.all([lifetimes.closed(ownerOf(saving)), registry.release(folder), ...ending]);
  const known = await knownSecrets(resources, workspace);
  const saved = await workspace.save({ ...saving, message: secrets.hide(saving.message) }, known);
  lifetimes.ownerOf(saving).whenClosed(() => workspace.forget());
  return saved.kind === "saved" ? secrets.hideWhole(saved) : saved;
}
