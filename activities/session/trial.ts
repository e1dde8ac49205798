// The check of an item that has a worktree: in a fresh clone of what it would commit, and again with the base's tests.
import type { CheckRun } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { endProcessesIn } from "../process/groups.js";
import { failureOfCommand, type ShellCall } from "../process/shell.js";
import { fileChanged } from "../worker/held.js";
import type { Integrations } from "../worker/integrations.js";
import type { Resources } from "../worker/resources.js";
import type { Trial } from "../workspace/workspace.js";

type Texts = { text: string; brief: string };

/** Runs one of the user's own commands, a check or a `setup`, and gives what to say if it fails. */
export async function failureIn(
  resources: Resources,
  line: string,
  place: Omit<ShellCall, "secrets">,
  seconds?: number,
) {
  const call = { ...place, secrets: resources.secrets.all };
  const failure = await failureOfCommand(line, call, (text) => resources.envFiles.hide(call.folder, text), seconds);
  if (failure) resources.registry.warnOfWithheld(call);
  return failure;
}

/** `run.check` is the command. */
export async function failureOfTrial(
  resources: Resources,
  home: Integrations,
  trial: Trial,
  run: CheckRun,
  signal: AbortSignal,
): Promise<(Texts & { doubt?: "tests" | "conflict" }) | undefined> {
  const { lifetimes } = resources;
  const setup = trial.setup && home.served?.worktrees.get(trial.setup)?.setup;
  if (trial.setup && setup === undefined) throw fileChanged(run.file?.name ?? "", "worktree");
  // The clone's sandbox, and all that runs in it, ends with the clone.
  const enders: (() => unknown)[] = [() => endProcessesIn(trial.top)];
  const owner = {
    id: `${lifetimes.ownerOf(run).id} ${crypto.randomUUID()}`,
    whenClosed: (end: () => unknown) => void enders.push(end),
  };
  const attempt = async (line: string, atTop = false) =>
    failureIn(resources, line, { ...(await home.workplace(run, atTop, trial)), signal, owner });
  // The agent can mend only its own files, so paths are shown as those.
  const told = (lead: (string | undefined)[], { text, brief }: Texts): Texts => {
    const whole = (words: string) => [...lead, words.replaceAll(trial.top, trial.home)].filter(Boolean).join("\n");
    return { text: whole(text), brief: whole(brief) };
  };
  try {
    const unready = setup && (await attempt(setup, true));
    const old = await trial.baseTests(run.check, (await home.workplace(run, false, trial)).folder);
    const failure = unready || (await attempt(run.check));
    const { conflict } = trial;
    if (failure)
      return told(
        [conflict, ignoredNote(await trial.ignored()), unready ? "The worktree's setup fails in a fresh clone." : ""],
        failure,
      );
    if (conflict) return { text: conflict, brief: conflict, doubt: "conflict" };
    if (old.paths.length === 0) return undefined;
    await old.restore();
    const again = await attempt(run.check);
    const lead = `The check passes, but fails with these files as the base has them: ${clip(old.paths.join(", "), 1000)}`;
    return again && { ...told([lead], again), doubt: "tests" };
  } finally {
    await Promise.allSettled(enders.map(async (end) => end()));
  }
}

function ignoredNote(paths: string[]): string | undefined {
  if (paths.length === 0) return undefined;
  return (
    `The check ran in a fresh clone, which lacks these, since git ignores them: ${clip(paths.join(", "), 1000)}\n` +
    "If it needs a source file among them, use `git add -f`. What is installed or built must come from the worktree's setup."
  );
}
