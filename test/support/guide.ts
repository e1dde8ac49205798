// Follows a guide of docs/guides as its reader would. Comments on the lines above a block, which readers do not see, say how:
//
//   <!-- fragment -->          It is skipped.
//   <!-- file: NAME -->        It is saved under that name.
//   <!-- prints: TEXT -->      Its output must hold this. It may have several.
//   <!-- exits: CODE -->       It must exit with this, and not with 0.
//   <!-- background: TEXT -->  It is left running once it has printed this.
//
// Any other `sh` block is run, and must succeed.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parse } from "yaml";
import { blocksOf } from "./blocks.js";
import { launch } from "./command.js";
import { until } from "./scratch.js";

/** `onFragment` may do what a skipped block stands for. */
export async function followGuide(path, where, onFragment) {
  for (const { language, code, fragment, noted } of blocksOf(path)) {
    const [[file], [ready], [exits = "0"]] = ["file", "background", "exits"].map(noted);
    if (language === "yaml") parse(code);
    if (file) writeFileSync(join(where.cwd, file), code);
    if (fragment) await onFragment?.();
    if (file || fragment || language !== "sh") continue;

    const shell = launch("sh", ["-ec", `exec 2>&1\n${code}`], where);
    if (ready) {
      await until(ready, () => shell.streams.stdout.includes(ready));
      continue;
    }
    const { code: exit, stdout } = await shell.done;
    expect(exit, `${code}\n${stdout}`).toBe(Number(exits));
    for (const text of noted("prints")) expect(stdout, code).toContain(text);
  }
}
