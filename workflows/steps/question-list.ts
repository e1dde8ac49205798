import { isObject } from "../../src/core/json.js";
import type { QuestionPlan, QuestionsStep, Template } from "../../src/core/plan.js";
import { mappedValue, toPlain, type Value } from "../../src/template/index.js";
import { fail } from "../common/failures.js";
import { text } from "../common/templates.js";
import type { Context } from "../run/context.js";

/** A question, rendered. */
export type Asked = Omit<QuestionPlan, "text" | "hint" | "choices"> & {
  text: string;
  hint?: string;
  choices: string[];
};

/** A person answers them one by one, within one run's history. */
const MAX_QUESTIONS = 1000;

export async function questionsOf({ name, from }: QuestionsStep, context: Context): Promise<Asked[]> {
  const listed = "list" in from;
  const plans = listed
    ? from.list
    : context.list(from.source, mappedValue, `"${name}"`).map((each, at) => planOf(each, at, name));
  if (plans.length > MAX_QUESTIONS) throw fail("ValidationError", `"${name}" has over ${MAX_QUESTIONS} questions.`);
  const twice = plans.find(({ id }, at) => plans.findIndex((other) => other.id === id) < at);
  if (twice) throw fail("ValidationError", `Two questions of "${name}" have the id "${twice.id}".`);

  const scope = context.whole();
  const questions: Asked[] = [];
  for (const plan of plans) {
    const render = (template: Template): Promise<string> => {
      const rendered = text(template, scope, `the question "${plan.id}" of "${name}"`);
      // The format tries a source's text as a template, and keeps it as it is if that fails.
      return listed ? rendered : rendered.catch(() => String(template));
    };
    const choices: string[] = [];
    for (const choice of plan.choices) choices.push(await render(choice));
    const hint = plan.hint === undefined ? undefined : await render(plan.hint);
    questions.push({ ...plan, text: await render(plan.text), hint, choices });
  }
  return questions;
}

function planOf(value: Value, at: number, step: string): QuestionPlan {
  const plain = toPlain(value);
  const given = isObject(plain) ? plain : { text: plain };
  const words = (key: string): string | undefined =>
    given[key] === null || given[key] === undefined ? undefined : String(given[key]);
  const question = given.text ?? given.question;
  const choices = Array.isArray(given.choices) ? given.choices.map(String) : [];
  const allowFreeText = given.allow_free_text !== false;
  if (typeof question !== "string" || (!allowFreeText && choices.length === 0)) {
    const wanted = 'a text, or a mapping with a "text" and either choices or free text';
    throw fail("ValidationError", `Entry ${at} of the source of "${step}" must be ${wanted}.`);
  }
  return {
    ...{ choices, allowFreeText },
    id: words("id") ?? `q${at + 1}`,
    text: question,
    hint: words("hint"),
    default: words("default"),
    required: given.required === true,
    multiline: given.multiline !== false,
  };
}
