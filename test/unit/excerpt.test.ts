import fc from "fast-check";
import { expect, test } from "vitest";
import { excerptOf } from "../../activities/process/excerpt.js";

const many = (line) => Array.from({ length: 1000 }, (_, n) => line.replaceAll("N", n)).join("\n");

test.for([
  [
    "TAP",
    "# Subtest: an error N\nok N - FAIL is an Error: N\n  ---\n  duration_ms: 1.N\n  ...",
    "not ok 7 - keeps the cents\n  ---\n  expected: 5",
  ],
  ["node:test", "\x1b[32m✔ throws a TypeError N (1ms)\x1b[0m", "✖ keeps the cents (2ms)\n  expected: 5"],
  [
    "Go",
    "=== RUN   TestFailN\n--- PASS: TestFailN (0.00s)",
    "    sum_test.go:9: expected: 5\n--- FAIL: keeps the cents (0.00s)",
  ],
  ["pytest", "tests/test_a.py::test_ValueError_N PASSED    [ 50%]", "keeps the cents FAILED\nE   expected: 5"],
  ["cargo", "test errors::fails_N ... ok", "test keeps the cents ... FAILED\nexpected: 5"],
  ["a compiler", "compiling file N", "a.c:3: error: keeps the cents\n  expected: 5"],
  ["a script with words of its own", "ok N", "BAD keeps the cents\nexpected: 5"],
  ["tests that log errors and pass", "Error: connection N refused\n✓ retries N", "✗ keeps the cents\n  expected: 5"],
])("the failing lines of %s are kept, though a thousand follow", ([, passing, failing]) => {
  for (const room of [1400, 6000]) {
    const excerpt = excerptOf(`${many(passing)}\n${failing}\n${many(passing)}\nThe end.`, room);
    for (const words of ["keeps the cents", "expected: 5", "The end."]) expect(excerpt).toContain(words);
  }
});

test("a short output is whole, and no other passes its room by much", () => {
  expect(excerptOf("one\n\ntwo\n", 100)).toBe("one\n\ntwo");
  const line = fc.oneof(fc.constantFrom("not ok 1", "ok 2", "", "Error: x", "😀".repeat(2000)), fc.string());
  const fits = (lines) => {
    const excerpt = excerptOf(lines.join("\n"), 1400);
    return excerpt.length < 1600 && excerpt.isWellFormed();
  };
  fc.assert(fc.property(fc.array(line, { maxLength: 2000, size: "max" }), fits), { seed: 27, numRuns: 50 });
});
