import { expect, test } from "vitest";
import {
  dumpJson,
  float,
  fromPlain,
  isDict,
  numberOf,
  parseJson,
  pyStr,
  toPlain,
  typeName,
  type Value,
} from "../../../src/template/index.js";
import { faultOf } from "./support.js";

test("JSON keeps the order of keys, floats and big integers", () => {
  const text = '{"b":2.0,"1":[-0.0,1e+21,12345678901234567890,NaN,-Infinity],"__proto__":"é\\n\\ud800"}';
  expect(dumpJson(parseJson(text))).toBe(text);
});

test("dumpJson indents, escapes and drops what is not JSON on request", () => {
  const value = parseJson('{"é😀": [NaN, {}]}');
  expect(dumpJson(value, { indent: 1, ascii: true, strict: true })).toBe(
    '{\n "\\u00e9\\ud83d\\ude00": [\n  null,\n  {}\n ]\n}',
  );
});

test.each(["", "[1,]", "{'a': 1}", '{"a" 1}', "01", "1.", "+1", '"a', '"\n"', '"\\x"', "nul", "1 2"])(
  "%j is not JSON",
  (text) => {
    expect(faultOf(() => parseJson(text)).message).toMatch(/^Not valid JSON/);
  },
);

test("JSON has bounds on depth and on digits", () => {
  expect(faultOf(() => parseJson("[".repeat(100_000))).message).toMatch(/levels deep/);
  expect(faultOf(() => parseJson("9".repeat(100_000))).message).toMatch(/digits/);
  const deepest = "[".repeat(1000) + "]".repeat(1000);
  expect(dumpJson(parseJson(deepest))).toBe(deepest);
});

test("plain data keeps a key called __proto__ as a key", () => {
  const plain = toPlain(fromPlain(JSON.parse('{"__proto__": {"a": 1}}')));
  expect(JSON.stringify(plain)).toBe('{"__proto__":{"a":1}}');
  expect(Object.getPrototypeOf(plain)).toBe(Object.prototype);
});

test("plain data has only the numbers that JSON has", () => {
  expect(toPlain([float(2), 2n ** 64n, Number.NaN])).toEqual([2, 2 ** 64, null]);
  expect(pyStr(fromPlain([2, 0.5, 1e20, 1e21]))).toBe("[2, 0.5, 100000000000000000000, 1e+21]");
});

test.each<[Value, string, string, number | undefined]>([
  [null, "None", "null", undefined],
  [true, "True", "boolean", undefined],
  [2, "2", "number", 2],
  [float(2), "2.0", "number", 2],
  [0.5, "0.5", "number", 0.5],
  [2n ** 64n, "18446744073709551616", "number", 2 ** 64],
  ["a", "a", "string", undefined],
  [["a"], "['a']", "array", undefined],
  [new Map([["a", 1]]), "{'a': 1}", "object", undefined],
])("%o prints as %s, and is of type %s", (value, text, type, number) => {
  expect([pyStr(value), typeName(value), numberOf(value), isDict(value)]).toEqual([
    text,
    type,
    number,
    type === "object",
  ]);
});
