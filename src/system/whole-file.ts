// Writes a file whole or not at all: a draft beside it takes its place in one step. write-file-atomic and atomically
// will not do, since on a nearly full disk both put a part of the data in the file's place and report success.
import * as fs from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { attempt } from "../core/errors.js";

interface WriteOptions {
  /** The mode of a new file. A file that exists keeps its mode and its owner. */
  mode?: number;
  /** With false, the write does not wait for the disk, so a power cut may lose the file. */
  flush?: boolean;
  /** Puts the finished draft in the file's place. */
  publish?(draft: string, path: string): void;
}

/** A confined command may have put a link in a draft's place, which `chmod` would follow. */
function setMode(draft: string, mode: number): void {
  const file = fs.openSync(draft, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
  try {
    fs.fchmodSync(file, mode);
  } finally {
    fs.closeSync(file);
  }
}

function draftOf(path: string, { mode, flush = true, publish = fs.renameSync }: WriteOptions) {
  const found = fs.lstatSync(path, { throwIfNoEntry: false });
  const old = found?.isFile() ? found : undefined;
  // Renaming would pass over a read-only file's mode.
  if (old) fs.accessSync(path, fs.constants.W_OK);
  // Loading node:crypto would slow each start of a hook.
  const name = join(dirname(path), `${basename(path).slice(0, 64)}.${Math.random().toString(36).slice(2)}.draft`);
  return {
    name,
    options: { flag: "wx", mode: old?.mode ?? mode, flush },
    finish(): void {
      // Only root may give a file away.
      if (old) attempt(() => fs.lchownSync(name, old.uid, old.gid));
      if (old) setMode(name, old.mode & 0o777);
      publish(name, path);
      fs.rmSync(name, { force: true });
    },
    fail(error: unknown): never {
      if (fs.existsSync(name)) fs.rmSync(name);
      // The draft's name would puzzle the reader, and make each repeat of this error look new to the guards.
      if (error instanceof Error && error.message.includes(name)) error.message = error.message.replace(name, path);
      throw error;
    },
  };
}

/** A link at `path` is replaced and not followed, since a confined command may have put it there. */
export async function writeWhole(path: string, data: string | Uint8Array, options: WriteOptions = {}): Promise<void> {
  const draft = draftOf(path, options);
  await writeFile(draft.name, data, draft.options).then(draft.finish).catch(draft.fail);
}

export function writeWholeSync(path: string, data: string, options: WriteOptions = {}): void {
  const draft = draftOf(path, options);
  try {
    fs.writeFileSync(draft.name, data, draft.options);
    draft.finish();
  } catch (error) {
    draft.fail(error);
  }
}

/** For a path that the user names, which may be a link, or a device such as /dev/stdout. */
export function writeUserFile(path: string, data: string): void {
  if (fs.statSync(path, { throwIfNoEntry: false })?.isFile() === false) fs.writeFileSync(path, data);
  else if (!fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) writeWholeSync(path, data);
  else writeUserFile(resolve(fs.realpathSync(dirname(path)), fs.readlinkSync(path)), data);
}
