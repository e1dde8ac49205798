// These values are in users' histories. If one changes, open runs refuse their scripts and resumes repeat their work.
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { hash } from "../../src/core/hash.js";
import { addToChecksum } from "../../src/core/transcript.js";
import { loadFile } from "../../src/spec/index.js";

test("hashes and checksums are those of 0.1.0", () => {
  expect(["", "curfew", "é😀"].map(hash)).toEqual(["09cef78c92ca2f0e", "e67c5ee3e689f361", "d26f42fb25bf9e20"]);
  expect(addToChecksum(7, { n: 3, id: "abc" })).toBe(223460224959768);
});

test("the digest of each kind of step is that of 0.1.0", () => {
  const path = fileURLToPath(new URL("../fixtures/pinned/flow.yaml", import.meta.url));
  const { plan } = loadFile(path, { env: { REGION: "eu", API_TOKEN: "secret-0123456789" } }).served;
  expect(JSON.stringify(plan).match(/(?<="digest":")\w+/g)).toEqual([
    "015def165f9cd8d15e772348181cd254",
    "eabede7aef78ca1b200ef2310ce0bb1a",
    "16a55b78190d14d9e154f0d924b388e3",
    "ad2cd63311983e85316c204c6b2e88d5",
    "fb27d26181de16e1f14c31dc5bb41665",
    "b6eaa46fbda7c3a383838f0b676ce896",
    "ee719a6eae4b0e4219ec939d2d8d7726",
    "b9a7436bc190a16f6b975cbf4f82781f",
    "1c6c3aba48fc9cbad0477f2cf7169329",
    "63d7e512aa9fa124b0089f6564953db1",
  ]);
});
