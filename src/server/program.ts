// Finds Temporal's `temporal` program, or installs it.

import { execFile } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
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

export interface FindOptions {
  /** Is told what is being fetched. */
  notify?(message: string): void;
  /** Whether Temporal's own download may be tried when all else fails. Default true. */
  download?: boolean;
}

const folder = () => join(cachePath(), `temporal-${TEMPORAL_VERSION}`);
const condaPrefix = () => join(folder(), "conda");
const downloaded = () => join(folder(), "temporal");

function fromSetting(): string | undefined {
  const setting = process.env.CURFEW_TEMPORAL_BIN;
  if (!setting) return undefined;
  const path = (basename(setting) === setting && onPath(setting)) || resolve(setting);
  if (isExecutable(path)) return path;
  throw new CurfewError(`CURFEW_TEMPORAL_BIN is "${setting}", which is not a program that can be run.`);
}

function fromCache(): string | undefined {
  return isExecutable(downloaded()) ? downloaded() : inEnvironment(condaPrefix(), "temporal");
}

async function fromCondaForge({ notify }: FindOptions): Promise<void> {
  const conda = findConda();
  if (!conda) throw new Error("none of micromamba, mamba and conda is on PATH");
  notify?.(`Installing temporalio-cli ${TEMPORAL_VERSION} from conda-forge into ${folder()} (only this once)`);
  await installEnvironment(conda, `temporalio-cli=${TEMPORAL_VERSION}`, condaPrefix());
}

const RELEASES = "https://github.com/temporalio/cli/releases/download";
const PROCESSORS: Record<string, string> = { x64: "amd64", arm64: "arm64" };
const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;

/** The address of Temporal's release archive for this machine. */
export function archiveUrl(version: string): URL {
  const [system, processor] = [process.platform, PROCESSORS[process.arch]];
  if (!/linux|darwin/.test(system) || !processor) throw new Error(`there is no build for ${system} on ${process.arch}`);
  const base = (process.env.CURFEW_TEMPORAL_DOWNLOAD_URL || RELEASES).replace(/\/+$/, "");
  return new URL(`${base}/v${version}/temporal_cli_${version}_${system}_${processor}.tar.gz`);
}

async function fetchChecked(url: URL): Promise<Buffer> {
  const fetchBytes = (from: URL) =>
    fetchBody(from, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) }).catch(failAs(`${from}:`));
  const name = basename(url.pathname);
  const sums = (await fetchBytes(new URL("checksums.txt", url))).toString().split("\n");
  const expected = sums.map((line) => line.trim().split(/\s+/)).find(([, file]) => file === name)?.[0];
  if (!expected) throw new Error(`the release lists no checksum for ${name}`);
  const archive = await fetchBytes(url);
  if (sha256(archive) !== expected) throw new Error(`${name} does not match its checksum`);
  return archive;
}

/** Fetches the archive and puts its program in the cache, whole or not at all. */
async function fromTemporal({ notify }: FindOptions): Promise<void> {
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

async function install(options: FindOptions): Promise<string> {
  const sources = { "conda-forge": fromCondaForge, ...(options.download !== false && { download: fromTemporal }) };
  const failures: string[] = [];
  for (const [name, source] of Object.entries(sources)) {
    try {
      await source(options);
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
export async function findTemporal(options: FindOptions = {}): Promise<string> {
  const found = fromSetting() ?? onPath("temporal") ?? fromCache();
  if (found) return found;
  const waiting = () => options.notify?.("Waiting for another curfew command, which is installing Temporal");
  try {
    return await withLock(join(folder(), "lock"), async () => fromCache() ?? install(options), waiting);
  } catch (error) {
    throw new CurfewError(
      `The embedded server needs Temporal's \`temporal\` program, which could not be installed.\n  ${messageOf(error)}\n` +
        "Install it (`brew install temporal`, or see https://docs.temporal.io/cli) and put it on PATH or in " +
        "CURFEW_TEMPORAL_BIN. Or set TEMPORAL_ADDRESS to a server of your own.",
    );
  }
}

const INSTALL_TIMEOUT_MS = 10 * 60_000;

/** The first of micromamba, mamba and conda that is on PATH. */
export function findConda(): string | undefined {
  return onPath("micromamba") ?? onPath("mamba") ?? onPath("conda");
}

// An environment cannot be moved into place once it is built, so this file says that it is whole.
const doneMark = (prefix: string) => join(prefix, ".installed");

/** A program in an environment that `installEnvironment` has finished. */
export function inEnvironment(prefix: string, program: string): string | undefined {
  const path = join(prefix, "bin", program);
  return existsSync(doneMark(prefix)) && isExecutable(path) ? path : undefined;
}

/** Installs a package from conda-forge at `prefix`, replacing what is there. The caller holds a lock on it. */
export async function installEnvironment(conda: string, spec: string, prefix: string): Promise<void> {
  rmSync(prefix, { recursive: true, force: true });
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge", spec];
  await promisify(execFile)(conda, args, { timeout: INSTALL_TIMEOUT_MS, maxBuffer: 2 ** 26 }).catch(
    (error: Error & { stderr?: string }) => {
      throw new Error(oneLine(error.stderr?.slice(-400) || error.message, 400));
    },
  );
  writeFileSync(doneMark(prefix), `${spec}\n`);
}
