// What differs between two runs of one call without meaning anything. Every quantifier here is bounded, so a mask's
// cost is linear in the text.

const UNIT =
  "(?:[nuµm]?s|secs?|(?:milli|micro|nano)?seconds?|mins?|minutes?|hours?|[hm](?=\\d)|[hm](?= ago))(?![a-z_])";
const MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)";
const CLOCK = "\\d{1,2}:\\d\\d:\\d\\d(?:[.,]\\d{1,9})?";

/** The value after a key, as in `"key": 1`, `key=1` or `Key: a-1`, if it holds a digit. */
const valueAfter = (keys: string) => `\\b(?:${keys})\\\\?["']?[ :=#]{1,4}\\\\?["']?[a-z_-]{0,40}\\d[\\w.:+-]{0,80}`;

const anyOf = (...patterns: string[]) => new RegExp(patterns.join("|"), "gi");

const ALWAYS = anyOf(
  "\\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\\b",
  "\\b\\d{4}[-/]\\d\\d[-/]\\d\\d[T ]\\d\\d:\\d\\d(?::\\d\\d(?:[.,]\\d{1,9})?)?",
  // Seconds or milliseconds since 1970.
  "\\b1[6-9]\\d{8}(?:\\d{3}|\\.\\d{1,9})?\\b",
  `\\b(?:${MONTH} {1,2}\\d{1,2} )?${CLOCK}`,
  `\\b(?:\\d{1,12}(?:\\.\\d{1,12})? ?${UNIT} ?){1,3}`,
  valueAfter("p?pid|process[_ ]?id|(?:request|req|trace|span|correlation|chunk)[_ -]?id"),
  valueAfter("(?:[a-z]{1,20}_?)?(?:duration|elapsed|latency|uptime|timestamp)\\w{0,16}|took|(?:ts|now|time)(?! )"),
  valueAfter("[a-z_]{1,24}_(?:ms|secs?|seconds)|(?:wall|response|exec|execution|run)_?time\\w{0,8}|timeMs"),
  valueAfter("(?:checked|fetched|generated|retrieved)_?at"),
);
const RECEIPTS = anyOf(valueAfter("(?:message|msg|delivery|receipt)[_ -]?id"));
const IN_ERRORS = anyOf("\\b0x[0-9a-f]{1,32}", "\\b(?<!sha\\d{1,3}:)(?=[a-f]{0,11}\\d)[0-9a-f]{12,64}\\b", "\\d{4,}");

/** If a text is longer than twice this, only its length, its two ends and a sample of its middle are read. */
const END = 64 * 1024;
const SAMPLES = 4096;

function bounded(text: string): string {
  if (text.length <= 2 * END) return text;
  const step = Math.ceil((text.length - 2 * END) / SAMPLES);
  let middle = `${text.length} `;
  for (let at = END; at < text.length - END; at += step) middle += text[at];
  return `${text.slice(0, END)}\n${middle}\n${text.slice(-END)}`;
}

/** The noise that 0.1.0 did not know, such as a time in a file's name. */
const STAMPS = anyOf(
  "(?<!\\d)20\\d\\d[-_]?[01]\\d[-_]?[0-3]\\d[T_-][0-2]\\d[-_.]?[0-5]\\d[-_.]?[0-5]\\d(?:[-_.]?\\d{1,9})?",
  "(?<=_)1[6-9]\\d{8}(?:\\d{3})?(?!\\d)",
  // A shell that stays open counts the lines that it has been sent.
  "(?<=sh: line )\\d{1,9}",
);

/** `text` without timestamps, durations, UUIDs, and the ids of processes and requests. With `v1`, as 0.1.0 had it. */
export function withoutNoise(text: string, v1 = false): string {
  const quiet = bounded(text).replace(ALWAYS, "#").trim();
  return v1 ? quiet : quiet.replace(STAMPS, "#");
}

const ANY_ID = anyOf(RECEIPTS.source, valueAfter("[a-z_]{0,20}id|seq"), "\\b[a-z]{2,5}_[a-z0-9]{8,40}\\b");

/** Sending a message again gives a new id, and nothing else. To a tool that reads, a new id is news. */
export function withoutReceipts(text: string, anyId = false): string {
  return text.replace(anyId ? ANY_ID : RECEIPTS, "#");
}

/** In an error, addresses, ports and other long numbers are incidental. "3 failed" and a digest of content are not. */
export function withoutLongNumbers(text: string): string {
  return text.replace(IN_ERRORS, "#");
}
