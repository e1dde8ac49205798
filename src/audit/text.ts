// Turns a file's bytes into text as they arrive, whatever it was saved or packed as.

import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";

type Bytes = AsyncIterable<Uint8Array>;

const SNIFFED = 4;

/** The text of `bytes`, in pieces. Unpacks gzip, reads UTF-8 and UTF-16, and drops a byte order mark. */
export async function* decode(bytes: Bytes): AsyncGenerator<string> {
  let { head, all } = await peek(bytes);
  if (head[0] === 0x1f && head[1] === 0x8b) ({ head, all } = await peek(gunzip(all)));
  const decoder = new TextDecoder(encodingOf(head));
  for await (const chunk of all) yield decoder.decode(chunk, { stream: true });
  yield decoder.decode();
}

function gunzip(bytes: Bytes): Bytes {
  // A failure destroys the last stream, so whoever reads that gets the error.
  return pipeline(Readable.from(bytes), createGunzip(), () => {});
}

/** JSON starts with an ASCII character, so a zero byte beside it shows UTF-16 even with no mark. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf-16be";
  return "utf-8";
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
