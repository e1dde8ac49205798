import { enter, fail, leave, nested, spend } from "../bounds.js";
import { parseJson } from "../json.js";
import { asIndex, entriesOf, lengthOf, mappingOf, viewOf } from "../python/collections.js";
import { isTuple, sorted, truthy } from "../python/compare.js";
import { dumps, ESCAPE_FOR_HTML, ESCAPE_TO_ASCII, type JsonStyle } from "../python/dumps.js";
import { isNumeric } from "../python/numbers.js";
import { isList, isMapping, Markup, type Obj, tuple } from "../python/objects.js";
import { arithmetic } from "../python/operators.js";
import { repr, str } from "../python/print.js";
import * as py from "../python/strings.js";
import { countPoints, joinAll, matches, offsetOf, repeat, SPACE, splitLines, strip } from "../python/strings.js";
import { asText, type Builtin, optional, takes } from "./define.js";

const TITLE_WORD = new RegExp(`[^-({[<${py.SPACE}]+`, "g");
const WORD_START = /(?<![\p{L}\p{N}_])[\p{L}\p{N}_]/gu;

/** A filter on the text of its value. Safe HTML stays safe. */
function onText(signature: string, change: (text: string, ...args: Obj[]) => string): Builtin {
  return takes(signature, (value, ...args) => {
    const text = change(str(value), ...args);
    return value instanceof Markup ? new Markup(text) : text;
  });
}

function indentation(width: Obj): string {
  return typeof width === "string" ? width : py.repeat(" ", asIndex(width));
}

function indent(text: string, width: Obj = 4, first: Obj = false, blank: Obj = false): string {
  const [margin, indentsFirst, indentsBlank] = [indentation(width), truthy(first), truthy(blank)];
  const indents = (line: string, index: number) => (index === 0 ? indentsFirst : indentsBlank || line !== "");
  const lines = py.splitLines(`${text}\n`).map((line, index) => (indents(line, index) ? margin + line : line));
  return py.joinAll(lines, "\n");
}

function truncateText(value: Obj, size: Obj = 255, killWords: Obj = false, end: Obj = "...", leeway: Obj = null): Obj {
  const room = asIndex(size) - py.countPoints(asText(end));
  const slack = asIndex(leeway ?? 5);
  if (room < 0 || slack < 0) fail('The length for "truncate" must hold its ending, and the leeway cannot be negative.');
  if (lengthOf(value) <= asIndex(size) + slack) return value;
  const kept = py.substring(asText(value), 0, room);
  const lastSpace = truthy(killWords) ? -1 : kept.lastIndexOf(" ");
  return py.joinAll([lastSpace < 0 ? kept : kept.slice(0, lastSpace), asText(end)], "");
}

function layout(width: Obj): Pick<JsonStyle, "indent" | "comma" | "colon"> {
  spend(20);
  return { indent: optional(width, indentation), comma: width === null ? ", " : ",", colon: ": " };
}

export const TEXT_FILTERS: Record<string, Builtin> = {
  capitalize: onText("", py.capitalize),
  center: onText("width?", (text, width = 80) => py.center(text, asIndex(width))),
  format: (value, { positional, named }) => {
    if (positional.length > 0 && named.size > 0) fail('"format" takes values by position or by name, not both.');
    return arithmetic(
      "%",
      value instanceof Markup ? value : str(value),
      named.size > 0 ? mappingOf(named) : tuple(positional),
    );
  },
  fromjson: takes("", (value) => parseJson(asText(value))),
  indent: onText("width? first? blank?", indent),
  json: takes("indent?", (value, width = 2) =>
    dumps(value, {
      ...layout(width),
      escaped: ESCAPE_TO_ASCII,
      substitute: (other) => (isTuple(other) ? undefined : str(other)),
    }),
  ),
  lower: onText("", py.lower),
  // Python's `pprint.pformat`: sorted keys, and what does not fit in 80 columns broken over lines.
  pprint: takes("", (value) => layOut(withSortedKeys(value), 0, 0, true)),
  replace: takes("old new count?", (value, old, fresh, count = null) =>
    py.replace(str(value), str(old), str(fresh), optional(count, asIndex)),
  ),
  string: onText("", (text) => text),
  title: takes("", (value) =>
    py.substitute(
      str(value),
      TITLE_WORD,
      ([word]) => py.upper(py.substring(word, 0, 1)) + py.lower(py.substring(word, 1)),
    ),
  ),
  tojson: takes("indent?", (value, width = null) => {
    const entries: JsonStyle["entries"] = (mapping) => sorted(entriesOf(mapping), ([key]) => key);
    return new Markup(dumps(value, { ...layout(width), escaped: ESCAPE_FOR_HTML, entries }));
  }),
  trim: onText("chars?", (text, chars = null) => py.strip(text, "both", optional(chars, asText))),
  truncate: takes("length? killwords? end? leeway?", truncateText),
  upper: onText("", py.upper),
  wordcount: takes("", (value) => {
    let count = 0;
    for (const _ of py.matches(str(value), WORD_START)) count++;
    return count;
  }),
  wordwrap: takes(
    "width? break_long_words? wrapstring? break_on_hyphens?",
    (value, width = 79, breakWords = true, lineEnd = null, breakHyphens = true) => {
      const how = [asIndex(width), truthy(breakWords), truthy(breakHyphens)] as const;
      const separator = asText(lineEnd ?? "\n");
      const lines = py.splitLines(asText(value)).map((line) => py.joinAll(wrap(line, ...how), separator));
      return py.joinAll(lines, separator);
    },
  ),
};

