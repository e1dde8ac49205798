import { isObject } from "./json.js";
import type { Question } from "./stored/index.js";
import { clip } from "./text.js";

export const APPROVE = "approve";

/** The choice that `text` names by value, by label or, unless free text is taken, by its number. */
export function choiceFor(question: Pick<Question, "choices" | "free_text">, text: string): string | undefined {
  const { choices } = question;
  const typed = text.trim().toLowerCase();
  const named =
    choices.find(({ value }) => value === text) ??
    choices.find(({ value }) => value.toLowerCase() === typed) ??
    choices.find(({ label }) => label.toLowerCase() === typed);
  const numbered = !question.free_text && /^\d+$/.test(typed) ? choices[Number(typed) - 1] : undefined;
  return (named ?? numbered)?.value;
}

/** The open question that `answer` is for and the value that it gives, or why it is refused. */
export function matchAnswer(
  open: readonly Question[],
  answer: unknown,
): { question: Question; value: string } | { refusal: string } {
  if (!isObject(answer) || !["string", "number", "boolean"].includes(typeof answer.value))
    return { refusal: 'An answer is an object with a text, such as {"value": "approve"}.' };
  if (typeof (answer.by ?? "") !== "string" || String(answer.by).length > 500)
    return { refusal: 'An answer\'s "by" is a text of up to 500 characters.' };
  const wanted = answer.question ?? undefined;
  const fitting = open.filter(({ id, name }) => wanted === undefined || wanted === id || wanted === name);
  const [question] = fitting;
  if (!question) {
    const which =
      wanted === undefined ? "No question is open" : `"${clip(String(wanted), 300)}" is not an open question`;
    return { refusal: `${which}. It may have been answered already, or its time may have run out.` };
  }
  if (fitting.length > 1) {
    const ids = fitting.slice(0, 20).map(({ id }) => id);
    return { refusal: `${fitting.length} questions are open, so name one: ${ids.join(", ")}.` };
  }
  const text = String(answer.value);
  const value = choiceFor(question, text) ?? (question.free_text ? text : undefined);
  if (value !== undefined) return { question, value };
  const values = question.choices.map((choice) => choice.value).join(", ");
  return { refusal: `"${clip(text, 80)}" is not one of the choices: ${values}.` };
}

/** The words of the command that answers `question`, which is open at or below the workflow `id`. */
export function answerWords(id: string, question: Question, value?: string): string[] {
  return ["answer", id, value ?? (question.kind === "approval" ? APPROVE : "VALUE"), "--question", question.id];
}
