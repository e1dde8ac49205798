import { expect, test } from "vitest";
import { chaos } from "../../bench/chaos.js";

test("kills of a worker, the server and both lose nothing and make no side effect twice", async () => {
  const report = await chaos({ kills: 3, seed: 7 });
  expect(report).toMatchObject({
    kills: { worker: 1, server: 1, both: 1 },
    ...{ wrongResults: [], madeTwice: [], neverMade: [], wentBack: [] },
  });
  expect(report.sideEffects).toBeGreaterThan(0);
}, 240_000);
