import { describe, expect, test } from "vitest";
import type { Template } from "../../../src/core/stored/index.js";
import { dumpJson, inspect, prune, render } from "../../../src/template/index.js";
import { faultOf, outcomeOf, readCases, scopeOf } from "./support.js";

const { context, includes = {}, cases } = readCases("jinja.json");
const carrying = (source: string): Template => ({ source, includes: Object.entries(includes) });

describe.each([...new Set(cases.map(({ area }) => area))])("as in Jinja: %s", (name) => {
  test.each(cases.filter(({ area }) => area === name))("$template", ({ template: source, text }) => {
    const [template, scope] = [carrying(source), scopeOf(context)];
    const outcome = outcomeOf(template, scope);
    expect(outcome).toEqual(text === null ? { fault: expect.any(String) } : { text });
    expect(dumpJson(scope)).toBe(JSON.stringify(context));

    const { problems, reads } = inspect(template);
    if (text !== null) expect(problems).toEqual([]);
    expect(
      outcomeOf(
        template,
        prune(
          scope,
          reads.map(({ path }) => path),
        ),
      ),
    ).toEqual(outcome);
  });
});

describe("where Jinja would fail", () => {
  test.each([
    ["{{ zz.a.b | default(1) }} {{ d.z[0].y | default(2) }} {{ zz[:3] | d(3) }} {{ n.a | default(4) }}", "1 2 3 4"],
    ["{{ zz.a is defined }} {{ zz.a is undefined }}", "False True"],
    ["{{ n | default(default=1) }}{{ n | default(default_value=2) }}{{ 0 | default(v=3, boolean=true) }}", "123"],
    [
      "{% set g = l | select('lower') %}{{ g | length }} {{ g[1] }} {{ g }} {{ g | json(none) }}",
      `2 a ['b', 'a'] ["b", "a"]`,
    ],
    ["{{ d.keys() | tojson }} {{ d.keys() - ['A'] }}", `["b", "A", "c"] ['b', 'c']`],
  ])("%s", (template, text) => {
    expect(render(template, scopeOf(context))).toBe(text);
  });
});

describe("faults", () => {
  test.each([
    ["a\r\n  {{ d.titel }}", 2, 6, '"d.titel" is undefined.'],
    ["{{ 1 + zz.a }}", 1, 8, '"zz" is undefined.'],
    ["{{ s.name }}", 1, 4, '"s.name" is undefined: "s" is a string.'],
    ["{{ l[9] }}", 1, 4, '"l[9]" is undefined: "l" is a list.'],
    ["{% if true %}\n{{ x + 'a' }}{% endif %}", 2, 6, '"+" does not work between an integer and a string.'],
    ["{% if false %}{% elif zz %}{% endif %}", 1, 23, '"zz" is undefined.'],
    ["{{ l | sort(revers=1) }}", 1, 8, '"sort" has no argument "revers".'],
    ["{% macro m() %}\n{{ 1 / 0 }}{% endmacro %}\n{{ m() }}", 2, 6, "Division by zero."],
    ["\n {% for a in l %}", 2, 2, "This {% for %} has no {% endfor %}."],
    ["\n\n {% include 'row' %}", 3, 2, 'In "row", line 1: "a" is undefined.'],
    ["{% import 'lib' as lib %}\n{{ lib.tag() }}", 2, 4, 'In "lib", line 1: The argument "name" was not given.'],
  ])("%j fails at %i:%i", (source, line, column, message) => {
    const fault = faultOf(() => render(carrying(source), scopeOf(context)));
    expect([fault.line, fault.column, fault.message]).toEqual([line, column, message]);
  });

  test("a fault in a parent template names it", () => {
    const template: Template = { source: "{% extends 'p' %}", includes: [["p", "\n{{ zz }}"]] };
    expect(faultOf(() => render(template, new Map()))).toMatchObject({
      line: 1,
      message: 'In "p", line 2: "zz" is undefined.',
    });
  });
});

describe("changes to the scope's values", () => {
  const changes =
    "{% set _ = l.append(1) %}{% set _ = d.c.clear() %}{% set _ = d.pop('b') %}{% set _ = d.update(b=5) %}";

  test("last for the render, and no longer", () => {
    const scope = scopeOf(context);
    const text = "['b', 'A', 'a', 'C', 1] {'A': None, 'c': [], 'b': 5}";
    expect(render(`${changes}{{ l }} {{ d }}`, scope)).toBe(text);
    expect(dumpJson(scope)).toBe(JSON.stringify(context));
  });

  test("are undone when the render fails", () => {
    const scope = scopeOf(context);
    faultOf(() => render(`${changes}{{ zz }}`, scope));
    expect(dumpJson(scope)).toBe(JSON.stringify(context));
  });

  test("do not reach the literals of a cached template", () => {
    const template = "{% set a = [] %}{% set _ = a.append(1) %}{{ a }}";
    expect([render(template, new Map()), render(template, new Map())]).toEqual(["[1]", "[1]"]);
  });
});

test("a file size that overflows is infinite, as in Python", () => {
  expect(render("{{ 1e308 | filesizeformat }}", new Map())).toBe("inf YB");
});
