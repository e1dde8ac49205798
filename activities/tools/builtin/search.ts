// The two tools that look through a folder: for names, and for lines.

import { join } from "node:path";
import pLimit from "p-limit";
import * as z from "zod";
import { orFail } from "../../../src/core/errors.js";
import { translatePattern } from "../../../src/core/pattern.js";
import { clip } from "../../../src/core/text.js";
import { decodeLoosely } from "../../../src/system/decode.js";
import { runProcess } from "../../process/index.js";
import { type ShellCall, shellProcess } from "../../process/shell.js";
import { type BuiltinCall, builtin, MAX_RESULT_CHARS } from "./builtin.js";
import { matchLines } from "./matcher.js";
import { confine, MAX_FILE_BYTES, type ResolvedPath, statOf, withFile } from "./paths.js";
import { type Gaps, type Walk, walk } from "./walk.js";

const MAX_LISTED = 1000;
const MAX_HITS = 200;
/** A search's thread costs about 10 MB, and a fan-out may search in hundreds of sessions at once. */
const withinThreadLimit = pLimit(4);

/** A model may have written the repository's settings, so git may start no monitor and fetch nothing. */
const LIST =
  "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; GIT_ALLOW_PROTOCOL=none exec git -c core.fsmonitor=false " +
  "ls-files -z --others --ignored --exclude-standard --directory 2>/dev/null";
const PATIENCE_SECONDS = 20;

/** The paths under `folder` that git ignores. None where git cannot tell, or where the model has named an ignored folder. */
async function ignoredIn(folder: string, call: ShellCall): Promise<string[]> {
  const { stdout } = await runProcess(await shellProcess(LIST, { ...call, folder }, PATIENCE_SECONDS));
  const paths = stdout.split("\0").slice(0, -1);
  return paths.includes("./") ? [] : paths.map((path) => join(folder, path.replace(/\/$/, "")));
}

/** With `all`, the walk takes in what git ignores. */
function walkFor(call: BuiltinCall, depth: number, glob?: string, all = false): Walk & { gaps: Gaps } {
  const [{ fence, signal }, gaps] = [call, { unread: [] }];
  return { depth, glob, fence, signal, all, gaps, ignoredIn: all ? undefined : (folder) => ignoredIn(folder, call) };
}

/** As many of the lines that a walk has `found` as there is room for, with notes of what they leave out. */
async function listing(found: AsyncIterable<string>, most: number, gaps: Gaps, ifEmpty: string): Promise<string> {
  const lines: string[] = [];
  let [chars, full] = [0, false];
  for await (const line of found) {
    chars += line.length + 1;
    full = lines.length === most || chars > MAX_RESULT_CHARS;
    if (full) break;
    lines.push(line);
  }
  const named = gaps.unread.slice(0, 5).map((path) => clip(path, 200));
  const missed = `${named.join(", ")}${gaps.unread.length > 5 ? ` and ${gaps.unread.length - 5} more` : ""}`;
  return [
    ...(lines.length > 0 ? lines : [ifEmpty]),
    ...(full ? [`[Stopped after ${lines.length}. There are more: narrow the path or the glob.]`] : []),
    ...(gaps.ignored ? ["[What git ignores is left out. To see it, set include_ignored.]"] : []),
    ...(missed ? [`[Unreadable or too large: ${missed}]`] : []),
  ].join("\n");
}

export const listFiles = builtin({
  name: "list_files",
  description:
    "Lists what is in a folder, one path a line. Folders end in / and links in @. Unless path names them, " +
    "it leaves out what git ignores, and does not enter links, .git or node_modules.",
  effect: "read",
  input: z.object({
    path: z.string().optional().describe("Relative to the working folder, which is the default."),
    glob: z.string().max(500).optional().describe("Lists only what fits, such as *.md or src/**/*.{js,ts}."),
    depth: z.int().min(1).optional().describe("How many levels to list. Default: 2, or all if there is a glob."),
    include_ignored: z.boolean().optional().describe("Takes in what git ignores, and node_modules."),
  }),
  async run({ path = ".", glob, depth = glob ? Infinity : 2, include_ignored }, call) {
    const place = await confine(call, path);
    const stats = await statOf(place);
    if (!stats) throw new Error(`${place.shown} does not exist.`);
    if (!stats.isDirectory()) return place.shown;
    const options = walkFor(call, depth, glob, include_ignored);
    const ifEmpty = glob ? "[Nothing fits the glob.]" : "[The folder is empty.]";
    return listing(names(place, options), MAX_LISTED, options.gaps, ifEmpty);
  },
});

async function* names(start: ResolvedPath, options: Walk) {
  for await (const { shown, type } of walk(start, options))
    yield shown + (type.isDirectory() ? "/" : type.isSymbolicLink() ? "@" : "");
}

export const searchFiles = builtin({
  name: "search_files",
  description:
    "Finds the lines of text files that match a regular expression, as path:line:text. Unless path names them, " +
    "it leaves out what git ignores, and does not enter links, .git or node_modules.",
  effect: "read",
  input: z.object({
    pattern: z.string().min(1).max(2000).describe("A regular expression, matched against each line."),
    path: z.string().optional().describe("A folder or a file. Default: the working folder."),
    glob: z.string().max(500).optional().describe("Searches only files that fit, such as *.md or src/**/*.{js,ts}."),
    ignore_case: z.boolean().optional(),
    include_ignored: z.boolean().optional().describe("Takes in what git ignores, and node_modules."),
  }),
  async run({ pattern, path = ".", glob, ignore_case, include_ignored }, call) {
    const place = await confine(call, path);
    const regex = compile(pattern, ignore_case === true);
    const options = walkFor(call, Infinity, glob, include_ignored);
    const hits = matchLines(texts(place, options), regex, MAX_HITS + 1, call.signal);
    return withinThreadLimit(() => listing(hits, MAX_HITS, options.gaps, "[No matches.]"));
  },
});

function compile(pattern: string, ignoreCase: boolean): RegExp {
  // The translator folds case character by character, on this thread. The flag does it for nothing.
  const flags = ignoreCase || pattern.startsWith("(?i)") ? "iu" : "u";
  const translated = () => new RegExp(translatePattern(pattern.replace(/^\(\?i\)/, "")), flags);
  return orFail("The pattern is not a valid regular expression", translated, ".");
}

async function* texts(start: ResolvedPath, options: Walk) {
  const read = (place: ResolvedPath) =>
    withFile(place, async (file, { size }) => {
      const { buffer, bytesRead } = await file.read({ position: 0, buffer: Buffer.allocUnsafe(8000) });
      if (decodeLoosely(buffer.subarray(0, bytesRead)).includes("\0")) return [];
      if (size > MAX_FILE_BYTES) throw new Error(`${place.shown} is too large to search: it has ${size} bytes.`);
      const bytes = bytesRead >= size ? buffer.subarray(0, bytesRead) : await file.readFile();
      return [{ path: place.shown, text: decodeLoosely(bytes) }];
    });
  if (!(await statOf(start))?.isDirectory()) return yield* await read(start);
  for await (const entry of walk(start, options)) {
    if (!entry.type.isFile()) continue;
    yield* await read(entry).catch(() => {
      options.gaps?.unread.push(entry.shown);
      return [];
    });
  }
}
