import { clip } from "../../core/text.js";
import { failAt } from "../bounds.js";
import { float, parseInteger } from "../python/numbers.js";
import type { Obj } from "../python/objects.js";
import { isSpace } from "../python/strings.js";

export interface Token {
  kind: "text" | "open" | "close" | "name" | "operator" | "literal" | "end";
  /** As written; for `open` and `close`, without the sign that controls white space. */
  text: string;
  value?: Obj;
  at: number;
}

const MAX_TOKENS = 500_000;

const OPENER = /\{([{%#])([-+]?)/g;
const RAW = /\s*raw\s*(-?)%\}/y;
const END_RAW = /\{%([-+]?)\s*endraw\s*([-+]?)%\}/g;
const CLOSERS = { "{{": /(-?)\}\}/y, "{%": /([-+]?)%\}/y };
const NAME = /[\p{ID_Start}_]\p{ID_Continue}{0,1000}/uy;
const FLOAT = /(?<!\.)\d[\d_]*(?:(?:\.\d[\d_]*)?e[+-]?\d[\d_]*|\.\d[\d_]*)/iy;
const PYTHON_FLOAT = /(?:\d[\d_]*\.[\d_]*|(?<![\w\])])\.\d[\d_]*)(?:e[+-]?\d+)?/iy;
const INTEGER = /0[box][\da-f_]+|\d[\d_]*/iy;
const OPERATOR = /\/\/|\*\*|[=!<>]=|[-+/*%~[\](){}<>=.:|,;]/y;
const ESCAPE = /\\(?:([0-7]{1,3})|x([\da-fA-F]{2})|u([\da-fA-F]{4})|U(00(?:0[\da-fA-F]|10)[\da-fA-F]{4})|(N\{|.))/gs;
const ESCAPES = new Map([..."\n\\'\"abfnrtv"].map((char, index) => [char, ["", ..."\\'\"\x07\b\f\n\r\t\v"][index]]));
const HINTS = new Map([
  ["&", 'Write "and".'],
  ["!", 'Write "not".'],
  ["?", 'Write "a if condition else b".'],
]);

export class Lexer {
  private readonly tokens: Token[] = [];
  private at = 0;

  constructor(
    private readonly source: string,
    private readonly python: boolean,
  ) {}

  /** The tokens of a template; or with `python`, of one bare expression. */
  all(): Token[] {
    if (!this.python) this.template();
    else for (this.skipSpace(); this.at < this.source.length; this.skipSpace()) this.token();
    return this.tokens;
  }

  private template(): void {
    for (let opener = this.find(OPENER); opener; opener = this.find(OPENER)) {
      this.text(opener.index, opener[2] === "-");
      this.at = opener.index + opener[0].length;
      const raw = opener[1] === "%" ? this.take(RAW) : undefined;
      if (raw) this.raw(opener.index, raw[1] === "-");
      else if (opener[1] === "#") this.comment(opener.index);
      else this.tag(opener[1] === "{" ? "{{" : "{%", opener.index);
    }
    this.text(this.source.length, false);
  }

  private text(until: number, trimmed: boolean): void {
    let end = until;
    while (trimmed && end > this.at && isSpace(this.source.charAt(end - 1))) end--;
    if (end > this.at) this.push("text", this.source.slice(this.at, end), this.at);
  }

  private raw(start: number, trimmed: boolean): void {
    if (trimmed) this.skipSpace();
    const end = this.find(END_RAW) ?? failAt(start, "This {% raw %} has no {% endraw %}.");
    this.text(end.index, end[1] === "-");
    this.at = end.index + end[0].length;
    if (end[2] === "-") this.skipSpace();
  }

  private comment(start: number): void {
    const end = this.source.indexOf("#}", this.at);
    if (end < 0) failAt(start, "This comment has no #}.", "To print {# itself, put it in {% raw %}…{% endraw %}.");
    const trimmed = end > this.at && this.source[end - 1] === "-";
    this.at = end + 2;
    if (trimmed) this.skipSpace();
  }

  private tag(open: "{{" | "{%", start: number): void {
    const close = open === "{{" ? "}}" : "%}";
    this.push("open", open, start);
    // Within braces `}}` ends two mappings, not the tag.
    for (let braces = 0; ; ) {
      this.skipSpace();
      if (this.at >= this.source.length) failAt(start, `This ${open} has no ${close}.`);
      const closer = braces > 0 ? undefined : this.take(CLOSERS[open]);
      if (closer) {
        this.push("close", close, closer.index);
        if (closer[1] === "-") this.skipSpace();
        return;
      }
      const { text } = this.token();
      braces += text === "{" ? 1 : text === "}" ? -1 : 0;
    }
  }

  private token(): Token {
    const { at } = this;
    const char = this.source.charAt(at);
    if (char === '"' || char === "'") return this.string(char);
    const name = this.take(NAME);
    if (name) return this.push("name", name[0], at);
    const real = (this.python ? this.take(PYTHON_FLOAT) : undefined) ?? this.take(FLOAT);
    if (real) return this.push("literal", real[0], at, float(Number(real[0].replaceAll("_", ""))));
    const whole = this.take(INTEGER);
    if (whole) {
      const value =
        parseInteger(whole[0], 0) ?? failAt(at, `"${clip(whole[0], 40)}" is not a number that can be read.`);
      return this.push("literal", whole[0], at, value);
    }
    const operator = this.take(OPERATOR) ?? failAt(at, `Unexpected character "${char}".`, HINTS.get(char));
    return this.push("operator", operator[0], at);
  }

  private string(quote: string): Token {
    const { source, at } = this;
    let end = at + 1;
    while (end < source.length && source[end] !== quote) end += source[end] === "\\" ? 2 : 1;
    if (end >= source.length) failAt(at, `This string has no closing ${quote}.`);
    this.at = end + 1;
    const value = source.slice(at + 1, end).replace(ESCAPE, (whole, octal, byte, unit, point, char) => {
      if (char === undefined)
        return String.fromCodePoint(Number.parseInt(octal ?? byte ?? unit ?? point, octal ? 8 : 16));
      if (char === "N{") failAt(at, "The escape \\N{…} is not supported.", "Use \\uXXXX.");
      return ESCAPES.get(char) ?? whole;
    });
    return this.push("literal", source.slice(at, end + 1), at, value);
  }

  private skipSpace(): void {
    while (isSpace(this.source.charAt(this.at))) this.at++;
  }

  private find(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.at;
    return pattern.exec(this.source) ?? undefined;
  }

  private take(sticky: RegExp): RegExpExecArray | undefined {
    const match = this.find(sticky);
    if (match) this.at += match[0].length;
    return match;
  }

  private push(kind: Token["kind"], text: string, at: number, value?: Obj): Token {
    const token = { kind, text, value, at };
    if (this.tokens.push(token) > MAX_TOKENS)
      failAt(at, `The template is too long: the limit is ${MAX_TOKENS} tokens.`);
    return token;
  }
}
