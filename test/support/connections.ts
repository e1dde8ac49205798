import { Connection } from "@temporalio/client";
import { NativeConnection } from "@temporalio/worker";
import { onTestFinished } from "vitest";
import { installRuntime } from "../../src/worker/curfew-worker.js";
import { temporalAddress } from "./temporal.js";

/** What an application's own client and worker connect with. Both close when the test ends. */
export async function ownConnections() {
  installRuntime(() => {});
  const address = temporalAddress();
  const [connection, native] = await Promise.all([
    Connection.connect({ address }),
    NativeConnection.connect({ address }),
  ]);
  onTestFinished(async () => void (await Promise.all([connection.close(), native.close()])));
  return { connection, native };
}
