import { EventEmitter } from "node:events";
import { ExternalStorage, type Payload, type StorageDriver, StorageDriverClaim } from "@temporalio/common";
import proto from "@temporalio/proto";
import { PayloadStoreError } from "../../core/errors.js";
import { messageOf, oneLine } from "../../core/text.js";
import { codeOf } from "../home.js";
import type { Blobs } from "./format.js";
import { DRIVER_NAME, hashIn, keyOf, sha256 } from "./format.js";
import type { PayloadStore } from "./store.js";

/** Below this a payload stays in the history. Temporal warns at 512 KiB and refuses at 2 MiB. */
export const THRESHOLD_BYTES = 128 * 1024;

const PayloadMessage = proto.temporal.api.common.v1.Payload;

/** Emits `fault` when a payload cannot be read or written. The SDK does not say for which workflow it wanted one. */
export const storeFaults = new EventEmitter().setMaxListeners(0);

function fault(message: string, options?: ErrorOptions): Error {
  storeFaults.emit("fault");
  const full = ["ENOSPC", "EDQUOT"].includes(String(codeOf(options?.cause))) ? " The disk is full." : "";
  return new PayloadStoreError(message + full, options);
}

async function save({ blobs, scope }: PayloadStore, payload: Payload, signal?: AbortSignal) {
  const bytes = PayloadMessage.encode(payload).finish();
  const key = keyOf(scope, bytes);
  await blobs.put(key, bytes, signal).catch((cause) => {
    throw fault(`Cannot write to the payload store ${blobs.location}: ${messageOf(cause)}`, { cause });
  });
  return new StorageDriverClaim({ key });
}

async function load(blobs: Blobs, { claimData: { key = "" } }: StorageDriverClaim, signal?: AbortSignal) {
  const hash = hashIn(key);
  if (!hash) {
    throw fault(
      `"${oneLine(key, 120)}" is not a reference to a stored payload that this curfew can read. ` +
        "If a newer curfew wrote it, upgrade.",
    );
  }
  const bytes = await blobs.get(key, signal).catch((cause) => {
    throw fault(`Cannot read from the payload store ${blobs.location}: ${messageOf(cause)}`, { cause });
  });
  if (!bytes) {
    throw fault(
      `The payload ${key} is not in the store ${blobs.location}. Every worker and command needs the same store: ` +
        "set CURFEW_PAYLOAD_STORE to the one that this run was started with.",
    );
  }
  if (sha256(bytes) !== hash) {
    throw fault(`The payload ${key} in the store ${blobs.location} is damaged. Restore it from a backup.`);
  }
  return PayloadMessage.decode(bytes);
}

export function storageDriver(store: PayloadStore): StorageDriver {
  return {
    // One name for folders and buckets, so that a store can be copied from the one to the other.
    name: DRIVER_NAME,
    type: "curfew.store",
    store: ({ limiter, abortSignal }, payloads) =>
      Promise.all(payloads.map((payload) => limiter.permit(payload, () => save(store, payload, abortSignal)))),
    retrieve: ({ limiter, abortSignal }, claims) =>
      Promise.all(claims.map((claim) => limiter.permit(claim, () => load(store.blobs, claim, abortSignal)))),
  };
}

/** Sends large payloads to the store. The SDK applies the codecs first, so the store holds what they wrote. */
export function externalStorage(store: PayloadStore): ExternalStorage {
  return new ExternalStorage({ drivers: [storageDriver(store)], payloadSizeThreshold: THRESHOLD_BYTES });
}
