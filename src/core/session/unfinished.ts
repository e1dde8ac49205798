// Answers that do not mean "done": the agent has given up, or its tools denied it all that it tried.
import { failure } from "../failure.js";
import { isObject, type JsonObject, tryParseJson } from "../json.js";
import type { CallTally, Failure, ModelReplied, Result } from "../stored/index.js";
import { clip, endsOf } from "../text.js";
import { FINAL_RESULT } from "../transcript.js";

const REFUSAL_CHARS = 600;
const WORDS_CHARS = 4000;
/** Models like to set the word in bold, or as a heading, or to put the whole reply in backticks. */
const BLOCKED = /^(?:#{1,6} )?[*_]{0,2}BLOCKED(?::[*_]{2}|[*_]{0,2}(?::| [-–—] |\n))/;
const unquoted = (text: string): string => /^(`|```\w*\n)([^`]*)`+$/.exec(text.trim())?.[2] ?? text.trim();

/** Counts in a call's result. `denied` is the guards' reading of it. */
export function countResult(tally: CallTally, result: Result, denied: boolean): CallTally {
  if (result.delegated) {
    const { denials = 0, refusal = tally.refusal, worked = tally.worked } = result.calls ?? {};
    return { denials: tally.denials + denials, refusal, worked };
  }
  if (!denied && !result.unserved) return result.error || result.pending ? tally : { ...tally, worked: true };
  const words = `${clip(result.tool, 100)}: ${endsOf(result.text.trim(), REFUSAL_CHARS).join("…")}`;
  const [denials, refusal] = [tally.denials + Number(denied), result.unapproved ? tally.refusal : words];
  return { ...tally, denials, refusal, ...(result.worked && !result.error && { worked: true }) };
}

/** The stop for an answer that a person may yet accept. */
export function forReview(message: string, { answer, entry }: ModelReplied): Failure {
  const output = answer?.json ?? JSON.stringify({ result: entry.text });
  return failure("ValidationError", message, { reason: "needs_review", answer: output });
}

/** The stop for an answer that can only be a guess, since a tool refused the agent and no call worked. */
export function needsReview(reply: ModelReplied, { refusal, worked }: Partial<CallTally> = {}): Failure | undefined {
  if (worked || refusal === undefined) return undefined;
  const message = [
    "The agent answered, but a call was refused and none worked, so the answer may be a guess.",
    refusal.replace(/^/gm, "  "),
    "Mend that, and resume, so that the call is made again.",
  ];
  return forReview(message.join("\n"), reply);
}

/** The stop for a reply that gives up: in its text, or in every free text of its structured answer. */
export function gaveUp({ entry, answer }: ModelReplied, schema?: JsonObject): Failure | undefined {
  if (entry.calls.some(({ tool }) => tool !== FINAL_RESULT)) return undefined;
  const givesUp = (text: string) => BLOCKED.test(unquoted(text));
  const texts = givesUp(entry.text)
    ? [entry.text]
    : textsIn(tryParseJson(answer?.json ?? entry.calls[0]?.args ?? ""), schema);
  const [first] = texts;
  if (first === undefined || !texts.every(givesUp)) return undefined;
  const words = unquoted(first).replace(BLOCKED, "").trim() || "It gave no reason.";
  return failure("ExecutionError", `BLOCKED: ${clip(words, WORDS_CHARS)}`, { reason: "gave_up" });
}

/** The answer if it is a text, or else those of its own fields that are texts, and neither blank nor a choice from a list. */
function textsIn(answer: unknown, { properties }: JsonObject = {}): string[] {
  const isChoice = (key: string) => isObject(properties) && isObject(properties[key]) && "enum" in properties[key];
  const values = isObject(answer)
    ? Object.keys(answer).flatMap((key) => (isChoice(key) ? [] : [answer[key]]))
    : [answer];
  return values.filter((value) => typeof value === "string").filter((text) => text.trim());
}
