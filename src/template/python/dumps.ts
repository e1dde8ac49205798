// Python's `json.dumps`.
import { enter, fail, leave, spend, Writer } from "../bounds.js";
import { exact, floatText, intText, isFloat, isNumeric } from "./numbers.js";
import { isList, isMapping, kindOf, type Mapping, Markup, type Obj, Sequence, Stream } from "./objects.js";
import { repeat, substitute } from "./strings.js";

export interface JsonStyle {
  /** Absent: all on one line. */
  indent?: string;
  comma: string;
  colon: string;
  /** Matches runs of the characters to escape. */
  escaped: RegExp;
  /** Write NaN and the infinities as null. */
  strict?: boolean;
  entries?: (mapping: Mapping) => Iterable<[Obj, Obj]>;
  /** What stands for a value that JSON has no form for. Absent: such a value is a fault. */
  substitute?: (value: Obj) => string | undefined;
}

export const ESCAPE_LEAST =
  /(?:[^ !#-[\]-\uffff]|[\ud800-\udbff](?![\udc00-\udfff])|(?<![\ud800-\udbff])[\udc00-\udfff]){1,512}/g;
export const ESCAPE_TO_ASCII = /[^ !#-[\]-~]{1,512}/g;
export const ESCAPE_FOR_HTML = /[^ !#-%(-;=?-[\]-~]{1,512}/g;

const NEVER_ESCAPED = /^[ !#-%(-;=?-[\]-~]*$/;
const SHORT_ESCAPES = new Map(
  [...'"\\\b\f\n\r\t'].map((char) => [char.charCodeAt(0), JSON.stringify(char).slice(1, -1)]),
);
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

function escapeRun([run]: RegExpExecArray): string {
  spend(run.length / 2);
  const escapes: string[] = [];
  for (let at = 0; at < run.length; at++) {
    const code = run.charCodeAt(at);
    escapes.push(SHORT_ESCAPES.get(code) ?? `\\u${HEX[code >> 8]}${HEX[code & 255]}`);
  }
  return escapes.join("");
}

function quote(text: string, style: JsonStyle): string {
  return `"${NEVER_ESCAPED.test(text) ? text : substitute(text, style.escaped, escapeRun)}"`;
}

function literal(value: Obj, style: JsonStyle): string | undefined {
  if (value === null || typeof value === "boolean") return `${value}`;
  if (!isNumeric(value)) return undefined;
  const number = exact(value);
  if (typeof number === "bigint" || !isFloat(value)) return intText(number);
  if (Number.isFinite(number)) return floatText(number);
  return style.strict ? "null" : `${number}`;
}

export function dumps(root: Obj, style: JsonStyle): string {
  const out = new Writer();
  const breaks: string[] = [];
  const lineBreak = (level: number) => {
    if (style.indent === undefined) return "";
    breaks[level] ??= `\n${repeat(style.indent, level)}`;
    return breaks[level];
  };

  function writeItems(items: readonly Obj[], level: number): void {
    let lead = "[";
    for (const item of items) {
      out.write(lead + lineBreak(level + 1));
      lead = style.comma;
      write(item, level + 1);
    }
    out.write(items.length > 0 ? `${lineBreak(level)}]` : "[]");
  }

  function writeMapping(mapping: Mapping, level: number): void {
    let lead = "{";
    for (const [key, item] of style.entries?.(mapping) ?? mapping) {
      const name = typeof key === "string" ? key : literal(key, style);
      if (name === undefined) fail(`A key in JSON cannot be ${kindOf(key)}.`);
      out.write(lead + lineBreak(level + 1) + quote(name, style) + style.colon);
      lead = style.comma;
      write(item, level + 1);
    }
    out.write(mapping.size > 0 ? `${lineBreak(level)}}` : "{}");
  }

  function write(value: Obj, level: number): void {
    const text = typeof value === "string" ? quote(value, style) : literal(value, style);
    if (text !== undefined) return void out.write(text);
    enter();
    if (isList(value)) writeItems(value, level);
    else if (isMapping(value)) writeMapping(value, level);
    else if (value instanceof Stream) writeItems(value.peek(), level);
    else if (value instanceof Markup) out.write(quote(value.text, style));
    else {
      const standIn = style.substitute?.(value);
      if (standIn !== undefined) out.write(quote(standIn, style));
      else if (value instanceof Sequence) writeItems(value.items, level);
      else fail(`JSON has no form for ${kindOf(value)}.`);
    }
    leave();
  }

  write(root, 0);
  return out.text();
}
