import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { sourceOf } from "../../activities/workspace/git.js";
import { Worktree } from "../../activities/workspace/worktree.js";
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

export const BRANCH = "curfew/night/T-1";
export const AS_AGENT = "git -c user.name=a -c user.email=a@example.com";
export const COMMIT = "git add -A; git commit --no-gpg-sign -m Mine";

/** A repository, and worktrees of it in which a shell script plays the agent. */
export function worktreeWorld(files: Record<string, string> = {}) {
  const space = workspace();
  const git = makeRepo(space.dir, { "notes.txt": "notes\n", ".gitignore": "deps\n", "api/main.js": "", ...files });
  const [home, repo] = [join(space.dir, "home"), join(space.dir, "repo")];
  const at = (branch = BRANCH) => new Worktree(home, branch);
  const open = async (
    script = "true",
    { branch = BRANCH, origin = "first", base = "main", setup = "", ...rest } = {},
  ) => {
    const folder = () => at(branch).copy.folder("", repo);
    const sh = (line) => void execFileSync("sh", ["-ec", line], { cwd: folder(), stdio: "pipe" });
    await at(branch).open(await sourceOf(rest.repo ?? repo, base), { origin, setup }, async () => sh(setup));
    sh(script);
    return folder();
  };
  const save = async ({ branch = BRANCH, secrets = [] } = {}) =>
    (await at(branch).save({ message: "Done" }, secrets)).change;
  const commit = (more: Record<string, string> = {}) => {
    for (const [name, text] of Object.entries(more)) space.write(join("repo", name), text);
    git("add", "--all");
    git("commit", "--no-gpg-sign", "--message", "More");
  };
  return { ...space, git, home, repo, at, open, save, commit };
}
