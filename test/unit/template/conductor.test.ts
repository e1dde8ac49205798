import { expect, test } from "vitest";
import { inspect, prune, render } from "../../../src/template/index.js";
import { faultOf, outcomeOf, readCases, scopeOf } from "./support.js";

const { context, cases } = readCases("templates.json");

test.each(cases)("renders $template as Conductor does", ({ template, text }) => {
  const scope = scopeOf(context);
  if (text === null) expect(faultOf(() => render(template, scope)).message).toMatch(/is undefined/);
  else expect(render(template, scope)).toBe(text);

  const { problems, reads } = inspect(template);
  const pruned = prune(
    scope,
    reads.map(({ path }) => path),
  );
  expect(problems).toEqual([]);
  expect(outcomeOf(template, pruned)).toEqual(outcomeOf(template, scope));
});
