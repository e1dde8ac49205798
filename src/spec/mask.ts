import { mayNameSecret } from "../core/secrets.js";

// Hides secrets in a line of a file by their looks alone, since a file that does not parse is quoted too.

/** A name, then the `:` or `=` before its value; or a flag, then the blank or comma before its. */
const NAMED_VALUE = /(?<![\w-])(?:(--[\w-]{1,80})["']?[\s,=]+|([\w-]{1,80})["']?(?:\s{0,20}[:=]\s*|\s+))/g;
const QUOTED = /^(?:"(?:[^"\\]|\\.){0,5000}"|'[^']{0,5000}')(?=\s*(?:[,\]}]|$))/;
const ONLY_VARIABLE = /^["']?(?:\w+ )?\$\{\w+\}["']?\s*$/;
const URL_CREDENTIALS = /(?<=:\/\/)[^\s/]{1,500}(?=@)/g;

/** Keeps the length, so that columns stay true. */
export function stars(text: string): string {
  return "*".repeat(text.length);
}

export function maskSecrets(line: string): string {
  let masked = "";
  for (const match of line.matchAll(NAMED_VALUE)) {
    const [lead, flag, name = ""] = match;
    const start = match.index + lead.length;
    // With no colon after it, a word counts only where a key would stand, and only if it is spelled like one.
    const keyLike =
      /[:=]/.test(lead) || (/[_-]/.test(name) && /^[\s-]*$/.test(line.slice(0, Math.min(match.index, 200))));
    const secretKey = keyLike && (name === "headers" || name === "notify" || mayNameSecret(name));
    const holdsSecret = flag ? mayNameSecret(flag) : name === "Bearer" || secretKey;
    if (!holdsSecret || start < masked.length) continue;
    const rest = line.slice(start);
    const value = QUOTED.exec(rest)?.[0] ?? rest;
    masked += line.slice(masked.length, start) + (ONLY_VARIABLE.test(value) ? value : stars(value));
  }
  return (masked + line.slice(masked.length)).replace(URL_CREDENTIALS, stars);
}

/** Masks line `index`, with regard to the line above that it belongs to: a header, a long key, a flag's value. */
export function maskLine(lines: string[], index: number): string {
  const line = lines[index] ?? "";
  const indent = (text: string) => text.search(/\S/);
  const above = lines.slice(Math.max(0, index - 200), index);
  const parent = above.findLast((text) => indent(text) >= 0 && indent(text) < indent(line));
  const owner = /^[\s-]*["']?([\w-]+)/.exec(parent?.slice(0, 300) ?? "")?.[1] ?? "";
  const flag = /(--[\w-]+)["',\s]*$/.exec(above.at(-1)?.slice(-100) ?? "")?.[1] ?? "";
  const key = /^\s*["']?[\w-]{1,40}["']?:\s/.exec(line)?.[0];
  // A mapping under a name such as `api_key` defines an input or an output field, and holds no secret.
  const byOwner =
    owner === "headers" || (owner === "notify" && /url/.test(key ?? "")) || (mayNameSecret(owner) && !key);
  if (!byOwner && !mayNameSecret(flag)) return maskSecrets(line);
  const kept = key ?? /^[\s-]*/.exec(line)?.[0] ?? "";
  const value = line.slice(kept.length);
  return kept + (ONLY_VARIABLE.test(value) ? value : stars(value));
}
