// The files from which git and coding agents take programs to run. To write one would be as good as to have a shell.
import { existsSync, lstatSync, readdirSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { attempt } from "../../../src/core/errors.js";
import { isWithin } from "../../process/fence.js";
import { runProcess } from "../../process/index.js";

const NAMES = [
  ...[".git", "git~1", ".gitconfig", ".husky", ".pre-commit-config.yaml"],
  ...["yml", "yaml", "json", "toml"].flatMap((type) =>
    ["lefthook", ".lefthook", "lefthook-local", ".lefthook-local"].map((name) => `${name}.${type}`),
  ),
  ...[".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json", ".cursor/hooks.json"],
  ...[".claude.json", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"],
  ...["settings.json", "settings.local.json", "hooks", "agents", "commands", "skills"].map((name) => `.claude/${name}`),
  ...["hooks", "agents", "extensions", "copilot", "mcp.json", "lsp.json"].map((name) => `.github/${name}`),
];
const ASK_FOLDERS = ["rev-parse", "--git-path", "hooks", "--git-common-dir"];
const ASK_INCLUDES = ["config", "-z", "--show-origin", "--path", "--get-regexp", "^include.*\\.path$"];
/** What a disk of macOS or Windows leaves out of a name. */
const IGNORED = /\p{Cf}|(?<![. ])[. ]+(?=\/)/gu;
const folded = (path: string) => `/${path}/`.normalize("NFKC").toLowerCase().replace(IGNORED, "");

async function askGit(args: string[], cwd: string): Promise<string> {
  const env = { ...process.env, GIT_DIR: undefined };
  const git = { command: "git", args: ["-c", "safe.directory=*", ...args], cwd, env, timeoutMs: 20_000 };
  return (await runProcess(git).catch(() => undefined))?.stdout ?? "";
}

/** `root` is the working folder, and `follow` gives the place that a path leads to. */
export async function isProtected(real: string, root: string, follow: (path: string) => Promise<string>) {
  // A HEAD makes a repository of any folder, and git then obeys the config beside it.
  if (basename(real) === "HEAD" || folded(real).includes("/.git/")) return true;
  if (NAMES.some((name) => folded(relative(root, real)).includes(`/${name}/`))) return true;
  // git's settings may put its folders anywhere, and a hook or one of the names may be a link.
  let cwd = dirname(real);
  while (!existsSync(`${cwd}/`)) cwd = dirname(cwd);
  const [folders, includes] = await Promise.all([askGit(ASK_FOLDERS, cwd), askGit(ASK_INCLUDES, cwd)]);
  const [hooks = join(root, ".git/hooks"), own = root] = folders.match(/.+/g)?.map((path) => resolve(cwd, path)) ?? [];
  const included = [...includes.matchAll(/file:([^\0]+)\0[^\n]+\n([^\0]+)/g)].map(([, from = "", path = ""]) =>
    resolve(own, "..", from, "..", path),
  );
  const links = attempt(() => readdirSync(hooks))?.filter((name) => /^(pre|post|commit|prepare)-/.test(name)) ?? [];
  const present = NAMES.filter((name) => lstatSync(join(root, name.replace(/\/.*/, "")), { throwIfNoEntry: false }));
  const paths = [own, hooks, ...links.map((name) => join(hooks, name)), ...present.map((name) => join(root, name))];
  const places = await Promise.all([...paths, ...included].map((path) => follow(path).catch(() => root)));
  return places.some((place) => !isWithin(root, place) && folded(real).startsWith(folded(place)));
}
