import { lstatSync, renameSync, type Stats } from "node:fs";
import * as z from "zod";
import { plural } from "../../../src/core/text.js";
import { inTurn } from "../../../src/system/wait.js";
import { writeWhole } from "../../../src/system/whole-file.js";
import { MASK_IN_CALL, Secrets } from "../../common/secrets.js";
import { type BuiltinCall, builtin } from "./builtin.js";
import { inFormOf, plain } from "./line-ends.js";
import { confine, isBinary, MAX_FILE_BYTES, pinned, type ResolvedPath, statOf, textOf, withFile } from "./paths.js";
import { hasChanged, seenFile } from "./seen.js";

export const writeFile = builtin({
  name: "write_file",
  description:
    "Creates or replaces a text file in the working folder, and makes the folders that lead to it. A file " +
    "keeps its line ends. If it has changed since you read it, you must read it again first.",
  effect: "idempotent",
  keepsSecrets: true,
  input: z.object({
    path: z.string().describe("Relative to the working folder."),
    content: z.string().describe("The whole text of the file."),
  }),
  async run({ path, content }, call) {
    const place = await confine(call, path, "write");
    return inTurn(place.real, async () => {
      const old = (await statOf(place)) && (await find(place, call));
      const original = old?.text ?? "";
      const given = call.masked ? unmasked(content, original, call) : content;
      const text = inFormOf(original, given);
      const seen = seenFile(place, text, call.secrets);
      // A call that runs again after a crash may find its own work.
      if (old?.changed && !(text === original && call.past?.repeated)) throw changedError(place);
      await replace(place, text, old?.stats, call.signal);
      const kept = text === given ? "" : " Its line ends and byte order mark are as they were.";
      return { text: `Wrote ${plural(Buffer.byteLength(text), "byte")} to ${place.shown}.${kept}`, seen };
    });
  },
});

export const editFile = builtin({
  name: "edit_file",
  description: "Replaces a piece of text in a file. The piece must occur exactly once, unless replace_all is true.",
  effect: "once",
  keepsSecrets: true,
  input: z.object({
    path: z.string().describe("Relative to the working folder."),
    old_text: z.string().min(1).describe("The text to replace, exactly as the file has it."),
    new_text: z.string(),
    replace_all: z.boolean().optional(),
  }),
  async run({ path, old_text, new_text, replace_all }, call) {
    if (!`${old_text} ${new_text}`.isWellFormed()) throw new Error("old_text or new_text holds half of a character.");
    const place = await confine(call, path, "write");
    return inTurn(place.real, async () => {
      const old = await find(place, call);
      const original = old.text;
      const shown = call.masked ? new Secrets(call.secrets).hide(original) : original;
      const parts = plain(shown, original).split(plain(old_text, original) || old_text);
      const count = parts.length - 1;
      if (count === 0) throw new Error(`old_text is not in ${place.shown}. Read the file, and copy the text exactly.`);
      if (count > 1 && !replace_all) {
        throw new Error(
          `old_text occurs ${count} times in ${place.shown}. Include more around it, or set replace_all.`,
        );
      }
      if (count * new_text.length > MAX_FILE_BYTES) throw new Error(`The edit would make ${place.shown} too large.`);
      const edited = parts.join(new_text.replace(/^\ufeff/, ""));
      const text = inFormOf(original, call.masked ? unmasked(edited, original, call) : edited);
      await replace(place, text, old.stats, call.signal);
      // An edit loses nobody's change, but does not show the model that change either.
      const seen = old.changed ? undefined : seenFile(place, text, call.secrets);
      return { text: `Made ${plural(count, "replacement")} in ${place.shown}.`, seen };
    });
  },
});

function unmasked(text: string, original: string, { secrets }: BuiltinCall): string {
  const restored = new Secrets(secrets).restore(text, original);
  if (restored === undefined) throw new Error(MASK_IN_CALL);
  return restored;
}

const changedError = ({ shown }: ResolvedPath): Error =>
  new Error(
    `Nothing was written: ${shown} has changed since you last looked, and that change would be lost. ` +
      "Read all of it again before you write it, or use edit_file.",
  );

/** A file as a call finds it. With `changed`, the model has not seen all that it holds. */
function find(place: ResolvedPath, { secrets, past }: BuiltinCall) {
  return withFile(place, async (file, stats) => {
    if (stats.size > MAX_FILE_BYTES)
      throw new Error(`${place.shown} is too large to change: it has ${stats.size} bytes.`);
    const bytes = await file.readFile();
    if (isBinary(bytes)) throw new Error(`${place.shown} is not UTF-8 text, so it is left as it is.`);
    const text = textOf(place, bytes);
    return { text, stats, changed: !!past && (await hasChanged(seenFile(place, text, secrets), stats.mtimeMs, past)) };
  });
}

/** `old` is the file as the call found it. */
async function replace(place: ResolvedPath, text: string, old: Stats | undefined, signal: AbortSignal): Promise<void> {
  const version = (stats?: Stats) => stats && `${stats.ino} ${stats.size} ${stats.mtimeMs}`;
  const publish = (draft: string, path: string): void => {
    signal.throwIfAborted();
    // Only this worker's calls take turns. Another process may have written the file meanwhile.
    if (version(lstatSync(path, { throwIfNoEntry: false })) !== version(old)) throw changedError(place);
    renameSync(draft, path);
  };
  await pinned(place.real, (path) => writeWhole(path, text, { publish }), true);
}
