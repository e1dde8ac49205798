import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import { access, chmod, chown, constants, mkdir, rename, rm, writeFile as write } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as z from "zod";
import { plural } from "../../../src/core/text.js";
import { inTurn } from "../../../src/system/wait.js";
import { MASK_IN_CALL, Secrets } from "../../worker/secrets.js";
import { type BuiltinCall, builtin } from "./builtin.js";
import { checkIsFile, confine, isBinary, type ResolvedPath, statOf, withFile } from "./paths.js";

const MAX_EDIT_BYTES = 16 * 2 ** 20;

export const writeFile = builtin({
  name: "write_file",
  description: "Creates or replaces a text file in the working folder, and makes the folders that lead to it.",
  effect: "idempotent",
  keepsSecrets: true,
  input: z.object({
    path: z.string().describe("Relative to the working folder."),
    content: z.string().describe("The whole text of the file."),
  }),
  async run({ path, content }, call) {
    const place = await confine(call, path, "write");
    return inTurn(place.real, async () => {
      const text = call.masked ? unmasked(content, await readWhole(place).catch(() => ""), call) : content;
      await replace(place, text, call.signal);
      return `Wrote ${plural(Buffer.byteLength(text), "byte")} to ${place.shown}.`;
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
    const place = await confine(call, path, "write");
    return inTurn(place.real, async () => {
      const original = await readWhole(place);
      const text = call.masked ? new Secrets(call.secrets).hide(original) : original;
      // A model writes \n whatever the file's line endings are.
      const crlf = text.includes("\r\n") && (!text.includes(old_text) || !/(?<!\r)\n/.test(text));
      const spell = (piece: string) => (crlf ? piece.replace(/\r?\n/g, "\r\n") : piece);
      const parts = text.split(spell(old_text));
      const count = parts.length - 1;
      if (count === 0) throw new Error(`old_text is not in ${place.shown}. Read the file, and copy the text exactly.`);
      if (count > 1 && !replace_all) {
        throw new Error(
          `old_text occurs ${count} times in ${place.shown}. Include more around it, or set replace_all.`,
        );
      }
      if (count * new_text.length > MAX_EDIT_BYTES) throw new Error(`The edit would make ${place.shown} too large.`);
      const edited = parts.join(spell(new_text));
      await replace(place, call.masked ? unmasked(edited, original, call) : edited, call.signal);
      return `Made ${plural(count, "replacement")} in ${place.shown}.`;
    });
  },
});

function unmasked(text: string, original: string, { secrets }: BuiltinCall): string {
  const restored = new Secrets(secrets).restore(text, original);
  if (restored === undefined) throw new Error(MASK_IN_CALL);
  return restored;
}

function readWhole(place: ResolvedPath): Promise<string> {
  return withFile(place, async (file, { size }) => {
    if (size > MAX_EDIT_BYTES) throw new Error(`${place.shown} is too large to edit: it has ${size} bytes.`);
    const bytes = await file.readFile();
    if (isBinary(bytes) || !isUtf8(bytes)) throw new Error(`${place.shown} is not UTF-8 text, so it cannot be edited.`);
    return bytes.toString();
  });
}

/** The new text takes the file's place in one step, so that a crash never leaves half of it. */
async function replace(place: ResolvedPath, content: string, signal: AbortSignal): Promise<void> {
  const old = await statOf(place);
  if (old) {
    checkIsFile(place, old);
    // Renaming would pass over a read-only file's mode.
    await access(place.real, constants.W_OK);
  }
  await mkdir(dirname(place.real), { recursive: true });
  const draft = join(dirname(place.real), `.curfew-${randomUUID()}`);
  try {
    await write(draft, content, { flag: "wx", mode: old?.mode });
    if (old) {
      // Only root may give a file away.
      await chown(draft, old.uid, old.gid).catch(() => {});
      await chmod(draft, old.mode & 0o777);
    }
    signal.throwIfAborted();
    await rename(draft, place.real);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    // The draft's name would puzzle the model, and make each repeat of this error look new.
    if (error instanceof Error && !signal.aborted) error.message = error.message.replaceAll(draft, place.real);
    throw error;
  }
}
