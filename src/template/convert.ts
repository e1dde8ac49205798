// Rendered text to values. Each place in a workflow file has rules of its own.

import { Composer, CST, isAlias, isMap, isScalar, isSeq, Lexer, Parser, type Scalar, type YAMLMap } from "yaml";
import { attempt } from "../core/errors.js";
import type { SetType } from "../core/stored/index.js";
import { oneLine } from "../core/text.js";
import { BoundError, bounded, fail, spend, TemplateError } from "./bounds.js";
import { jsonOrNothing, WORDS } from "./json.js";
import { floatIn, parseInteger } from "./python/numbers.js";
import { type Dict, isDict, type Value } from "./values.js";

const MAX_YAML_TOKENS = 400_000;
const STEPS_PER_TOKEN = 25;
const MAX_YAML_DEPTH = 200;
/** Values and characters that aliases may repeat. */
const MAX_ALIASED = 1_000_000;
const NOT_FROM_CUTTING = new Set(["BLOCK_AS_IMPLICIT_KEY", "MULTILINE_IMPLICIT_KEY", "UNEXPECTED_TOKEN"]);

const CONSTANTS = new Map(WORDS);
const OUTPUT_CONSTANTS = new Map<string, Value>([...CONSTANTS, ["True", true], ["False", false], ["None", null]]);

/** JSON if `text` starts with one of `openers`, else a number. */
function guess(text: string, openers: RegExp): Value | undefined {
  if (openers.test(text)) return jsonOrNothing(text);
  return text.includes(".") ? floatIn(text) : parseInteger(text);
}

