import { mkdir, open, readdir, readFile, rm, rmdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { passOver } from "../core/errors.js";
import { writeWhole } from "../system/whole-file.js";
import { type Blobs, dayIn, dayOf } from "./format.js";

const unlessMissing = <T>(work: Promise<T>): Promise<T | undefined> => work.catch(passOver("ENOENT"));

/** A new name is only safe from a power cut once its folder has been flushed too. */
async function flushFolder(folder: string): Promise<void> {
  const handle = await open(folder, "r");
  await handle.sync().finally(() => handle.close());
}

async function makeFolder(folder: string, mode: number): Promise<void> {
  const first = await mkdir(folder, { recursive: true, mode });
  if (!first) return;
  for (let made = folder; made.length >= first.length; made = dirname(made)) await flushFolder(dirname(made));
}

async function* walk(root: string, prefix: string): AsyncIterable<{ key: string; size: number }> {
  for (const entry of (await unlessMissing(readdir(join(root, prefix), { withFileTypes: true }))) ?? []) {
    const key = prefix + entry.name;
    if (entry.isDirectory()) yield* walk(root, `${key}/`);
    else yield { key, size: (await unlessMissing(stat(join(root, key))))?.size ?? 0 };
  }
}

/** A store in a folder, one file a key. `prepare` runs before each write. */
export function folderBlobs(root: string, prepare?: () => void): Blobs {
  const get = (key: string) => unlessMissing(readFile(join(root, key)));
  return {
    location: root,
    get,
    async put(key, bytes) {
      prepare?.();
      const path = join(root, key);
      // Comparing, where a look at the name would do, lets a second write mend a damaged file.
      if (!(await get(key))?.equals(bytes)) {
        // The group, or everybody, may read only if the store's owner lets them write.
        const mode = 0o700 | (((((await unlessMissing(stat(root)))?.mode ?? 0) & 0o022) >> 1) * 7);
        await makeFolder(dirname(path), mode);
        await writeWhole(path, bytes, { mode: mode & 0o666 });
      }
      await flushFolder(dirname(path));
    },
    list: (prefix) => walk(root, prefix),
    async remove(key) {
      const path = join(root, key);
      await rm(path, { force: true });
      // This fails, as it should, until the folder's last file has gone. A writer may be about to use today's.
      if (dayIn(key) !== dayOf(Date.now())) await rmdir(dirname(path)).catch(() => {});
    },
  };
}
