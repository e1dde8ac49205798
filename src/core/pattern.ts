// Turns a regular expression in Python's dialect into one for JavaScript's `u` flag. Flags are spelt out in the result,
// since the validator takes none and Node 20 cannot scope them to a group.
import { attempt, messageOf } from "./errors.js";

const UNICODE_SETS = { d: "\\p{Nd}", w: "\\p{L}\\p{N}_", s: "\\t-\\r\\x1c-\\x1f\\x85\\p{Z}" };
const ASCII_SETS = { d: "0-9", w: "A-Za-z0-9_", s: "\\t-\\r " };
const CONTROLS: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };
const LAST_CASED_CHARACTER = 0x1e943;

/** Characters as the inside of a class would list them. */
type CharacterSet = { body: string; negated: boolean };

/** Throws, with the reason, if `pattern` is valid in neither dialect. */
export function translatePattern(pattern: string): string {
  try {
    const source = new Translator(pattern).translate();
    new RegExp(source, "u");
    return source;
  } catch (error) {
    if (attempt(() => new RegExp(pattern, "u"))) return pattern;
    // The engine's own message would quote the translation.
    throw new Error(messageOf(error).replace(/^Invalid regular expression: .*: /s, ""));
  }
}

class Translator {
  #at = 0;
  #flags = "";
  /** Every group gets a name of ours, because atomic groups add some and would shift the numbers. */
  readonly #numbers = new Map<string, number>();
  #groups = 0;
  #atomics = 0;

  constructor(private readonly pattern: string) {}

  translate(): string {
    const source = this.#sequence();
    if (this.#at < this.pattern.length) throw new Error('a ")" has no "("');
    return source;
  }

  /** Consumes what the sticky `token` matches here. */
  #take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.#at;
    const match = token.exec(this.pattern);
    if (match) this.#at = token.lastIndex;
    return match;
  }

