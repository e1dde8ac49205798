// What a confined command may see and change.
import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, relative, sep } from "node:path";
import { cached } from "../../src/core/cached.js";

/** The paths are absolute. Where two overlap, the deeper one decides. */
export interface Fence {
  /** A list is of the hosts that the proxy lets through. */
  network: boolean | string[];
  /** The addresses of Temporal's servers, where a model could approve its own calls. No entry opens them. */
  temporal?(): string[];
  writable: string[];
  /** Read-only, even within what is writable or hidden. */
  readable: string[];
  hidden: string[];
  /** Read-only where they can be seen at all. */
  fixed: string[];
}

/** Programs that people install in their home folder. They hold no keys. */
const TOOLCHAINS = [
  ...[".nvm", ".volta", ".fnm", ".bun", ".deno", ".asdf", ".pyenv", ".rbenv", ".sdkman", ".rustup"],
  ...[".cargo/registry", ".cargo/git", "go/pkg", ".cache/ms-playwright", ".cache/node/corepack"],
  ...["mise", "uv/python", "uv/tools", "pipx", "pnpm", "fnm"].map((name) => `.local/share/${name}`),
];

/** Variables that say where keys are kept. */
const KEY_PLACES =
  /^(XDG_(CONFIG|DATA|STATE)_HOME|XDG_RUNTIME_DIR|GNUPGHOME|KUBECONFIG|DOCKER_CONFIG|NETRC|SSH_AUTH_SOCK|CURFEW_(PAYLOAD_STORE|CODEC)|GOOGLE_APPLICATION_CREDENTIALS|AWS_\w+_FILE|TEMPORAL_\w+_(PATH|FILE))$/;

export function isWithin(path: string, folder: string): boolean {
  return relative(folder, path).split(sep)[0] !== "..";
}

/** Those of `paths` that exist, with no link in them. */
export function realPaths(paths: string[]): string[] {
  return [...new Set(paths.filter((path) => isAbsolute(path) && existsSync(path)).map((path) => realpathSync(path)))];
}

export function keyPlaces(): string[] {
  const named = Object.entries(process.env).flatMap(([name, value = ""]) => (KEY_PLACES.test(name) ? value : []));
  return [homedir(), ...named.flatMap((value) => value.split(delimiter))];
}

/** The folders of PATH. */
export const programFolders = (): string[] => realPaths((process.env.PATH ?? "").split(delimiter));

type Access = "private" | "hidden" | "readable" | "writable";

/** What a file tool, which runs outside the sandbox, may do with a real path in its folder. */
export function accessTo(path: string, fence: Fence): Access {
  const rule = rulesOf(fence).findLast(([place]) => isWithin(path, place));
  return rule?.[1] ?? (/^\/(proc|dev)(\/|$)/.test(path) ? "private" : "readable");
}

/** From the outermost path inwards. */
const rulesOf = cached((fence: Fence): [string, Access][] => {
  const access = new Map<string, Access>();
  const set = (paths: string[], to: Access) => {
    for (const path of realPaths(paths)) access.set(path, to);
  };
  const sorted = () => [...access].sort(([a], [b]) => a.length - b.length);
  const at = (path: string) => sorted().findLast(([place]) => isWithin(path, place))?.[1];

  const temporary = realPaths(["/tmp", "/var/tmp", tmpdir()]);
  set(temporary, "private");
  // A project in the temporary folder is seen as one anywhere else is.
  for (const path of realPaths([...fence.writable, ...fence.fixed, ...programFolders()])) {
    const folder = temporary.findLast((each) => isWithin(path, each) && path !== each);
    if (folder) set([join(folder, relative(folder, path).split(sep)[0] ?? "")], "readable");
  }
  // Services listen in /run, on sockets that a read-only mount would not close.
  const hidden = realPaths(["/run", ...fence.hidden]).filter((path) => path !== sep && !temporary.includes(path));
  set(hidden, "hidden");
  set(fence.writable, "writable");
  const programs = programFolders().flatMap((folder) => [
    folder,
    ...(basename(folder) === "bin" ? ["lib", "libexec", "include"].map((name) => join(folder, "..", name)) : []),
  ]);
  const needed = realPaths([...programs, ...TOOLCHAINS.map((path) => join(homedir(), path)), "/etc/resolv.conf"]);
  const covered = needed.filter((path) => at(path) === "hidden" && !hidden.includes(path));
  set(covered, "readable");
  const fixed = realPaths(fence.fixed).filter((path) => at(path) === "writable");
  set([...fence.readable, ...fixed], "readable");
  // A mount cannot be moved aside, but a plain folder above it could.
  for (const path of [...fixed, ...hidden]) {
    for (let up = dirname(path); at(up) === "writable" && !access.has(up); up = dirname(up)) set([up], "writable");
  }
  return sorted();
});

/** bubblewrap's arguments for the fence's files. */
export function mountsOf(fence: Fence): string[] {
  const all = rulesOf(fence);
  const emptied = all.filter(([path, access]) => access === "hidden" && statSync(path).isDirectory());
  const mounts = all.flatMap(([path, access]) => {
    if (access === "readable" || access === "writable")
      return [access === "writable" ? "--bind" : "--ro-bind", path, path];
    return statSync(path).isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
  });
  return [...mounts, ...emptied.flatMap(([path]) => ["--remount-ro", path])];
}
