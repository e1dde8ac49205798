import { fail, scan, spend } from "../bounds.js";
import { asIndex, listOf } from "../python/collections.js";
import { isTuple, truthy } from "../python/compare.js";
import { type Obj, tuple } from "../python/objects.js";
import * as py from "../python/strings.js";
import { asText, type Builtin, optional, table, takes } from "./define.js";

type Method = Builtin<string>;

const NOT_SPACE = new RegExp(`[^${py.SPACE}]`);

function has(text: string, pattern: RegExp): boolean {
  spend(text.length / 4);
  return pattern.test(text);
}

export const isLower = (text: string) => has(text, /\p{Lowercase}/u) && !has(text, /[\p{Uppercase}\p{Lt}]/u);
export const isUpper = (text: string) => has(text, /\p{Uppercase}/u) && !has(text, /[\p{Lowercase}\p{Lt}]/u);

/** True of a text that is not empty and has no character that `other` matches. */
const lacks = (other: RegExp): Method => takes("", (text) => text !== "" && !has(text, other));

function title(text: string): string {
  spend(text.length);
  return py.substitute(text, /(?<!\p{Cased})(\p{Cased})|\p{Cased}{1,512}/gu, ([run, first]) =>
    first ? py.capitalize(run) : py.lower(run),
  );
}

function fillOf(value: Obj): string {
  return py.countPoints(asText(value)) === 1 ? asText(value) : fail("The fill must be one character.");
}

function separatorOf(value: Obj): string {
  return asText(value) || fail("The separator cannot be empty.");
}

/** `text[start:end]`, or undefined if `start` is past `end` or past the text. */
function part(text: string, start: Obj, end: Obj): string | undefined {
  const [from, to] = [optional(start, asIndex) ?? 0, optional(end, asIndex)];
  if (from > 0 && from > py.countPoints(text)) return undefined;
  return to !== undefined && py.offsetOf(text, from) > py.offsetOf(text, to) ? undefined : py.substring(text, from, to);
}

function finder(find: (text: string, needle: string) => number, mustExist: boolean): Method {
  return takes("sub start? end?", (text, sub, start = null, end = null) => {
    const within = part(text, start, end);
    const at = within === undefined ? -1 : find(within, asText(sub));
    if (at < 0) return mustExist ? fail("The substring was not found.") : -1;
    return py.countPoints(text.slice(0, py.offsetOf(text, optional(start, asIndex) ?? 0) + at));
  });
}

function affix(test: (text: string, affix: string) => boolean): Method {
  return takes("affix start? end?", (text, wanted, start = null, end = null) => {
    const within = part(text, start, end);
    return (isTuple(wanted) ? wanted.items : [wanted]).some((candidate) => {
      spend(1 + asText(candidate).length / 16);
      return within !== undefined && test(within, asText(candidate));
    });
  });
}

export function splitWords(text: string, limit = -1): string[] {
  const parts: string[] = [];
  for (const word of py.matches(text, py.WORDS)) {
    if (parts.length === limit) return [...parts, text.slice(word.index)];
    parts.push(word[0]);
  }
  return parts;
}

function splitFromRight(text: string, separator: string | undefined, limit: number): string[] {
  if (separator === undefined) {
    const all = [...py.matches(text, py.WORDS)];
    const rest = limit < 0 ? undefined : all.at(-limit - 1);
    const tail = all.slice(rest ? all.length - limit : 0).map(([word]) => word);
    return rest ? [text.slice(0, rest.index + rest[0].length), ...tail] : tail;
  }
  scan(text, 0);
  const parts: string[] = [];
  let end = text.length;
  while (parts.length !== limit) {
    const at = py.searchBack(text, separator, end);
    if (at < 0) break;
    spend(1);
    parts.push(text.slice(at + separator.length, end));
    end = at;
  }
  return [text.slice(0, end), ...parts.reverse()];
}

function expandTabs(text: string, size: number): string {
  let [column, from] = [0, 0];
  return py.substitute(text, /[\t\n\r]/g, ({ 0: char, index }) => {
    column += py.countPoints(text.slice(from, index));
    from = index + 1;
    const gap = char === "\t" && size > 0 ? size - (column % size) : 0;
    column = char === "\t" ? column + gap : 0;
    return char === "\t" ? py.repeat(" ", gap) : char;
  });
}

function withoutAffix(text: string, given: Obj, atStart: boolean): string {
  const cut = asText(given);
  scan(text, cut.length * 4);
  if (atStart) return text.startsWith(cut) ? text.slice(cut.length) : text;
  return text.endsWith(cut) ? text.slice(0, text.length - cut.length) : text;
}

