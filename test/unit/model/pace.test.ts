import { expect, it } from "vitest";
import { Pace } from "../../../activities/model/pace.js";

function paced(requestsPerMinute?: number) {
  const clock = { now: 5 };
  return { clock, pace: new Pace(requestsPerMinute, () => clock.now) };
}

it("spaces callers out, and lets one that has waited through", () => {
  const { clock, pace } = paced(60);
  expect([pace.admit(false), pace.admit(false), pace.admit(false)]).toEqual([0, 1000, 2000]);
  clock.now += 1000;
  expect([pace.admit(true), pace.admit(false)]).toEqual([0, 2000]);
});

it("saves nothing up while idle", () => {
  const { clock, pace } = paced(60);
  clock.now += 600_000;
  expect([pace.admit(false), pace.admit(false)]).toEqual([0, 1000]);
});

it("holds everybody back after a 429, and then lets them go at the pace", () => {
  const { clock, pace } = paced(60);
  pace.limited(5000);
  expect([pace.admit(true), pace.admit(false)]).toEqual([5000, 6000]);
  clock.now += 4999;
  expect(pace.admit(true)).toBe(0);
});

it("never shortens a hold", () => {
  const { pace } = paced();
  expect([pace.limited(5000), pace.limited(1000), pace.limited()]).toEqual([5000, 5000, 5000]);
});

it("backs off once for each wave of 429s, up to a minute, until a reply comes", () => {
  const { clock, pace } = paced();
  const wave = () => {
    const wait = Math.max(pace.limited(), pace.limited(), pace.limited());
    clock.now += wait;
    return wait / 1000;
  };
  expect(Array.from({ length: 8 }, wave)).toEqual([1, 2, 4, 8, 16, 32, 60, 60]);
  pace.replied();
  expect(wave()).toBe(1);
});
