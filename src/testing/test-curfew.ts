import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Link, openLink } from "../client/connection.js";
import { failAfter } from "../core/errors.js";
import { startOn } from "../library/curfew.js";
import type { Curfew } from "../library/types.js";
import { type ScratchServer, startScratchServer } from "../server/scratch.js";
import { checkOptions, name, type Options } from "../settings/options.js";
import { WORKER_OPTIONS, type WorkerOptions } from "../worker/options.js";

const TEST_OPTIONS = {
  /** A Temporal server that several tests share. By default one is started, and keeps nothing. */
  address: name,
};

export interface TestOptions extends WorkerOptions, Options<typeof TEST_OPTIONS> {}

/**
 * Starts a Curfew on a throw-away server and a task queue of its own. It reads none of the environment's Temporal
 * settings, so a test cannot land on a real server. `close()` stops the server and removes all that was stored.
 */
export async function startTestCurfew(options: TestOptions = {}): Promise<Curfew> {
  checkOptions("startTestCurfew", { ...WORKER_OPTIONS, ...TEST_OPTIONS }, options);
  const taskQueue = `curfew-test-${randomUUID()}`;
  // A test of a provider's fault should not wait half an hour for it to pass.
  return startOn(
    scratchLink,
    { tracing: false, heartbeatSeconds: 0.2, ...options, taskQueue },
    { max_outage_seconds: 0 },
  );
}

async function scratchLink({ address }: TestOptions): Promise<Link> {
  const home = await mkdtemp(join(tmpdir(), "curfew-testing-"));
  let server: ScratchServer | undefined;
  const clear = async (): Promise<void> => {
    await server?.stop();
    await rm(home, { recursive: true, force: true });
  };
  if (!address) server = await startScratchServer().catch(failAfter(clear));
  const target = { address: address ?? server?.address ?? "", namespace: "default" };
  const link = await openLink(target, { home, payloadStore: join(home, "payloads") }).catch(failAfter(clear));
  return { ...link, close: () => link.close().finally(clear) };
}
