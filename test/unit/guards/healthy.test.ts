// Work that looks like a loop and is none, and loops that look like work.
import { describe, expect, it } from "vitest";
import { bad, type Move, ok, times, traceOf } from "./play.js";

const HITS = "src/cart.ts:14: export function addItem(cart, item) {\nsrc/order.ts:52:   addItem(draft, line);";
const WORDS = ["apple", "brick", "cloud", "drum", "eel", "fern", "gate", "harp", "ink", "jug", "kite", "lamp"];

describe("one call with side effects and a new result each time", () => {
  it.each<[string, (index: number) => string]>([
    ["pages", (i) => `Orders, page ${i + 1}: ${WORDS[i]}`],
    ["a debugger in a loop", (i) => `-> ${["for row in rows:", "total += row"][i % 2]}`],
    ["a queue", (i) => `took job ${i}`],
  ])("is never withheld: %s", (_, result) => {
    expect(traceOf(times(11, (i) => ok("exec", "next", result(i))))).toBe(".".repeat(11));
  });

  it("goes on for as long as it counts down", () => {
    expect(traceOf(times(90, (i) => ok("exec", "./migrate", `batch ${i} of 90`)))).toBe(".".repeat(90));
  });

  it("is warned at 12 and stopped at 42 where only a number changes", () => {
    expect(traceOf(times(60, (i) => ok("exec", "retry", `attempt ${i}`)))).toBe(`${".".repeat(11)}${"w".repeat(30)}R`);
  });

  it("is a repeat where only a message's id changes", () => {
    const sent = (i: number) => ok("send_email", "hello", `{"id":"em_${i}x9k2m4p8q","status":"queued"}`);
    expect(traceOf(times(9, sent))).toBe("..WWWWR");
  });
});

describe("searches that find nothing", () => {
  it.each([
    "# Is it used?\ngrep -n WORD src",
    "cd src && LC_ALL=C rg WORD",
    "git -C repo grep WORD",
    "cat a | grep -c WORD",
  ])("are left alone: %s", (command) => {
    const turns = WORDS.map((word) => bad("shell", { command: command.replace("WORD", word) }, "[exit code 1]"));
    expect(traceOf(turns)).toBe(".".repeat(12));
  });
});

describe("new arguments", () => {
  it("that fail alike in one reply are one try", () => {
    const batch = WORDS.map((word) => bad("exec", `rg2 ${word}`, "rg2: not found")) as Move[];
    expect(traceOf([batch, ok("exec", "ls", "a")])).toBe(".".repeat(13));
  });

  it("that bring only lines seen before are stopped", () => {
    expect(traceOf(times(30, (i) => ok("view", `addItem|name${i}`, HITS)))).toBe("......wwwwR");
  });

  it("that each do something and say the same are left alone", () => {
    expect(traceOf(times(30, (i) => ok("edit", `file ${i}`, HITS)))).toBe(".".repeat(30));
  });
});

it("stops a page that never changes, though its file's name does", () => {
  const shot = (i: number) => ok("exec", "open /orders", `Snapshot: page-2026-12-25T16-49-${10 + i}-720Z.yml`);
  expect(traceOf(times(9, shot))).toBe("..WWWWR");
});
