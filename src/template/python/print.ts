// Python's `str` and `repr`.
import { enter, leave, spend, Writer } from "../bounds.js";
import { Float, floatText, intText, isInt } from "./numbers.js";
import type { Mapping, Obj } from "./objects.js";
import { isList, isMapping, Markup, Namespace, PyRange, Sequence, Stream, Thing, Undefined } from "./objects.js";
import { substitute } from "./strings.js";

const NEEDS_ESCAPE = /['\\]|(?! )[\p{C}\p{Z}]/gu;
const PLAIN_ASCII = /^[ -&(-[\]-~]*$/;
const SHORT_ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export function str(value: Obj): string {
  if (typeof value === "string") return value;
  if (value instanceof Undefined) return value.lenient ? "" : value.fail();
  if (value instanceof Markup) return value.text;
  return value instanceof Thing && !(value instanceof Namespace) ? (value.printed ?? `<${value.kind}>`) : repr(value);
}

export function repr(value: Obj): string {
  const text = scalarRepr(value);
  if (text !== undefined) return text;
  const out = new Writer();
  write(out, value);
  return out.text();
}

/** `repr` with everything beyond ASCII escaped. */
export function ascii(value: Obj): string {
  return substitute(repr(value), /[^\0-~]/gu, ([char]) => hexEscape(char));
}

function hexEscape(char: string): string {
  const code = char.codePointAt(0) ?? 0;
  const [letter, width] = code < 0x100 ? ["x", 2] : code < 0x10000 ? ["u", 4] : ["U", 8];
  return `\\${letter}${code.toString(16).padStart(width, "0")}`;
}

function quote(text: string): string {
  spend(text.length / 16);
  if (PLAIN_ASCII.test(text)) return `'${text}'`;
  const mark = text.includes("'") && !text.includes('"') ? '"' : "'";
  const body = substitute(text, NEEDS_ESCAPE, ([char]) => {
    if (char === "'") return mark === "'" ? "\\'" : char;
    return SHORT_ESCAPES[char] ?? hexEscape(char);
  });
  return mark + body + mark;
}

function scalarRepr(value: Obj): string | undefined {
  if (typeof value === "string") return quote(value);
  if (typeof value === "number" || typeof value === "bigint") return isInt(value) ? intText(value) : floatText(value);
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value === null) return "None";
  return value instanceof Float ? floatText(value.value) : undefined;
}

function write(out: Writer, value: Obj): void {
  const text = scalarRepr(value);
  if (text !== undefined) out.write(text);
  else if (isList(value)) writeItems(out, "[", value, "]");
  else if (isMapping(value)) writeItems(out, "{", value, "}");
  else if (value instanceof Sequence) writeSequence(out, value);
  // Python would print the generator's address, which nobody wants.
  else if (value instanceof Stream) writeItems(out, "[", value.peek(), "]");
  else if (value instanceof Markup) out.write(`Markup(${quote(value.text)})`);
  else if (value instanceof Namespace) writeItems(out, "<Namespace {", value.fields, "}>");
  else out.write(value instanceof Thing ? `<${value.kind}>` : "Undefined");
}

function writeSequence(out: Writer, value: Sequence): void {
  if (value instanceof PyRange) {
    out.write(`range(${value.start}, ${value.stop}${value.step === 1 ? "" : `, ${value.step}`})`);
  } else if (value.kind === "tuple") writeItems(out, "(", value.items, value.items.length === 1 ? ",)" : ")");
  else writeItems(out, `${value.kind}([`, value.items, "])");
}

function writeItems(out: Writer, open: string, items: readonly Obj[] | Mapping, close: string): void {
  enter();
  out.write(open);
  let first = true;
  for (const [key, item] of items.entries()) {
    if (!first) out.write(", ");
    first = false;
    if (isMapping(items)) {
      write(out, key);
      out.write(": ");
    }
    write(out, item);
  }
  out.write(close);
  leave();
}
