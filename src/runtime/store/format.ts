// The stored format. Histories refer to it for good, so a change needs a new version, and this one stays readable.
//
// A claim is `{ key: "v1/<scope>/<day>/<sha256>" }`, and the object under that key is a Temporal `Payload` in protobuf.
// With the day of writing (UTC) in the key, writers only ever touch today's objects and pruning only old ones, so the
// two need no lock between them.
import { createHash } from "node:crypto";

export const DRIVER_NAME = "curfew";
const VERSION = "v1";
const KEY = /^v1\/[0-9a-f]{16}\/\d{4}-\d\d-\d\d\/([0-9a-f]{64})$/;

export const sha256 = (bytes: Uint8Array | string) => createHash("sha256").update(bytes).digest("hex");
export const dayOf = (time: number) => new Date(time).toISOString().slice(0, 10);

/** A namespace's id, unlike its name, differs from one server to the next. */
export const scopeOf = (namespaceId: string) => sha256(namespaceId).slice(0, 16);
export const prefixOf = (scope: string) => `${VERSION}/${scope}/`;
export const keyOf = (scope: string, bytes: Uint8Array) => `${prefixOf(scope)}${dayOf(Date.now())}/${sha256(bytes)}`;

/** The hash that a key promises, or undefined if it is not a key. Anyone who can start a workflow can make up a claim. */
export const hashIn = (key: string) => KEY.exec(key)?.[1];

/** The day on which an object was written, also if it is the draft of a writer that crashed. */
export const dayIn = (key: string) => /^v1\/[0-9a-f]{16}\/(\d{4}-\d\d-\d\d)\/[0-9a-f]{64}[\w.-]*$/.exec(key)?.[1];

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