const WIDTH = 80;
const WORD_AND_SPACE = new RegExp(`[^${SPACE}]+[${SPACE}]*|[${SPACE}]+`, "g");

function withSortedKeys(value: Obj): Obj {
  return nested(() => {
    if (isList(value)) return value.map(withSortedKeys);
    if (isTuple(value)) return tuple(value.items.map(withSortedKeys));
    if (!isMapping(value)) return value;
    const rank = (key: Obj) => (key === null ? 0 : isNumeric(key) ? 1 : typeof key === "string" ? 2 : 3);
    const entries = sorted(entriesOf(value), ([key]) => [rank(key), key]);
    return new Map(entries.map(([key, item]) => [key, withSortedKeys(item)]));
  });
}

/** `value` as it looks when it starts at `column` and `trailing` characters follow its last line. */
function layOut(value: Obj, column: number, trailing: number, top = false): string {
  const line = repr(value);
  if (countPoints(line) <= WIDTH - column - trailing) return line;
  if (typeof value === "string") return layOutText(value, column, trailing, top);
  if (!isMapping(value) && !isList(value) && !isTuple(value)) return line;
  const entries = isMapping(value)
    ? entriesOf(value).map(([key, item]) => ({ label: `${repr(key)}: `, item }))
    : viewOf(value).map((item) => ({ label: "", item }));
  const open = line.charAt(0);
  const close = isTuple(value) && entries.length === 1 ? ",)" : line.slice(-1);
  enter();
  const parts = entries.map(({ label, item }, index) => {
    spend(4);
    return (
      label + layOut(item, column + 1 + countPoints(label), index === entries.length - 1 ? trailing + close.length : 1)
    );
  });
  leave();
  return open + joinAll(parts, `,\n${repeat(" ", column + 1)}`) + close;
}

/** A long string becomes adjacent literals, in parentheses if nothing else encloses them. */
function layOutText(text: string, start: number, trailing: number, top: boolean): string {
  const column = top ? start + 1 : start;
  const literals: string[] = [];
  let left = text.length;
  for (const line of splitLines(text, true)) {
    let current = "";
    for (const [word] of matches(line, WORD_AND_SPACE)) {
      left -= word.length;
      const room = WIDTH - column - (left === 0 ? trailing + (top ? 1 : 0) : 0);
      if (current !== "" && countPoints(repr(current + word)) > room) {
        literals.push(repr(current));
        current = "";
      }
      current += word;
    }
    literals.push(repr(current));
  }
  if (literals.length < 2) return repr(text);
  const joined = joinAll(literals, `\n${repeat(" ", column)}`);
  return top ? `(${joined})` : joined;
}

const RUN = /[\t-\r ]+|[^\t-\r ]+/g;
const LETTER = "[\\p{L}_]";
const WORD = "[\\p{L}\\p{N}_]";
/** A hyphen with letters on both sides, or a dash of several hyphens between words. */
const HYPHEN = new RegExp(
  `(?<=${LETTER}-?${LETTER})-(?=${LETTER}-?${LETTER})|(?<=${WORD}|[!"'&.,?])(-{2,100})(?=${WORD})`,
  "gu",
);

/** Words, parts of words and runs of spaces: the pieces between which a line may end. */
function piecesOf(line: string, breakHyphens: boolean): string[] {
  const pieces: string[] = [];
  for (const [run] of matches(line, RUN)) {
    let from = 0;
    for (const { 0: hyphens, 1: dash, index } of breakHyphens && run.includes("-") ? matches(run, HYPHEN) : []) {
      if (dash) pieces.push(run.slice(from, index), dash);
      else pieces.push(run.slice(from, index + 1));
      from = index + hyphens.length;
    }
    pieces.push(run.slice(from));
  }
  return pieces;
}

/** How much of a word that fits on no line goes into the `room` that is left on this one. */
function cutAt(word: string, room: number, breakHyphens: boolean): number {
  const end = offsetOf(word, room);
  const hyphen = breakHyphens ? word.slice(0, end).lastIndexOf("-") : -1;
  return hyphen > 0 && /[^-]/.test(word.slice(0, hyphen)) ? hyphen + 1 : end;
}

/** Breaks lines where Python's `textwrap` does. */
function wrap(line: string, width: number, breakWords: boolean, breakHyphens: boolean): string[] {
  if (width <= 0) fail('The width for "wordwrap" must be above 0.');
  const waiting = piecesOf(line, breakHyphens).reverse();
  const isBlank = (piece?: string) => piece !== undefined && strip(piece, "left") === "";
  // A very long word is measured once for each line that it fills, so measure only its start.
  const size = (piece: string) => countPoints(piece.slice(0, 2 * width + 2));
  const lines: string[] = [];
  while (waiting.length > 0) {
    spend(4);
    if (lines.length > 0 && isBlank(waiting.at(-1))) waiting.pop();
    const taken: string[] = [];
    let room = width;
    let next = waiting.pop();
    for (; next !== undefined && size(next) <= room; next = waiting.pop()) {
      taken.push(next);
      room -= size(next);
    }
    if (next !== undefined) {
      const tooLong = size(next) > width;
      const cut =
        tooLong && breakWords ? cutAt(next, room, breakHyphens) : tooLong && taken.length === 0 ? next.length : -1;
      if (cut >= 0) taken.push(next.slice(0, cut));
      if (cut < next.length) waiting.push(next.slice(Math.max(0, cut)));
    }
    if (isBlank(taken.at(-1))) taken.pop();
    if (taken.length > 0) lines.push(taken.join(""));
  }
  return lines;
}
