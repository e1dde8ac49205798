// What the Web UI shows. It renders summaries and details as Markdown, so text from outside goes in code spans.
import { upsertSearchAttributes } from "@temporalio/workflow";
import type { Lineage } from "../../src/core/session.js";
import { clip, oneLine } from "../../src/core/text.js";

/** The server refuses a summary of over 400 bytes, and a character takes up to 3. */
const MAX_SUMMARY = 120;

/** `text` on one line, with nothing left in it that Markdown or HTML would act on. */
export function code(text: string, length = 60): string {
  const inert = oneLine(text, length).replace(/[`|\p{Cc}\p{Cf}]/gu, (mark) => (mark === "`" ? "'" : " "));
  return `\`${inert.trim() || " "}\``;
}

/** `label` is our own text, with any other in `code` spans. */
export function summary(label: string): string {
  const cut = clip(label, MAX_SUMMARY);
  return cut.split("`").length % 2 === 0 ? `${cut}\`` : cut;
}

export function table(head: string[], rows: (string | number)[][]): string {
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export interface Attributes {
  CurfewFile?: string;
  CurfewAgent?: string;
  CurfewStopReason?: string;
  CurfewAwaiting?: boolean;
}

/** An attribute that is not registered would fail the workflow's task for ever, so none is set unless they are. */
export function searchAttributes({ indexed }: Lineage, attributes: Attributes): Record<string, string[] | boolean[]> {
  const given = Object.entries(indexed ? attributes : {}).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    given.map(([name, value]) => [name, [typeof value === "string" ? clip(value, 80) : value]]),
  );
}

export function index(lineage: Lineage, attributes: Attributes): void {
  const values = searchAttributes(lineage, attributes);
  if (Object.keys(values).length > 0) upsertSearchAttributes(values);
}
