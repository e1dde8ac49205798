import { attempt } from "./errors.js";
/** A value that survives `JSON.stringify`. */
export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `fields` less those that are undefined, which would win when one object is laid over another. */
export function defined<Fields extends object>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Fields;
}

/** The value that `text` spells, or undefined if it is not JSON. */
export function tryParseJson(text: string): Json | undefined {
  return attempt(() => JSON.parse(text) as Json);
}

/** An object from outside, of any shape. The readers below give an empty value where it has another than they seek. */
export type Fields = Record<string, unknown>;

export const textIn = (value: unknown): string =>
  typeof value === "string" || typeof value === "number" ? `${value}` : "";
export const objectsIn = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isObject) : []);
export const fieldsIn = (value: unknown): Fields => (isObject(value) ? value : {});
export const objectOf = (value: unknown) => fieldsIn(value) as JsonObject;
export const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

export function mapValues(object: Json | undefined, change: (value: Json, key: string) => Json): JsonObject {
  return Object.fromEntries(Object.entries(objectOf(object)).map(([key, value]) => [key, change(value, key)]));
}

// JavaScript rounds a whole number of 16 digits or more, such as an id. What follows keeps its digits in a text instead.
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;

/** The JSON text `json`, with each integer that a number would change put in quotes, after `mark`. */
export function quoteLongIntegers(json: string, mark = ""): string {
  if (!/\d{16}/.test(json)) return json;
  let quoted = false;
  return json.replace(TOKEN, (token) => {
    if (token === '"') quoted = !quoted;
    const lossy = !quoted && /^-?\d{16,}$/.test(token) && String(Number(token)) !== token;
    return lossy ? `"${mark}${token}"` : token;
  });
}

/** The value that `json` spells, with each such integer as the text of its digits. */
export function parseWithDigits(json: string, mark?: string): Json | undefined {
  return tryParseJson(quoteLongIntegers(json, mark));
}
