import { randomBytes } from "node:crypto";

const file =
  (head: Buffer) =>
  (bytes = 60) =>
    Buffer.concat([head, randomBytes(bytes - head.length)]).toString("base64");

/** Each gives a new file of that size, in base64. Only its first bytes are real. */
export const png = file(Buffer.from("89504e470d0a1a0a", "hex"));
export const jpeg = file(Buffer.from("ffd8ffe0", "hex"));
export const gif = file(Buffer.from("GIF89a"));
export const webp = file(Buffer.from("RIFF\xff\x01\x02\x03WEBP", "latin1"));
export const pdf = file(Buffer.from("%PDF-1.7\n"));
