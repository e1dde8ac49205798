// Reports that are made by hand, for the tests of how one reads.
import { NO_USAGE } from "../../src/core/usage.js";

export const HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(1)>`\\|x|\n# Heading \x1b[31m';
const TIMES = { started_at: "2027-01-05T22:00:00Z", ended_at: "2027-01-06T06:00:00Z" };
const DONE = { state: "completed", reason: null, message: null, usage: NO_USAGE };

export const stopped = (reason: string, message = "It was stopped.") => ({ state: "stopped", reason, message });

export function row(key: string, more: object = {}) {
  const work = { asked: "", said: "", questions: [], output: null, checks: null, denials: 0 };
  const worktree = { branch: null, change: null, files_changed: [] };
  const names = { id: "night/tickets/0", key, name: key, group: "tickets" };
  return { ...names, ...DONE, ...work, ...worktree, attempts: [{ ...DONE, ...TIMES, ...more }], ...more };
}

export function report(items: object[], more: object = {}) {
  const health = { task_queue: "team", unattended: false, blocked: [], questions: [], resumable: true, budget: null };
  return { id: "night", ...DONE, ...TIMES, ...health, items, steps: [], ...more };
}

/** One file's patch, as git writes it. `mode` is `new` or `deleted`. */
export function patch(path: string, lines: string, mode?: string): string {
  const head = [`diff --git a/${path} b/${path}`, ...(mode ? [`${mode} file mode 100644`] : []), "index 1a..2b"];
  return [...head, `--- a/${path}`, `+++ b/${path}`, "@@ -1 +1 @@", lines].join("\n");
}

/** The fields of a row whose branch has these patches. */
export function changed(patches: Record<string, string>, more: object = {}) {
  const files_changed = Object.keys(patches);
  const change = { commit: "1a", file_count: files_changed.length, insertions: 1, deletions: 1, ...more };
  return { branch: "curfew/night/T-1", files_changed, change, diff: Object.values(patches).filter(Boolean).join("\n") };
}

/** A call and its result. */
export const turn = (text: string, more: object = {}) => [
  { role: "assistant", text, calls: [{ id: "c", tool: text.slice(0, 50), args: text }] },
  { role: "tool", call: "c", tool: "t", text, ...more },
];
