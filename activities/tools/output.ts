import { createHash } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { appendFile, lstat, mkdir, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { deserialize, serialize } from "node:v8";
import type { Payload, PayloadCodec } from "@temporalio/common";
import { cutMiddle } from "../../src/core/text.js";
import type { ToolOutput } from "../../src/settings/served.js";
import { runFile } from "../../src/system/run-files.js";
import { writeWhole } from "../../src/system/whole-file.js";

const KEEP_MS = 7 * 24 * 3600_000;
const PRUNE_EVERY_MS = 3600_000;
const PRIVATE = { mode: 0o600, flush: false };
/** With its ending, a file that a codec has encoded, or that a killed worker left half written. */
const SPILL_NAME = /^tool-output-[0-9a-f]{32}\.txt(\.[\w.-]+)?$/;

/** The run that a result belongs to. */
export interface SpillOwner {
  home: string;
  codecs: PayloadCodec[];
  context: { type: "workflow"; namespace: string; workflowId: string };
}

const lastPruned = new Map<string, number>();
/** How many calls are using each decoded file. */
const readers = new Map<string, number>();

/** Equal texts give equal results, so repeats stay visible. A `partial` text has lost a part already. */
export async function cutOutput(
  text: string,
  settings: ToolOutput,
  owner: SpillOwner,
  partial = false,
): Promise<string> {
  if (!settings.enabled || text.length <= settings.maxChars) return text;
  // No two runs share a file, so that deleting one can remove it.
  const digest = createHash("sha256").update(`${owner.context.workflowId}\0${text}`).digest("hex").slice(0, 32);
  const file = settings.spillToFile ? await spill(text, digest, settings, owner).catch(() => undefined) : undefined;
  const kept = partial ? "Its middle was too long to keep. More of its start and its end" : "The whole result";
  // With no file to name, the digest still tells apart two results that differ only within the cut.
  const rest = file ? `${kept} is in ${file}` : `The rest was not kept (digest ${digest.slice(0, 12)}).`;
  return cutMiddle(text, settings.maxChars, ` ${rest}`);
}

/** Whether `path` is of the kind that `cutOutput` names. Such a name cannot be guessed without the text. */
export function isSpillFile(path: string, settings: ToolOutput): boolean {
  return dirname(path) === spillFolder(settings) && SPILL_NAME.test(basename(path));
}

function spillFolder({ spillDir }: ToolOutput): string {
  return resolve(spillDir ?? join(tmpdir(), `curfew-tool-output-${process.getuid?.() ?? "user"}`));
}

async function spill(text: string, digest: string, settings: ToolOutput, owner: SpillOwner): Promise<string> {
  const { home, codecs, context } = owner;
  const folder = spillFolder(settings);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  // Anyone can make a folder of that name in the system's temporary folder.
  const stats = await lstat(folder);
  const isPrivate = stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0;
  if (settings.spillDir === undefined && !isPrivate) throw new Error(`${folder} is not private`);
  await prune(folder).catch(() => {});
  const file = join(folder, `tool-output-${digest}.txt`);
  const list = runFile(home, context.workflowId, "spills");
  await mkdir(dirname(list), { recursive: true, mode: 0o700 });
  await appendFile(list, `${file}\0${file}.encoded\0`, PRIVATE);
  let payloads: Payload[] = [{ metadata: { encoding: Buffer.from("binary/plain") }, data: Buffer.from(text) }];
  for (const codec of codecs) payloads = await codec.encode(payloads, context);
  if (codecs.length > 0) await writeWhole(`${file}.encoded`, serialize({ payloads, context }), PRIVATE);
  else await writeWhole(file, text, PRIVATE);
  return file;
}

/** Under a codec, a spill file exists only during the calls whose `args` name it. So any tool can read it. */
export async function withSpills<T>(args: string, settings: ToolOutput, owner: SpillOwner, call: () => Promise<T>) {
  const named = (args.match(/tool-output-[0-9a-f]{32}\.txt/g) ?? []).map((name) => join(spillFolder(settings), name));
  const files = named.filter((file) => owner.codecs.length > 0 && existsSync(`${file}.encoded`));
  const count = (file: string, by: number) => readers.set(file, (readers.get(file) ?? 0) + by).get(file);
  for (const file of files) count(file, 1);
  try {
    for (const file of files) {
      let { payloads, context } = deserialize(await readFile(`${file}.encoded`));
      for (const codec of owner.codecs.toReversed()) payloads = await codec.decode(payloads, context);
      await writeWhole(file, payloads[0].data, PRIVATE);
    }
    return await call();
  } finally {
    for (const file of files) if (count(file, -1) === 0 && readers.delete(file)) rmSync(file, { force: true });
  }
}

async function prune(folder: string): Promise<void> {
  const now = Date.now();
  if (now - (lastPruned.get(folder) ?? 0) < PRUNE_EVERY_MS) return;
  lastPruned.set(folder, now);
  for (const name of (await readdir(folder)).filter((each) => SPILL_NAME.test(each))) {
    const path = join(folder, name);
    const keepMs = existsSync(`${path}.encoded`) ? PRUNE_EVERY_MS : KEEP_MS;
    if (now - (await lstat(path)).mtimeMs > keepMs) await rm(path, { force: true });
  }
}
