import { stripVTControlCharacters } from "node:util";

/** Control characters other than tab and newline, and the marks that reorder text. */
const UNSAFE = /(?![\t\n])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** What a model, a tool or a file wrote, made harmless to a terminal. Tabs and newlines stay. */
export function safe(text: string): string {
  return stripVTControlCharacters(text).replace(UNSAFE, "");
}
