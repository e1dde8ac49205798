import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { Pace } from "../../../activities/model/pace.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["performance"] }));
afterEach(() => void vi.useRealTimers());

/** How long callers are held back after a 429. */
function limited(pace: Pace, retryAfterMs?: number): number {
  pace.limited(retryAfterMs);
  return pace.admit(false);
}

it("spaces callers out, and lets one that has waited through", () => {
  const pace = new Pace(60);
  expect([pace.admit(false), pace.admit(false), pace.admit(false)]).toEqual([0, 1000, 2000]);
  vi.advanceTimersByTime(1000);
  expect([pace.admit(true), pace.admit(false)]).toEqual([0, 2000]);
});

it("saves nothing up while idle", () => {
  const pace = new Pace(60);
  vi.advanceTimersByTime(600_000);
  expect([pace.admit(false), pace.admit(false)]).toEqual([0, 1000]);
});

it("holds everybody back after a 429, and then lets them go at the pace", () => {
  const pace = new Pace(60);
  pace.limited(5000);
  expect([pace.admit(true), pace.admit(false)]).toEqual([5000, 6000]);
  vi.advanceTimersByTime(4999);
  expect(pace.admit(true)).toBe(0);
});

it("never shortens a hold", () => {
  const pace = new Pace();
  expect([limited(pace, 5000), limited(pace, 1000), limited(pace)]).toEqual([5000, 5000, 5000]);
});

it("backs off once for each wave of 429s, up to a minute, until a reply comes", () => {
  const pace = new Pace();
  const wave = () => {
    const wait = Math.max(limited(pace), limited(pace), limited(pace));
    vi.advanceTimersByTime(wait);
    return wait / 1000;
  };
  expect(Array.from({ length: 8 }, wave)).toEqual([1, 2, 4, 8, 16, 32, 60, 60]);
  pace.replied();
  expect(wave()).toBe(1);
});
