// Finds Temporal's `temporal` program, or installs it.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";
import { CurfewError, failAs, messageOf } from "../core/errors.js";
import { oneLine } from "../core/text.js";
import { sha256 } from "../store/format.js";
import { cachePath } from "../system/home.js";
import { fetchBody } from "../system/http.js";
import { withLock } from "../system/lock.js";
import { isExecutable, onPath } from "../system/paths.js";

/** The release of Temporal's command that curfew installs. It holds server 1.31.0. */
export const TEMPORAL_VERSION = "1.7.0";
const TIMEOUT_MS = 10 * 60_000;

/** Is told what is being fetched. */
type Notify = (message: string) => void;

const folder = () => join(cachePath(), `temporal-${TEMPORAL_VERSION}`);
const condaPrefix = () => join(folder(), "conda");
/** An environment cannot be moved into place once it is built, so this file says that it is whole. */
const condaMark = () => join(condaPrefix(), ".installed");
const downloaded = () => join(folder(), "temporal");

function fromSetting(): string | undefined {
  const setting = process.env.CURFEW_TEMPORAL_BIN;
  if (!setting) return undefined;
  const path = (basename(setting) === setting && onPath(setting)) || resolve(setting);
  if (isExecutable(path)) return path;
  throw new CurfewError(`CURFEW_TEMPORAL_BIN is "${setting}", which is not a program that can be run.`);
}

function fromCache(): string | undefined {
  const installed = existsSync(condaMark()) ? [join(condaPrefix(), "bin", "temporal")] : [];
  return [downloaded(), ...installed].find(isExecutable);
}

async function fromCondaForge(notify?: Notify): Promise<void> {
  const conda = onPath("micromamba") ?? onPath("mamba") ?? onPath("conda");
  if (!conda) throw new Error("none of micromamba, mamba and conda is on PATH");
  notify?.(`Installing temporalio-cli ${TEMPORAL_VERSION} from conda-forge into ${folder()} (only this once)`);
  const [prefix, spec] = [condaPrefix(), `temporalio-cli=${TEMPORAL_VERSION}`];
  await rm(prefix, { recursive: true, force: true });
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge", spec];
  await promisify(execFile)(conda, args, { timeout: TIMEOUT_MS, maxBuffer: 2 ** 26 }).catch((error) => {
    throw new Error(oneLine(error.stderr?.slice(-400) || error.message, 400));
  });
  await writeFile(condaMark(), `${spec}\n`);
}

const RELEASES = "https://github.com/temporalio/cli/releases/download";
const PROCESSORS: Record<string, string> = { x64: "amd64", arm64: "arm64" };

/** The address of Temporal's release archive for this machine. */
export function archiveUrl(version: string): URL {
  const [system, processor] = [process.platform, PROCESSORS[process.arch]];
  if (!/linux|darwin/.test(system) || !processor) throw new Error(`there is no build for ${system} on ${process.arch}`);
  const base = (process.env.CURFEW_TEMPORAL_DOWNLOAD_URL || RELEASES).replace(/\/+$/, "");
  return new URL(`${base}/v${version}/temporal_cli_${version}_${system}_${processor}.tar.gz`);
}

async function fetchChecked(url: URL): Promise<Buffer> {
  const fetchBytes = (from: URL) =>
    fetchBody(from, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(failAs(`${from}:`));
  const name = basename(url.pathname);
  const sums = (await fetchBytes(new URL("checksums.txt", url))).toString().split("\n");
  const expected = sums.map((line) => line.trim().split(/\s+/)).find(([, file]) => file === name)?.[0];
  if (!expected) throw new Error(`the release lists no checksum for ${name}`);
  const archive = await fetchBytes(url);
  if (sha256(archive) !== expected) throw new Error(`${name} does not match its checksum`);
  return archive;
}

/** Fetches the archive and puts its program in the cache, whole or not at all. */
async function fromTemporal(notify?: Notify): Promise<void> {
  const [url, target] = [archiveUrl(TEMPORAL_VERSION), downloaded()];
  notify?.(`Downloading ${url} into ${folder()} (only this once)`);
  const archive = await fetchChecked(url);
  const scratch = `${target}.download`;
  const program = basename(target);
  try {
    await mkdir(scratch, { recursive: true });
    await writeFile(join(scratch, "archive.tar.gz"), archive);
    await promisify(execFile)("tar", ["-xzf", "archive.tar.gz", program], { cwd: scratch });
    await chmod(join(scratch, program), 0o755);
    await rename(join(scratch, program), target);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function install(notify?: Notify): Promise<string> {
  const failures: string[] = [];
  for (const [name, source] of Object.entries({ "conda-forge": fromCondaForge, download: fromTemporal })) {
    try {
      await source(notify);
      const program = fromCache();
      if (program) return program;
      throw new Error("it held no program named temporal");
    } catch (error) {
      failures.push(`${name}: ${messageOf(error)}`);
    }
  }
  throw new Error(failures.join("\n  "));
}

/** The path of the `temporal` program: from the setting, PATH or the cache, or else freshly installed. */
export async function findTemporal(notify?: Notify): Promise<string> {
  const found = fromSetting() ?? onPath("temporal") ?? fromCache();
  if (found) return found;
  const waiting = () => notify?.("Waiting for another curfew command, which is installing Temporal");
  try {
    return await withLock(join(folder(), "lock"), async () => fromCache() ?? install(notify), waiting);
  } catch (error) {
    throw new CurfewError(
      `The embedded server needs Temporal's \`temporal\` program, which could not be installed.\n  ${messageOf(error)}\n` +
        "Install it (`brew install temporal`, or see https://docs.temporal.io/cli) and put it on PATH or in " +
        "CURFEW_TEMPORAL_BIN. Or set TEMPORAL_ADDRESS to a server of your own.",
    );
  }
}
