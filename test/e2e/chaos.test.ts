import { expect, test } from "vitest";
import { chaos } from "../../bench/chaos.js";

test("a bad night, and kills and pauses of workers and the server, lose nothing and make no side effect twice", async () => {
  const report = await chaos({ kills: 4, seed: 7 });
  expect(report).toMatchObject({
    kills: { worker: 1, server: 1, both: 1, pausedWorker: 1 },
    ...{ wrongResults: [], madeTwice: [], neverMade: [], wentBack: [] },
  });
  expect(Math.min(report.night.refused, report.night.bySpare)).toBeGreaterThan(3);
  expect(report.sideEffects).toBeGreaterThan(0);
}, 240_000);
