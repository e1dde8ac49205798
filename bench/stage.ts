// Where the benchmarks run: each side in a process of its own, on a new server with a new database.
import { execFile } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { keepServer, stopServer } from "../src/server/embedded.js";
import { startScratchServer } from "../src/server/scratch.js";
import { cachePath } from "../src/system/home.js";

const PEER = "@temporalio/openai-agents@1.23.0";

export const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
export const exec = promisify(execFile);

export interface Stage {
  address: string;
  home: string;
  /** The server's process. */
  pid: number;
}

/** The server is set as the embedded one is, for every side alike. */
export async function onStage<Result>(work: (stage: Stage) => Promise<Result>): Promise<Result> {
  const home = mkdtempSync(join(tmpdir(), "curfew-bench-"));
  const server = await startScratchServer({ database: join(home, "temporal.db") });
  try {
    return await work({ address: server.address, home, pid: server.pid });
  } finally {
    await server.stop();
    rmSync(home, { recursive: true, force: true });
  }
}

/** As `onStage`, but behind the embedded server's gate. */
export const onGatedStage: typeof onStage = async (work) => {
  const home = mkdtempSync(join(tmpdir(), "curfew-bench-"));
  try {
    const { address, pid } = await keepServer({ home });
    return await work({ address, home, pid });
  } finally {
    await stopServer(home);
    rmSync(home, { recursive: true, force: true });
  }
};

/** The processor time that a process has used, with that of the children it has waited for. It needs Linux. */
export function cpuMs(pid: number): { own: number; children: number } {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
  const [user = 0, system = 0, childUser = 0, childSystem = 0] = fields.slice(11, 15).map(Number);
  return { own: (user + system) * 10, children: (childUser + childSystem) * 10 };
}

export async function side<Figures>(args: string[], spec: object): Promise<Figures> {
  const { stdout, stderr } = await exec(process.execPath, [...args, JSON.stringify(spec)], { maxBuffer: 2 ** 28 });
  process.stderr.write(stderr);
  // Temporal's native code logs to standard output.
  return JSON.parse(stdout.trim().split("\n").at(-1) ?? "");
}

let bundled: Promise<string> | undefined;

export function bareBundle(): Promise<string> {
  const build = async (): Promise<string> => {
    const path = join(cachePath(), "bench/bare-bundle.js");
    const workflowsPath = here("sides/bare-workflows.mjs");
    const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("ERROR") });
    mkdirSync(join(path, ".."), { recursive: true });
    writeFileSync(path, code);
    return path;
  };
  bundled ??= build();
  return bundled;
}

export async function bare(
  type: string,
  input: object,
  warmUp?: object,
): Promise<{ ms: number; sinceStartMs: number }> {
  const bundle = await bareBundle();
  return onStage((stage) => side([here("sides/bare.mjs")], { ...stage, bundle, type, input, warmUp }));
}

export function curfew<Figures>(work: string, input: object): Promise<Figures> {
  return onStage((stage) => side(["--import", "tsx", here("sides/curfew.ts")], { ...stage, work, input }));
}

/** The peer is installed into curfew's cache, so that it stays out of our dependencies. */
export async function peer(input: object): Promise<{ calls: number[] }> {
  const folder = join(cachePath(), "bench/peer");
  mkdirSync(folder, { recursive: true });
  if (!existsSync(join(folder, "package-lock.json"))) {
    console.error(`Installing ${PEER} into ${folder}.`);
    await exec("npm", ["install", "--prefix", folder, "--no-audit", "--no-fund", PEER]);
  }
  for (const file of ["peer.cjs", "peer-workflows.cjs"]) copyFileSync(here(`sides/${file}`), join(folder, file));
  return onStage((stage) => side([join(folder, "peer.cjs")], { ...stage, ...input }));
}

export function median(figures: number[]): number {
  const sorted = figures.toSorted((a, b) => a - b);
  const [low = Number.NaN, high = low] = sorted.slice(
    Math.ceil(sorted.length / 2) - 1,
    Math.floor(sorted.length / 2) + 1,
  );
  return (low + high) / 2;
}

/** Measures several things in turn, `rounds` times, so that a drift of the machine falls on all. Gives the medians. */
export async function sideBySide<const Sides extends (() => Promise<number>)[]>(
  rounds: number,
  ...sides: Sides
): Promise<{ -readonly [Side in keyof Sides]: number }> {
  const figures = sides.map((): number[] => []);
  for (let round = 0; round < rounds; round++)
    for (const [index, measure] of sides.entries()) figures[index]?.push(await measure());
  return figures.map(median) as { [Side in keyof Sides]: number };
}
