// Finds where in its file a character of a text was written, through indentation, folding, escapes and variables.
import { parse } from "yaml";
import type { FilePlace } from "./source.js";
import type { TextNode } from "./tree.js";

/** How each style of quoting spells one visible character, or an escape that may stand for a blank. */
const SPELLINGS: Partial<Record<TextNode["style"], RegExp>> = {
  QUOTE_SINGLE: /''|\S/g,
  QUOTE_DOUBLE: /\\(?:x.{2}|u.{4}|U.{8}|.)|\S/gs,
};

export function placeAt(text: TextNode, index: number): FilePlace {
  return placeOfWritten(text, writtenIndex(text, index));
}

/** The place of the first `${name` in the text, or else of the text. */
export function placeOfVariable(text: TextNode, name: string): FilePlace {
  return placeOfWritten(text, Math.max(0, text.written.indexOf(`\${${name}}`)));
}

function writtenIndex({ value, written }: TextNode, index: number): number {
  if (written.startsWith(value.slice(0, index + 1))) return index;
  const rest = value.slice(index);
  if (written.endsWith(rest)) return written.length - rest.length;
  // Between two variables: the words that follow give the position. Within one's value, the first variable has to do.
  for (let length = 40; length >= 3; length = Math.floor(length / 2)) {
    const found = written.indexOf(rest.slice(0, length));
    if (found >= 0) return found;
  }
  return Math.max(0, written.indexOf("${"));
}

/** YAML's styles add and drop only blanks and escapes, so the nth visible character of the value is the source's nth. */
function placeOfWritten({ place, style, written }: TextNode, index: number): FilePlace {
  const { source } = place;
  if (style === "file") return { source, offset: index };
  const visible = (text: string) => text.replace(/\s/g, "").length;
  let left = Math.min(visible(written.slice(0, index)), visible(written) - 1);
  if (left < 0) return place;
  let offset = place.offset + (style === "PLAIN" ? 0 : 1);
  if (style.startsWith("BLOCK")) offset = source.text.indexOf("\n", offset) + 1;
  for (const { 0: spelled, index } of source.text.slice(offset).matchAll(SPELLINGS[style] ?? /\S/g)) {
    left -= spelled.length === 1 || spelled === "''" ? 1 : visible(parse(`"${spelled}"`));
    if (left < 0) return { source, offset: offset + index };
  }
  return place;
}
