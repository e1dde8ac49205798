import { freePort } from "./ports.js";
import { startServerProcess } from "./process.js";
import { findTemporal } from "./program.js";
import type { ServerSettings } from "./settings.js";

export type ScratchServer = Awaited<ReturnType<typeof startScratchServer>>;

/** Starts a throw-away server, tuned like the embedded one. It ends with this process at the latest. */
export async function startScratchServer(settings: Partial<ServerSettings> = {}) {
  const program = await findTemporal((message) => process.stderr.write(`${message}\n`));
  const server = await startServerProcess(program, async () => ({ port: await freePort(), ...settings }));
  // A server that keeps nothing has nothing to put in order.
  return { ...server, stop: () => server.stop(settings.database ? undefined : 0) };
}
