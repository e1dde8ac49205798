import { workflowInfo } from "@temporalio/workflow";
import { hash } from "../../src/core/hash.js";

/** SQL databases hold 255 bytes, and a longer id would fail the parent's task for ever. */
const MAX_ID_BYTES = 250;

const bytes = (text: string): number => new TextEncoder().encode(text).length;

/** `name` as one part of an id, which no other name shares. A database may refuse a control character. */
export function idPart(name: string): string {
  return name.replace(/[%/~$\p{Cc}\p{Cs}]/gu, (mark) => {
    const digits = mark.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");
    return digits.length > 2 ? `%u${digits}` : `%${digits}`;
  });
}

/** The id of the child at `path` below this workflow. One that would be too long loses its middle to a hash. */
export function childId(path: string): string {
  const id = `${workflowInfo().workflowId}/${path}`;
  if (bytes(id) <= MAX_ID_BYTES) return id;
  const end = `/${hash(id)}`;
  const head = [...id.slice(0, MAX_ID_BYTES)];
  while (bytes(head.join("")) + end.length > MAX_ID_BYTES) head.pop();
  return head.join("") + end;
}
