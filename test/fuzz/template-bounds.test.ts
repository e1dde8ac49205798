import { describe, expect, test } from "vitest";
import { type Dict, dumpJson, inspect, pyStr, render, toPlain, type Value } from "../../src/template/index.js";
import { faultOf, outcomeOf, scopeOf } from "../unit/template/support.js";

const WORK = /too much work/;
const LONG = /text is too long/;
const DEEP = /Nested more than \d+ levels/;
const DIGITS = /integer is too large/;

const forever = (body: string) => `{% for i in range(9999) %}{% for j in range(9999) %}${body}{% endfor %}{% endfor %}`;
const growing = (start: string, next: string, times = 99) =>
  `{% set n = namespace(a=${start}) %}{% for i in range(${times}) %}{% set n.a = ${next} %}{% endfor %}`;
/** Two equal lists, each of 2^99 items if written out. */
const SHARED = `${growing("[1]", "[n.a, n.a]")}{% set first = n.a %}${growing("[1]", "[n.a, n.a]")}`;

describe("a template that passes a bound says which", () => {
  test.each([
    [forever(""), WORK],
    [forever("{{ 'x' * 1000 }}"), LONG],
    ["{{ 'a' * 10 ** 9 }}", LONG],
    ["{{ [1] * 10 ** 9 }}", WORK],
    ["{{ range(10 ** 12) | length }}", WORK],
    ["{{ 9 ** (9 ** 9) }}", DIGITS],
    [growing("3", "n.a * n.a"), DIGITS],
    [growing("'ab'", "n.a ~ n.a"), LONG],
    [growing("[1]", "n.a + n.a"), WORK],
    [growing("'aa'", "n.a | replace('a', n.a)"), LONG],
    ["{{ 'a' | center(10 ** 10) }}", LONG],
    ["{{ 'a'.zfill(10 ** 30) }}", LONG],
    ["{{ '\t'.expandtabs(10 ** 10) }}", LONG],
    ["{{ '%9999999999s' % 1 }}", LONG],
    ["{{ '%.9999999999f' % 1 }}", LONG],
    ["{{ '{:09999999999,}'.format(1) }}", LONG],
    ["{{ ('a\n' * 9999) | indent(99999) }}", LONG],
    ["{{ [1] | json(10 ** 10) }}", LONG],
    ["{{ range(9999) | join('x' * 99999) }}", LONG],
    ["{{ [1] | batch(10 ** 10, 0) | list }}", WORK],
    ["{{ lipsum(10 ** 9) }}", WORK],
    ["{{ ('a' * 10 ** 7).find('a' * 9999 ~ 'b' ~ 'a' * 9999) }}", WORK],
    ["{% set a = [1] %}{% for i in a %}{% set _ = a.append(i) %}{% endfor %}", WORK],
    ["{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", DEEP],
    ["{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", DEEP],
    ["{% macro m(a=m()) %}{% endmacro %}{{ m() }}", DEEP],
    ["{% block b %}{{ self.b() }}{% endblock %}", DEEP],
    ["{% set a = [] %}{% set _ = a.append(a) %}{{ a }}", DEEP],
    ["{% set a = {} %}{% set _ = a.update(a=a) %}{{ a | json }}", DEEP],
    [`${growing("[1]", "n.a | select", 9999)}{{ n.a | list }}`, DEEP],
    [`${SHARED}{{ n.a }}`, WORK],
    [`${SHARED}{{ n.a == first }}`, WORK],
    [`${SHARED}{{ n.a | tojson }}`, WORK],
    [`${growing("(1,)", "(n.a, n.a)")}{{ {n.a: 1} }}`, WORK],
  ])("%s", (template, message) => {
    expect(faultOf(() => render(template, new Map())).message).toMatch(message);
    expect(render("{{ 'the next render has a fresh meter' | length }}", new Map())).toBe("33");
  });

  test.each([
    ["parentheses", `{{ ${"(".repeat(9999)} }}`, DEEP],
    ["signs", `{{ ${"-".repeat(9999)}1 }}`, DEEP],
    ["blocks", "{% if 1 %}".repeat(9999), DEEP],
    ["operators in a row", `{{ 1${" + 1".repeat(9999)} }}`, DEEP],
    ["tokens", "{{1}}".repeat(200_000), /template is too long/],
    ["characters", "a".repeat(9_000_000), /template is too long/],
  ])("too many %s, found before it runs", (_, template, message) => {
    expect(faultOf(() => render(template, new Map())).message).toMatch(message);
    expect(inspect(template).problems).toMatchObject([{ message: expect.stringMatching(message) }]);
  });

  test.each(["{% include 'a' %}", "{% extends 'a' %}", "{% import 'a' as a %}"])("%s in itself", (source) => {
    expect(faultOf(() => render({ source, includes: [["a", source]] }, new Map())).message).toMatch(DEEP);
    expect([...inspect({ source, includes: [["a", source]] }).includes.keys()]).toEqual(["a"]);
  });

  test("a value that contains itself", () => {
    const value: Value[] = [];
    value.push(value);
    for (const use of [pyStr, dumpJson, toPlain]) expect(faultOf(() => use(value)).message).toMatch(DEEP);
  });
});

