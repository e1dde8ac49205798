// Values to and from JSON text and plain JavaScript data.
import { type Json, tryParseJson } from "../core/json.js";
import { bounded, boundedOrNothing, fail, MAX_DEPTH, nested, spend, tooDeep } from "./bounds.js";
import { dumps, ESCAPE_LEAST, ESCAPE_TO_ASCII } from "./python/dumps.js";
import { float, MAX_DIGITS, narrow, tooManyDigits } from "./python/numbers.js";
import { newMap } from "./python/objects.js";
import { repeat } from "./python/strings.js";
import { type Dict, isDict, numberOf, type Value } from "./values.js";

const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
const SIMPLE_STRING = /"[ !#-[\]-\uffff]*"/y;
export const WORDS: [string, Value][] = [null, true, false].map((value) => [`${value}`, value]);
const PYTHON_WORDS = WORDS.concat([Number.NaN, Infinity, -Infinity].map((value) => [`${value}`, value]));

/** `JSON.parse` would reorder keys, round big integers and turn 2.0 into 2. */
class Reader {
  private at = 0;

  constructor(
    private readonly text: string,
    /** Refuse what YAML would read differently: NaN, the infinities and repeated keys. */
    private readonly yamlSafe: boolean,
  ) {}

  document(): Value {
    spend(this.text.length / 16);
    const value = this.value(1);
    return this.peek() === "" ? value : this.expected("the end");
  }

  private value(depth: number): Value {
    spend(3);
    const char = this.peek();
    if (char === '"') return this.string();
    if (char !== "[" && char !== "{") return this.scalar();
    spend(4);
    if (depth > MAX_DEPTH) throw tooDeep();
    this.at++;
    return char === "[" ? this.list(depth) : this.dict(depth);
  }

  private list(depth: number): Value[] {
    const list: Value[] = [];
    if (this.take("]")) return list;
    do list.push(this.value(depth + 1));
    while (this.take(","));
    return this.take("]") ? list : this.expected('"," or "]"');
  }

  private dict(depth: number): Dict {
    const dict: Dict = newMap();
    if (this.take("}")) return dict;
    do {
      const key = this.peek() === '"' ? this.string() : this.expected("a key in double quotes");
      if (this.yamlSafe && dict.has(key)) this.expected("a new key");
      dict.set(key, this.take(":") ? this.value(depth + 1) : this.expected('":"'));
    } while (this.take(","));
    return this.take("}") ? dict : this.expected('"," or "}"');
  }

  private string(): string {
    const { text, at: start } = this;
    SIMPLE_STRING.lastIndex = start;
    if (SIMPLE_STRING.test(text)) {
      this.at = SIMPLE_STRING.lastIndex;
      return text.slice(start + 1, this.at - 1);
    }
    let end = start + 1;
    while (end < text.length && text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    const value = tryParseJson(text.slice(start, end + 1));
    if (typeof value !== "string") return this.expected("a well-formed string");
    this.at = end + 1;
    return value;
  }

  private scalar(): Value {
    NUMBER.lastIndex = this.at;
    const number = NUMBER.exec(this.text);
    if (number) {
      const [digits, fraction, exponent] = number;
      this.at += digits.length;
      if (fraction || exponent) return float(+digits);
      if (digits.length < 16) return +digits + 0;
      if (digits.length > MAX_DIGITS + 1) throw tooManyDigits();
      return narrow(BigInt(digits));
    }
    const word = (this.yamlSafe ? WORDS : PYTHON_WORDS).find(([name]) => this.text.startsWith(name, this.at));
    if (!word) return this.expected("a value");
    this.at += word[0].length;
    return word[1];
  }

  private peek(): string {
    for (; ; this.at++) {
      const char = this.text.charAt(this.at);
      if (char !== " " && char !== "\n" && char !== "\t" && char !== "\r") return char;
    }
  }

  private take(char: string): boolean {
    if (this.peek() !== char) return false;
    this.at++;
    return true;
  }

  private expected(what: string): never {
    return fail(`Not valid JSON: expected ${what} at character ${this.at + 1}.`);
  }
}

/** Reads JSON as Python does, NaN and Infinity included. */
export function parseJson(text: string): Value {
  return bounded(() => new Reader(text, false).document());
}

/** The value that `text` spells, or undefined if it is not JSON. JSON that passes a bound is still a fault. */
export function jsonOrNothing(text: string, yamlSafe = false): Value | undefined {
  return boundedOrNothing(() => new Reader(text, yamlSafe).document());
}

interface DumpOptions {
  /** Spaces a level. Absent: compact. */
  indent?: number;
  /** A space after each comma and colon, as Python writes it. */
  spaced?: boolean;
  /** Escape everything beyond ASCII. */
  ascii?: boolean;
  /** Write NaN and the infinities as null, so that any parser can read the text. */
  strict?: boolean;
}

/** JSON text from which `parseJson` gives `value` back. */
export function dumpJson(value: Value, { indent, spaced, ascii, strict }: DumpOptions = {}): string {
  return bounded(() =>
    dumps(value, {
      indent: indent === undefined ? undefined : repeat(" ", indent),
      comma: spaced ? ", " : ",",
      colon: indent === undefined && !spaced ? ":" : ": ",
      escaped: ascii ? ESCAPE_TO_ASCII : ESCAPE_LEAST,
      strict,
    }),
  );
}

function valueOfPlain(json: Json): Value {
  spend(1);
  // Past 2^53 a number stands for what its JSON text would be read as.
  if (typeof json === "number" && Math.abs(json) > Number.MAX_SAFE_INTEGER) return parseJson(`${json}`);
  if (typeof json !== "object" || json === null) return json ?? null;
  if (Array.isArray(json)) return nested(() => json.map(valueOfPlain));
  const entries = Object.entries(json).filter(([, item]) => item !== undefined);
  return nested(() => new Map(entries.map(([key, item]) => [key, valueOfPlain(item)])));
}

function plainOfValue(value: Value): Json {
  spend(1);
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (Array.isArray(value)) return nested(() => value.map(plainOfValue));
  // `fromEntries` defines its keys, so `__proto__` is one like any other.
  if (isDict(value))
    return nested(() => Object.fromEntries([...value].map(([key, item]) => [key, plainOfValue(item)])));
  const number = numberOf(value);
  return number !== undefined && Number.isFinite(number) ? number : null;
}

export function fromPlain(json: Json): Value {
  return bounded(() => valueOfPlain(json));
}

/** Loses what plain data cannot hold: big integers are rounded, 2.0 is 2, and NaN and the infinities are null. */
export function toPlain(value: Value): Json {
  return bounded(() => plainOfValue(value));
}