  #sequence(): string {
    let source = "";
    for (this.#skip(); this.#at < this.pattern.length && this.pattern[this.#at] !== ")"; this.#skip()) {
      const flags = this.#take(/\(\?([aimsux]+)\)/y);
      if (flags) this.#flags += flags[1];
      else source += this.#take(/\|/y) ? "|" : this.#repeated(this.#atom());
    }
    return source;
  }

  #skip(): void {
    this.#take(this.#flags.includes("x") ? /(?:[\t-\r ]|#[^\n]*|\(\?#[^)]*\))*/y : /(?:\(\?#[^)]*\))*/y);
  }

  #repeated(atom: string): string {
    this.#skip();
    const [, count, mode] = this.#take(/([*+?]|\{(?:\d+|\d*,\d*)\})([?+]?)/y) ?? [];
    if (!count) return atom;
    const greedy = `(?:${atom})${count.replace("{,", "{0,")}`;
    return mode === "+" ? this.#atomic(greedy) : greedy + mode;
  }

  #atomic(source: string): string {
    const name = `a${++this.#atomics}`;
    return `(?=(?<${name}>${source}))\\k<${name}>`;
  }

  #atom(): string {
    const multiline = this.#flags.includes("m");
    if (this.#take(/[*+?]|\{(?:\d+|\d*,\d*)\}/y)) throw new Error("a repeat has nothing to repeat");
    if (this.#take(/\(/y)) return this.#group();
    if (this.#take(/\[/y)) return this.#class();
    if (this.#take(/\./y)) return this.#flags.includes("s") ? "[^]" : "[^\\n]";
    if (this.#take(/\^/y)) return multiline ? "(?<=^|\\n)" : "^";
    if (this.#take(/\$/y)) return multiline ? "(?=\\n|$)" : "(?=\\n?$)";
    if (this.#take(/\\A/y)) return "^";
    if (this.#take(/\\[Zz]/y)) return "$";
    const word = `[${this.#sets().w}]`;
    if (this.#take(/\\b/y)) return `(?:(?<=${word})(?!${word})|(?<!${word})(?=${word}))`;
    if (this.#take(/\\B/y)) return `(?:(?<=${word})(?=${word})|(?<!${word})(?!${word})(?=[^]|$))`;
    const reference = this.#take(/\\(?![0-7]{3})([1-9]\d?)/y);
    if (reference) return `\\k<g${reference[1]}>`;
    const member = this.#member();
    if (typeof member !== "number") return `[${member.negated ? "^" : ""}${member.body}]`;
    return this.#flags.includes("i") ? `[${this.#range(member, member)}]` : literal(member);
  }

  #group(): string {
    const reference = this.#take(/\?P=([^)]+)\)/y)?.[1];
    if (reference) return `\\k<g${this.#numbers.get(reference) ?? 0}>`;
    const look = this.#take(/\?<?[=!]/y);
    if (look) return `(${look[0]}${this.#inside()})`;
    if (this.#take(/\?>/y)) return this.#atomic(this.#inside());
    const scoped = this.#take(/\?([aimsux]*)(?:-([imsx]+))?:/y);
    if (scoped) return `(?:${this.#inside(scoped[1], scoped[2])})`;
    if (this.#take(/\?\(/y)) throw new Error("conditional groups are not supported");
    const name = this.#take(/\?P?<([\p{L}_][\p{L}\p{N}_]*)>/uy)?.[1];
    if (name && this.#numbers.has(name)) throw new Error(`two groups are named "${name}"`);
    if (this.#take(/\?/y)) throw new Error('"(?" starts no known kind of group');
    const number = ++this.#groups;
    if (name) this.#numbers.set(name, number);
    return `(?<g${number}>${this.#inside()})`;
  }

  #inside(on = "", off = ""): string {
    const outer = this.#flags;
    this.#flags = [...outer, ...on].filter((flag) => !off.includes(flag)).join("");
    const source = this.#sequence();
    this.#flags = outer;
    if (!this.#take(/\)/y)) throw new Error('a "(" is never closed');
    return source;
  }

  #class(): string {
    const negated = this.#take(/\^/y) !== null;
    let body = "";
    const complements: string[] = [];
    do {
      if (this.#at >= this.pattern.length) throw new Error('a "[" is never closed');
      const first = this.#member();
      if (typeof first === "number") {
        const last = this.#take(/-(?=[^\]])/y) ? this.#member() : first;
        if (typeof last !== "number" || last < first) throw new Error("a range of characters is not valid");
        body += this.#range(first, last);
      } else if (first.negated) complements.push(`[^${first.body}]`);
      else body += first.body;
    } while (!this.#take(/\]/y));
    if (complements.length === 0) return `[${negated ? "^" : ""}${body}]`;
    return `(?:(?${negated ? "!" : "="}${[`[${body}]`, ...complements].join("|")})[^])`;
  }

  /** One character, as its code point, or an escape that stands for a set. */
  #member(): number | CharacterSet {
    const set = this.#take(/\\([dsw])/iy)?.[1];
    if (set) return { body: this.#sets()[set.toLowerCase() as "d" | "s" | "w"], negated: set < "a" };
    const property = this.#take(/\\[pP]\{[\w=]+\}/y);
    if (property) return { body: property[0], negated: false };
    const pair = this.#take(/\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}/y);
    if (pair) return codePoint(JSON.parse(`"${pair[0]}"`) as string);
    const hex = this.#take(/\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})/y);
    if (hex) return Number.parseInt(hex[0].slice(2), 16);
    const octal = this.#take(/\\[0-7]{1,3}/y);
    if (octal) return Number.parseInt(octal[0].slice(1), 8);
    const [, backslash, character = ""] = this.#take(/(\\?)(.)/suy) ?? [];
    if (!backslash && character === "\\") throw new Error("it ends in a backslash");
    if (!backslash || !/[a-zA-Z\d]/.test(character)) return codePoint(character);
    const control = CONTROLS[character];
    if (control === undefined) throw new Error(`the escape \\${character} is not supported`);
    return control;
  }

  #sets(): typeof UNICODE_SETS {
    return this.#flags.includes("a") ? ASCII_SETS : UNICODE_SETS;
  }

  #range(first: number, last: number): string {
    const body = first === last ? literal(first) : `${literal(first)}-${literal(last)}`;
    if (!this.#flags.includes("i")) return body;
    const others = new Set<number>();
    const end = Math.min(last, this.#flags.includes("a") ? 0x7f : LAST_CASED_CHARACTER);
    for (let point = first; point <= end; point++) {
      const character = String.fromCodePoint(point);
      const upper = character.toUpperCase();
      for (const other of [character.toLowerCase(), upper, upper.toLowerCase()])
        if (other.length === character.length) others.add(codePoint(other));
    }
    const outside = [...others].filter((point) => point < first || point > last);
    return body + outside.map(literal).join("");
  }
}

function codePoint(character: string): number {
  return character.codePointAt(0) ?? 0;
}

function literal(point: number): string {
  return `\\u{${point.toString(16)}}`;
}
