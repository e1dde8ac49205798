import type { Dirent } from "node:fs";
import { opendir } from "node:fs/promises";
import { join } from "node:path";
import { accessTo, type Fence } from "../../process/fence.js";
import { globMatcher } from "./glob.js";
import type { ResolvedPath } from "./paths.js";

/** These are entered only if a walk starts in them. */
const SKIPPED = new Set([".git", "node_modules"]);
const MAX_ENTRIES = 100_000;

export interface WalkEntry extends ResolvedPath {
  type: Dirent;
}

export interface Walk {
  depth: number;
  /** Matched against paths from the start of the walk, and against paths from the working folder. */
  glob?: string;
  /** What it hides is left out. */
  fence?: Fence;
  signal: AbortSignal;
  /** Told of each folder that could not be read in full. */
  missed(shown: string): void;
}

/** What is under a folder, in order of name. Links are reported and never followed. */
export async function* walk(
  start: ResolvedPath,
  { depth, glob, fence, signal, missed }: Walk,
): AsyncGenerator<WalkEntry> {
  const fits = glob ? globMatcher(glob) : () => true;

  async function* visit(folder: ResolvedPath, levels: number): AsyncGenerator<WalkEntry> {
    const types = await entriesOf(folder.real).catch((error: unknown) => {
      if (folder === start) throw error;
      return undefined;
    });
    if (!types || types.length === MAX_ENTRIES) missed(folder.shown);
    for (const [index, type] of (types ?? []).entries()) {
      // A large folder must not hold the event loop.
      if (index % 100 === 99) await new Promise(setImmediate);
      signal.throwIfAborted();
      const entry = { real: join(folder.real, type.name), shown: join(folder.shown, type.name), type };
      if (fence && accessTo(entry.real, fence) === "hidden") continue;
      if (fits(entry.shown) || fits(entry.real.slice(start.real.length + 1))) yield entry;
      if (type.isDirectory() && levels > 1 && !SKIPPED.has(type.name)) yield* visit(entry, levels - 1);
    }
  }

  yield* visit(start, depth);
}

async function entriesOf(folder: string): Promise<Dirent[]> {
  const entries: Dirent[] = [];
  for await (const entry of await opendir(folder, { bufferSize: 512 })) {
    if (entries.push(entry) === MAX_ENTRIES) break;
  }
  return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
}
