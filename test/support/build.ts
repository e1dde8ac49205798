import { execFileSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const changedAt = (path: string) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Workers load a bundle and the command is one too, so whatever starts either must call this first. */
export function buildIfStale(): void {
  const below = (folder: string) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`);
  const folders = ["src", "workflows", "activities", "scripts"];
  const sources = ["package-lock.json", "tsconfig.json", ...folders, ...folders.flatMap(below)];
  // The build writes this file last.
  const builtAt = changedAt("dist/workflow.schema.json");
  if (sources.every((path) => changedAt(path) < builtAt)) return;
  execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: ROOT, stdio: "inherit" });
}
