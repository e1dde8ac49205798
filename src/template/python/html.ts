import { spend } from "../bounds.js";
import { Markup, type Obj } from "./objects.js";
import { str } from "./print.js";
import { substitute } from "./strings.js";

const ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;" };

/** The names of U+00A0 to U+00FF, in order. */
const LATIN_1 =
  "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 sup3 acute micro " +
  "para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml Aring AElig Ccedil " +
  "Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave " +
  "Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml " +
  "igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute " +
  "thorn yuml";
const OTHERS = `&amp <lt >gt "quot 'apos –ndash —mdash ‘lsquo ’rsquo “ldquo ”rdquo •bull …hellip €euro ™trade ←larr →rarr ≤le ≥ge ≠ne`;
let entities: Map<string, string> | undefined;

export function escapeHtml(value: Obj): Markup {
  if (value instanceof Markup) return value;
  return new Markup(substitute(str(value), /[&<>"']/g, ([char]) => ESCAPES[char] ?? char));
}

/** Replaces numeric references and the common named ones. */
export function unescapeHtml(text: string): string {
  entities ??= new Map([
    ...LATIN_1.split(" ").map((name, index) => [name, String.fromCharCode(0xa0 + index)] as const),
    ...OTHERS.split(" ").map((entry) => [entry.slice(1), entry.charAt(0)] as const),
  ]);
  return substitute(text, /&(?:#(\d{1,8}|[xX][\da-fA-F]{1,8})|(\w{1,8}));/g, ([whole, number, name = ""]) => {
    spend(2);
    if (number === undefined) return entities?.get(name) ?? whole;
    const code = Number(`0${number}`);
    return code > 0 && code <= 0x10ffff && (code & 0x1ff800) !== 0xd800 ? String.fromCodePoint(code) : "\ufffd";
  });
}
