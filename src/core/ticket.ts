// What an item asks, and what its agent said of it, for a commit's message and for the report.
import { isObject } from "./json.js";
import { clip } from "./text.js";

const FIELDS = ["title", "summary", "subject", "text", "task", "prompt", "description", "body"];

/** An item's own text: all of it, or those of its fields that trackers put a ticket's words in. */
export function ticketText(item: unknown): string {
  const fields = isObject(item) ? Object.entries(item) : [];
  const texts = FIELDS.map((field) => fields.find(([name]) => name.toLowerCase() === field)?.[1]);
  return paragraphs([item, ...texts]);
}

/** A prompt, without the instructions that curfew puts before each. */
export function taskOf(prompt = ""): string {
  return clip(prompt.replace(/^<workspace_instructions>.*?<\/workspace_instructions>/s, "").trim(), 4000);
}

/** The texts in a step's output. */
export function answerText(output: unknown): string {
  return paragraphs(isObject(output) ? Object.values(output) : [output]);
}

function paragraphs(values: unknown[]): string {
  return values.flatMap((value) => (typeof value === "string" && value.trim()) || []).join("\n\n");
}
