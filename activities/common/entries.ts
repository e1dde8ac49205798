import { randomBytes } from "node:crypto";
import type { Content, Entry } from "../../src/core/stored/index.js";

export function newEntry<Of extends Content>(n: number, content: Of): Entry<Of> {
  return { n, id: randomBytes(6).toString("base64url"), ...content };
}