const stripper = (sides: "both" | "left" | "right"): Method =>
  takes("chars?", (text, chars = null) => py.strip(text, sides, optional(chars, asText)));

export const STRING_METHODS = table<Method>({
  capitalize: takes("", py.capitalize),
  casefold: takes("", (text) => py.replace(py.lower(py.upper(py.lower(text))), "ς", "σ")),
  center: takes("width fillchar?", (text, width, fill = " ") => py.center(text, asIndex(width), fillOf(fill))),
  count: takes("sub start? end?", (text, sub, start = null, end = null) => {
    const within = part(text, start, end);
    if (within === undefined) return 0;
    return sub === "" ? py.countPoints(within) + 1 : py.split(within, asText(sub)).length - 1;
  }),
  endswith: affix((text, suffix) => text.endsWith(suffix)),
  expandtabs: takes("tabsize?", (text, size = 8) => expandTabs(text, asIndex(size))),
  find: finder(py.search, false),
  index: finder(py.search, true),
  isalnum: lacks(/[^\p{L}\p{N}]/u),
  isalpha: lacks(/\P{L}/u),
  isascii: takes("", (text) => !has(text, /[\x80-\uffff]/)),
  isdecimal: lacks(/\P{Nd}/u),
  isdigit: lacks(/[^\p{Nd}²³¹⁰⁴-⁹₀-₉①-⑨]/u),
  isidentifier: lacks(/^[^\p{XID_Start}_]|\P{XID_Continue}/u),
  islower: takes("", isLower),
  isnumeric: lacks(/\P{N}/u),
  isprintable: takes("", (text) => !has(text, /(?! )[\p{C}\p{Z}]/u)),
  isspace: lacks(NOT_SPACE),
  istitle: takes("", (text) => has(text, /\p{Cased}/u) && title(text) === text),
  isupper: takes("", isUpper),
  join: takes("iterable", (text, items) => py.joinAll(listOf(items).map(asText), text)),
  ljust: takes("width fillchar?", (text, width, fill = " ") => py.pad(text, asIndex(width), fillOf(fill), () => 0)),
  lower: takes("", py.lower),
  lstrip: stripper("left"),
  partition: takes("sep", (text, separator) => {
    const [head = "", tail] = py.split(text, separatorOf(separator), 1);
    return tuple(tail === undefined ? [head, "", ""] : [head, separator, tail]);
  }),
  removeprefix: takes("prefix", (text, prefix) => withoutAffix(text, prefix, true)),
  removesuffix: takes("suffix", (text, suffix) => withoutAffix(text, suffix, false)),
  replace: takes("old new count?", (text, old, fresh, count = -1) =>
    py.replace(text, asText(old), asText(fresh), asIndex(count)),
  ),
  rfind: finder(py.searchBack, false),
  rindex: finder(py.searchBack, true),
  rjust: takes("width fillchar?", (text, width, fill = " ") =>
    py.pad(text, asIndex(width), fillOf(fill), (gap) => gap),
  ),
  rpartition: takes("sep", (text, separator) => {
    const [head = "", tail] = splitFromRight(text, separatorOf(separator), 1);
    return tuple(tail === undefined ? ["", "", head] : [head, separator, tail]);
  }),
  rsplit: takes("sep? maxsplit?", (text, separator = null, limit = -1) =>
    splitFromRight(text, optional(separator, separatorOf), asIndex(limit)),
  ),
  rstrip: stripper("right"),
  split: takes("sep? maxsplit?", (text, separator = null, limit = -1) =>
    separator === null ? splitWords(text, asIndex(limit)) : py.split(text, separatorOf(separator), asIndex(limit)),
  ),
  splitlines: takes("keepends?", (text, keepEnds = false) => py.splitLines(text, truthy(keepEnds))),
  startswith: affix((text, prefix) => text.startsWith(prefix)),
  strip: stripper("both"),
  swapcase: takes("", (text) =>
    py.substitute(text, /(\p{Uppercase}{1,512})|\p{Lowercase}{1,512}/gu, ([run, capitals]) =>
      capitals ? py.lower(run) : py.upper(run),
    ),
  ),
  title: takes("", title),
  upper: takes("", py.upper),
  zfill: takes("width", (text, width) => {
    scan(text, 0);
    const sign = /^[+-]/.test(text) ? text.charAt(0) : "";
    return sign + py.pad(text.slice(sign.length), asIndex(width) - sign.length, "0", (gap) => gap);
  }),
});
