// An owner's commands share one sandbox, which bubblewrap makes and nsenter enters. So they share its loopback, its
// processes and its temporary folder, and no other owner does.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { attempt, CurfewError, messageOf } from "../../src/core/errors.js";
import { oneLine } from "../../src/core/text.js";
import { MARK_CONFINED } from "../../src/system/peers.js";
import type { Owner } from "../../src/tools/types.js";
import { type Fence, mountsOf } from "./fence.js";
import { startGroup } from "./groups.js";
import { runProcess } from "./index.js";

/** With a user of 0, a command would have the power to undo the mounts. */
const NOBODY = "65534";

/** bubblewrap's own /dev needs a second user namespace, which nsenter cannot enter. */
const DEVICES = [
  ...["--tmpfs", "/dev", "--dir", "/dev/shm", "--symlink", "/proc/self/fd", "/dev/fd"],
  ...["null", "zero", "full", "random", "urandom"].flatMap((name) => ["--dev-bind", `/dev/${name}`, `/dev/${name}`]),
  // Codex's own sandbox does not start without a /dev/tty.
  ...["--dev-bind", "/dev/null", "/dev/tty"],
  ...["stdin", "stdout", "stderr"].flatMap((name, fd) => ["--symlink", `/proc/self/fd/${fd}`, `/dev/${name}`]),
];

const sandboxes = new Map<string, ReturnType<typeof open>>();

/** The owner's sandbox, which is made if need be and ends with the owner. */
export async function sandboxOf(owner: Owner, fence: Fence, shell: string) {
  const key = JSON.stringify([owner.id, fence]);
  const known = sandboxes.get(key);
  if (known) return known;
  const opened = open(fence, shell);
  const forget = () => sandboxes.get(key) === opened && sandboxes.delete(key);
  sandboxes.set(key, opened);
  opened.then(({ group }) => group.leader.once("exit", forget), forget);
  owner.whenClosed(() => {
    forget();
    return opened.then(({ group }) => group.end(), String);
  });
  return opened;
}

/** `enter` are the words that run a program in the new sandbox. */
async function open(fence: Fence, shell: string) {
  const spaces = ["user", "pid", "ipc", "uts", ...(fence.network === true ? [] : ["net"])];
  const args = [
    ...spaces.map((space) => `--unshare-${space}`),
    ...(process.getuid?.() === 0 ? ["--uid", NOBODY, "--gid", NOBODY] : []),
    ...["--cap-drop", "ALL", "--die-with-parent", "--as-pid-1", "--info-fd", "3", "--chdir", "/"],
    ...["--ro-bind", "/", "/", "--proc", "/proc", ...DEVICES, ...mountsOf(fence)],
    ...["--", shell, "-c", "echo; read -r _"],
  ];
  // The embedded server refuses what bears the mark. The first process needs it too, as a command could take that over.
  const mark = fence.network === true ? MARK_CONFINED : [];
  const [command = "", ...words] = [...mark, "bwrap", ...args];
  const group = await startGroup({ command, args: words, env: { PATH: process.env.PATH } }, Array(4).fill("pipe"));
  const [, stdout, stderr, info] = group.leader.stdio as unknown as [unknown, Readable, Readable, Readable];
  const [complaint, told] = [text(stderr), text(info)];
  const ready = await Promise.race([once(stdout, "data"), complaint]);
  if (typeof ready === "string") throw new CurfewError(oneLine(ready, 500));
  const pid = String(JSON.parse(await told)["child-pid"]);
  const target = ["--target", pid, "--preserve-credentials"];
  const enter = [...mark, "nsenter", ...target, "--mount", ...spaces.map((space) => `--${space}`), "--"];
  if (typeof fence.network === "boolean") return { group, enter };
  const { openProxy } = await import("./proxy.js");
  const opening = openProxy(fence.network, [...target, "--user", "--net", "--"], group, fence.temporal);
  opening.catch(group.end);
  return { group, enter, admit: await opening };
}

let probed: Promise<void> | undefined;

/** Throws, saying how to get one, unless a command can be run in a sandbox here. */
export function requireSandbox(): Promise<void> {
  const fence = { network: false, writable: [], readable: [], hidden: [], fixed: [] };
  const probe = async (): Promise<void> => {
    const { group, enter } = await open(fence, "/bin/sh");
    const [command = "", ...args] = [...enter, "/bin/sh", "-c", ":"];
    const { exitCode, stderr } = await runProcess({ command, args }).finally(group.end);
    if (exitCode !== 0) throw new CurfewError(oneLine(stderr, 500));
  };
  probed ??= probe().catch((error) => {
    probed = undefined;
    throw new CurfewError(
      `confine cannot hold on this worker's host, so nothing was run. ${messageOf(error)}\n${remedyFor(messageOf(error))}`,
    );
  });
  return probed;
}

/** By a word in ID or ID_LIKE of os-release. */
const INSTALLERS = { fedora: "dnf install", arch: "pacman -S", alpine: "apk add", suse: "zypper install" };
const UNCONFINED = ["seccomp", "apparmor", "systempaths"].map((name) => `--security-opt ${name}=unconfined`).join(" ");
const APPARMOR = "kernel.apparmor_restrict_unprivileged_userns";

const readText = (path: string) => attempt(() => readFileSync(path, "utf8").trim());

/** `failure` is what bwrap or nsenter said. `read` gives a file of the system's, if it is there. */
export function remedyFor(failure: string, platform = process.platform, read = readText): string {
  const setting = (name: string) => read(`/proc/sys/${name.replaceAll(".", "/")}`);
  const allow = (change: string) => `To allow user namespaces, run this on the host: sudo sysctl -w ${change}`;
  if (platform !== "linux") return "It needs Linux. In a clone of curfew, run: docker compose up --detach --build";
  if (failure.includes("not on PATH")) {
    const isSystem = ([id]: string[]) => new RegExp(`^ID(_LIKE)?=.*${id}`, "m").test(read("/etc/os-release") ?? "");
    const [, install = "apt install"] = Object.entries(INSTALLERS).find(isSystem) ?? [];
    return `To install it, run: sudo ${install} bubblewrap util-linux`;
  }
  if (setting("kernel.unprivileged_userns_clone") === "0") return allow("kernel.unprivileged_userns_clone=1");
  const off = setting("user.max_user_namespaces") === "0" || failure.includes("ENOSPC");
  // AppArmor lets the namespace be made, and refuses what comes next. A container's filter refuses the first step.
  if (/uid map|RTM_NEWADDR/.test(failure) && setting(APPARMOR) !== "0") return allow(`${APPARMOR}=0`);
  if (!off && (read("/.dockerenv") ?? read("/run/.containerenv")) !== undefined)
    return `This container forbids it. Start it with: docker run ${UNCONFINED} IMAGE`;
  return allow(!off && setting(APPARMOR) === "1" ? `${APPARMOR}=0` : "user.max_user_namespaces=15000");
}
