/** Cuts `text` to at most `length` UTF-16 units, marking the cut and splitting no character. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

export function oneLine(text: string, length: number): string {
  const head = text.trimStart().slice(0, length * 4);
  return clip(head.replace(/\s+/g, " ").trimEnd(), length);
}

/** "1 call", "2 calls". */
export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const next = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = (row[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      next.push(Math.min(swap, (row[j] ?? 0) + 1, (next[j - 1] ?? 0) + 1));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}

/** The candidate that `word` is most likely a misspelling of, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = word.slice(0, 100).toLowerCase();
  let best: string | undefined;
  let least = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const candidate of candidates) {
    const distance = editDistance(typed, candidate.slice(0, 100).toLowerCase());
    if (distance < least) [best, least] = [candidate, distance];
  }
  return best;
}

/** ` Did you mean "x"?`, or nothing. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const match = nearest(word, candidates);
  return match === undefined ? "" : ` Did you mean "${match}"?`;
}

/** `word` as a shell takes it. */
export function shellWord(word: string): string {
  const plain = /^[\p{L}\p{N}_@%+=:,./-][\p{L}\p{N}_@%+=:,./~-]*$/u.test(word);
  return plain ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** `text` alone if it fits in `length`, or else its start and its end, which do. No character is split. */
export function endsOf(text: string, length: number): string[] {
  if (text.length <= length) return [text];
  const half = Math.floor(length / 2);
  return [
    text.slice(0, length - half).replace(/[\ud800-\udbff]$/, ""),
    text.slice(-half).replace(/^[\udc00-\udfff]/, ""),
  ];
}

/** The text or, if it is longer than `length`, its ends around a note. The end is where a command sums up. */
export function cutMiddle(text: string, length: number, more = ""): string {
  if (text.length <= length) return text;
  const [head = "", tail = ""] = endsOf(text, length);
  const kept = `these are the first ${head.length} and the last ${tail.length} of ${text.length} characters`;
  return `${head}\n\n[Output truncated: ${kept}.${more}]\n\n${tail}`;
}

export function duration(ms: number): string {
  const seconds = Math.max(ms, 0) / 1000;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  const two = (count: number) => String(Math.floor(count)).padStart(2, "0");
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m${two(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${two((whole % 3600) / 60)}m`;
}

/** The greatest length at which texts of these lengths can be cut, for all of them to fit in `room`. */
export function fairShare(lengths: readonly number[], room: number): number {
  let left = room;
  for (const [at, length] of lengths.toSorted((a, b) => a - b).entries()) {
    if (length * (lengths.length - at) > left) return Math.floor(left / (lengths.length - at));
    left -= length;
  }
  return Infinity;
}