/** The value of an entry of `output:`. */
export function outputValue(text: string): Value {
  const trimmed = text.trim();
  const constant = OUTPUT_CONSTANTS.get(trimmed);
  return constant !== undefined ? constant : (guess(trimmed, /^[[{"]/) ?? text);
}

/** The value of `-i name=text`, guessed from the text alone. */
export function inputValue(text: string): Value {
  const trimmed = text.trim();
  const constant = CONSTANTS.get(trimmed.toLowerCase());
  return constant !== undefined ? constant : (guess(trimmed, /^[[{]/) ?? trimmed);
}

/** The value of an entry of `input_mapping`. */
export function mappedValue(text: string): Value {
  const value = jsonOrNothing(text);
  return value === undefined ? text : value;
}

/** The value of a `set` step with that `output_type`. */
export function setValue(text: string, as: SetType): Value {
  const value = CONVERT[as](text);
  if (value === undefined) fail(`"${oneLine(text, 80)}" does not fit output_type: ${as}.`);
  return value;
}

/** What `text` spells in YAML, unless that would fold its lines, cut it at a `#`, or take a hash for a number. */
export function spelledValue(text: string): Value {
  const [value, bare] = [setValue(text, "auto"), text.trim()];
  if (/^["'[{|>]/.test(bare)) return value;
  const isCut = !bare.includes("\n") && /\s#/.test(bare);
  return isCut || typeof value === "string" || /^\d+e\d+$/.test(bare) ? bare : value;
}

const TRUE = /^(true|1|yes|y|on)$/i;
const FALSE = /^(false|0|no|n|off)$/i;

/** Each gives undefined for a text that does not fit the type. */
const CONVERT: Record<SetType, (text: string) => Value | undefined> = {
  string: (text) => text,
  integer: (text) => parseInteger(text),
  number: (text) => parseInteger(text) ?? floatIn(text),
  boolean: (text) => (TRUE.test(text.trim()) ? true : FALSE.test(text.trim()) ? false : undefined),
  list: (text) => [readYaml(text)].find(Array.isArray),
  dict: (text) => [readYaml(text)].find(isDict),
  auto(text) {
    const value = text.trim() === "" ? "" : readYaml(text);
    return value === undefined ? text : value;
  },
};

/** Well-formed YAML that no value corresponds to, such as a repeated key or an unknown tag. */
class NotData extends TemplateError {}

/** The one document in `text`, or undefined if there is none or it does not parse. */
function readYaml(text: string): Value | undefined {
  // Large values arrive as JSON, which we read many times faster than the YAML parser can.
  const json = jsonOrNothing(text, true);
  if (json !== undefined) return json;
  return bounded(() => {
    const { tokens, passed } = tokensOf(text);
    const [document, second] = new Composer({ schema: "failsafe", uniqueKeys: false }).compose(tokens);
    // Prose such as many lines of "a: b: c" looks deeply nested, but is no YAML wherever it is cut.
    if (passed && !second && !document?.errors.some(({ code }) => NOT_FROM_CUTTING.has(code))) throw passed;
    if (!document || second || document.errors.length > 0) return undefined;
    const root = document.contents;
    if (root === null || (isScalar(root) && root.type === "PLAIN" && root.source === "")) return undefined;
    return attempt(() => new Builder().build(root), NotData);
  });
}

/** Feeds the parser by hand, to stop at a bound before its composer recurses too deep or works too long. */
function tokensOf(text: string): { tokens: CST.Token[]; passed?: BoundError } {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  const end = (passed?: BoundError) => ({ tokens: [...tokens, ...parser.end()], passed });
  let count = 0;
  // The bound on tokens comes first. The meter is told so that a workflow pauses between large values.
  spend(text.length / 8);
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme !== CST.SCALAR) spend(STEPS_PER_TOKEN);
    tokens.push(...parser.next(lexeme));
    if (tokens.at(-1)?.type === "error") break;
    if (parser.stack.length > MAX_YAML_DEPTH) return end(nestedTooDeep());
    if (lexeme !== CST.SCALAR && ++count > MAX_YAML_TOKENS)
      return end(
        new BoundError("The value is too large to read as YAML. Write it with `| json`, or set output_type: string."),
      );
  }
  return end();
}

function nestedTooDeep(): BoundError {
  return new BoundError(`The value is nested more than ${MAX_YAML_DEPTH} levels deep.`);
}

class Builder {
  private readonly anchors = new Map<string, Value>();
  private aliased = 0;

  build(node: unknown): Value {
    if (isAlias(node)) return this.alias(node.source);
    if (!isScalar(node) && !isSeq(node) && !isMap(node)) return null;
    const tag = node.tag?.replace("tag:yaml.org,2002:", "!!");
    let value: Value | undefined;
    if (isScalar(node)) value = yamlScalar(node.source ?? "", node.type === "PLAIN", tag);
    else if (isSeq(node)) value = (tag ?? "!!seq") === "!!seq" ? node.items.map((item) => this.build(item)) : undefined;
    else value = (tag ?? "!!map") === "!!map" ? this.dict(node) : undefined;
    if (value === undefined) throw new NotData();
    if (node.anchor) this.anchors.set(node.anchor, value);
    return value;
  }

  private dict(node: YAMLMap): Dict {
    const own: Dict = new Map();
    const merged: Dict[] = [];
    for (const pair of node.items) {
      const [key, value] = [this.build(pair.key), this.build(pair.value)];
      if (key === "<<" && (pair.key as Scalar).type === "PLAIN") {
        for (const source of Array.isArray(value) ? value : [value]) {
          if (!isDict(source)) throw new NotData();
          merged.push(source);
        }
      } else if (isDict(key)) throw new NotData();
      else if (typeof key !== "string") fail("The value has a key that is no string. Put the key in quotes.");
      else if (own.has(key)) throw new NotData();
      else own.set(key, value);
    }
    return merged.length > 0 ? new Map([...merged.reverse(), own].flatMap((dict) => [...dict])) : own;
  }

  private alias(name: string): Value {
    const value = this.anchors.get(name);
    if (value === undefined) throw new NotData();
    this.weigh(value, 1);
    return value;
  }

  private weigh(value: Value, depth: number): void {
    this.aliased += typeof value === "string" ? 1 + value.length : 1;
    if (this.aliased > MAX_ALIASED) throw new BoundError("The value's YAML aliases repeat too much data.");
    if (depth > MAX_YAML_DEPTH) throw nestedTooDeep();
    const children = isDict(value) ? [...value].flat(1) : Array.isArray(value) ? value : [];
    for (const child of children) this.weigh(child, depth + 1);
  }
}

const TIMESTAMP =
  /^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|([+-])(\d\d?)(?::(\d\d))?))?$/;

function integer(text: string): Value | undefined {
  return /^[+-]?\d\w*$/.test(text) && !/^[+-]?0[XOB]/.test(text) ? parseInteger(text, 0) : undefined;
}

function real(text: string): Value | undefined {
  if (/^([+-]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) return floatIn(text.replace(".", ""));
  return /^[+-]?\.?\d/.test(text) ? floatIn(text) : undefined;
}

function boolean(text: string): Value | undefined {
  return /^(true|True|TRUE|false|False|FALSE)$/.test(text) ? text.length === 4 : undefined;
}

/** A date and time in ISO form. A date alone is in that form already. */
function timestamp(text: string): string | undefined {
  const [, year, month, day, hour, minute, second, fraction = "", zone, sign = "+", hours, minutes] =
    TIMESTAMP.exec(text) ?? [];
  if (year === undefined) return undefined;
  const two = (digits = "") => digits.padStart(2, "0");
  const micros = fraction.slice(0, 6).padEnd(6, "0");
  const time = `${two(hour)}:${minute}:${second}${micros === "000000" ? "" : `.${micros}`}`;
  return `${year}-${two(month)}-${two(day)}T${time}${zone ? `${sign}${two(hours)}:${two(minutes)}` : ""}`;
}

const BY_TAG = new Map<string, (text: string) => Value | undefined>([
  ["!!str", (text) => text],
  ["!!int", integer],
  ["!!float", real],
  ["!!bool", boolean],
  ["!!null", () => null],
]);

/**
 * The value of a scalar, or undefined if its tag is unknown or does not fit it. The types are those of YAML 1.2, with the
 * additions that Python's readers make: `1_000`, `0b11` and timestamps.
 */
function yamlScalar(text: string, unquoted: boolean, tag?: string): Value | undefined {
  if (tag !== undefined) return BY_TAG.get(tag)?.(text);
  if (!unquoted) return text;
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  return boolean(text) ?? integer(text) ?? real(text) ?? timestamp(text) ?? text;
}
