// The user's own commands that judge work: a check, a `setup`, and both in a fresh clone of what an item would commit.
import type { CheckRun } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { withheldNote } from "../process/environment.js";
import { excerptOf } from "../process/excerpt.js";
import { endProcessesIn } from "../process/groups.js";
import { runProcess } from "../process/index.js";
import { exitNote, type ShellCall, shellProcess, withRefusals } from "../process/shell.js";
import { fileChanged } from "../worker/held.js";
import type { Resources } from "../worker/resources.js";
import type { Trial } from "../workspace/copy.js";
import { ignoredIn } from "../workspace/work.js";

/** What an agent reads of a failure, and the shorter text that a stop quotes. */
export type Fault = { text: string; brief: string; doubt?: "tests" | "conflict" };
type CommandCall = Omit<ShellCall, "secrets"> & { seconds?: number; stdin?: string };
type Given = Pick<CommandCall, "signal" | "stdin">;

export function faultOf(output: string, whole = (excerpt: string) => excerpt): Fault {
  return { text: whole(excerptOf(output, 6000)), brief: whole(excerptOf(output, 1400)) };
}

const lines = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join("\n");

/** Runs a command to its end. If it fails, gives the lines that say why, with no secret in them. */
export async function faultOfCommand(resources: Resources, line: string, place: CommandCall) {
  const call = { ...place, secrets: resources.secrets.all };
  const command = await shellProcess(line, call, call.seconds);
  const { stdout, exitCode, timedOut } = await runProcess({ ...command, maxBytes: undefined, stdin: call.stdin });
  if (exitCode === 0 && !timedOut) return undefined;
  resources.registry.warnOfWithheld(call);
  const texts = [line.trim(), withRefusals({ text: stdout }, command.refusals).text] as const;
  await resources.envFiles.learn(call.folder, texts.join("\n"));
  const [shown, output] = resources.secrets.hide(texts);
  const note = timedOut ? `[timed out after ${call.seconds} s]` : exitNote(exitCode);
  return faultOf(output, (excerpt) => lines(`$ ${shown}`, excerpt, withheldNote(call, `${line} ${stdout}`), note));
}

/** Runs `setup` and the check in a fresh clone, and then in another that has the base's tests. */
export async function faultOfTrial(resources: Resources, trial: Trial, run: CheckRun, given: Given) {
  const { signal, stdin } = given;
  const { check, home } = resources.registry.check(run.check, run);
  const { checkout, conflict } = trial;
  const setup = checkout.setup && home.served?.worktrees.get(checkout.setup)?.setup;
  if (checkout.setup && setup === undefined) throw fileChanged(run.file?.name ?? "", "worktree");
  const told = (lead: string, { text, brief }: Fault, doubt?: Fault["doubt"]): Fault => {
    // The agent can mend only its own files, so paths are shown as those.
    const whole = (words: string) => resources.secrets.hide(lines(lead, words.replaceAll(trial.top, checkout.folder)));
    return { text: whole(text), brief: whole(brief), doubt };
  };
  const placeOf = (atTop = false) => home.workplace(run, atTop, trial);
  const attempt = async (tests?: Awaited<ReturnType<Trial["baseTests"]>>) => {
    // The clone's sandbox, and all that runs in it, ends with the clone.
    const enders: (() => unknown)[] = [() => endProcessesIn(trial.top)];
    const call = { signal, owner: { id: crypto.randomUUID(), whenClosed: (end: () => unknown) => enders.push(end) } };
    try {
      await trial.clone();
      await tests?.beforeSetup();
      const unready = setup && (await faultOfCommand(resources, setup, { ...(await placeOf(true)), ...call }));
      if (unready) return told("The worktree's setup fails in a fresh clone.", unready);
      await tests?.afterSetup();
      return await faultOfCommand(resources, String(check), { ...(await placeOf()), ...call, stdin });
    } finally {
      await Promise.allSettled(enders.map(async (end) => end()));
    }
  };
  const fault = await attempt();
  if (fault) return told(lines(conflict, await ignoredNote(trial)), fault);
  if (conflict) return told("", faultOf(conflict), "conflict");
  const tests = await trial.baseTests(String(check), (await placeOf()).folder);
  const files = clip((await tests.changed()).join(", "), 1000);
  const again = files ? await attempt(tests) : undefined;
  return again && told(`The check passes, but fails with these files as the base has them: ${files}`, again, "tests");
}

async function ignoredNote({ checkout }: Trial): Promise<string> {
  const paths = clip((await ignoredIn(checkout)).join(", "), 1000);
  const advice = "Add a source file with `git add -f`. What is installed or built must come from the worktree's setup.";
  return paths && `It ran in a fresh clone, which lacks these, since git ignores them: ${paths}\n${advice}`;
}
