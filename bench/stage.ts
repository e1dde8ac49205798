// Where the benchmarks run: each side in a process of its own, on a new server with a new database.
import { execFile } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { cachePath } from "../src/runtime/home.js";
import { startScratchServer } from "../src/runtime/server/scratch.js";

const PEER = "@temporalio/openai-agents@1.23.0";

export const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
export const exec = promisify(execFile);

export interface Stage {
  address: string;
  home: string;
}

/** The server is set as the embedded one is, for every side alike. */
export async function onStage<Result>(work: (stage: Stage) => Promise<Result>): Promise<Result> {
  const home = mkdtempSync(join(tmpdir(), "curfew-bench-"));
  const server = await startScratchServer({ database: join(home, "server/temporal.db") });
  try {
    return await work({ address: server.address, home });
  } finally {
    await server.stop();
    rmSync(home, { recursive: true, force: true });
  }
}

async function side<Figures>(args: string[], spec: object): Promise<Figures> {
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

export async function bare(type: string, input: object, warmUp: object): Promise<{ ms: number }> {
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

/** Measures two things in turn, `rounds` times, so that a drift of the machine falls on both. Gives the medians. */
export async function sideBySide(
  rounds: number,
  a: () => Promise<number>,
  b: () => Promise<number>,
): Promise<[number, number]> {
  const [first, second]: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    first.push(await a());
    second.push(await b());
  }
  return [median(first), median(second)];
}
