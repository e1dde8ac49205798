import { expect, test, vi } from "vitest";
import { readInstructions } from "../../../src/cli/commands/run.js";
import { filePair } from "../../../src/cli/flags.js";
import { inputInFile } from "../../../src/spec/index.js";
import { dumpJson } from "../../../src/template/index.js";
import { save } from "./support.js";

const read = (name: string, text: string) => dumpJson(inputInFile(text, name, true));

test("YAML has merges, long ids, floats and its keys' order", () => {
  const text = "- &usual { id: 1234567890123456789, 2: 1.0, 1: no }\r\n- { <<: *usual, id: 2 }\r\n";
  expect(read("a.yaml", text)).toBe('[{"id":1234567890123456789,"2":1.0,"1":"no"},{"id":2,"2":1.0,"1":"no"}]');
});

test("a variable in YAML stays as it is written", () => {
  vi.stubEnv("TOKEN", "hidden");
  expect(read("a.yml", "- echo ${TOKEN} ${UNSET:-x}")).toBe('["echo ${TOKEN} ${UNSET:-x}"]');
  vi.unstubAllEnvs();
});

test("other files give a JSON list, or their lines", () => {
  expect(read("a.jsonl", '{"a": 1}\r\n\r\n 2 \r\n')).toBe('[{"a":1},2]');
  expect(read("-", '["a", 1]\n')).toBe('["a",1]');
  expect(read("a.txt", "[T-1] Fix \r\n\r\n [T-2] Test")).toBe('["[T-1] Fix","[T-2] Test"]');
});

test.each([
  ["a.yaml", "- a\n- b: 1\n\tc: 2\n", /^a.yaml:3:1: .*tab/],
  ["a.yaml", "- id: 1\n  id: 2\n", /^a.yaml:2:3: .*twice/],
  ["a.json", '[\r\n  {"a": 1},\r\n  {"a" 2}\r\n]', /^a.json:3:8: .*expected ":"\.\n/],
  ["a.json", "[\n1,\n2\n\n", /^a.json:3:2: .*Not valid JSON/],
  ["a.jsonl", '{"a": 1}\n\n{"a": \n{"a": 3}\n', /^a.jsonl:3:6: .*expected a value/],
  ["-", '[\n{"a": 1},\n]', /^-:3:1: .*expected a value/],
])("a broken %s names its line", (name, text, message) => {
  expect(() => read(name, text)).toThrow(message);
});

test.each<[string, (path: string) => string]>([
  ["an input", (path) => filePair(`a=${path}`)[1]],
  ["a file of instructions", readInstructions],
])("%s may have a byte order mark, and another encoding is named", (_, text) => {
  const marked = "\ufeffone\ncafé";
  for (const bytes of [Buffer.from(marked), Buffer.from(marked, "utf16le"), Buffer.from(marked, "utf16le").swap16()])
    expect(text(save(bytes))).toBe("one\ncafé");
  expect(() => text(save(Buffer.from("one\ncafé", "latin1")))).toThrow("line 2 is not UTF-8");
});
