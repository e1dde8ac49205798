// Filters for HTML and URLs.
import { fail, scan, spend, Writer } from "../bounds.js";
import { asIndex, isIterable, listOf, pairsOf } from "../python/collections.js";
import { truthy } from "../python/compare.js";
import { escapeHtml, unescapeHtml } from "../python/html.js";
import { Markup, type Obj, plain, Undefined } from "../python/objects.js";
import { str } from "../python/print.js";
import { countPoints, joinAll, replace, search, substitute, substring, WORDS } from "../python/strings.js";
import { asText, type Builtin, optional, takes } from "./define.js";
import { splitWords } from "./string-methods.js";

function without(text: string, open: string, close: string): string {
  scan(text, 0);
  const out = new Writer();
  for (let from = 0; ; ) {
    const start = search(text, open, from);
    const end = start < 0 ? -1 : search(text, close, start);
    out.write(end < 0 ? text.slice(from) : text.slice(from, start));
    if (end < 0) return out.text();
    from = end + close.length;
  }
}

function percentEncode(value: Obj, inQuery: boolean): string {
  return substitute(str(value), inQuery ? /[^\w.~-]+/g : /[^\w.~/-]+/g, ([run]) => {
    spend(run.length);
    if (/\p{Cs}/u.test(run)) fail("A URL cannot hold half of a character.");
    const encoded = substitute(
      encodeURIComponent(run),
      /[!'()*]/g,
      ([char]) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`,
    );
    return inQuery ? replace(encoded, "%20", "+") : encoded;
  });
}

function urlEncode(value: Obj): string {
  if (typeof plain(value) === "string" || !isIterable(value)) return percentEncode(value, false);
  const fields = pairsOf(value).map(([key, item]) => `${percentEncode(key, true)}=${percentEncode(item, true)}`);
  return joinAll(fields, "&");
}

function xmlAttributes(value: Obj, spaced: Obj = true): string {
  const attributes = pairsOf(value).flatMap(([key, item]) => {
    if (item === null || item instanceof Undefined) return [];
    const name = escapeHtml(asText(key)).text;
    if (/[\t-\r />=]/.test(asText(key))) fail(`"${substring(name, 0, 40)}" cannot be the name of an attribute.`);
    return [`${name}="${escapeHtml(item).text}"`];
  });
  return (attributes.length > 0 && truthy(spaced) ? " " : "") + joinAll(attributes, " ");
}

/** No address is longer, and the patterns below take more than linear time. */
const LONGEST_LINK = 2000;
const LABEL = "[\\p{L}\\p{N}_%-]";
const HOSTS = [
  `(?:https?://|www\\.)(?:${LABEL}+\\.)*(?:[a-z]{2,63}|xn--[\\w%]{2,59})`,
  `(?:${LABEL}{2,63}\\.)+(?:com|net|int|edu|gov|org|info|mil)`,
  "https?://(?:\\d{1,3}(?:\\.\\d{1,3}){3}|\\[[\\da-f:]{2,39}\\])",
];
const ADDRESS = new RegExp(`^(?:${HOSTS.join("|")})(?::\\d{1,5})?(?:[/?#].*)?$`, "isu");
const EMAIL = /^.+@\w[\w.-]*\.\w+$/s;
const BRACKETS = [
  ["(", ")"],
  ["&lt;", "&gt;"],
] as const;

/** A word as leading punctuation, what may be a link, and trailing punctuation. */
function peel(word: string): [string, string, string] {
  const lead = /^(?:\(|&lt;)*/.exec(word)?.[0] ?? "";
  let end = word.length;
  while (end > lead.length) {
    const width = word.endsWith("&gt;", end) ? 4 : /[).,]/.test(word.charAt(end - 1)) ? 1 : 0;
    if (width === 0) break;
    end -= width;
  }
  // A link keeps the closing brackets that it opened.
  for (const [open, close] of BRACKETS) {
    const count = (mark: string) => word.slice(lead.length, end).split(mark).length;
    for (let owed = count(open) - count(close); owed > 0 && word.includes(close, end); owed--)
      end = word.indexOf(close, end) + close.length;
  }
  return [lead, word.slice(lead.length, end), word.slice(end)];
}

function urlize(
  value: Obj,
  limit: Obj = null,
  nofollow: Obj = false,
  target: Obj = null,
  rel: Obj = null,
  schemes: Obj = null,
): string {
  const relations = [...splitWords(asText(rel ?? "")), "noopener", ...(truthy(nofollow) ? ["nofollow"] : [])];
  const targeted = truthy(target) ? ` target="${escapeHtml(target).text}"` : "";
  const attributes = ` rel="${escapeHtml(joinAll([...new Set(relations)].sort(), " ")).text}"${targeted}`;
  const [shown, extra] = [optional(limit, asIndex) ?? Infinity, listOf(schemes ?? []).map(asText)];

  function link(text: string): string {
    if (ADDRESS.test(text)) {
      const label = countPoints(text) > shown ? `${substring(text, 0, shown)}...` : text;
      return `<a href="${/^https?:\/\//.test(text) ? "" : "https://"}${text}"${attributes}>${label}</a>`;
    }
    const mailbox = text.startsWith("mailto:") ? text.slice(7) : /^www\.|^@|:/.test(text) ? "" : text;
    if (EMAIL.test(mailbox)) return `<a href="mailto:${mailbox}">${mailbox}</a>`;
    const known = extra.some((scheme) => text !== scheme && text.startsWith(scheme));
    return known ? `<a href="${text}"${attributes}>${text}</a>` : text;
  }

  return substitute(escapeHtml(value).text, WORDS, ([word]) => {
    if (word.length > LONGEST_LINK || !/[.:]/.test(word)) return word;
    spend(10 + word.length * (2 + extra.length / 16) + extra.length);
    const [lead, middle, tail] = peel(word);
    return lead + link(middle) + tail;
  });
}

export const WEB_FILTERS: Record<string, Builtin> = {
  e: takes("", escapeHtml),
  escape: takes("", escapeHtml),
  forceescape: takes("", (value) => escapeHtml(str(value))),
  safe: takes("", (value) => new Markup(str(value))),
  striptags: takes("", (value) => {
    const bare = without(without(str(value), "<!--", "-->"), "<", ">");
    return unescapeHtml(joinAll(splitWords(bare), " "));
  }),
  urlencode: takes("", urlEncode),
  urlize: takes("trim_url_limit? nofollow? target? rel? extra_schemes?", urlize),
  xmlattr: takes("autospace?", xmlAttributes),
};
