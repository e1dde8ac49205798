import type { Question } from "../../core/questions.js";
import { oneLine } from "../../core/text.js";
import { dollars, totalTokens, type Usage } from "../../core/usage.js";
import { safe } from "../terminal.js";

/** Someone else's text, fit for a cell. */
export const cell = (text: string, length = 400): string => oneLine(safe(text.slice(0, length * 8)), length);

export function duration(ms: number): string {
  const seconds = Math.max(ms, 0) / 1000;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  const two = (count: number) => String(Math.floor(count)).padStart(2, "0");
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m${two(whole % 60)}s`;
  return `${Math.floor(whole / 3600)}h${two((whole % 3600) / 60)}m`;
}

export function tokens(usage?: Usage): string {
  const count = usage ? totalTokens(usage) : 0;
  if (count < 1000) return count > 0 ? String(count) : "";
  return count < 999_950 ? `${(count / 1e3).toFixed(1)}k` : `${(count / 1e6).toFixed(2)}M`;
}

/** A model with no known price costs nothing on record, which is not to say that it is free. */
export const cost = (usage?: Usage): string => (usage?.cost_usd ? dollars(usage.cost_usd) : "");

export function spending(usage?: Usage): string[] {
  return [tokens(usage) && `${tokens(usage)} tokens`, cost(usage)].filter(Boolean);
}

/** A person approves what they see, so a character that would not show is spelled out, not dropped. */
function spelled(text: string): string {
  const unit = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\u2028\u2029]/gu, (char) => char.split("").map(unit).join(""));
}

/** A number would be taken for words where a person may write to the agent. */
const isNumbered = ({ kind }: Question) => kind === "gate" || kind === "question";

export function questionLines(question: Question): string[] {
  const { call, choices, text } = question;
  if (call) return [`The agent wants to call ${spelled(call.tool)} with:`, `  ${spelled(call.args)}`];
  const listed = choices.map(({ value, label }, index) => {
    const name = label === value ? cell(value) : `${cell(label)} (${cell(value)})`;
    return isNumbered(question) ? `  ${index + 1}) ${name}` : `  ${name}`;
  });
  return [safe(text).trimEnd(), ...(question.kind === "stuck" ? [] : listed)];
}
