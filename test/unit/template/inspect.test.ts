import { describe, expect, test } from "vitest";
import type { Template } from "../../../src/core/stored/index.js";
import { dumpJson, inspect, prune } from "../../../src/template/index.js";
import { scopeOf } from "./support.js";

/** The reads in order, with `?` after a guarded one. */
function readsOf(template: Template): string {
  const { problems, reads } = inspect(template);
  expect(problems).toEqual([]);
  return reads.map(({ path, guarded }) => path.join(".") + (guarded ? "?" : "")).join(" ");
}

describe("reads", () => {
  test.each([
    ['{{ a.b["c"].items() }} {{ d[0].e }} {{ f[g.h].i }} {{ j.k[l:] }}', "a.b.c d f g.h j.k l"],
    ["{{ [a, {b: c}, -d, e ~ f, g < h] | join(i, attribute=j) }}", "a b c d e f g h i j"],
    ["{% set a = a.b %}{{ a.c }}{% with d = e %}{{ d }}{% endwith %}{{ d }}", "a.b e d"],
    ["{% for a, b in c if a > d %}{{ b }}{{ loop.index }}{% else %}{{ a }}{% endfor %}{{ loop }}", "c d a loop"],
    [
      "{% macro m(a, b=c) %}{{ a }}{{ d }}{{ caller() }}{{ n() }}{% endmacro %}{% macro n() %}{% endmacro %}{% call(e) m(f) %}{{ e }}{% endcall %}",
      "c d f",
    ],
    [
      "{% set a | replace(b, '') %}{{ c }}{% endset %}{{ a }}{% block x %}{{ a }}{{ super() }}{% endblock %}{{ self.x() }}",
      "b c",
    ],
    ["{{ range(a) }}{{ namespace() }}{{ range.output }}{{ namespace }}", "a range.output namespace"],
    ["{% if a %}{% set b = 1 %}{% set c = 1 %}{% else %}{% set b = 2 %}{% endif %}{{ b }}{{ c }}", "a c?"],
    ["{{ a.b | default(c) }}{{ d[0].e is defined }}{{ f | upper | default }}{{ g.h() | default }}", "a.b? c d? f g"],
    ["{% if a is defined %}{{ a.b }}{{ c }}{% else %}{{ a }}{% endif %}{{ a }}", "a? a.b? c a a"],
    [
      "{% if a.b is not defined %}{{ a.b }}{% elif a.b > 1 %}{% else %}{{ a.b }}{{ a.c }}{% endif %}",
      "a.b? a.b a.b? a.b? a.c",
    ],
    ["{{ a is defined and a.b }}{{ c is undefined or c.d }}{{ e is defined or e }}", "a? a.b? c? c.d? e? e"],
    ["{{ a.b if a is defined else a }}", "a.b? a? a"],
    [
      "{% if a is defined or b is defined %}{{ a }}{% endif %}{% if a is defined and b is defined %}{{ a }}{% endif %}",
      "a? b? a a? b? a?",
    ],
    ["{% if 'x' in y %}{{ y.x }}{{ y.z }}{% endif %}{{ 0 if 'x' not in y else y.x }}", "y y.x? y.z y y.x?"],
    ["{% if y.get('x') %}{{ y.x }}{% endif %}{% if y.get('x', 1) %}{{ y.x }}{% endif %}", "y y.x? y y.x"],
    ["{% if a | default('') %}{{ a }}{% endif %}{% if b | default('x') %}{{ b }}{% endif %}", "a? a? b? b"],
    [
      "{% if a | default([]) | length > 0 %}{{ a }}{% endif %}{% for b in c | default([]) %}{{ c }}{% endfor %}",
      "a? a? c? c?",
    ],
  ])("%s reads %s", (template, reads) => {
    expect(readsOf(template)).toBe(reads);
  });

  test("have an offset", () => {
    expect(inspect("one\ntwo {{ 1 + a.b }}").reads).toEqual([{ path: ["a", "b"], guarded: false, needed: 2, at: 15 }]);
  });

  test.each([
    ["{% if a %}{{ b }}{% elif c %}{% endif %}{{ d }}", "b c"],
    ["{{ a and b }}{{ c if d else e }}{{ 'what if' ~ f }}", "b c e"],
    ["{% for i in a if b %}{{ c }}{% else %}{{ d }}{% endfor %}", "b c d"],
    [
      "{% macro m(i=a) %}{{ b }}{% endmacro %}{% block x %}{{ c }}{% endblock %}{% with %}{{ d }}{% endwith %}",
      "a b c",
    ],
  ])("in %s a render may pass over %s", (template, names) => {
    const avoidable = inspect(template).reads.filter((read) => read.needed === 0);
    expect(avoidable.map(({ path }) => path).join(" ")).toBe(names);
  });
});

