// Keeps each conversation's counts between the hook's processes, in a folder of its own.

import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hash } from "../core/hash.js";
import { homePath, openHome } from "../runtime/home.js";
import { withLock } from "../runtime/server/lock.js";
import { maskSecrets } from "../spec/mask.js";
import type { Conversation } from "./conversation.js";

const KEPT = { ms: 7 * 24 * 3600 * 1000, conversations: 500 };

/** Besides hashes, the counts hold a line about each of the last few calls, for warnings. */
function masked(_key: string, value: unknown): unknown {
  return typeof value === "string" && value.includes("(") ? value.split("\n").map(maskSecrets).join("\n") : value;
}

function prune(root: string): void {
  const changedAt = (name: string) => statSync(join(root, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const folders = readdirSync(root).map((name) => ({ name, at: changedAt(name) }));
  for (const [rank, { name, at }] of folders.sort((a, b) => b.at - a.at).entries()) {
    const old = rank >= KEPT.conversations || at < Date.now() - KEPT.ms;
    if (old) rmSync(join(root, name), { recursive: true, force: true });
  }
}

/** Lets `change` alter the conversation while no other process can. */
export function withConversation<T>(name: string, change: (conversation: Conversation) => T): Promise<T> {
  openHome(homePath());
  const root = join(homePath(), "hooks");
  const folder = join(root, hash(name));
  const file = join(folder, "counts.json");
  return withLock(folder, async () => {
    const save = (conversation: Conversation) => {
      const outcome = change(conversation);
      writeFileSync(file, JSON.stringify(conversation, masked), { mode: 0o600 });
      return outcome;
    };
    try {
      return save({ ...JSON.parse(readFileSync(file, "utf8")) });
    } catch {
      // The conversation is new, or its counts are damaged.
      prune(root);
      return save({});
    }
  });
}
