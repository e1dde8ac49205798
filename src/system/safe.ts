import { stripVTControlCharacters } from "node:util";

/** Control characters other than tab and newline, and the marks that reorder text. */
const UNSAFE = /(?![\t\n])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** What a model, a tool or a file wrote, made harmless to a terminal. Tabs and newlines stay. */
export function safe(text: string): string {
  return stripVTControlCharacters(text).replace(UNSAFE, "");
}

/** All that would not show. A joiner after a character that is not ASCII is part of a word or of an emoji. */
const UNSEEN = /(?![\t\n]|(?<=\P{ASCII})\p{Join_Control})[\p{Cc}\p{Cf}\p{Cs}\u2028\u2029]/gu;

/** As harmless as `safe`, for text that a person reviews: each is spelled out, as in ⟨U+202E⟩. */
export function visible(text: string): string {
  return text.replace(UNSEEN, (each) => `⟨U+${each.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}⟩`);
}

/** What a program printed, less its colours and the carriage returns that end its lines. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour starts with one
export const uncoloured = (text: string): string => text.replace(/\x1b\[[\d;]*m|\r(?=\n)/g, "");
