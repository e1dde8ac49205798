import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { CurfewError, failAs } from "../../src/core/errors.js";
import { clip, oneLine } from "../../src/core/text.js";
import { GIT_UNATTENDED } from "../process/environment.js";
import { runProcess } from "../process/index.js";

const SETTINGS = [
  // A model may have written what these would run.
  ...["core.hooksPath=/dev/null", "core.fsmonitor=false"],
  ...["core.quotePath=false", "core.splitIndex=false", "gc.auto=0", "maintenance.auto=false"],
  ...["submodule.recurse=false", "log.showSignature=false", "protocol.version=2"],
].flatMap((setting) => ["-c", setting]);
/** Set by git for a hook, and so for a curfew that a hook starts. */
const OTHER_REPOSITORY = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY)$/;
const TIMEOUT_MS = 30 * 60_000;

type Variables = Record<string, string>;

/** Runs git, and gives what it prints, less the last newline. */
export type Git = (args: string[], options?: { stdin?: string; env?: Variables }) => Promise<string>;

export function gitIn(cwd: string, own: Variables = {}): Git {
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !OTHER_REPOSITORY.test(name)));
  return async (args, options) => {
    const env = { ...inherited, ...GIT_UNATTENDED, ...own, ...options?.env };
    const git = { command: "git", args: [...SETTINGS, ...args], cwd, timeoutMs: TIMEOUT_MS };
    const { stdout, stderr, exitCode } = await runProcess({ ...git, env, stdin: options?.stdin });
    if (exitCode !== 0)
      throw new CurfewError(
        `git ${args[args[0] === "-c" ? 2 : 0]} failed: ${oneLine(stderr, 1000) || `exit code ${exitCode}`}`,
      );
    return stdout.replace(/\n$/, "");
  };
}

/** For a command that reads another repository on this host. That one must fetch nothing by its own settings. */
export const LOCAL = { env: { GIT_ALLOW_PROTOCOL: "file", GIT_NO_LAZY_FETCH: "1" } };

export const entriesOf = (text: string): string[] => text.split("\0").filter(Boolean);

/** The commit that `name` stands for, if there is one. */
export function commitOf(git: Git, name: string): Promise<string | undefined> {
  return git(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`]).catch(() => undefined);
}

/** The user's checkout, and the commit that a group's items start from. */
export interface Repository {
  top: string;
  commonDir: string;
  /** The folder that was named, from `top`. */
  prefix: string;
  base: string;
}

export async function sourceOf(repo: string, base = "HEAD"): Promise<Repository> {
  const git = gitIn(repo);
  const noRepository = failAs(`A worktree needs a git repository in ${repo}.`);
  const found = await git(["rev-parse", "--show-toplevel", "--git-common-dir", "--show-prefix"]).catch(noRepository);
  const [top = "", commonDir = "", prefix = ""] = found.split("\n");
  const commit = await commitOf(git, base);
  if (!commit) throw new CurfewError(`The worktree's base, "${clip(base, 100)}", is no commit in ${top}.`);
  return { top, commonDir: resolve(realpathSync(repo), commonDir), prefix, base: commit };
}
