import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { workspace } from "./scratch.js";

/** Makes `repo` in `dir`, with one commit on `main` and no identity. Gives a function that runs git there. */
export function makeRepo(dir: string, files: Record<string, string> = { "notes.txt": "notes\n" }) {
  for (const [name, text] of Object.entries(files)) workspace(dir).write(join("repo", name), text);
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
      cwd: join(dir, "repo"),
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  git("init", "--initial-branch", "main");
  git("add", "--all");
  git("commit", "--no-gpg-sign", "--message", "Start");
  return git;
}
