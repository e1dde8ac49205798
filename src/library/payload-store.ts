import type { ConnectionLike } from "@temporalio/client";
import type { ExternalStorage } from "@temporalio/common";
import { CurfewError, failAs } from "../core/errors.js";
import { externalStorage } from "../store/driver.js";
import { openStore, storeFor } from "../store/store.js";
import { homePath } from "../system/home.js";

export interface PayloadStoreOptions {
  /** A client's or a worker's. The store keeps each namespace's payloads apart, by an id that the server gives. */
  connection: Pick<ConnectionLike, "workflowService">;
  /** Default `default`. */
  namespace?: string;
  /** A folder or `s3://bucket/prefix`. By default CURFEW_PAYLOAD_STORE, then `payloads` in curfew's home folder. */
  location?: string;
}

/** curfew's store for large payloads, as the `externalStorage` of a data converter. Every client and worker needs it. */
export async function payloadStore(options: PayloadStoreOptions): Promise<ExternalStorage> {
  const { connection, namespace = "default", location } = options ?? {};
  if (!connection?.workflowService) throw new CurfewError("payloadStore needs a Temporal connection: { connection }.");
  const blobs = await openStore(location, homePath());
  const unknown = failAs(`payloadStore cannot look up the namespace "${namespace}":`);
  const { namespaceInfo } = await connection.workflowService.describeNamespace({ namespace }).catch(unknown);
  return externalStorage(storeFor(blobs, connection.workflowService, namespace, namespaceInfo?.id || namespace));
}
