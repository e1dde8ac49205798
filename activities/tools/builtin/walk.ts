import type { Dirent } from "node:fs";
import { opendir } from "node:fs/promises";
import { join } from "node:path";
import { accessTo, type Fence } from "../../process/fence.js";
import { pinned, type ResolvedPath } from "./paths.js";

const MAX_ENTRIES = 100_000;

export interface Walk {
  depth: number;
  /** Matched against paths from the start of the walk, and against paths from the working folder. */
  glob?: string;
  /** What it hides is left out. */
  fence?: Fence;
  signal: AbortSignal;
  /** node_modules is entered too. .git is entered only by a walk that starts in it. */
  all?: boolean;
  /** Gives the paths to leave out, for the start and for each repository below it. */
  ignoredIn?(folder: string): Promise<string[]>;
  /** Filled in as the walk goes. */
  gaps?: Gaps;
}

/** Whether an ignored path would have been given or entered, and the folders that could not be read in full. */
export type Gaps = { ignored?: boolean; unread: string[] };

/** What is under a folder, in order of name. Links are reported and never followed. */
export async function* walk(
  start: ResolvedPath,
  { depth, glob, fence, signal, all, ignoredIn, gaps = { unread: [] } }: Walk,
) {
  const fits = glob ? globMatcher(glob) : () => true;
  const ignored = new Set<string>();

  async function* visit(folder: ResolvedPath, levels: number): AsyncGenerator<ResolvedPath & { type: Dirent }> {
    const types = await pinned(`${folder.real}/.`, entriesOf).catch((error: unknown) => {
      if (folder === start) throw error;
      return undefined;
    });
    if (!types || types.length === MAX_ENTRIES) gaps.unread.push(folder.shown);
    if (folder === start || types?.some(({ name }) => name === ".git"))
      for (const path of (await ignoredIn?.(folder.real)) ?? []) ignored.add(path);
    for (const [index, type] of (types ?? []).entries()) {
      // A large folder must not hold the event loop.
      if (index % 100 === 99) await new Promise(setImmediate);
      signal.throwIfAborted();
      const entry = { real: join(folder.real, type.name), shown: join(folder.shown, type.name), type };
      if (fence && accessTo(entry.real, fence) === "hidden") continue;
      const wanted = fits(entry.shown) || fits(entry.real.slice(start.real.length + 1));
      if (ignored.has(entry.real)) {
        if (wanted || type.isDirectory()) gaps.ignored = true;
        continue;
      }
      if (wanted) yield entry;
      const closed = type.name === ".git" || (type.name === "node_modules" && !all);
      if (type.isDirectory() && levels > 1 && !closed) yield* visit(entry, levels - 1);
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

const MAX_ALTERNATIVES = 64;

/**
 * Knows `*`, `?`, `**` and `{a,b}`. A glob with no slash is matched against the last name in a path. Globs are matched
 * without regular expressions, so that none can backtrack for long.
 */
export function globMatcher(glob: string): (path: string) => boolean {
  const alternatives = expand(glob).map((each) => {
    const names = each.replace(/^\.?\//, "").split("/");
    return each.includes("/") ? names : ["**", ...names];
  });
  const nameFits = (pattern: string, name: string) =>
    fits([...pattern], [...name], "*", (wanted, found) => wanted === "?" || wanted === found);
  return (path) => alternatives.some((names) => fits(names, path.split("/"), "**", nameFits));
}

function expand(glob: string): string[] {
  const globs = [glob];
  for (let index = 0; index < globs.length; ) {
    const [, before, choices, after] = /^(.*?)\{([^{}]*)\}(.*)$/s.exec(globs[index] ?? "") ?? [];
    if (choices === undefined) index++;
    else globs.splice(index, 1, ...choices.split(",").map((choice) => `${before}${choice}${after}`));
    if (globs.length > MAX_ALTERNATIVES) throw new Error(`The glob has more than ${MAX_ALTERNATIVES} alternatives.`);
  }
  return globs;
}

/** Whether `items` fit `pattern`, in which `star` stands for any run of them. Only the last star is ever retried. */
function fits(pattern: string[], items: string[], star: string, same: (wanted: string, found: string) => boolean) {
  let [step, at, starStep, starAt] = [0, 0, -1, 0];
  while (at < items.length) {
    const wanted = pattern[step];
    if (wanted === star) [starStep, starAt] = [step++, at];
    else if (wanted !== undefined && same(wanted, items[at] ?? "")) [step, at] = [step + 1, at + 1];
    else if (starStep >= 0) [step, at] = [starStep + 1, ++starAt];
    else return false;
  }
  return pattern.slice(step).every((wanted) => wanted === star);
}
