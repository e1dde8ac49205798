// Digests of definitions as they were written: the same under any layout, line ends or folder.
import { createHash } from "node:crypto";
import { LIMIT_KEYS } from "../../core/limits/settings.js";
import type { Cursor, Tree } from "../read/tree.js";

/** Keys that say where a run goes next, or how long and how often it tries, but not what the work is. */
export const NOT_THE_WORK: ReadonlySet<string> = new Set([
  ...["routes", "on_error", "description"],
  ...["timeout", "timeout_seconds", "retry", "idempotent", "allow_failure", "max_depth", "fallback_models"],
  ...LIMIT_KEYS,
]);

export function digest(...parts: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);
}

/** The tree as JSON, before variables were expanded. */
export function asWritten(tree: Tree | undefined): unknown {
  switch (tree?.kind) {
    case "text":
      return tree.written;
    case "number":
      return { [tree.float ? "float" : "int"]: String(tree.exact ?? tree.value) };
    case "boolean":
      return tree.value;
    case "list":
      return tree.items.map(asWritten);
    case "mapping":
      return { mapping: [...tree.entries].map(([key, entry]) => [key, asWritten(entry.tree)]) };
    default:
      return null;
  }
}

/** The chosen keys of a definition, whose order means nothing. */
export function keysAsWritten(at: Cursor, chosen: (key: string) => boolean): unknown {
  const entries = at.entries().filter(([key, value]) => value.given && chosen(key));
  return entries.sort(([a], [b]) => (a < b ? -1 : 1)).map(([key, value]) => [key, asWritten(value.tree)]);
}

/**
 * Stored digests and hashes leave out the values under these names, so that a new key changes no work. This is part of
 * their format, and does not follow what counts as a secret: a finished step would run again if its digest changed.
 */
export const UNHASHED_NAME = /key(?!word|board|_by)|token(?!s\b|s_|iz)|secret|passw|credential|auth(?!or(?!iz))/i;

/** The variables that the chosen keys use, with their values, less the `unhashed`. */
export function variablesIn(at: Cursor, chosen: (key: string) => boolean, unhashed: ReadonlySet<string>): unknown {
  const texts = at.entries().flatMap(([key, value]) => (chosen(key) ? [...value.texts()] : []));
  const used = new Map(texts.flatMap(([{ expansion }]) => [...(expansion?.used ?? [])]));
  const counts = (name: string, value: string) =>
    !UNHASHED_NAME.test(name) && ![...unhashed].some((text) => value.includes(text));
  return [...used].filter(([name, value]) => counts(name, value)).sort(([a], [b]) => (a < b ? -1 : 1));
}
