// A killed worker cleans up nothing, so a second process does: it learns the ids of our process groups through a
// pipe, and ends them when the pipe closes. It is a shell because that costs 1 MB and no time to start.
import { spawn } from "node:child_process";
import type { Socket } from "node:net";

// Each id is kept as a variable, since removing one from a long string takes a shell quadratic time. Where there is
// a /proc, the groups that a command made within its session are found there.
const SCRIPT = `
trap '' HUP INT TERM
while read -r change id; do
  if [ "$change" = + ]; then eval "group_$id=1"; else unset "group_$id"; fi
done
for file in /proc/[0-9]*/stat; do
  read -r stat < "$file" || continue
  set -f; set -- \${stat##*) }
  case "$3$4" in ''|*[!0-9]*) continue;; esac
  eval "[ -z \\"\\$group_$4\\" ] || group_$3=1"
done
groups=$(set | while IFS== read -r name value; do case $name in group_*) echo "-\${name#group_}";; esac; done)
[ -n "$groups" ] || exit 0
for group in $groups; do kill -s TERM -- "$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "$group"; done
`;

let pipe: Socket | undefined;

/** Call it before starting a process, so that `tellWatchdog` has only a line to write. `watched` is by group id. */
export function startWatchdog(watched: ReadonlyMap<number, unknown>): void {
  if (pipe) return;
  const child = spawn("/bin/sh", ["-c", SCRIPT, "curfew-watchdog"], {
    cwd: "/",
    env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}` },
    // In a session of its own, it survives a signal to the worker's process group.
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  child.on("error", () => {});
  if (child.pid === undefined) return;
  const own = child.stdin as Socket;
  pipe = own;
  child.once("exit", (_code, signal) => {
    if (pipe !== own) return;
    pipe = undefined;
    if (signal && watched.size > 0) startWatchdog(watched);
  });
  own.on("error", () => {});
  own.unref();
  child.unref();
  for (const id of watched.keys()) tellWatchdog("+", id);
}

export function tellWatchdog(change: "+" | "-", id: number): void {
  pipe?.write(`${change} ${id}\n`);
}

/** Lets the watchdog go. Call it only when that has nothing to watch. */
export function stopWatchdog(): void {
  pipe?.end();
  pipe = undefined;
}
