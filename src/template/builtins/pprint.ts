// Python's `pprint.pformat`: sorted keys, and what does not fit in 80 columns broken over lines.
import { enter, leave, nested, spend } from "../bounds.js";
import { entriesOf, viewOf } from "../python/collections.js";
import { isTuple, sorted } from "../python/compare.js";
import { isNumeric } from "../python/numbers.js";
import { isList, isMapping, type Obj, tuple } from "../python/objects.js";
import { repr } from "../python/print.js";
import { countPoints, joinAll, matches, repeat, SPACE, splitLines } from "../python/strings.js";

const WIDTH = 80;
const WORD_AND_SPACE = new RegExp(`[^${SPACE}]+[${SPACE}]*|[${SPACE}]+`, "g");

export function pretty(value: Obj): string {
  return layOut(withSortedKeys(value), 0, 0, true);
}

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
