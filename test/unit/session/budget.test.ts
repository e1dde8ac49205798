import { expect, test } from "vitest";
import { LEASE_MS, reserve, settle } from "../../../src/core/limits/budget.js";

const wanting = (worker: string, usd: number, ...calls: string[]) => ({
  worker,
  cap: 1,
  held: [],
  wanted: calls.map((call) => [call, usd]),
});

test("workers share the room, a dead one's lapses, and a charge counts once", () => {
  const state = { spent: 0 };
  expect(reserve(state, wanting("a", 0.5, "1", "2", "3"), 0).granted).toEqual(["1", "2"]);
  expect(reserve(state, wanting("b", 0.5, "4"), 1).granted).toEqual([]);
  settle(state, "1", 0.1);
  settle(state, "1", 0.1);
  expect(reserve(state, wanting("b", 0.5, "4", "5"), 2)).toEqual({ spent: 0.1, granted: ["4"] });
  expect(reserve(state, wanting("c", 9, "6", "7"), LEASE_MS + 3).granted).toEqual(["6"]);
  settle(state, "6", 0.9);
  expect(reserve(state, wanting("c", 0, "7"), LEASE_MS + 4)).toEqual({ spent: 1, granted: [] });
});
