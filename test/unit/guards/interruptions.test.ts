import { expect, test } from "vitest";
import { rulesOf } from "../../../src/core/rules/index.js";
import { INTERRUPTED } from "../../../src/core/transcript.js";
import { bad, play, times } from "./play.js";

test("a few lost workers are not held against an agent, but a call that always loses its worker is stopped", () => {
  const lost = times(100, () => bad("shell", { command: "grep paid ledger" }, INTERRUPTED));
  expect(play(lost).trace).toBe(".......WWWWR");
  expect(play(lost, {}, rulesOf(1)).trace).toBe("..WWWWR");
});