describe("large work is within the bounds", () => {
  const text = 'a "line" of téxt\n'.repeat(180_000);
  const rows = Array.from({ length: 100_000 }, (_, id) => ({ id, name: `row ${id}`, price: id / 7 }));
  const scope = scopeOf({ text, rows });

  test.each([
    ["{% for r in rows %}{{ 'x' * 500 }}{% endfor %}", 50_000_000],
    [
      "{% for r in rows %}{{ r.name[:3] | upper }} {{ '%9.2f' | format(r.price) }}{{ ',' if not loop.last }}{% endfor %}",
      1_399_999,
    ],
    ["{% for r in rows %}{{ text[:2] }}{% endfor %}", 200_000],
    ["{{ rows | sort(attribute='name') | map(attribute='id') | sum }}", 10],
    [growing("''", "n.a ~ 'piece'", 100_000).concat("{{ n.a }}"), 500_000],
    [growing("[]", "n.a + [i]", 10_000).concat("{{ n.a | length }}"), 5],
    ["{% macro m(k) %}{% if k %}x{{ m(k - 1) }}{% endif %}{% endmacro %}{{ m(240) }}", 240],
  ])("%s", (template, length) => {
    expect(render(template, scope).length).toBe(length);
  });

  test("megabytes pass through json", () => {
    expect(JSON.parse(render("{{ text | json }}", scope)) === text).toBe(true);
    expect(JSON.parse(render("{{ rows | json }}", scope)).at(-1)).toEqual(rows.at(-1));
  });
});

describe("no JavaScript object can be reached", () => {
  const NAMES =
    "__proto__ constructor prototype toString valueOf __class__ size length call value text kind fields source";
  const VALUES =
    "'a'|[]|{}|1|2.0|none|true|(1,)|range(1)|range|'a'.upper|namespace()|cycler(1)|loop|m|([1] | select)|('a' | e)";
  const within = (body: string) => `{% macro m() %}{% endmacro %}{% for _ in [1] %}${body}{% endfor %}`;

  test.each(NAMES.split(" "))("%s is a missing name", (name) => {
    for (const value of VALUES.split(/(?<! )\|/)) {
      if (value === "loop" && name === "length") continue;
      const uses = [`v.${name}`, `v['${name}']`, `v | attr('${name}')`, `[v] | map(attribute='${name}') | first`, name];
      const template = within(`{% set v = ${value} %}${uses.map((use) => `{{ (${use}) is defined }}`).join("")}`);
      expect(render(template, new Map()), value).toBe("False".repeat(uses.length));
      expect(outcomeOf(within(`{{ '{0.${name}}'.format(${value}) }}`), new Map())).toHaveProperty("fault");
    }
  });

  test.each([
    "{{ 1 | constructor }}",
    "{{ 1 is toString }}",
    "{{ [1] | map('__proto__') | list }}",
    "{% constructor %}",
  ])("%s is not supported", (template) => {
    expect(faultOf(() => render(template, new Map())).message).toMatch(/is not supported/);
  });

  test("such names are ordinary keys", () => {
    const scope: Dict = new Map([["__proto__", new Map([["constructor", 1]])]]);
    const template =
      "{% set ns = namespace() %}{% set ns.__proto__ = {'leak': 2} %}{{ __proto__.constructor }}{{ ns.__proto__.leak }}";
    expect(render(template, scope)).toBe("12");
    expect({}).not.toHaveProperty("leak");
  });
});
