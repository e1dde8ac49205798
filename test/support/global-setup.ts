import { setTimeout } from "node:timers/promises";
import type { TestProject } from "vitest/node";
import { findTemporal } from "../../src/runtime/server/program.js";
import { startScratchServer } from "../../src/runtime/server/scratch.js";
import { buildIfStale } from "./build.js";

function alive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Builds today's source, and starts the one server that all but the unit tests share. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  buildIfStale();
  project.onTestsRerun(buildIfStale);
  // The tests inherit this, so none of them looks for the program again or gets as far as the download.
  process.env.CURFEW_TEMPORAL_BIN = await findTemporal({ download: false, notify: console.error });
  let server = await startScratchServer();
  // A server answers before all its services have their ports, and ends if a busy machine has taken one.
  await setTimeout(1000);
  if (!alive(server.pid)) server = await startScratchServer();
  project.provide("temporalAddress", server.address);
  return server.stop;
}
