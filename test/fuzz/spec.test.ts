import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { isObject } from "../../src/core/json.js";
import { loadFile, WorkflowFileError } from "../../src/spec/index.js";
import { SAMPLE, SAMPLE_FILES } from "../unit/spec/sample.js";
import { save } from "../unit/spec/support.js";

const path = save("", SAMPLE_FILES);
const RUNS = { seed: 20_240_611, numRuns: Number(process.env.FUZZ_RUNS ?? 400) };

/** Either the file loads into a plan whose routes all lead somewhere, or the error is ours and has a place. */
function loadsOrExplains(content: string | Uint8Array): void {
  writeFileSync(path, content);
  let loaded: ReturnType<typeof loadFile>;
  try {
    loaded = loadFile(path, { env: {} });
  } catch (error) {
    if (!(error instanceof WorkflowFileError)) throw error;
    expect(error.diagnostics.map(({ severity }) => severity)).toContain("error");
    for (const { line, column } of error.diagnostics) expect(Math.min(line, column)).toBeGreaterThanOrEqual(1);
    return;
  }
  for (const { entry, nodes } of loaded.served.plan.files) {
    const names = ["$end", ...nodes.map(({ name }) => name)];
    for (const name of [entry, ...nodes.flatMap(({ routes }) => routes.map(({ to }) => to))])
      expect(names).toContain(name);
  }
}

test("any bytes", () => {
  fc.assert(fc.property(fc.uint8Array({ maxLength: 60 }), loadsOrExplains), RUNS);
});

test("the sample with its text damaged", () => {
  const marks = [
    "\t",
    "\n",
    ": ",
    "- ",
    "? ",
    "{",
    "}",
    "[",
    "]",
    '"',
    "'",
    "|",
    "#",
    "&patient ",
    "*patient",
    "<<: ",
    "!file ",
    "!!int ",
    "${",
    "{{",
    "{%",
    "\\",
    "---\n",
    "%",
  ];
  const edit = fc.tuple(fc.nat(SAMPLE.length), fc.nat(12), fc.constantFrom("", ...marks));
  const damaged = fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce((text, [at, cut, mark]) => text.slice(0, at) + mark + text.slice(at + cut), SAMPLE));
  fc.assert(fc.property(damaged, loadsOrExplains), RUNS);
});

test("the sample with its values swapped", () => {
  const text = SAMPLE.replace("!file prompts/split.md", "Split.").replace("!file fields.yaml", "{}");
  const slots = (part: unknown): [Record<string, unknown>, string][] =>
    isObject(part) || Array.isArray(part)
      ? Object.entries(part).flatMap(([key, value]) => [
          [part, key] as [Record<string, unknown>, string],
          ...slots(value),
        ])
      : [];
  const words = fc.constantFrom(
    "",
    "split",
    "self",
    "$end",
    "script",
    "flow.yaml",
    "a\0b",
    "constructor",
    "${X}",
    "{{ x }}",
    undefined,
  );
  const swaps = fc.array(fc.tuple(fc.nat(), fc.oneof(words, fc.jsonValue({ maxDepth: 2 }))), {
    minLength: 1,
    maxLength: 3,
  });
  fc.assert(
    fc.property(swaps, (list) => {
      const file: unknown = parse(text, { merge: true });
      const all = slots(file);
      for (const [index, value] of list) {
        const [owner = {}, key = ""] = all[index % all.length] ?? [];
        owner[key] = value;
      }
      loadsOrExplains(JSON.stringify(file));
    }),
    RUNS,
  );
});
