import { createHash } from "node:crypto";
import { lstat } from "node:fs/promises";
import { messageOf } from "../../src/core/errors.js";
import { withoutNoise, withoutStamps } from "../../src/core/guards/noise.js";
import { hash } from "../../src/core/hash.js";
import type { Json } from "../../src/core/json.js";
import type { CheckOutcome, CheckRun } from "../../src/core/stored/index.js";
import type { Check } from "../../src/tools/types.js";
import { failureTexts } from "../process/shell.js";
import { confine, withFile } from "../tools/builtin/paths.js";
import { walk } from "../tools/builtin/walk.js";
import type { Resources } from "../worker/resources.js";
import { confirmTask } from "../worker/task.js";
import { failureIn, failureOfTrial } from "./trial.js";

const MOST_FILES = 50_000;
const MOST_BYTES = 2 ** 20;

export async function runCheck(resources: Resources, run: CheckRun, signal: AbortSignal): Promise<CheckOutcome> {
  const { registry, secrets, lifetimes } = resources;
  const { check, home } = registry.check(run.check, run);
  const place = await home.workplace(run);
  await confirmTask(resources.client(), signal);
  if (typeof check !== "string") {
    const fault = await faultBy(check, run, signal);
    if (fault === undefined) return PASSED;
    const texts = failureTexts(secrets.hide(fault));
    // What a function looks at is unknown, so any call or another answer may have changed it.
    return { ...failed(texts, "before", "after"), print: printOf(texts.text + run.answer) };
  }
  if (run.committed && run.branch !== undefined) {
    return home.workspace(run.branch).tryOut(async (trial) => {
      const failure = await failureOfTrial(resources, home, trial, { ...run, check }, signal);
      if (failure) return failed(secrets.hide(failure), trial.tree, trial.tree);
      trial.pass(run);
      return PASSED;
    });
  }
  const before = await hashOfFiles(place.folder, run.since, signal);
  const failure = await failureIn(resources, check, { ...place, signal, owner: lifetimes.ownerOf(run) });
  return failure ? failed(failure, before, await hashOfFiles(place.folder, run.since, signal)) : PASSED;
}

const PASSED = { kind: "checked", passed: true } as const;

function failed<Texts extends { text: string }>(texts: Texts, before: string, after: string) {
  return { kind: "checked", passed: false, ...texts, print: printOf(texts.text), before, after } as const;
}

const printOf = (text: string): string => hash(withoutStamps(withoutNoise(text)));

async function faultBy(
  check: Exclude<Check, string>,
  { answer = "null", context = {} }: CheckRun,
  signal: AbortSignal,
) {
  try {
    const verdict = await check(JSON.parse(answer) as Json, { context, signal });
    if (verdict === true) return undefined;
    return (
      (typeof verdict === "string" && verdict) || `The check gave ${JSON.stringify(verdict)}, and only true passes.`
    );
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
