import { expect, test } from "vitest";
import { guard, initialGuards } from "../../../src/core/limits/guards/index.js";
import { resolveLimits } from "../../../src/core/limits/settings.js";
import { CURRENT_RULES, rulesOf } from "../../../src/core/rules/index.js";
import { INTERRUPTED } from "../../../src/core/transcript.js";

/** The verdicts on one call with side effects, whose worker is lost each time that it runs. */
function verdicts(rules) {
  const call = { tool: "shell", args: '{"command":"grep paid ledger"}', readOnly: false };
  let state = initialGuards();
  const judge = (event) => {
    const guarded = guard(state, event, resolveLimits({}), rules);
    state = guarded.state;
    return guarded.verdict.kind;
  };
  const kinds: string[] = [];
  while (kinds.at(-1) !== "stop" && kinds.length < 100) {
    judge({ type: "reply" });
    const before = judge({ type: "call", call });
    kinds.push(before === "go" ? judge({ type: "result", call, result: { text: INTERRUPTED, error: true } }) : before);
  }
  return { warned: kinds.indexOf("warn") + 1, stopped: kinds.length };
}

test("a few lost workers are not held against an agent, but a call that always loses its worker is stopped", () => {
  expect(verdicts(CURRENT_RULES)).toEqual({ warned: 8, stopped: 12 });
  expect(verdicts(rulesOf(1))).toEqual({ warned: 3, stopped: 7 });
});
