import type { FileHandle } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import * as z from "zod";
import { mediaTypeOf, ROOM, TOO_LARGE, withPlaceholders } from "../../../src/core/attachments.js";
import { plural } from "../../../src/core/text.js";
import { isSpillFile } from "../output.js";
import { builtin, MAX_RESULT_CHARS } from "./builtin.js";
import { confine, follow, isBinary, MAX_FILE_BYTES, statOf, textOf, withFile } from "./paths.js";
import { seenFile } from "./seen.js";

const NEWLINE = 10;

export const readFile = builtin({
  name: "read_file",
  description:
    "Reads a text file in the working folder, or a range of its lines. If the text is too long, a note at the end says " +
    "where to go on. It also shows you a PNG, JPEG, GIF, WebP or PDF.",
  effect: "read",
  input: z.object({
    path: z.string().describe("Relative to the working folder."),
    start_line: z.int().min(1).optional().describe("The first line to read. Lines count from 1."),
    end_line: z.int().min(1).optional().describe("The last line to read."),
  }),
  async run(
    { path, start_line: first = 1, end_line: last = Infinity },
    { folder, fence, toolOutput, secrets, signal },
  ) {
    if (last < first) throw new Error(`end_line (${last}) is before start_line (${first}).`);
    const spilt = toolOutput !== undefined && isSpillFile(path, toolOutput);
    const place = spilt
      ? { real: join(await follow(dirname(path)), basename(path)), shown: path }
      : await confine({ folder, fence }, path);
    if (!(await statOf(place)))
      return { text: `${place.shown} does not exist.`, error: true, seen: seenFile(place, undefined, []) };
    return withFile(place, async (file, { size }) => {
      const head = await bytesAt(file, 0, 8000);
      if (!spilt && mediaTypeOf(head.toString("base64", 0, 12))) {
        if (size > ROOM.bytes) throw new Error(`${place.shown}, of ${plural(size, "byte")}, ${TOO_LARGE}.`);
        const attachments = [(await bytesAt(file, 0, size)).toString("base64")];
        return { text: withPlaceholders("", attachments), attachments };
      }
      if (!spilt && isBinary(head)) {
        throw new Error(`${place.shown} is not UTF-8 text, but UTF-16 or a binary file of ${plural(size, "byte")}.`);
      }
      // The hash comes first, so that a change during the read counts as unseen.
      const seen = seenFile(
        place,
        size > MAX_FILE_BYTES ? undefined : (await bytesAt(file, 0, size)).toString(),
        secrets,
      );
      const { offset, lines } = await skipLines(file, first - 1, signal);
      const bytes = await bytesAt(file, offset, MAX_RESULT_CHARS + 1);
      if (bytes.length === 0 && first > 1)
        throw new Error(`start_line is ${first}, but ${place.shown} has ${plural(lines, "line")}.`);
      const { end, note } = excerpt(bytes, first, last, size);
      const text = textOf(place, bytes.subarray(0, end), first) + note;
      const part = { ...(offset > 0 && { from: offset }), ...(end < bytes.length && { to: offset + end }) };
      return { text: text || "[The file is empty.]", seen: { ...seen, ...part } };
    });
  },
});

async function bytesAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

/** Passes over `count` lines, or all if there are fewer, holding one block at a time. */
async function skipLines(file: FileHandle, count: number, signal: AbortSignal) {
  let [offset, lines, unfinished] = [0, 0, false];
  while (lines < count) {
    signal.throwIfAborted();
    const block = await bytesAt(file, offset, 2 ** 20);
    if (block.length === 0) return { offset, lines: lines + Number(unfinished) };
    const passed = wholeLines(block, count - lines);
    lines += passed.lines;
    offset += lines === count ? passed.end : block.length;
    unfinished = passed.end < block.length;
  }
  return { offset, lines };
}

/** How many finished lines `bytes` starts with, up to `most`, and where they end. */
function wholeLines(bytes: Buffer, most: number): { lines: number; end: number } {
  let [lines, end] = [0, 0];
  for (let at = bytes.indexOf(NEWLINE); at >= 0 && lines < most; at = bytes.indexOf(NEWLINE, end)) {
    lines++;
    end = at + 1;
  }
  return { lines, end };
}

/** How many of `bytes` to show, and what to say after them. */
function excerpt(bytes: Buffer, first: number, last: number, size: number): { end: number; note: string } {
  const room = bytes.subarray(0, MAX_RESULT_CHARS);
  const { lines, end } = wholeLines(room, last - first + 1);
  const next = first + lines;
  if (next > last) return { end, note: "" };
  if (bytes.length === room.length) return { end: room.length, note: "" };
  if (lines > 0)
    return {
      end,
      note: `[These are lines ${first} to ${next - 1} of a file of ${size} bytes. Go on with start_line ${next}.]`,
    };
  // The cut falls before a byte that starts a letter.
  const cut = bytes.findLastIndex((byte) => byte >> 6 !== 0b10);
  return { end: cut, note: `\n[Line ${first} is too long, and is cut here. The file has ${size} bytes.]` };
}