describe("other templates", () => {
  const includes: [string, string][] = [
    ["part", "{{ item }}{{ a.b }}"],
    ["lib", "{% macro m() %}{{ c }}{% endmacro %}"],
    ["base", "{{ title }}{{ d }}{% include 'deeper' %}"],
    ["broken", "\n{{ a | nope }}"],
    ["unparsable", "\n\n{% if %}"],
  ];

  test.each([
    ["{% for item in [] %}{% include 'part' %}{% endfor %}", "a.b"],
    ["{% if a is defined %}{% include 'part' %}{% endif %}", "a? item a.b?"],
    ["{% include 'part' without context %}{% import 'lib' as lib %}{{ lib.m() }}", ""],
    ["{% from 'lib' import m as n with context %}{{ n() }}", "c"],
    ["{% extends 'base' %}{% set title = 1 %}", "d"],
  ])("%s reads %s", (source, reads) => {
    expect(readsOf({ source, includes })).toBe(reads);
  });

  test("are listed, whether or not they are carried", () => {
    const source = "{% extends 'base' %}{% include 'x' ignore missing %}{% include ['y', 'z'] %}{% import 'z' as z %}";
    const found = (at: number, optional: boolean) => ({ at, optional });
    expect(inspect(source)).toEqual({
      problems: [],
      reads: [],
      includes: new Map(
        Object.entries({ base: found(11, false), x: found(31, true), y: found(64, true), z: found(86, false) }),
      ),
    });
    expect(inspect({ source, includes }).includes.has("deeper")).toBe(true);
  });

  test("keep their problems to themselves, unless they do not parse", () => {
    expect(inspect({ source: "{% include 'broken' %}", includes }).problems).toEqual([]);
    expect(inspect({ source: "{% include 'unparsable' %}", includes }).problems).toMatchObject([
      { message: 'In "unparsable", line 3: Expected a value, but found "%}".' },
    ]);
  });
});

describe("problems", () => {
  test.each([
    ["{{ a | lenght }}", 8, /filter "lenght"/, /"length"/],
    ["{{ a is definde }}", 9, /test "definde"/, /"defined"/],
    ["{{ a | map('uper') }}", 12, /filter "uper"/, /"upper"/],
    ["{{ a | selectattr('b', 'equalsto', 1) }}", 24, /test "equalsto"/, /"equalto"/],
    ["{% do a.append(1) %}", 1, /tag "do"/, /set _/],
    ["{% for a in b %}{% break %}{% endfor %}", 17, /tag "break"/, /Filter the loop/],
    ["{% if a %}{% elseif b %}{% endif %}", 11, /tag "elseif"/, /Did you mean/],
    ["{% for a in b %}{% endif %}", 17, /Unexpected {% endif %}/, /endfor/],
    ["{% if a = 1 %}{% endif %}", 9, /found "="/, /==/],
    ["{{ a && b }}", 6, /character "&"/, /"and"/],
    ["{{ a || b }}", 6, /"\|\|"/, /"or"/],
    ["echo ${#a}", 7, /comment/, /raw/],
    ["{% include name %}", 12, /constant/, /if/],
  ])("%s", (template, column, message, hint) => {
    expect(inspect(template).problems).toEqual([
      { at: column - 1, message: expect.stringMatching(message), hint: expect.stringMatching(hint) },
    ]);
  });

  test("come all at once, from branches that may never run too", () => {
    const { problems } = inspect("{{ a | one }}\n{% if false %}{{ a | two }}{% endif %}");
    expect(problems.map(({ at }) => at)).toEqual([7, 35]);
  });
});

describe("prune", () => {
  const scope = scopeOf({ a: { b: { c: 1, d: 2 }, list: [{ x: 1, y: 2 }], keys: 3 }, z: 4 });

  test.each([
    ["", "{}"],
    ["z a.b.d", '{"a":{"b":{"d":2}},"z":4}'],
    ["a.b.c a.b", '{"a":{"b":{"c":1,"d":2}}}'],
    ["a.list.x", '{"a":{"list":[{"x":1,"y":2}]}}'],
    ["a.b.missing absent items", '{"a":{"b":{}}}'],
    ["a.b.items", '{"a":{"b":{"c":1,"d":2}}}'],
    ["a.keys", '{"a":{"keys":3}}'],
  ])("to %j leaves %s", (written, json) => {
    const paths = written.split(" ").map((path) => path.split("."));
    expect(dumpJson(prune(scope, paths))).toBe(json);
  });
});
