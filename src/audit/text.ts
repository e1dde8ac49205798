// Turns a file's bytes into text as they arrive, packed or not.
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { decodeLoosely, decoderFor, NotText } from "../system/decode.js";

export type Bytes = AsyncIterable<Uint8Array>;

const SNIFFED = 4;

/** The text of `bytes`, in pieces. Unpacks gzip. Throws `NotText`. */
export async function* decode(bytes: Bytes): AsyncGenerator<string> {
  let { head, all } = await peek(bytes);
  // A failure destroys the last stream, so whoever reads that gets the error.
  if (head[0] === 0x1f && head[1] === 0x8b) ({ head, all } = await peek(pipeline(all, createGunzip(), () => {})));
  // Only the start must be free of NULs. A crash can leave some in a log, which then lacks only that line.
  if (decodeLoosely(head.subarray(0, SNIFFED)).includes("\0")) throw new NotText(1);
  const next = decoderFor(head);
  // A log that ends within a letter ends within its JSON, which is reported as cut short.
  for await (const chunk of all) yield next(chunk, true);
}

/** The first few bytes, and the whole stream with them still in it. */
async function peek(bytes: Bytes): Promise<{ head: Uint8Array; all: Bytes }> {
  const rest = bytes[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < SNIFFED) {
    const next = await rest.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* all(): Bytes {
    yield head;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  return { head, all: all() };
}
