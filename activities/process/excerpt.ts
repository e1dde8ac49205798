// The lines of a failed command's output that say what failed. Test runners go on after a failure, so its end is not enough.
import { stripVTControlCharacters } from "node:util";
import { clip, plural } from "../../src/core/text.js";

const PASSED =
  /^\W*(ok|pass(ed)?|subtest|run|cont|pause)\b|^\s*[✓✔√]|\b(ok|passed)\b\W*(\[ ?\d+%\]|[\d.]+ ?m?s(ec)?\W*)?$/i;
/** The surest signs come first. */
const FAILED = [
  /^\s*(not ok\b|[✖✗✘×✕●]|E {3}|\d+\) )|\bFAIL(ED|URE)?\b|\bpanic(ked at|:)|^Traceback|Assertion|\(fail\)/,
  /\berror(\[\w+\]| TS\d+)?:|\w(Error|Exception)\b|^\W*ERROR\b/,
  /\b(fail(s|ed|ing|ures?)?|errors?|expected|mismatch|wrong)\b/i,
];
const CONTEXT = { before: 3, after: 25 };

/** At most about `room` characters of `output`: the failing lines, the lines around those, and the end. */
export function excerptOf(output: string, room: number): string {
  const text = stripVTControlCharacters(output).trimEnd();
  if (text.length <= room) return text;
  const lines = text
    .split("\n")
    .map((line) => (line.length > room / 4 ? `${clip(line, room / 8)}${line.slice(-room / 8).toWellFormed()}` : line));
  const kept = new Set<number>();
  let used = 0;
  /** Keeps lines until they fill this share of the room. */
  const keep = (indexes: Iterable<number>, share: number) => {
    for (const at of indexes) {
      const line = lines[at];
      if (line === undefined || kept.has(at)) continue;
      const cost = line.length + (kept.has(at - 1) || kept.has(at + 1) ? 1 : 20);
      if (used + cost > room * share) return;
      used += cost;
      kept.add(at);
    }
  };
  const fromEnd = lines.map((_, at) => lines.length - 1 - at);
  const others = [...lines.keys()].filter((at) => !PASSED.test(lines[at] ?? ""));
  const isOther = new Set(others);
  const signs = FAILED.map((form) => others.filter((at) => form.test(lines[at] ?? "")));
  const failing = signs.find(({ length }) => length > 0) ?? [];
  const around = (at: number) => {
    const after = Array.from({ length: CONTEXT.after }, (_, step) => at + 1 + step);
    const before = Array.from({ length: CONTEXT.before }, (_, step) => at - 1 - step);
    return [...after.slice(0, 5), ...before, ...after.slice(5)].filter((each) => isOther.has(each));
  };
  keep(failing, 0.35);
  keep(fromEnd.slice(0, 10), 0.5);
  keep(failing.slice(0, 100).flatMap(around), 0.85);
  keep(signs.flat(), 0.9);
  // Among passing lines, a runner's own word for a failure is one of the few others.
  if (others.length < lines.length / 2) keep(others, 0.9);
  keep(fromEnd, 1);
  const shown = [...kept].sort((a, b) => a - b);
  const gap = (count: number) => (count > 0 ? `… ${plural(count, "line")} …\n` : "");
  return shown.map((at, nth) => `${gap(at - (shown[nth - 1] ?? -1) - 1)}${lines[at]}`).join("\n");
}
