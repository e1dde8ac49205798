import type { TestProject } from "vitest/node";
import { findTemporal } from "../../src/server/program.js";
import { startScratchServer } from "../../src/server/scratch.js";
import { buildIfStale } from "./build.js";

/** Builds today's source, and starts the one server that all but the unit tests share. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  buildIfStale();
  project.onTestsRerun(buildIfStale);
  // The tests inherit these, so none of them looks for the program again, and none can download it.
  process.env.CURFEW_TEMPORAL_DOWNLOAD_URL = "file:///no-download";
  process.env.CURFEW_TEMPORAL_BIN = await findTemporal(console.error);
  const server = await startScratchServer();
  project.provide("temporalAddress", server.address);
  return server.stop;
}
