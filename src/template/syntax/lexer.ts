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

// A minus inside a delimiter drops the white space `before` or `after` it.
const OPENER = /\{([{%#])(?:(?<before>-)|\+)?/g;
const RAW = /\s*raw\s*(?<after>-)?%\}/y;
const END_RAW = /\{%(?:(?<before>-)|\+)?\s*endraw\s*(?:(?<after>-)|\+)?%\}/g;
const END_COMMENT = /(?<after>-)?#\}/g;
const CLOSERS = { "{{": /(?<after>-)?\}\}/y, "{%": /(?:(?<after>-)|\+)?%\}/y };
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
    for (let opener = this.textUntil(OPENER); opener; opener = this.textUntil(OPENER)) {
      const { 1: mark, index } = opener;
      if (mark === "#") {
        const hint = "To print {# itself, put it in {% raw %}…{% endraw %}.";
        if (!this.take(END_COMMENT)) failAt(index, "This comment has no #}.", hint);
      } else if (mark === "%" && this.take(RAW)) {
        if (!this.textUntil(END_RAW)) failAt(index, "This {% raw %} has no {% endraw %}.");
      } else this.tag(mark === "{" ? "{{" : "{%", index);
    }
  }

  /** Passes the next `delimiter`. What lies before it, or all the rest if there is none, is text. */
  private textUntil(delimiter: RegExp): RegExpExecArray | null {
    const { source, at } = this;
    const found = this.take(delimiter);
    let end = found?.index ?? source.length;
    while (found?.groups?.before && end > at && isSpace(source.charAt(end - 1))) end--;
    if (end > at) this.push("text", source.slice(at, end), at);
    return found;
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

  /** Moves past the next match, which for a sticky pattern must start here. */
  private take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.source);
    if (match) this.at = pattern.lastIndex;
    if (match?.groups?.after) this.skipSpace();
    return match;
  }

  private push(kind: Token["kind"], text: string, at: number, value?: Obj): Token {
    const token = { kind, text, value, at };
    if (this.tokens.push(token) > MAX_TOKENS)
      failAt(at, `The template is too long: the limit is ${MAX_TOKENS} tokens.`);
    return token;
  }
}
