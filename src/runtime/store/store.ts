import { join, resolve } from "node:path";
import { CurfewError } from "../../core/errors.js";
import { openHome } from "../home.js";
import { folderBlobs } from "./folder.js";

/** Bytes under keys such as `a/b/c`. Callers check a key before it gets here. */
export interface Blobs {
  /** The folder or the `s3://` address, for messages. */
  location: string;
  /** Resolves once the bytes are safe. A reader sees all of them or none. */
  put(key: string, bytes: Uint8Array, signal?: AbortSignal): Promise<void>;
  /** Undefined if there is no such key. */
  get(key: string, signal?: AbortSignal): Promise<Uint8Array | undefined>;
  /** Everything below a prefix that ends in a slash. */
  list(prefix: string): AsyncIterable<{ key: string; size: number }>;
  /** Removing what is not there succeeds. */
  remove(key: string): Promise<void>;
}

/** One namespace's part of a store. Several servers can share a store, and each prunes only its own part. */
export interface PayloadStore {
  blobs: Blobs;
  scope: string;
}

/** The store that the option, the environment or the default names. Nothing is touched until a payload needs it. */
export async function openStore(option: string | undefined, home: string): Promise<Blobs> {
  const location = option || process.env.CURFEW_PAYLOAD_STORE;
  if (!location) return folderBlobs(join(home, "payloads"), () => openHome(home));
  if (location.startsWith("s3://")) return (await import("./s3.js")).s3Blobs(location);
  const scheme = /^[a-z][a-z0-9+.-]+:\/\//i.exec(location)?.[0];
  if (scheme)
    throw new CurfewError(`The payload store must be a folder or s3://bucket/prefix, not a ${scheme} address.`);
  return folderBlobs(resolve(location));
}
