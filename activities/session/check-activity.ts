import { createHash } from "node:crypto";
import { lstat } from "node:fs/promises";
import { messageOf } from "../../src/core/errors.js";
import { withoutNoise } from "../../src/core/guards/noise.js";
import { hash } from "../../src/core/hash.js";
import type { Json } from "../../src/core/json.js";
import type { CheckOutcome, CheckRun } from "../../src/core/stored/index.js";
import type { Check } from "../../src/tools/types.js";
import { confine, withFile } from "../tools/builtin/paths.js";
import { walk } from "../tools/builtin/walk.js";
import type { Resources } from "../worker/resources.js";
import { confirmTask } from "../worker/task.js";
import { callsIn, entriesBefore } from "./past.js";
import { type Fault, faultOf, faultOfCommand, faultOfTrial } from "./trial.js";

const MOST_FILES = 50_000;
const MOST_BYTES = 2 ** 20;
const PASSED = { kind: "checked", passed: true } as const;

export async function runCheck(resources: Resources, run: CheckRun, signal: AbortSignal): Promise<CheckOutcome> {
  const { check, home } = resources.registry.check(run.check, run);
  const place = { ...(await home.workplace(run)), signal, owner: resources.lifetimes.ownerOf(run) };
  await confirmTask(resources.client(), signal);
  if (typeof check !== "string") {
    const words = await faultBy(check, run, signal);
    // What a function looks at is unknown, so any call or another answer may have changed it.
    return words === undefined ? PASSED : failed(faultOf(resources.secrets.hide(words)), "before", "after", run.answer);
  }
  const stdin = await inputOf(resources, run);
  if (run.committed && run.branch !== undefined) {
    const outcome = await home.workspace(run.branch).tryOut(run, async (trial) => {
      const fault = await faultOfTrial(resources, trial, run, { signal, stdin });
      return fault && failed(fault, trial.tree, trial.tree);
    });
    return outcome ?? PASSED;
  }
  const files = () => hashOfFiles(place.folder, run.since, signal);
  const before = run.first ? "" : await files();
  const fault = await faultOfCommand(resources, check, { ...place, stdin });
  // With no worktree, the answer may be what is judged, so another answer is progress.
  return fault ? failed(fault, before, await files(), stdin && run.answer) : PASSED;
}

/** What a command reads. The item and the answer are joined as text, so that no digit of theirs is lost. */
async function inputOf(resources: Resources, { reads, answer }: CheckRun): Promise<string | undefined> {
  if (!reads) return undefined;
  const made = callsIn(await entriesBefore(resources, reads));
  const calls = made.map(({ tool, args, outcome, result = null }) => ({ tool, args, outcome, result }));
  return `{"item":${reads.item ?? "null"},"output":${answer},"calls":${JSON.stringify(calls)}}\n`;
}

function failed(fault: Fault, before: string, after: string, answer = ""): CheckOutcome {
  const print = hash(withoutNoise(fault.text + answer));
  return { kind: "checked", passed: false, ...fault, print, before, after };
}

async function faultBy(check: Exclude<Check, string>, run: CheckRun, signal: AbortSignal) {
  const { answer = "null", context = {} } = run;
  try {
    const verdict = await check(JSON.parse(answer) as Json, { context, signal });
    if (verdict === true) return undefined;
    if (typeof verdict === "string" && verdict) return verdict;
    return `The check gave ${JSON.stringify(verdict)}, and only true passes.`;
  } catch (error) {
    signal.throwIfAborted();
    return messageOf(error);
  }
}

/** A file that was written since `since` counts by its content, so that writing the same again changes nothing. */
async function hashOfFiles(folder: string, since: number, signal: AbortSignal): Promise<string> {
  const sum = createHash("sha256");
  let count = 0;
  for await (const entry of walk(await confine({ folder }, "."), { depth: Infinity, signal })) {
    // In so large a folder, it is taken that something has changed.
    if (++count > MOST_FILES) return crypto.randomUUID();
    const stats = entry.type.isDirectory() ? undefined : await lstat(entry.real).catch(() => undefined);
    const recent = stats?.isFile() && stats.mtimeMs >= since && stats.size <= MOST_BYTES;
    const content = recent && (await withFile(entry, (file) => file.readFile()).catch(() => undefined));
    sum.update(`${entry.shown}\0${stats?.mode}\0${stats?.size}\0`).update(content || String(stats?.mtimeMs));
  }
  return sum.digest("hex").slice(0, 16);
}
