// Reads a file as text with "\n" line ends.
import { readFileSync, statSync } from "node:fs";
import { codeOf, messageOf } from "../../core/errors.js";
import { decode, NotText } from "../../system/decode.js";
import { BOUNDS } from "./bounds.js";

export interface SourceFile {
  /** Absolute. */
  path: string;
  /** The path as messages give it. */
  name: string;
  text: string;
}

export interface FilePlace {
  source: SourceFile;
  offset: number;
}

export interface Problem {
  place: FilePlace;
  message: string;
  hint?: string;
}

export interface Unreadable {
  /** Completes "The file …". */
  problem: string;
  hint?: string;
  /** Where in that file, if it could be opened. */
  place?: FilePlace;
}

const CAUSES: Record<string, string> = {
  ENOENT: "does not exist",
  ENOTDIR: "does not exist",
  EACCES: "cannot be read: permission denied",
  ERR_INVALID_ARG_VALUE: "has a name that no file can have",
  ENAMETOOLONG: "has a name that is too long",
};

export function readSource(path: string, name: string): SourceFile | Unreadable {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) return { problem: stats.isDirectory() ? "is a folder" : "is not a regular file" };
    if (stats.size > BOUNDS.fileBytes) return { problem: `is over the limit of ${BOUNDS.fileBytes / 2 ** 20} MiB` };
    return sourceOf(path, name, decode(readFileSync(path)));
  } catch (error) {
    if (error instanceof NotText) {
      const source = sourceOf(path, name, error.before);
      return { problem: "is not UTF-8 text", hint: "Save it as UTF-8.", place: { source, offset: source.text.length } };
    }
    return { problem: CAUSES[codeOf(error)] ?? `cannot be read: ${messageOf(error)}` };
  }
}

export function sourceOf(path: string, name: string, text: string): SourceFile {
  return { path, name, text: text.replace(/\r\n?/g, "\n") };
}
