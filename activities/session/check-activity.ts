import { createHash } from "node:crypto";
import { lstat } from "node:fs/promises";
import { messageOf } from "../../src/core/errors.js";
import { withoutNoise, withoutStamps } from "../../src/core/guards/noise.js";
import { hash } from "../../src/core/hash.js";
import type { Json } from "../../src/core/json.js";
import type { CheckOutcome, CheckRun } from "../../src/core/stored/index.js";
import type { Check } from "../../src/tools/types.js";
import { failureOfCommand, tailOf } from "../process/shell.js";
import { confine, withFile } from "../tools/builtin/paths.js";
import { walk } from "../tools/builtin/walk.js";
import type { Resources } from "../worker/resources.js";
import { confirmTask } from "../worker/task.js";

const MOST_FILES = 50_000;
const MOST_BYTES = 2 ** 20;

export async function runCheck(resources: Resources, run: CheckRun, signal: AbortSignal): Promise<CheckOutcome> {
  const { registry, secrets, envFiles, lifetimes } = resources;
  const { check, place } = await registry.check(run.check, run);
  await confirmTask(resources.client(), signal);
  if (typeof check !== "string") {
    const fault = await faultBy(check, run, signal);
    if (fault === undefined) return { kind: "checked", passed: true };
    const text = tailOf(secrets.hide(fault));
    // What a function looks at is unknown, so any call or another answer may have changed it.
    return {
      kind: "checked",
      passed: false,
      text,
      print: printOf(text + run.answer),
      before: "before",
      after: "after",
    };
  }
  const before = await hashOfFiles(place.folder, run.since, signal);
  const call = { ...place, signal, secrets: secrets.all, owner: lifetimes.ownerOf(run) };
  const text = await failureOfCommand(check, call, (output) => envFiles.hide(place.folder, output));
  if (text === undefined) return { kind: "checked", passed: true };
  registry.warnOfWithheld(call);
  const after = await hashOfFiles(place.folder, run.since, signal);
  return { kind: "checked", passed: false, text, print: printOf(text), before, after };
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
