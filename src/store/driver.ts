import type { StorageDriverStoreContext as Context, Payload, StorageDriver } from "@temporalio/common";
import { ExternalStorage, StorageDriverClaim } from "@temporalio/common";
import proto from "@temporalio/proto";
import { codeOf, messageOf, PayloadStoreError } from "../core/errors.js";
import { oneLine } from "../core/text.js";
import { type Blobs, DRIVER_NAME, hashIn, indexOf, keyOf, prefixOf, sha256, signatureOf } from "./format.js";
import type { PayloadStore } from "./store.js";

/** Below this a payload stays in the history. Temporal warns at 512 KiB and refuses at 2 MiB. */
export const THRESHOLD_BYTES = 128 * 1024;

const PayloadMessage = proto.temporal.api.common.v1.Payload;

/** When a payload last could not be read or written. The SDK does not say for which workflow it wanted one. */
export const lastFault = { at: 0 };

function fault(message: string, options?: ErrorOptions): Error {
  lastFault.at = Date.now();
  const full = ["ENOSPC", "EDQUOT"].includes(codeOf(options?.cause)) ? " The disk is full." : "";
  return new PayloadStoreError(message + full, options);
}

async function save({ blobs, scope, rootOf }: PayloadStore, payload: Payload, context: Context) {
  const { id = "", type, runId } = context.target ?? {};
  // A sub-workflow's inputs are stored for its run, so that one copy serves all items.
  const isStart = !runId && (type === "curfewSubworkflow" || type === "curfewItem");
  const owner = (isStart && (await rootOf?.(id.slice(0, id.lastIndexOf("/"))))) || id;
  const bytes = Buffer.concat([PayloadMessage.encode(payload).finish(), signatureOf(owner)]);
  const key = keyOf(scope, bytes);
  const entry = indexOf(scope, owner) + key.slice(prefixOf(scope).length).replace("/", ".");
  try {
    await blobs.put(entry, new Uint8Array(), context.abortSignal);
    await blobs.put(key, bytes, context.abortSignal);
  } catch (cause) {
    throw fault(`Cannot write to the payload store ${blobs.location}: ${messageOf(cause)}`, { cause });
  }
  return new StorageDriverClaim({ key });
}

async function load(blobs: Blobs, { claimData: { key = "" } }: StorageDriverClaim, signal?: AbortSignal) {
  const hash = hashIn(key);
  if (!hash)
    throw fault(
      `"${oneLine(key, 120)}" is not a reference to a stored payload that this curfew can read. ` +
        "If a newer curfew wrote it, upgrade.",
    );
  const bytes = await blobs.get(key, signal).catch((cause) => {
    throw fault(`Cannot read from the payload store ${blobs.location}: ${messageOf(cause)}`, { cause });
  });
  if (!bytes)
    throw fault(
      `The payload ${key} is not in the store ${blobs.location}. Every worker and command needs the same store: ` +
        "set CURFEW_PAYLOAD_STORE to the one that this run was started with.",
    );
  if (sha256(bytes) !== hash)
    throw fault(`The payload ${key} in the store ${blobs.location} is damaged. Restore it from a backup.`);
  return PayloadMessage.decode(bytes);
}

export function storageDriver(store: PayloadStore): StorageDriver {
  return {
    // One name for folders and buckets, so that a store can be copied from the one to the other.
    name: DRIVER_NAME,
    type: "curfew.store",
    store: (context, payloads) =>
      Promise.all(payloads.map((payload) => context.limiter.permit(payload, () => save(store, payload, context)))),
    retrieve: ({ limiter, abortSignal }, claims) =>
      Promise.all(claims.map((claim) => limiter.permit(claim, () => load(store.blobs, claim, abortSignal)))),
  };
}

/** Sends large payloads to the store. The SDK applies the codecs first, so the store holds what they wrote. */
export function externalStorage(store: PayloadStore): ExternalStorage {
  return new ExternalStorage({ drivers: [storageDriver(store)], payloadSizeThreshold: THRESHOLD_BYTES });
}
