import fc from "fast-check";
import { expect, test } from "vitest";
import { FILTERS, TESTS } from "../../src/template/builtins/filters.js";
import { STRING_METHODS } from "../../src/template/builtins/string-methods.js";
import {
  dumpJson,
  float,
  inspect,
  inspectWhen,
  parseJson,
  prune,
  render,
  setValue,
  TemplateError,
  type Value,
} from "../../src/template/index.js";
import { outcomeOf, readCases, scopeOf } from "../unit/template/support.js";

const RUNS = { seed: 20_260_101, numRuns: 2000 };
const { context, cases } = readCases("jinja.json");
const scope = scopeOf(context);
const oneOf = (words: string) => fc.constantFrom(...words.split(" "));

/**
 * Any fault is a TemplateError, a bound stopped it before the engine had to, what renders lacks no name that it is said
 * to need, and a pruned scope changes nothing.
 */
function behaves(template: string): void {
  const { problems, reads } = inspect(template);
  for (const { at } of problems) expect(at).toBeLessThanOrEqual(template.length);
  const outcome = outcomeOf(template, scope);
  if ("fault" in outcome) expect(outcome.fault).not.toMatch(/too large to evaluate/);
  else
    expect(reads.filter(({ path, guarded, needed }) => needed > 0 && !guarded && !scope.has(path[0] ?? ""))).toEqual(
      [],
    );
  if (!template.includes("random")) {
    expect(
      outcomeOf(
        template,
        prune(
          scope,
          reads.map(({ path }) => path),
        ),
      ),
    ).toEqual(outcome);
  }
}

test("a soup of tokens", () => {
  const token = oneOf(
    `{{ }} {% %} {# #} - ( ) [ ] { } , : . | ~ * = == ' " \\ \n if else endif for in endfor set is not raw x d 1 2.5`,
  );
  fc.assert(
    fc.property(fc.array(token, { maxLength: 20 }), oneOf("{{ {% a"), (tokens, start) => {
      behaves([start, ...tokens].join(" "));
      inspectWhen(tokens.join(" "));
    }),
    RUNS,
  );
});

test("sound templates with a piece cut out or repeated", () => {
  const sound = fc.constantFrom(...cases.map(({ template }) => template));
  fc.assert(
    fc.property(sound, fc.nat(), fc.integer({ min: -8, max: 8 }), (template, position, shift) => {
      const at = position % template.length;
      behaves(template.slice(0, at) + template.slice(Math.max(0, at + shift)));
    }),
    RUNS,
  );
});

test("every built-in with any arguments", () => {
  const atom = oneOf(
    "0 -1 3 2.0 1e308 (2**70) none true '' 'a' '%s' '{}' u s l d d.c rows zz (1,2) range(3) range d.items() ('a'|e)",
  );
  const args = fc.array(atom, { maxLength: 3 }).map((list) => `(${list.join(", ")})`);
  const name = fc.oneof(
    fc.constantFrom(...FILTERS.keys()).map((filter) => ` | ${filter}`),
    fc.constantFrom(...TESTS.keys()).map((each) => ` is ${each}`),
    fc
      .constantFrom(...STRING_METHODS.keys(), "format", "pop", "insert", "sort", "update")
      .map((method) => `.${method}`),
    oneOf("+ - * / // % ** < in").map((operator) => ` ${operator} `),
  );
  fc.assert(
    fc.property(atom, name, args, oneOf("{{#}} {%set\tx=#%}"), (value, applied, given, tag) =>
      behaves(tag.replace("#", ` ${value}${applied}${given} `)),
    ),
    { ...RUNS, numRuns: 6000 },
  );
});

const anyText = fc.string({
  unit: fc.oneof(fc.string({ unit: "binary", maxLength: 1 }), oneOf('\ud800 \udc00 " \\ \n 1')),
});
const { value } = fc.letrec<{ value: Value }>((tie) => ({
  value: fc.oneof(
    { depthSize: "small" },
    fc.constantFrom(null, true, false),
    fc.maxSafeInteger(),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 200n }),
    fc.double().map(float),
    anyText,
    fc.array(tie("value"), { maxLength: 4 }),
    fc.array(fc.tuple(anyText, tie("value")), { maxLength: 4 }).map((entries) => new Map(entries)),
  ),
}));

test("values survive JSON", () => {
  fc.assert(
    fc.property(value, (original) => {
      const text = dumpJson(original);
      expect(parseJson(text)).toEqual(original);
      expect(dumpJson(parseJson(render("{{ v | json }}", new Map([["v", original]]))))).toBe(text);
      expect(() => JSON.parse(dumpJson(original, { strict: true }))).not.toThrow();
    }),
    RUNS,
  );
});

function accepts(read: () => unknown, fault: new () => Error): boolean {
  try {
    read();
    return true;
  } catch (error) {
    expect(error).toBeInstanceOf(fault);
    return false;
  }
}

test("parseJson accepts what JSON.parse does, and setValue fails only with a TemplateError", () => {
  const pieces = fc.array(oneOf('[ ] { } , : " "a" \\ \\u 0 1 - . e true null \n \t & * ! # ? <<'), { maxLength: 8 });
  fc.assert(
    fc.property(pieces, (parts) => {
      const text = parts.join("");
      expect(accepts(() => parseJson(text), TemplateError)).toBe(accepts(() => JSON.parse(text), SyntaxError));
      accepts(() => setValue(parts.join(" "), "auto"), TemplateError);
    }),
    RUNS,
  );
});
