import { describe, expect, test } from "vitest";
import { evaluateWhen, inspectWhen } from "../../../src/template/index.js";
import { faultOf, scopeOf } from "./support.js";

const output = { score: 7, verdict: "Pass", tags: [], note: null, level: "none" };
const scope = scopeOf({ workflow: { input: { limit: 5 } }, context: { iteration: 2 }, judge: { output }, output });

describe("a template", () => {
  test.each(["output.score > 5", "output.verdict", "0.0", "output.level", "[0]"])("{{ %s }} is true", (text) => {
    expect(evaluateWhen(`{{ ${text} }}`, scope)).toBe(true);
  });

  test.each(["output.score < 5", "' NO\n'", "0", "''", "output.tags", "{}", "output.note"])(
    "{{ %s }} is false",
    (text) => {
      expect(evaluateWhen(`{{ ${text} }}`, scope)).toBe(false);
    },
  );

  test("does not see bare fields", () => {
    expect(faultOf(() => evaluateWhen("{{ score > 1 }}", scope)).message).toBe('"score" is undefined.');
  });
});

describe("a bare expression", () => {
  test.each([
    "score == output_score == output.score == judge_output.score == judge.output.score == 7",
    "context_iteration < workflow_input.limit <= workflow.input['limit']",
    "verdict.lower().startswith('p') and not tags",
    "note is None and score is not None and (score > 1) is True",
    "true and True and not false and note == null",
    "'as' in verdict and score not in [1, 2] and len(verdict) == 4",
    "-2 ** 2 == -4 and 2 ** 3 ** 2 == 512 and 2 ** -1 == .5 and 2. == 2",
    "int('7') == int(7.9) == float('7') and str(score) == '7'",
    "0 <= rand() < 1 and randint(1) == 0",
    "1 if score\n  else 0",
    "missing is not defined",
    "'false'",
  ])("%j is true", (when) => {
    expect(evaluateWhen(when, scope)).toBe(true);
  });

  test.each(["score > 7", "tags", "note", "0.0", "false", "score is None", "score == '7'"])("%j is false", (when) => {
    expect(evaluateWhen(when, scope)).toBe(false);
  });

  test.each([
    ["scor > 1", /"scor" is undefined/],
    ["scor is None", /"scor" is undefined/],
    ["scor", /"scor" is undefined/],
    ["int(verdict)", /no number in "Pass"/],
    ["score >", /found the end/],
    ["", /found the end/],
  ])("%j fails", (when, message) => {
    expect(faultOf(() => evaluateWhen(when, scope))).toMatchObject({
      line: 1,
      message: expect.stringMatching(message),
    });
  });

  test("a key of the output hides a step of its name, and an output that is no mapping is called output", () => {
    expect(evaluateWhen("judge == 1", scopeOf({ output: { judge: 1 }, judge: { output: {} } }))).toBe(true);
    expect(evaluateWhen("output == 3", scopeOf({ output: 3 }))).toBe(true);
  });
});

describe("inspectWhen", () => {
  test("reports only the reads that are certain", () => {
    expect(inspectWhen("final_output.x > workflow_input.limit or context_iteration > score")).toEqual({
      problems: [],
      includes: new Map(),
      reads: [
        { path: ["workflow", "input", "limit"], guarded: false, needed: 2, at: 17 },
        { path: ["context", "iteration"], guarded: false, needed: 0, at: 41 },
      ],
    });
  });

  test("checks both forms", () => {
    expect(inspectWhen("score = 1").problems).toMatchObject([{ at: 6, hint: 'To compare, write "==".' }]);
    expect(inspectWhen("{{ a.b | nope }}")).toMatchObject({
      problems: [{ at: 9 }],
      reads: [{ path: ["a", "b"] }],
    });
  });
});
