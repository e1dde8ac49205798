import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { Json, JsonObject } from "../../../src/core/json.js";
import { checkSchema, schemaProblem } from "../../../src/schema/index.js";

const nested = (depth: number, wrap: (inner: Json) => Json, core: Json): Json =>
  Array.from({ length: depth }).reduce<Json>(wrap, core);

describe("checkSchema", () => {
  test.each<[JsonObject, Json, Json, string]>([
    [{ type: "number" }, 1.5, true, "must be of type number, not true"],
    [{ type: ["string", "null"] }, null, 1, "must be of type string or null, not 1"],
    [{ enum: ["a", "b"] }, "a", "c", 'must be one of ["a","b"], not "c"'],
    [{ const: null }, null, 0, "must be null, not 0"],
    [{ minimum: 1 }, 1, 0, "must be at least 1, not 0"],
    [{ exclusiveMaximum: 1 }, 0, 1, "must be below 1, not 1"],
    [{ multipleOf: 0.1 }, 0.3, 0.35, "must be a multiple of 0.1, not 0.35"],
    [{ maxLength: 2 }, "😀😀", "😀😀😀", "must have at most 2 characters, not 3"],
    [{ minItems: 1 }, [1], [], "must have at least 1 item, not 0"],
    [{ maxProperties: 0 }, {}, { a: 1 }, "must have at most 0 fields, not 1"],
    [{ required: ["constructor"] }, { constructor: 1 }, {}, 'the required field "constructor" is missing'],
    [{ pattern: "(?i)b\\Z" }, "aB", "ba", 'must match the pattern (?i)b\\Z, which "ba" does not'],
    [{ format: "date" }, "2024-02-29", "2023-02-29", 'must be a valid date, not "2023-02-29"'],
    [{ uniqueItems: true }, [1, 2], [1, 1], "Duplicate items at indexes 0 and 1."],
  ])("%j", (schema, good, bad, problem) => {
    expect(checkSchema(schema, good)).toEqual([]);
    expect(checkSchema(schema, bad)).toEqual([`(top level): ${problem}`]);
  });

  test("gives every problem with its path, through references, and leaves the schema as it was", () => {
    const schema = {
      $defs: { row: { properties: { "a/b é": { pattern: "^\\d$" } }, additionalProperties: false } },
      properties: { rows: { items: { $ref: "#/$defs/row" } } },
      patternProperties: { "(?i)^x": { maximum: 1 } },
    };
    const before = JSON.stringify(schema);
    expect(checkSchema(schema, { rows: [{}, { "a/b é": "x", more: 1 }], X: 2 })).toEqual([
      'rows[1]["a/b é"]: must match the pattern ^\\d$, which "x" does not',
      "rows[1].more: is not allowed here; leave it out",
      "X: must be at most 1, not 2",
    ]);
    expect(JSON.stringify(schema)).toBe(before);
  });

  test("tells alternatives apart", () => {
    expect(checkSchema({ anyOf: [{ type: "null" }, { minimum: 2 }] }, 1)).toEqual([
      "(top level): must fit one of 2 alternatives",
      "(top level): must be of type null, not 1 (for alternative 1)",
      "(top level): must be at least 2, not 1 (for alternative 2)",
    ]);
  });

  test("follows the draft that the schema names", () => {
    const schema = { $schema: "http://json-schema.org/draft-04/schema#", minimum: 1, exclusiveMinimum: true };
    expect(checkSchema(schema, 1)).toEqual(["(top level): must be above 1, not 1"]);
  });

  test("takes what zod makes, recursion included", () => {
    const tree = z.object({
      mail: z.email(),
      id: z.uuid().optional(),
      children: z.lazy((): z.ZodType => z.array(tree)),
    });
    const schema = z.toJSONSchema(tree) as JsonObject;
    const value = { mail: "a@example.com", children: [{ mail: "b@example.com", children: 1 }] };
    expect(checkSchema(schema, value)).toEqual(["children[0].children: must be of type array, not 1"]);
  });

  test("bounds the number of problems", () => {
    const problems = checkSchema({ items: { type: "string" } }, Array(500).fill(1));
    expect([problems.length, problems.at(-1)]).toEqual([11, "And 490 more problems."]);
    expect(checkSchema({ properties: { a: { items: false } } }, { a: Array(300_000).fill(1) })[0]).toMatch(/^a\[0\]/);
  });

  test("gives up on patterns that backtrack, once for the whole value", () => {
    const value = Array(200).fill(`${"a".repeat(100)}!`);
    expect(checkSchema({ items: { pattern: "^(a+)+$" } }, value)).toEqual([
      expect.stringContaining("more than a second"),
    ]);
    expect(checkSchema({ items: { pattern: "^(a+)+$" } }, ["aa"])).toEqual([]);
  });

  test("gives up on references that multiply, and on a value that is too deep", () => {
    const twice = { allOf: [{ items: { $ref: "#" } }, { items: { $ref: "#" } }] };
    const deep = (depth: number) => nested(depth, (inner) => [inner], 1);
    expect(checkSchema(twice, deep(60))).toEqual([expect.stringContaining("more than a second")]);
    expect(checkSchema({ items: { $ref: "#" } }, deep(100_000))).toEqual([
      expect.stringContaining("could not be checked"),
    ]);
    expect(checkSchema({ type: "string" }, deep(100_000))).toEqual([expect.stringContaining("must be of type string")]);
  });

  test("passes nothing under a broken schema", () => {
    expect(checkSchema({ type: "text" }, "a")).toEqual([
      expect.stringMatching(/^The schema cannot be used: type must/),
    ]);
  });
});

describe("schemaProblem", () => {
  test.each<unknown>([
    {},
    {
      title: "T",
      "x-own": { type: 5 },
      properties: { type: { type: "string" }, pattern: true },
      default: { pattern: "(" },
    },
    { $id: "urn:x:a", properties: { next: { $ref: "#" }, it: { $ref: "#it" } }, $defs: { it: { $anchor: "it" } } },
  ])("accepts %j", (schema) => {
    expect(schemaProblem(schema)).toBeUndefined();
  });

  test.each<[unknown, RegExp]>([
    ["string", /must be an object/],
    [[], /must be an object/],
    [{ properties: { a: "string" } }, /^properties must be an object whose values are schemas/],
    [{ properties: { a: { type: "text" } } }, /^properties\.a\.type must be one of/],
    [{ anyOf: [{ required: true }] }, /^anyOf\[0\]\.required must be a list/],
    [{ minLength: -1 }, /whole number/],
    [{ items: { pattern: "(" } }, /^items\.pattern is not a valid regular expression: a "\(" is never closed/],
    [{ patternProperties: { "[": {} } }, /patternProperties is not a valid/],
    [{ $ref: "#/$defs/missing" }, /is not in this schema/],
    [{ $ref: "https://schemas.invalid/a.json" }, /nothing is fetched/],
    [{ $ref: "#/parts/a", parts: { a: { pattern: "*" } } }, /not a valid regular expression/],
    [{ $ref: "#" }, /back to itself/],
    [{ $defs: { a: { anyOf: [{ $ref: "#/$defs/b" }] }, b: { not: { $ref: "#/$defs/a" } } } }, /back to itself/],
  ])("refuses %j", (schema, problem) => {
    expect(schemaProblem(schema)).toMatch(problem);
  });

  test("refuses one that is too deep, or that holds itself", () => {
    const loop: Record<string, unknown> = {};
    loop.not = loop;
    expect(schemaProblem(loop)).toMatch(/circular/);
    expect(schemaProblem(nested(100_000, (items) => ({ items }), {}))).toMatch(/too deeply/);
  });
});
