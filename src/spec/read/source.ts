// Turns the bytes of a file, however an editor saved it, into text with "\n" line ends.
import { readFileSync, statSync } from "node:fs";
import { messageOf } from "../../core/text.js";
import { BOUNDS } from "./bounds.js";

export interface Source {
  /** Absolute. */
  path: string;
  /** The path as messages give it. */
  name: string;
  text: string;
}

export interface Place {
  source: Source;
  offset: number;
}

export interface Unreadable {
  /** Completes "The file …". */
  problem: string;
  hint?: string;
  /** Where in that file, if it could be opened. */
  place?: Place;
}

const CAUSES: Record<string, string> = {
  ENOENT: "does not exist",
  ENOTDIR: "does not exist",
  EACCES: "cannot be read: permission denied",
  ERR_INVALID_ARG_VALUE: "has a name that no file can have",
  ENAMETOOLONG: "has a name that is too long",
};

export function readSource(path: string, name: string): Source | Unreadable {
  let bytes: Uint8Array;
  try {
    const stats = statSync(path);
    if (!stats.isFile()) return { problem: stats.isDirectory() ? "is a folder" : "is not a regular file" };
    if (stats.size > BOUNDS.fileBytes) return { problem: `is over the limit of ${BOUNDS.fileBytes / 2 ** 20} MiB` };
    bytes = readFileSync(path);
  } catch (error) {
    return { problem: CAUSES[(error as NodeJS.ErrnoException).code ?? ""] ?? `cannot be read: ${messageOf(error)}` };
  }
  const encoding = encodingOf(bytes);
  const sourceOf = (text: string): Source => ({ path, name, text: text.replace(/\r\n?/g, "\n") });
  try {
    const source = sourceOf(new TextDecoder(encoding, { fatal: true }).decode(bytes));
    const offset = source.text.indexOf("\0");
    return offset < 0 ? source : notText({ source, offset });
  } catch {
    const source = sourceOf(new TextDecoder(encoding).decode(bytes));
    return notText({ source, offset: Math.max(0, source.text.indexOf("\ufffd")) });
  }
}

function notText(place: Place): Unreadable {
  return { problem: "is not UTF-8 or UTF-16 text", hint: "Save it as UTF-8.", place };
}

/** Without a byte order mark, UTF-16 shows in the zero byte of its first character. */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== undefined)) return "utf-16be";
  return "utf-8";
}
